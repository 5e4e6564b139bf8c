//! Running summaries of calls and of counter values.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::wall::Wall;
use super::{Durations, MOST_NAMES};
use crate::small::{add, add_bytes};

/// Stands for the kernels past the limits.
pub(crate) const OTHER_KERNELS: &str = "(other kernels)";

/// The calls of one row. A call is one use of a range, or an async function from its first poll to its
/// end.
#[derive(Clone, Debug, Default)]
pub struct Times {
    /// All calls, finished or not.
    pub count: u64,
    /// Those that never ended.
    pub unfinished: u64,
    /// The sum of their durations. A call inside another of the same row adds nothing.
    pub total: u64,
    /// The part of `total` that unfinished ranges add.
    pub unfinished_total: u64,
    /// The time in them in which no child was open. See [`known_self`](Self::known_self).
    pub self_time: u64,
    /// Absent unless they are async.
    pub polls: Option<Polls>,
    /// How many of them have a parent that was inferred from when they ran.
    pub inferred: u64,
    pub(crate) wall: Wall,
    /// Whether `self_time` is only an estimate, since it is not known how far the children overlap.
    pub(crate) lacks_self: bool,
    /// How many threads had calls, and the time of the one that had most.
    pub(crate) threads: (u64, u64),
    /// What they moved, if they are MPI calls.
    pub bytes: Option<u64>,
    /// Absent if they launched no work on a GPU.
    pub gpu: Option<Gpu>,
    /// What is behind the self time of `gpu`.
    pub works: Works,
    /// The ranges that ended, and that lie wholly in the chosen stretch of the run.
    pub finished: Durations,
    /// The totals of the fields that the query asks for, in its order. It may be shorter.
    pub sums: Vec<Option<FieldSum>>,
}

/// The total of a field. It is exact as long as all values are whole.
#[derive(Clone, Copy, Debug, Default)]
pub struct FieldSum {
    /// That of the whole numbers. A flag counts as 0 or 1.
    pub whole: i128,
    /// That of the others, if there are any.
    pub float: Option<f64>,
}

impl FieldSum {
    /// Both together.
    pub fn get(self) -> f64 {
        self.whole as f64 + self.float.unwrap_or(0.0)
    }
}

/// The polls of one row's async calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Polls {
    /// How many there were.
    pub count: u64,
    /// The time inside them.
    pub busy: u64,
}

/// How the calls of one row were spread over threads.
#[derive(Clone, Copy, Debug)]
pub struct Threads {
    /// How many threads had any.
    pub count: u64,
    /// How many were busy on average, while any was.
    pub busy: f64,
    /// How much longer than the mean the busiest took: 0.5 is half as long again.
    pub imbalance: f64,
}

/// The work on a GPU that the ranges of one row launched.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gpu {
    /// The time of the work that they launched, or any range inside them did.
    pub total: u64,
    /// The part of `total` that no inner range launched.
    pub self_time: u64,
    /// The kernels behind `total`.
    pub kernels: u64,
}

/// The kernels, copies or sets of one name.
#[derive(Clone, Copy, Debug, Default)]
pub struct WorkSum {
    /// How many there were.
    pub count: u64,
    /// Their time in all.
    pub time: u64,
    /// What they moved, unless they are kernels.
    pub bytes: Option<u64>,
    /// The part of `time` in copies whose memory on the host is not pinned.
    pub(crate) pageable: u64,
}

impl WorkSum {
    pub(crate) fn merge(&mut self, other: &Self) {
        add(&mut self.count, other.count);
        add(&mut self.time, other.time);
        add(&mut self.pageable, other.pageable);
        add_bytes(&mut self.bytes, other.bytes);
    }
}

/// The work that the ranges of one row launched themselves, by name.
#[derive(Clone, Debug, Default)]
pub struct Works {
    /// By the name of the kernel, or the kind of copy.
    pub by_name: BTreeMap<Arc<str>, WorkSum>,
    /// The part of its time that a thread with no open range launched.
    pub inferred: u64,
}

impl Works {
    pub(crate) fn merge(&mut self, other: &Self) {
        other.by_name.iter().for_each(|(name, sum)| self.add(name, sum));
        add(&mut self.inferred, other.inferred);
    }

    pub(crate) fn add(&mut self, name: &Arc<str>, sum: &WorkSum) {
        let has_room = sum.bytes.is_some()
            || self.by_name.len() < MOST_NAMES
            || self.by_name.contains_key(name);
        let name = if has_room { Arc::clone(name) } else { OTHER_KERNELS.into() };
        self.by_name.entry(name).or_default().merge(sum);
    }
}

