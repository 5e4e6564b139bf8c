//! Finds the row that a finished profile has for a call, and keeps each row's slowest calls.
//!
//! No row is made here, and no parent inferred: a call only follows the paths that the tree has. A worker's
//! call goes to the inferred row whose parent is open, and to none if there are several.

use std::cmp::Reverse;
use std::sync::Arc;

use rangemark_format::Role;
use rustc_hash::FxHashMap;

use super::parts::RowCalls;
use crate::model::{Label, Location, NodeId, Profile, Single};
use crate::trace::Event;

const SLOWEST: usize = 3;
const MOST_LOCATIONS: usize = 4;

/// Look-ups into a profile, which the readings of all processes share.
pub(super) struct Index<'a> {
    pub(super) profile: &'a Profile,
    labels: FxHashMap<(&'a str, &'a str, Option<Role>), Label>,
    children: FxHashMap<(NodeId, Label), NodeId>,
    /// The rows of each name that have calls with an inferred parent.
    inferred: FxHashMap<Label, Vec<NodeId>>,
}

impl<'a> Index<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let Profile { labels, tree, .. } = profile;
        let meaning = |it| ((labels.name(it), labels.domain(it), labels.role(it)), it);
        let edge = |node: NodeId| Some(((tree[node].parent?, tree[node].label), node));
        let mut inferred = FxHashMap::<_, Vec<_>>::default();
        for node in tree.all().filter(|&node| tree[node].times.inferred > 0) {
            inferred.entry(tree[node].label).or_default().push(node);
        }
        let (labels, children) = (labels.all().map(meaning), tree.all().filter_map(edge));
        Self { profile, labels: labels.collect(), children: children.collect(), inferred }
    }
}

/// The rows of one process's calls.
pub(super) struct Rows<'a> {
    index: &'a Index<'a>,
    /// How many calls of each row are open, and what has been kept of them.
    pub(super) calls: FxHashMap<NodeId, (u64, RowCalls)>,
    /// Each core has its own copies, so that their reference counts are not contended.
    names: FxHashMap<Label, Arc<str>>,
    folded: String,
}

impl<'a> Rows<'a> {
    pub(super) fn new(index: &'a Index<'a>) -> Self {
        let (calls, names, folded) = Default::default();
        Self { index, calls, names, folded }
    }

    /// The label of an event, and the name of that.
    #[inline]
    pub(super) fn label(&mut self, event: &Event) -> (Label, Arc<str>) {
        let (labels, name) = (&self.index.profile.labels, event.name().unwrap_or_default());
        let find = |name: &str| self.index.labels.get(&(name, event.domain(), event.role)).copied();
        let label = find(name).or_else(|| {
            labels.folds.apply(name, event.domain(), &mut self.folded);
            find(&self.folded)
        });
        let label = label.unwrap_or(Label::OTHER);
        (label, Arc::clone(self.names.entry(label).or_insert_with(|| labels.name(label).into())))
    }

    /// The row of a call inside one of the row `parent`.
    #[inline]
    pub(super) fn inside(&self, parent: NodeId, label: Label) -> Option<NodeId> {
        let child = self.index.children.get(&(parent, label)).copied();
        child.or_else(|| {
            let node = &self.index.profile.tree[parent];
            (node.label == label && node.parent.is_some()).then_some(parent)
        })
    }

    /// The row of a call whose trace states no parent.
    pub(super) fn outermost(&self, label: Label) -> Option<NodeId> {
        let Profile { tree, groups, .. } = self.index.profile;
        let is_open = |row: NodeId| self.calls.get(&row).is_some_and(|calls| calls.0 > 0);
        let inferred = self.index.inferred.get(&label).into_iter().flatten().copied();
        let mut inferred = inferred.filter(|&row| tree[row].parent.is_some_and(is_open));
        match (inferred.next(), inferred.next()) {
            (None, _) => self.inside(groups.first()?.nested, label),
            (only, None) => only,
            _ => None,
        }
    }

    pub(super) fn start_end(&self, label: Label) -> Option<NodeId> {
        self.inside(self.index.profile.groups.first()?.overlapping, label)
    }

    #[inline]
    pub(super) fn open(&mut self, row: NodeId, begin: &Event) {
        let (open, RowCalls { locations, .. }) = self.calls.entry(row).or_default();
        *open += 1;
        if let Some(new) = begin.location().filter(|_| locations.len() < MOST_LOCATIONS)
            && !locations.iter().any(|it| it.line == new.line && it.file == new.file)
        {
            locations.push(Location { file: new.file.clone(), line: new.line });
        }
    }

    /// Ends a call, and keeps its `single` if it counts with a `duration` that is among the slowest.
    #[inline]
    pub(super) fn close(
        &mut self,
        row: NodeId,
        duration: Option<u64>,
        single: impl FnOnce() -> Single,
    ) {
        let (open, calls) = self.calls.entry(row).or_default();
        *open = open.saturating_sub(1);
        if duration > calls.slowest.get(SLOWEST - 1).map(|least| least.duration) {
            // A call that is longer than the row's longest was of another row.
            let (single, times) = (single(), &self.index.profile.tree[row].times);
            if single.is_unfinished || single.is_cut || duration <= times.finished.max() {
                calls.merge(RowCalls { slowest: vec![single], locations: Vec::new() });
            }
        }
    }
}

impl RowCalls {
    pub(super) fn merge(&mut self, other: Self) {
        self.slowest.extend(other.slowest);
        self.slowest.sort_by_key(|it| (Reverse(it.duration), it.start, it.process));
        self.slowest.truncate(SLOWEST);
        for location in other.locations {
            if self.locations.len() < MOST_LOCATIONS && !self.locations.contains(&location) {
                self.locations.push(location);
            }
        }
    }
}
