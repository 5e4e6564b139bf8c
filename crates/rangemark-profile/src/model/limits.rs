//! Keeps a profile's size bounded, however many names and call paths the traces have.
//!
//! Past a limit, numbered names are folded. If that is not enough, the lightest rows lose their
//! names. Such a name may come again, and its row would then lack the earlier ranges. So the first
//! reading only picks the names, and a second counts them.

use std::cmp::Reverse;
use std::sync::Arc;

use super::moves::{Fate, Fates, Moves};
use super::numbers::{FEW, Folds};
use super::{Fold, Label, MOST_NAMES, MOST_PATHS, NodeId, Profile};
use crate::trace::Sort;

const SORTS: [Sort; 4] = [Sort::Literal, Sort::RunTimeRange, Sort::RunTimeMark, Sort::Counter];

impl Profile {
    /// Whether enough has been added since [`Self::tidy`] for it to be worth calling again.
    #[inline]
    pub(crate) fn is_crowded(&self) -> bool {
        let (labels, paths) = self.tidy_size;
        self.labels.all().len() > labels + 2 * MOST_NAMES || self.tree.paths() > paths + MOST_PATHS
    }

    /// Drops empty rows, folds names, and gets back within the limits.
    ///
    /// That changes every node's id and every label. The `open` nodes are kept and brought up to
    /// date, and the result says what each old label and node has become.
    pub(crate) fn tidy(&mut self, fold: Fold, open: &mut [&mut NodeId]) -> Moves {
        let mut labels: Vec<_> = self.labels.all().collect();
        let mut nodes: Vec<_> = self.tree.all().map(Some).collect();
        let mut follow = |moves: Moves, open: &mut [&mut NodeId]| {
            labels.iter_mut().for_each(|label| *label = moves.labels[label.index()]);
            nodes.iter_mut().for_each(|node| *node = node.and_then(|it| moves.nodes[it.index()]));
            for node in open {
                **node = moves.nodes[node.index()].expect("an open node is kept");
            }
        };
        let fates_of =
            |profile: &Self, open: &[&mut NodeId]| profile.fates(open.iter().map(|node| **node));

        let fates = fates_of(self, open);
        let few = match fold {
            Fold::All => Some(1),
            Fold::Many => Some(FEW),
            Fold::PastLimits => self.is_past_limits(&fates).then_some(FEW),
            Fold::Never => None,
        };
        if let Some(few) = few {
            let mut folds = std::mem::take(&mut self.labels.folds);
            folds.learn(&self.names(&fates), few);
            self.labels.folds = folds;
        }
        let is_unused = |id: NodeId| fates.nodes[id.index()] == Fate::Unused;
        let has_unused = self.tree.all().any(|id| is_unused(id) && self.tree[id].parent.is_some());
        if has_unused || !self.labels.folds.is_empty() {
            follow(self.rebuild(&fates), open);
        }

        for drop_lightest in [Self::drop_lightest_names, Self::drop_lightest_paths] {
            let mut fates = fates_of(self, open);
            if self.is_past_limits(&fates) {
                drop_lightest(self, &mut fates, open);
            }
            if fates.labels.contains(&Fate::Nameless) || fates.nodes.contains(&Fate::Nameless) {
                follow(self.rebuild(&fates), open);
                (self.has_lost_names, self.needs_recount) = (true, true);
            }
        }
        self.tidy_size = (self.labels.all().len(), self.tree.paths());
        Moves { labels, nodes }
    }

    /// Folds the numbers that some profiles differ in, so that their rows can be compared.
    pub fn fold_alike(profiles: &mut [Self], fold: Fold) {
        let few = match fold {
            Fold::All => 1,
            Fold::Many | Fold::PastLimits => FEW,
            Fold::Never => return,
        };
        let mut folds = Folds::default();
        profiles.iter().for_each(|profile| folds.extend(&profile.labels.folds));
        let names = profiles.iter().flat_map(|it| it.names(&it.fates([].into_iter())));
        folds.learn(&names.collect::<Vec<_>>(), few);
        for profile in profiles {
            profile.labels.folds = folds.clone();
            // `only` admits the names as they were before folding, and would refuse the folded ones.
            (profile.labels.only, profile.tree.only) = (None, None);
            profile.tidy(Fold::Never, &mut []);
        }
    }

