//! Lays the call trees of two runs over each other.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::iter::successors;
use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::model::{Group, Profile, Times, Wall};

/// From this many calls on, a row has a typical call.
pub(super) const MANY_CALLS: u64 = 10;

/// One call path, in both runs.
#[derive(Debug, Default)]
pub struct Change<'a> {
    /// The name of its innermost range.
    pub name: &'a str,
    /// That range's domain.
    pub domain: &'a str,
    /// Before and after. `None` where the run does not have the path.
    pub times: [Option<Cow<'a, Times>>; 2],
    /// The row that it is directly under.
    pub parent: Option<usize>,
    /// The rows directly under it.
    pub children: Vec<usize>,
    /// Finds the same row in the other runs of each side.
    pub(super) key: u64,
}

/// Which of the two runs have a call path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    /// Both do.
    Both,
    /// Only the later one.
    New,
    /// Only the earlier one.
    Gone,
}

impl Change<'_> {
    /// One figure, before and after. It is zero where the run does not have the path.
    pub fn both(&self, figure: impl Fn(&Times) -> u64) -> [u64; 2] {
        self.times.each_ref().map(|times| times.as_deref().map_or(0, &figure))
    }

    /// The time in its ranges.
    pub fn total(&self) -> [u64; 2] {
        self.both(|times| times.total)
    }

    /// Their wall time, which the gate goes by. If a run does not tell that, it is their total.
    pub fn time(&self) -> [u64; 2] {
        match self.times.iter().flatten().all(|times| times.wall().is_some()) {
            true => self.both(Times::size),
            false => self.total(),
        }
    }

    /// The median duration of their calls, if both runs have many.
    pub fn typical_call(&self) -> Option<[u64; 2]> {
        let [before, after] = self.times.each_ref().map(|times| {
            Some(&times.as_ref()?.finished)
                .filter(|calls| calls.count() >= MANY_CALLS)?
                .percentile(50)
        });
        Some([before?, after?])
    }

    /// The time of the work that they launched, or any range inside them did.
    pub fn gpu(&self) -> [u64; 2] {
        self.both(|times| times.gpu.map_or(0, |gpu| gpu.total))
    }

    /// The time of the work that they launched themselves.
    pub fn gpu_self(&self) -> [u64; 2] {
        self.both(|times| times.gpu.map_or(0, |gpu| gpu.self_time))
    }

    /// Which runs have it.
    pub fn presence(&self) -> Presence {
        match &self.times {
            [None, Some(_)] => Presence::New,
            [Some(_), None] => Presence::Gone,
            _ => Presence::Both,
        }
    }

    /// How much it changed, on the host or on a GPU.
    pub fn size(&self) -> u64 {
        distance(self.time()).max(distance(self.gpu()))
    }

    /// How much of that is its own doing.
    pub fn heat(&self) -> u64 {
        distance(self.both(Times::own_size)).max(distance(self.gpu_self()))
    }
}

fn distance([before, after]: [u64; 2]) -> u64 {
    before.abs_diff(after)
}

/// How much longer it takes after: 0.1 is a tenth.
pub fn growth([before, after]: [u64; 2]) -> Option<f64> {
    (before > 0).then(|| (after as f64 - before as f64) / before as f64)
}

/// The call paths of two runs, laid over each other. A row is known by its index, and comes after
/// its parent.
#[derive(Debug)]
pub struct Changes<'a>(Vec<Change<'a>>);

impl<'a> Index<usize> for Changes<'a> {
    type Output = Change<'a>;

    fn index(&self, row: usize) -> &Change<'a> {
        &self.0[row]
    }
}

impl<'a> Changes<'a> {
    /// The root of the nested ranges, which has their sum.
    pub const NESTED: usize = 0;
    /// The root of the start/end ranges, which has their sum.
    pub const OVERLAPPING: usize = 1;
    /// The time outside all nested ranges. The rows after this one are call paths.
    pub const NO_RANGE: usize = 2;

    /// Compares the profiles from before and after. Read them with [`Grouping::Together`], and then
    /// call [`Profile::fold_alike`].
    ///
    /// [`Grouping::Together`]: crate::Grouping::Together
    pub fn new(profiles: [&'a Profile; 2]) -> Self {
        let names = ["(all ranges)", "(all start/end ranges)", Group::OUTSIDE];
        let mut rows = Vec::from_iter((0..).zip(names).map(|(key, name)| Change {
            name,
            key,
            ..Change::default()
        }));
        let mut places = FxHashMap::default();
        for (side, profile) in profiles.into_iter().enumerate() {
            let (tree, group) = (&profile.tree, &profile.groups[0]);
            places.insert(tree[group.nested].key, Self::NESTED);
            places.insert(tree[group.overlapping].key, Self::OVERLAPPING);
            for (row, sum) in rows.iter_mut().zip(sums(profile)) {
                row.times[side] = sum.map(Cow::Owned);
            }
            for node in tree.all().map(|node| &tree[node]) {
                let Some(parent) = node.parent.map(|parent| places[&tree[parent].key]) else {
                    continue;
                };
                let place = *places.entry(node.key).or_insert_with(|| {
                    let (place, labels) = (rows.len(), &profile.labels);
                    rows[parent].children.push(place);
                    let (name, domain) = (labels.name(node.label), labels.domain(node.label));
                    rows.push(Change {
                        name,
                        domain,
                        parent: Some(parent),
                        key: node.key,
                        ..Change::default()
                    });
                    place
                });
                rows[place].times[side] = Some(Cow::Borrowed(&node.times));
            }
        }
        Self(rows)
    }

    /// The rows that are call paths.
    pub fn paths(&self) -> impl Iterator<Item = usize> + use<> {
        Self::NO_RANGE + 1..self.0.len()
    }

    /// `row` and the ranges around it, from the inside out.
    pub fn ancestors(&self, row: usize) -> impl Iterator<Item = usize> {
        successors(Some(row), |&row| self.0[row].parent.filter(|&parent| parent > Self::NO_RANGE))
    }

    /// The names from the outermost range down to `row`.
    pub fn path(&self, row: usize) -> Vec<&'a str> {
        let mut path: Vec<_> = self.ancestors(row).map(|row| self.0[row].name).collect();
        path.reverse();
        path
    }

    /// The outermost rows with this `presence`, largest first.
    pub fn only_in_one(&self, presence: Presence) -> Vec<usize> {
        let has = |row: usize| self.0[row].presence() == presence;
        let is_outermost = |row| !self.ancestors(row).nth(1).is_some_and(has);
        let mut rows: Vec<_> = self.paths().filter(|&row| has(row) && is_outermost(row)).collect();
        rows.sort_by_key(|&row| Reverse(self.0[row].size()));
        rows
    }
}

/// The times of the first three rows of [`Changes`], in one run.
pub(super) fn sums(profile: &Profile) -> [Option<Times>; 3] {
    let (tree, group) = (&profile.tree, &profile.groups[0]);
    let [inside, outside] = profile.inside_and_outside(group);
    let [nested, overlapping] = [group.nested, group.overlapping].map(|root| {
        let mut sum = Times::default();
        tree[root].children.iter().for_each(|&child| sum.merge(&tree[child].times, true));
        if root == group.nested && sum.wall().is_some() {
            sum.wall = Wall::exact(inside);
        }
        (sum.count > 0).then_some(sum)
    });
    let outside = Times { total: group.outside, wall: Wall::exact(outside), ..Times::default() };
    [nested, overlapping, Some(outside)]
}
