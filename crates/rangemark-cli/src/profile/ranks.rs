//! Where each rank's time goes, and how the time of one name is spread over the ranks.

use std::collections::BTreeMap;
use std::fmt;

use rustc_hash::FxHashMap;

use super::stats::{add, add_bytes};
use super::{Label, Labels, ProcessSummary, Profile};
use crate::trace::Trace;

/// Time in some ranges, and the part of it that is in no inner range.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Share {
    pub(super) total: u64,
    pub(super) own: u64,
}

impl Share {
    #[inline]
    pub(super) fn add(&mut self, other: Self) {
        add(&mut self.total, other.total);
        add(&mut self.own, other.own);
    }
}

/// Each thread's share of each name.
type Threads<'a> = [&'a FxHashMap<Label, Share>];

/// A rank's wall time, and its parts in MPI, which are those of the thread that is there the most.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RankTime {
    pub(crate) wall: u64,
    pub(crate) init: u64,
    pub(crate) finalize: u64,
    /// In all other calls.
    pub(crate) mpi: u64,
    /// In loops of polls, which may have work between them.
    pub(crate) polling: u64,
}

impl RankTime {
    pub(super) fn new(wall: u64, threads: &Threads, labels: &Labels) -> Self {
        let mut time = Self { wall, ..Self::default() };
        for shares in threads {
            let (mut mpi, mut polling) = (0_u64, 0);
            for (&label, share) in shares.iter().filter(|(label, _)| labels.is_mpi(**label)) {
                let part = match labels.name(label) {
                    "MPI_Init" | "MPI_Init_thread" => &mut time.init,
                    "MPI_Finalize" => &mut time.finalize,
                    "polling" => &mut polling,
                    _ => &mut mpi,
                };
                add(part, share.total);
            }
            if mpi.saturating_add(polling) > time.mpi.saturating_add(time.polling) {
                (time.mpi, time.polling) = (mpi, polling);
            }
        }
        time
    }

    /// The wall time without MPI's own start and end, which would swamp a short run.
    pub(crate) fn active(&self) -> u64 {
        self.wall.saturating_sub(self.init).saturating_sub(self.finalize)
    }

    pub(crate) fn outside(&self) -> u64 {
        self.active().saturating_sub(self.mpi).saturating_sub(self.polling)
    }

    /// The share of the active time that is in MPI.
    pub(crate) fn mpi_share(&self) -> f64 {
        (self.active() - self.outside()) as f64 / self.active().max(1) as f64
    }

    /// The time in which it may be waiting for another rank. Most wait in `MPI_Finalize` too.
    pub(super) fn waiting(&self) -> u64 {
        self.mpi.saturating_add(self.polling).saturating_add(self.finalize)
    }
}

impl Profile {
    /// The processes that have a rank, in order of that.
    pub(crate) fn rank_times(&self) -> impl Iterator<Item = (u32, &ProcessSummary)> {
        let ranks = self.processes.iter().filter_map(|process| Some((process.rank?, process)));
        let mut ranks: Vec<_> = ranks.collect();
        ranks.sort_by_key(|(rank, _)| *rank);
        ranks.into_iter()
    }
}

impl ProcessSummary {
    /// Whether it may have been on standby between its events. A capture is of one window.
    pub(crate) fn has_breaks(&self) -> bool {
        self.was_on_standby && self.metadata.contains_key(rangemark_format::keys::STANDBY_BREAKS)
    }

    /// Whether MPI gave it its rank, and not just the launcher's variables.
    pub(crate) fn is_mpi_rank(&self) -> bool {
        self.metadata.contains_key(rangemark_format::keys::MPI_RANK)
    }
}

