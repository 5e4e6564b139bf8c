//! Where each rank's time goes, and how the time of one name is spread over the ranks.

use std::collections::BTreeMap;
use std::fmt;

use rustc_hash::FxHashMap;

use super::{Label, Labels, Times};
use crate::small::{add, add_bytes};

/// Time in some ranges, and the part of it that is in no inner range.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Share {
    pub(crate) total: u64,
    pub(crate) own: u64,
}

impl Share {
    #[inline]
    pub(crate) fn add(&mut self, other: Self) {
        add(&mut self.total, other.total);
        add(&mut self.own, other.own);
    }
}

/// Each thread's share of each name.
type Threads<'a> = [&'a FxHashMap<Label, Share>];

/// A rank's wall time, and its parts in MPI, which are those of the thread that is there the most.
#[derive(Clone, Copy, Debug, Default)]
pub struct RankTime {
    /// From its first event to its last.
    pub wall: u64,
    /// In the call that starts MPI.
    pub init: u64,
    /// In the call that ends MPI.
    pub finalize: u64,
    /// In all other calls.
    pub mpi: u64,
    /// In loops that do nothing but poll.
    pub polling: u64,
    /// The part of `mpi` in calls on files.
    pub files: u64,
    /// The part of `mpi` and `polling` in which a partner had not yet come, if that is known.
    pub waiting: Option<u64>,
}

impl RankTime {
    pub(crate) fn new(wall: u64, threads: &Threads, labels: &Labels) -> Self {
        let mut time = Self { wall, ..Self::default() };
        for shares in threads {
            let (mut mpi, mut polling, mut files) = (0_u64, 0, 0);
            for (&label, share) in shares.iter().filter(|(label, _)| labels.is_mpi(**label)) {
                let part = match labels.name(label) {
                    "MPI_Init" | "MPI_Init_thread" => &mut time.init,
                    "MPI_Finalize" => &mut time.finalize,
                    "polling" => &mut polling,
                    _ => &mut mpi,
                };
                add(part, share.total);
                add(&mut files, if is_file_call(labels.name(label)) { share.total } else { 0 });
            }
            if mpi.saturating_add(polling) > time.mpi.saturating_add(time.polling) {
                (time.mpi, time.polling, time.files) = (mpi, polling, files);
            }
        }
        time
    }

    /// The mean of each part over `ranks`.
    pub fn mean(ranks: &[Self]) -> Self {
        let mean = |part: fn(&Self) -> u64| {
            let sum: u128 = ranks.iter().map(|time| u128::from(part(time))).sum();
            (sum / ranks.len().max(1) as u128) as u64
        };
        Self {
            wall: mean(|time| time.wall),
            init: mean(|time| time.init),
            finalize: mean(|time| time.finalize),
            mpi: mean(|time| time.mpi),
            polling: mean(|time| time.polling),
            files: mean(|time| time.files),
            waiting: ranks
                .iter()
                .all(|it| it.waiting.is_some())
                .then(|| mean(|it| it.waiting.unwrap_or(0))),
        }
    }

    /// The wall time without MPI's own start and end, which would swamp a short run.
    pub fn active(&self) -> u64 {
        self.wall.saturating_sub(self.init).saturating_sub(self.finalize)
    }

    /// The active time that is in no MPI call.
    pub fn outside(&self) -> u64 {
        self.active().saturating_sub(self.mpi).saturating_sub(self.polling)
    }

    /// The share of the active time that is in MPI.
    pub fn mpi_share(&self) -> f64 {
        (self.active() - self.outside()) as f64 / self.active().max(1) as f64
    }

    /// The time in MPI that is not for files.
    pub(crate) fn in_messages(&self) -> u64 {
        self.mpi.saturating_add(self.polling).saturating_sub(self.files)
    }

    /// The time in MPI that is neither waiting nor for files, if that is known.
    pub fn transfer(&self) -> Option<u64> {
        Some(self.in_messages().saturating_sub(self.waiting?))
    }
}

/// Whether an MPI call with this `name` works on a file.
pub(crate) fn is_file_call(name: &str) -> bool {
    name.starts_with("MPI_File_")
}

/// The messages that one rank sent to another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pair {
    /// The sender.
    pub from: u32,
    /// The receiver.
    pub to: u32,
    /// How many messages there were.
    pub messages: u64,
    /// Their size in all.
    pub bytes: u64,
}

