//! The figures of one run that the gate goes by.

use rustc_hash::FxHashMap;

use super::changes::{Changes, MANY_CALLS, sums};
use crate::model::{Durations, NodeId, Profile, Times};

/// A row is large if it is one part in this many of the run, or more.
pub(super) const LARGE_PARTS: f64 = 10.0;

/// One row in one run. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Figures<'a> {
    pub(super) count: f64,
    pub(super) wall: f64,
    /// The wall time, had each call in it and under it been a typical one. Other programs on the machine
    /// hold up single calls, and so change this much less.
    pub(super) calm: f64,
    /// The variance that the scatter of those calls gives the wall time.
    pub(super) variance: f64,
    /// How many calls were open at once, on average.
    pub(super) at_once: f64,
    pub(super) gpu: f64,
    pub(super) kernels: f64,
    /// The durations, if there are many.
    pub(super) calls: Option<&'a Durations>,
}

#[derive(Debug)]
pub(super) struct Run<'a> {
    /// By the key of a row of the [`Changes`].
    rows: FxHashMap<u64, Figures<'a>>,
    /// The whole run, as if it were a row.
    pub(super) whole: Figures<'a>,
    pub(super) ranks: usize,
    pub(super) threads: u64,
    /// The least share by which stalls have lengthened a large, innermost row, or zero with fewer than
    /// two such rows. A busy machine stalls all of them, and a slower program seldom does.
    pub(super) held_up: f64,
}

impl<'a> Run<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        // Two runs may need a different number of steps to warm up, and so have more or fewer steady ones.
        let steps =
            profile.steps().filter(|_| profile.query.steady && profile.query.steps.is_none());
        let scale = steps.map_or(1.0, |it| it.count as f64 / (it.count - it.warm_up).max(1) as f64);
        let (tree, mut rows) = (&profile.tree, FxHashMap::default());
        let with_children = |own: Figures<'a>, node: NodeId, rows: &FxHashMap<u64, Figures>| {
            own.with(tree[node].children.iter().filter_map(|&child| rows.get(&tree[child].key)))
        };
        for node in tree.all().rev().filter(|&node| tree[node].parent.is_some()) {
            let (times, plain) = (&tree[node].times, Figures::new(&tree[node].times, scale));
            let calls = Some(&times.finished).filter(|calls| calls.count() >= MANY_CALLS);
            let figures = calls.and_then(|calls| plain.of_many(calls));
            rows.insert(
                tree[node].key,
                figures.unwrap_or_else(|| with_children(plain, node, &rows)),
            );
        }
        let roots = [Some(profile.groups[0].nested), Some(profile.groups[0].overlapping), None];
        for (key, (sum, root)) in (0..).zip(sums(profile).into_iter().zip(roots)) {
            let Some(plain) = sum.map(|sum| Figures::new(&sum, scale)) else { continue };
            rows.insert(key, root.map_or(plain, |root| with_children(plain, root, &rows)));
        }
        let wall =
            if profile.query.under.is_some() { profile.whole_time() } else { profile.wall_time() };
        let parts = [Changes::NESTED, Changes::OVERLAPPING].map(|row| rows.get(&(row as u64)));
        let whole = Figures { wall: wall as f64 * scale, ..Figures::default() }
            .with(parts.into_iter().flatten());
        let innermost = tree.all().filter(|&node| tree[node].children.is_empty());
        let large = innermost
            .filter_map(|node| rows.get(&tree[node].key))
            .filter(|row| row.calls.is_some() && row.wall * LARGE_PARTS >= whole.wall);
        let stalls = Vec::from_iter(large.map(|row| (row.wall - row.calm) / row.calm.max(1.0)));
        let held_up = stalls.iter().copied().reduce(f64::min).filter(|_| stalls.len() > 1);
        Self {
            held_up: held_up.unwrap_or(0.0).max(0.0),
            rows,
            whole,
            ranks: profile.rank_times().count(),
            threads: profile.sum(|it| it.threads),
        }
    }

    pub(super) fn row(&self, key: u64) -> Figures<'a> {
        self.rows.get(&key).copied().unwrap_or_default()
    }
}

impl<'a> Figures<'a> {
    fn new(times: &Times, scale: f64) -> Self {
        let (wall, gpu) =
            (times.wall().unwrap_or(times.total) as f64, times.gpu.unwrap_or_default());
        Self {
            count: times.count as f64 * scale,
            wall: wall * scale,
            calm: wall * scale,
            at_once: (times.total as f64 / wall.max(1.0)).max(1.0),
            gpu: gpu.total as f64 * scale,
            kernels: gpu.kernels as f64 * scale,
            ..Self::default()
        }
    }

    fn of_many(self, calls: &'a Durations) -> Option<Self> {
        let (median, mean) = (calls.percentile(50)? as f64, calls.mean()?.max(1) as f64);
        let variance = (self.wall * calls.deviation()? / mean).powi(2) / calls.count() as f64;
        Some(Self { calm: self.wall * median / mean, variance, calls: Some(calls), ..self })
    }

    /// For a row with few calls, whose `children` tell how disturbed it was.
    fn with<'b>(self, children: impl Iterator<Item = &'b Figures<'b>>) -> Self {
        let [wall, calm, variance] = children.fold([0.0; 3], |[wall, calm, variance], child| {
            [wall + child.wall, calm + child.calm, variance + child.variance]
        });
        // Children that overlap add up to more than their parent.
        let part = (self.wall / wall.max(1.0)).min(1.0);
        Self { calm: self.wall - (wall - calm) * part, variance: variance * part * part, ..self }
    }
}