/// Marks the processes that ran beside a longer one of their rank, and says whether there are any.
/// A worker's children see the launcher's variables too.
pub(super) fn mark_helpers(trace: &mut Trace, profile: &Profile) -> bool {
    let mut of_rank = FxHashMap::<_, Vec<_>>::default();
    for (process, summary) in trace.processes.iter_mut().zip(&profile.processes) {
        if let Some((rank, last)) = summary.rank.zip(summary.ending.last_event) {
            let run = (summary.is_mpi_rank(), process.start()..last, &mut process.is_helper);
            of_rank.entry((rank, &summary.host)).or_default().push(run);
        }
    }
    let mut has_any = false;
    for mut all in of_rank.into_values() {
        all.sort_by_key(|(is_mpi_rank, life, _)| (*is_mpi_rank, life.end - life.start));
        let Some((_, main, _)) = all.pop() else { continue };
        for (is_mpi_rank, life, is_helper) in all {
            *is_helper = !is_mpi_rank && life.start <= main.end && main.start <= life.end;
            has_any |= *is_helper;
        }
    }
    has_any
}

/// One name, over the ranks that have it.
#[derive(Debug, Default)]
pub(crate) struct Spread {
    pub(crate) ranks: RankSet,
    pub(crate) count: u64,
    pub(crate) bytes: Option<u64>,
    /// The sum of a rank's threads.
    pub(crate) total: PerRank,
    /// The time of a rank's busiest thread, which is what the rank takes.
    pub(crate) thread_total: PerRank,
    pub(super) thread_self: PerRank,
    /// The time of the work that it launched on a GPU.
    pub(crate) gpu: PerRank,
}

impl Spread {
    /// The spreads of `profile`, which is that of `rank` alone.
    pub(super) fn of_rank(
        rank: u32,
        profile: &Profile,
        threads: &Threads,
    ) -> BTreeMap<Label, Self> {
        let mut busiest = FxHashMap::<Label, Share>::default();
        for (&label, share) in threads.iter().copied().flatten() {
            let most = busiest.entry(label).or_default();
            *most = Share { total: most.total.max(share.total), own: most.own.max(share.own) };
        }
        let one = |time| PerRank { sum: time, min: time, max: time, slowest: rank, count: 1 };
        let roots = profile.groups.iter().flat_map(|group| [group.nested, group.overlapping]);
        let spreads = profile.tree.by_name(roots).into_iter().map(|(label, times)| {
            let busiest = busiest.get(&label).copied().unwrap_or_default();
            let spread = Self {
                ranks: RankSet([(rank, rank)].into()),
                count: times.count,
                bytes: times.bytes,
                total: one(times.total),
                // Names that were folded late may lie inside each other, and then count twice.
                thread_total: one(busiest.total.min(times.total)),
                thread_self: one(busiest.own),
                gpu: one(times.gpu.map_or(0, |gpu| gpu.total)),
            };
            (label, spread)
        });
        spreads.collect()
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (&first, &last) in &other.ranks.0 {
            self.ranks.insert_run(first, last);
        }
        add(&mut self.count, other.count);
        add_bytes(&mut self.bytes, other.bytes);
        self.total.merge(&other.total);
        self.thread_total.merge(&other.thread_total);
        self.thread_self.merge(&other.thread_self);
        self.gpu.merge(&other.gpu);
    }
}

/// One time of each rank that has the range.
#[derive(Debug, Default)]
pub(crate) struct PerRank {
    pub(crate) sum: u64,
    pub(crate) min: u64,
    pub(crate) max: u64,
    pub(crate) slowest: u32,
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

    pub(crate) fn mean(&self) -> u64 {
        self.sum / self.count
    }

    /// How much longer than the mean the slowest rank takes: 0.5 is half as long again.
    pub(crate) fn imbalance(&self) -> f64 {
        self.max.saturating_sub(self.mean()) as f64 / self.mean().max(1) as f64
    }
}

/// Ranks as runs, from first to last, so that "all of them" takes no room. Shows as `0-3,8`.
#[derive(Debug, Default)]
pub(crate) struct RankSet(BTreeMap<u32, u32>);

impl RankSet {
    pub(crate) fn insert(&mut self, rank: u32) {
        self.insert_run(rank, rank);
    }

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

    pub(crate) fn len(&self) -> u64 {
        self.0.iter().map(|(first, last)| u64::from(last - first) + 1).sum()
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
        let mut set = RankSet::default();
        [3, 8, 0, 2, 2, u32::MAX, 1, 9, 5].into_iter().for_each(|rank| set.insert(rank));
        assert_eq!((set.to_string(), set.len()), ("0-3,5,8-9,4294967295".to_owned(), 8));
    }
}