/// One name, over the ranks that have it.
#[derive(Debug, Default)]
pub struct Spread {
    /// Which ranks have it.
    pub ranks: RankSet,
    /// How many ranges there are, on all ranks.
    pub count: u64,
    /// What they moved, if they are MPI calls.
    pub bytes: Option<u64>,
    /// The sum of a rank's threads.
    pub total: PerRank,
    /// The time of a rank's busiest thread, which is what the rank takes.
    pub thread_total: PerRank,
    /// The time of the work that it launched on a GPU.
    pub gpu: PerRank,
}

impl Spread {
    /// The spreads of one `rank`, from its sums of each name.
    pub(crate) fn of_rank(
        rank: u32,
        by_name: BTreeMap<Label, Times>,
        threads: &Threads,
    ) -> BTreeMap<Label, Self> {
        let mut busiest = FxHashMap::<Label, u64>::default();
        for (&label, share) in threads.iter().copied().flatten() {
            let most = busiest.entry(label).or_default();
            *most = share.total.max(*most);
        }
        let one = |time| PerRank { sum: time, min: time, max: time, slowest: rank, count: 1 };
        let spreads = by_name.into_iter().map(|(label, times)| {
            let busiest = busiest.get(&label).copied().unwrap_or_default();
            let spread = Self {
                ranks: RankSet([(rank, rank)].into()),
                count: times.count,
                bytes: times.bytes,
                total: one(times.total),
                // Names that were folded late may lie inside each other, and then count twice.
                thread_total: one(busiest.min(times.total)),
                gpu: one(times.gpu.map_or(0, |gpu| gpu.total)),
            };
            (label, spread)
        });
        spreads.collect()
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (&first, &last) in &other.ranks.0 {
            self.ranks.insert_run(first, last);
        }
        add(&mut self.count, other.count);
        add_bytes(&mut self.bytes, other.bytes);
        self.total.merge(&other.total);
        self.thread_total.merge(&other.thread_total);
        self.gpu.merge(&other.gpu);
    }
}

/// One time of each rank that has the range.
#[derive(Debug, Default)]
pub struct PerRank {
    /// The sum over those ranks.
    pub sum: u64,
    /// The least of any.
    pub min: u64,
    /// The most of any.
    pub max: u64,
    /// The rank that has the most.
    pub slowest: u32,
    count: u64,
}

impl PerRank {
    fn merge(&mut self, other: &Self) {
        if self.count == 0 || other.min < self.min {
            self.min = other.min;
        }
        if self.count == 0 || other.max > self.max {
            (self.max, self.slowest) = (other.max, other.slowest);
        }
        self.count += other.count;
        add(&mut self.sum, other.sum);
    }

    /// The mean over those ranks.
    pub fn mean(&self) -> u64 {
        self.sum / self.count
    }

    /// How much longer than the mean the slowest rank takes: 0.5 is half as long again.
    pub fn imbalance(&self) -> f64 {
        self.max.saturating_sub(self.mean()) as f64 / self.mean().max(1) as f64
    }
}

/// Ranks as runs, from first to last, so that "all of them" takes no room. Shows as `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RankSet(BTreeMap<u32, u32>);

impl RankSet {
    fn insert_run(&mut self, mut first: u32, mut last: u32) {
        // Swallows the runs that it overlaps or touches.
        while let Some((&start, &end)) = self.0.range(..=last.saturating_add(1)).next_back()
            && end.saturating_add(1) >= first
        {
            self.0.remove(&start);
            (first, last) = (first.min(start), last.max(end));
        }
        self.0.insert(first, last);
    }

    /// Its ranks, in order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|(&first, &last)| first..=last)
    }

    /// How many ranks it has.
    pub fn count(&self) -> u64 {
        self.0.iter().map(|(first, last)| u64::from(last - first) + 1).sum()
    }
}

impl FromIterator<u32> for RankSet {
    fn from_iter<Ranks: IntoIterator<Item = u32>>(ranks: Ranks) -> Self {
        let mut set = Self::default();
        ranks.into_iter().for_each(|rank| set.insert_run(rank, rank));
        set
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, (first, last)) in self.0.iter().enumerate() {
            write!(f, "{}{first}", if index == 0 { "" } else { "," })?;
            if last > first {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_join_into_runs_in_any_order() {
        let set = RankSet::from_iter([3, 8, 0, 2, 2, u32::MAX, 1, 9, 5]);
        assert_eq!((set.to_string(), set.count()), ("0-3,5,8-9,4294967295".to_owned(), 8));
    }
}
