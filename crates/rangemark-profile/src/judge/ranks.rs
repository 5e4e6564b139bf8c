//! Which rank the others wait for, and in which range it spends that time.

use super::gaps::Evidence;
use crate::model::{Label, Profile, RankTime};

/// A rank must do this much more than the mean to stand out.
const UNEVEN: f64 = 0.1;
/// The excess must also be this share of the run, or it does not matter.
const NOTICEABLE: f64 = 0.03;
/// A shorter excess may be only the scheduler's doing.
const SHORTEST_NS: f64 = 1e6;

pub(super) struct Verdict {
    /// The rank with the most time outside MPI, if the others spend that time waiting.
    pub(super) awaited: Option<Excess>,
    /// The range outside MPI whose self time is most uneven. It is the awaited rank's, if any is.
    pub(super) uneven: Option<(Label, Excess)>,
}

/// A rank that takes longer than the mean for something.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Excess {
    /// Which rank.
    pub rank: u32,
    /// Its time.
    pub time: u64,
    /// The mean of all ranks.
    pub mean: u64,
}

impl Profile {
    /// `None` unless the traces are those of all ranks of one run, and their totals are complete.
    pub(super) fn rank_verdict(&self) -> Option<Verdict> {
        let ranks: Vec<_> = self.rank_times().map(|(rank, process)| (rank, process.time)).collect();
        let processes = || self.rank_times().map(|(_, process)| process);
        let has_ended = processes().all(|process| !process.ending.was_running);
        let is_one_job = self.missing_ranks().is_none() && self.is_one_run();
        if !(self.is_whole(processes(), Evidence::Totals) && has_ended && is_one_job) {
            return None;
        }
        let count = ranks.len() as f64;
        let mean = |time: fn(&RankTime) -> u64| {
            ranks.iter().map(|(_, times)| time(times) as f64).sum::<f64>() / count
        };
        let (outside, waiting) = (mean(RankTime::outside), mean(RankTime::waiting));
        let floor = (mean(RankTime::active) * NOTICEABLE).max(SHORTEST_NS);
        let stands_out = |excess: f64, mean: f64| excess >= floor.max(mean * UNEVEN);

        // Extra work counts only as far as the others wait more: a rank may go on alone at the end.
        let lead = |time: &RankTime| {
            (time.outside() as f64 - outside).min(2.0 * (waiting - time.waiting() as f64))
        };
        let awaited = ranks.iter().max_by(|a, b| lead(&a.1).total_cmp(&lead(&b.1)));
        let awaited = awaited.filter(|(_, time)| stands_out(lead(time), outside));
        let awaited = awaited.map(|&(rank, time)| Excess {
            rank,
            time: time.outside(),
            mean: outside as u64,
        });

        // MPI calls, and the ranges around them, show who waits. Self time elsewhere shows why.
        let own = self.spreads.iter().filter(|(label, _)| !self.labels.is_mpi(**label));
        let candidates = own.map(|(&label, spread)| {
            let times = &spread.thread_self;
            let mean = times.sum / ranks.len() as u64;
            (label, Excess { rank: times.slowest, time: times.max, mean })
        });
        let excess = |found: &Excess| found.time.saturating_sub(found.mean);
        let uneven = candidates
            .filter(|(_, found)| awaited.is_none_or(|awaited| awaited.rank == found.rank))
            .filter(|(_, found)| stands_out(excess(found) as f64, found.mean as f64))
            .max_by_key(|(_, found)| excess(found));
        Some(Verdict { awaited, uneven })
    }
}