impl Times {
    /// Adds `other`. If its ranges lie inside these, its time is in the total already.
    pub(crate) fn merge(&mut self, other: &Self, outermost: bool) {
        add(&mut self.count, other.count);
        add(&mut self.unfinished, other.unfinished);
        if outermost {
            add(&mut self.total, other.total);
            add(&mut self.unfinished_total, other.unfinished_total);
            self.wall.merge(&other.wall);
            self.threads = (self.threads.0 + other.threads.0, self.threads.1.max(other.threads.1));
        }
        if let Some(other) = other.polls {
            self.add_polls(other.count, if outermost { other.busy } else { 0 });
        }
        add(&mut self.inferred, other.inferred);
        self.lacks_self |= other.lacks_self;
        add(&mut self.self_time, other.self_time);
        add_bytes(&mut self.bytes, other.bytes);
        if let Some(other) = other.gpu {
            let gpu = self.gpu.get_or_insert_default();
            add(&mut gpu.self_time, other.self_time);
            if outermost {
                add(&mut gpu.total, other.total);
                add(&mut gpu.kernels, other.kernels);
            }
        }
        self.works.merge(&other.works);
        self.finished.merge(&other.finished);
        self.add_sums(&other.sums);
    }

    pub(crate) fn add_sums(&mut self, sums: &[Option<FieldSum>]) {
        self.sums.resize(self.sums.len().max(sums.len()), None);
        for (ours, theirs) in self.sums.iter_mut().zip(sums) {
            if let Some(theirs) = theirs {
                let ours = ours.get_or_insert_default();
                ours.whole = ours.whole.saturating_add(theirs.whole);
                ours.float = ours.float.into_iter().chain(theirs.float).reduce(|a, b| a + b);
            }
        }
    }

    pub(crate) fn add_polls(&mut self, count: u64, busy: u64) {
        let polls = self.polls.get_or_insert_default();
        add(&mut polls.count, count);
        add(&mut polls.busy, busy);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0 && self.gpu.is_none() && self.polls.is_none()
    }

    /// The time in which at least one of the calls was open. Of processes that run at once, as ranks
    /// do, it is the mean. Totals do not tell it for calls that may overlap.
    pub fn wall(&self) -> Option<u64> {
        (!self.wall.is_estimate).then(|| self.wall.get())
    }

    /// The wall time, or else an estimate of it. Rows are ordered by this.
    pub fn size(&self) -> u64 {
        self.wall.get()
    }

    /// The self time, unless it is only an estimate. Totals do not tell it if children may overlap.
    pub fn known_self(&self) -> Option<u64> {
        (!self.lacks_self).then_some(self.self_time)
    }

    /// The part of the [`size`](Self::size) that is self time.
    pub fn own_size(&self) -> u64 {
        match self.total {
            0 => self.self_time,
            total => {
                (u128::from(self.self_time) * u128::from(self.size()) / u128::from(total)) as u64
            }
        }
    }

    /// How the calls were spread over threads, if several of one process ran them at once.
    pub fn threads(&self) -> Option<Threads> {
        let ((count, busiest), total) = (self.threads, self.total as f64);
        let is_parallel = count > 1 && self.total > self.wall.sum && self.polls.is_none();
        let wall = self.wall().filter(|_| is_parallel)?.max(1) as f64;
        let imbalance = (busiest as f64 * count as f64 / total - 1.0).max(0.0);
        Some(Threads { count, busy: total / wall, imbalance })
    }

    /// When not all rows can keep their names, those with the most of this do.
    pub fn weight(&self) -> u64 {
        self.size().saturating_add(self.gpu.map_or(0, |gpu| gpu.total))
    }
}

/// The samples of one counter.
#[derive(Clone, Debug)]
pub struct Values {
    /// How many samples there are.
    pub count: u64,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// The latest value.
    pub last: f64,
    pub(crate) last_time: u64,
    pub(crate) sum: f64,
}

impl Default for Values {
    fn default() -> Self {
        Self { count: 0, min: f64::NAN, max: f64::NAN, last: f64::NAN, last_time: 0, sum: 0.0 }
    }
}

impl Values {
    pub(crate) fn one(time: u64, value: f64) -> Self {
        Self { count: 1, min: value, max: value, last: value, last_time: time, sum: value }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        add(&mut self.count, other.count);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.sum += other.sum;
        if other.last_time >= self.last_time {
            (self.last_time, self.last) = (other.last_time, other.last);
        }
    }

    /// The mean of the samples, however long each held.
    pub fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }
}