    /// Makes a function that gives empty profiles, which fold numbers as this one does. If the rows
    /// `are_final`, only those of this one can be made in them.
    pub(crate) fn molds(&self, are_final: bool) -> impl Fn() -> Self + Sync + use<> {
        let (folds, has_lost_names) = (self.labels.folds.clone(), self.has_lost_names && are_final);
        let names = self.labels.all().map(|label| self.labels.key(label));
        let names = has_lost_names.then(|| Arc::new(names.collect()));
        let paths = self.tree.all().map(|node| self.tree[node].key);
        let paths = has_lost_names.then(|| Arc::new(paths.collect()));
        move || {
            let mut profile = Self { has_lost_names, ..Self::default() };
            profile.labels.folds = folds.clone();
            (profile.labels.only, profile.tree.only) = (names.clone(), paths.clone());
            profile
        }
    }

    fn kept_labels(&self, fates: &Fates) -> impl Iterator<Item = Label> {
        let is_kept = |label: &Label| fates.labels[label.index()] == Fate::Kept;
        self.labels.all().filter(|label| !label.is_overflow()).filter(is_kept)
    }

    fn kept_nodes(&self, fates: &Fates) -> impl Iterator<Item = NodeId> {
        let is_kept = |node: &NodeId| fates.nodes[node.index()] == Fate::Kept;
        self.tree.all().filter(|&node| !self.tree[node].label.is_overflow()).filter(is_kept)
    }

    fn names(&self, fates: &Fates) -> Vec<(&str, &str)> {
        let name = |label| (self.labels.name(label), self.labels.domain(label));
        self.kept_labels(fates).map(name).collect()
    }

    fn is_past_limits(&self, fates: &Fates) -> bool {
        let names = |sort| self.kept_labels(fates).filter(|&l| self.labels.sort(l) == sort).count();
        SORTS.into_iter().any(|sort| names(sort) > MOST_NAMES)
            || self.kept_nodes(fates).count() > MOST_PATHS
    }

    fn drop_lightest_names(&self, fates: &mut Fates, open: &[&mut NodeId]) {
        // By time, and what takes no time by how often it comes.
        let mut weights = vec![(0_u64, 0_u64); fates.labels.len()];
        let mut add = |label: Label, time, count| {
            let weight = &mut weights[label.index()];
            *weight = (weight.0.saturating_add(time), weight.1.saturating_add(count));
        };
        for node in self.tree.all().map(|node| &self.tree[node]) {
            add(node.label, if node.outermost { node.times.weight() } else { 0 }, node.times.count);
        }
        for group in &self.groups {
            group.marks.iter().for_each(|(&label, &count)| add(label, 0, count));
            group.counters.iter().for_each(|(&label, values)| add(label, 0, values.count));
        }
        for sort in SORTS {
            let mut labels: Vec<_> = self.kept_labels(fates).collect();
            labels.retain(|&label| self.labels.sort(label) == sort);
            labels.sort_by_key(|label| Reverse(weights[label.index()]));
            for label in labels.into_iter().skip(MOST_NAMES) {
                fates.labels[label.index()] = Fate::Nameless;
            }
        }
        for node in spared(open) {
            fates.labels[self.tree[node].label.index()] = Fate::Kept;
        }
    }

    fn drop_lightest_paths(&self, fates: &mut Fates, open: &[&mut NodeId]) {
        let mut nodes: Vec<_> = self.kept_nodes(fates).collect();
        nodes.sort_by_cached_key(|&node| Reverse(self.tree[node].times.weight()));
        for node in nodes.into_iter().skip(MOST_PATHS) {
            fates.nodes[node.index()] = Fate::Nameless;
        }
        spared(open).for_each(|node| fates.nodes[node.index()] = Fate::Kept);
    }
}

/// The nodes that keep their names whatever they weigh: those of the open ranges, whose time is
/// not known yet.
fn spared(open: &[&mut NodeId]) -> impl Iterator<Item = NodeId> {
    let mut nodes: Vec<_> = open.iter().map(|node| **node).collect();
    nodes.sort_unstable();
    nodes.dedup();
    nodes.into_iter().take(MOST_NAMES)
}
