//! Which rank the others wait for, and in which range it spends that time.

use super::findings::{Finding, FindingKind};
use super::gaps::Evidence;
use crate::model::{Label, Profile, RankSet, RankTime};
use crate::text::{counted, duration};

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
pub(super) struct Excess {
    /// Which rank.
    pub rank: u32,
    /// Its time.
    pub time: u64,
    /// The mean of all ranks.
    pub mean: u64,
}

impl Profile {
    pub(super) fn findings_on_ranks(&self) -> Vec<Finding> {
        if self.rank_times().count() < 2 {
            return Vec::new();
        }
        let Some(verdict) = self.judged().rank_verdict() else {
            let text = "There is no verdict on the ranks, since these are not the whole traces of one run.";
            return vec![Finding::new(FindingKind::NoVerdict, 0, text)];
        };
        let mut findings = Vec::new();
        let awaited = verdict.awaited.map(|Excess { rank, time, mean }| {
            format!("The others wait for rank {rank}: {} outside MPI, against a mean of {}.", duration(time), duration(mean))
        });
        let name = verdict.uneven.map(|(label, _)| self.judged().labels.name(label));
        let uneven = verdict.uneven.zip(name).map(|((_, Excess { rank, time, mean }), name)| {
            format!("Most uneven outside MPI: rank {rank} spends {} in \"{name}\" itself, and the mean is {}.", duration(time), duration(mean))
        });
        if let Some(excess) = verdict.awaited.or(verdict.uneven.map(|it| it.1)) {
            let text = Vec::from_iter(awaited.into_iter().chain(uneven)).join(" ");
            let finding = Finding::new(FindingKind::Waiting, excess.time.saturating_sub(excess.mean), text);
            findings.push(finding.about(name.as_slice()).on_rank(verdict.awaited.map(|it| it.rank)));
        }
        let stuck = self.rank_times().filter(|(_, process)| process.ending.is_in_job);
        let stuck: RankSet = stuck.map(|(rank, _)| rank).collect();
        let text = match stuck.count() {
            0 => return findings,
            1..=16 => format!("Ranks that never left MPI: {stuck}."),
            many => format!("{} never left MPI.", counted(many, "rank")),
        };
        findings.push(Finding::new(FindingKind::Hang, self.wall_time(), text));
        findings
    }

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
