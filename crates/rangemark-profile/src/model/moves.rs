//! Moves the rows of one profile into another, under new names if need be.
//!
//! That is how processes are added together, how numbered names are folded, and how the lightest
//! rows make way at the limits.

use std::mem::take;

use rustc_hash::FxHashSet;

use super::{Label, NodeId, Profile};
use crate::small::add;

/// What becomes of a name or a call path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate {
    Kept,
    /// Its sums go to [`Label::OTHER`].
    Nameless,
    /// It has no sums, and goes away.
    Unused,
}

/// The fate of each label and node, by its index.
#[derive(Debug)]
pub(crate) struct Fates {
    pub(crate) labels: Vec<Fate>,
    pub(crate) nodes: Vec<Fate>,
}

/// What each label and node has become, by its old index.
#[derive(Debug)]
pub(crate) struct Moves {
    pub(crate) labels: Vec<Label>,
    pub(crate) nodes: Vec<Option<NodeId>>,
}

impl Profile {
    /// Keeps everything that has sums or is among the `open` nodes.
    pub(crate) fn fates(&self, open: impl Iterator<Item = NodeId>) -> Fates {
        let mut labels = vec![Fate::Unused; self.labels.all().len()];
        let mut nodes = vec![Fate::Unused; self.tree.all().len()];
        open.for_each(|id| nodes[id.index()] = Fate::Kept);
        for id in self.tree.all().rev() {
            let node = &self.tree[id];
            if let Some(parent) = node.parent
                && (nodes[id.index()] == Fate::Kept || !node.times.is_empty())
            {
                (nodes[id.index()], nodes[parent.index()]) = (Fate::Kept, Fate::Kept);
                labels[node.label.index()] = Fate::Kept;
            }
        }
        for group in &self.groups {
            for label in group.marks.keys().chain(group.counters.keys()) {
                labels[label.index()] = Fate::Kept;
            }
        }
        Fates { labels, nodes }
    }

    /// Takes the rows of `other`. Those of a thread stay apart, and the rest are added to ours.
    pub(crate) fn take_rows(&mut self, other: &mut Self, fates: &Fates) -> Moves {
        let adopt = |label: Label| match fates.labels[label.index()] {
            Fate::Kept => self.labels.adopt(&other.labels, label),
            _ => Label::OTHER,
        };
        let labels: Vec<_> = other.labels.all().map(adopt).collect();
        let mut nodes = vec![None; other.tree.all().len()];

        for old in take(&mut other.groups) {
            let place = self.group(old.thread, old.key);
            let group = &mut self.groups[place];
            nodes[old.nested.index()] = Some(group.nested);
            nodes[old.overlapping.index()] = Some(group.overlapping);
            add(&mut group.covered, old.covered);
            add(&mut group.outside, old.outside);
            for (label, count) in old.marks {
                add(group.marks.entry(labels[label.index()]).or_default(), count);
            }
            for (label, values) in old.counters {
                group.counters.entry(labels[label.index()]).or_default().merge(&values);
            }
        }
        self.tree.may_overlap |= other.tree.may_overlap;
        let mut taken = FxHashSet::default();
        for id in other.tree.all() {
            let old = &other.tree[id];
            let label = match fates.nodes[id.index()] {
                Fate::Kept => labels[old.label.index()],
                Fate::Nameless => Label::OTHER,
                Fate::Unused => continue,
            };
            let Some(parent) = old.parent.and_then(|parent| nodes[parent.index()]) else {
                continue;
            };
            let node = self.tree.child(parent, label, &self.labels);
            self.tree[node].times.merge(&old.times, node != parent);
            nodes[id.index()] = Some(node);
            // The wall time of two rows together does not follow from that of each.
            self.needs_recount |= other.tree.may_overlap && !taken.insert(node);
        }

        let mut has_spread = vec![false; self.labels.all().len()];
        for (label, spread) in take(&mut other.spreads) {
            let label = labels[label.index()];
            // The least and most time of two names together does not follow from those of each.
            self.needs_recount |= std::mem::replace(&mut has_spread[label.index()], true);
            self.spreads.entry(label).or_default().merge(&spread);
        }
        Moves { labels, nodes }
    }

    /// Makes the rows anew, with the numbers folded that the labels have learnt to fold.
    pub(crate) fn rebuild(&mut self, fates: &Fates) -> Moves {
        let mut old = Self {
            labels: take(&mut self.labels),
            tree: take(&mut self.tree),
            groups: take(&mut self.groups),
            spreads: take(&mut self.spreads),
            ..Self::default()
        };
        self.labels.folds = take(&mut old.labels.folds);
        (self.labels.only, self.tree.only) = (old.labels.only.take(), old.tree.only.take());
        self.take_rows(&mut old, fates)
    }
}
