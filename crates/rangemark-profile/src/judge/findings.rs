//! The conclusions that follow from a profile.

use std::fmt;

use super::gpu::GpuVerdict;
use super::ranks::Excess;
use crate::model::{Profile, RankSet};
use crate::text::{counted, duration};

/// Of more ranks than this, a sentence gives only the number.
const MOST_LISTED: u64 = 16;

/// One conclusion, with its figures. It displays as a sentence or two.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Finding {
    /// The other ranks wait for this one, which has the most time outside MPI.
    AwaitedRank(Excess),
    /// The range of this name, outside MPI, has the most uneven self time. It is the awaited rank's,
    /// if there is one.
    UnevenRange(String, Excess),
    /// These ranks ended between the start and the end of MPI.
    StuckRanks(RankSet),
    /// The ranks were compared, and none stands out.
    EvenRanks,
    /// The ranks cannot be compared, since these are not the whole traces of one run.
    NoVerdictOnRanks,
    /// Whether the GPU or the host bounds the run.
    Gpu(GpuVerdict),
    /// That cannot be told, since part of the GPU's timeline is missing.
    NoVerdictOnGpu,
}

impl Profile {
    /// What follows from the figures: first about the ranks, if there are several, and then about
    /// the GPU, if it did any work. Where the data are incomplete, a finding says so instead.
    pub fn findings(&self) -> Vec<Finding> {
        let has_ranks = self.rank_times().count() > 1;
        let mut findings = if has_ranks { self.findings_on_ranks() } else { Vec::new() };
        if self.processes.iter().any(|process| !process.gpu.devices.is_empty()) {
            findings.push(self.gpu_verdict().map_or(Finding::NoVerdictOnGpu, Finding::Gpu));
        }
        findings
    }

    fn findings_on_ranks(&self) -> Vec<Finding> {
        let Some(verdict) = self.rank_verdict() else { return vec![Finding::NoVerdictOnRanks] };
        let stuck = self.rank_times().filter(|(_, process)| process.ending.is_in_job);
        let stuck: RankSet = stuck.map(|(rank, _)| rank).collect();
        let uneven = |(label, excess)| Finding::UnevenRange(self.labels.name(label).into(), excess);
        let findings = [
            verdict.awaited.map(Finding::AwaitedRank),
            verdict.uneven.map(uneven),
            (stuck.count() > 0).then_some(Finding::StuckRanks(stuck)),
        ];
        let findings: Vec<_> = findings.into_iter().flatten().collect();
        if findings.is_empty() { vec![Finding::EvenRanks] } else { findings }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AwaitedRank(Excess { rank, time, mean }) => write!(
                f,
                "The others wait for rank {rank}: {} outside MPI, against a mean of {}.",
                duration(*time),
                duration(*mean),
            ),
            Self::UnevenRange(name, Excess { rank, time, mean }) => write!(
                f,
                "Most uneven outside MPI: rank {rank} spends {} in \"{name}\" itself, and the mean is {}.",
                duration(*time),
                duration(*mean),
            ),
            Self::StuckRanks(ranks) if ranks.count() > MOST_LISTED => {
                write!(f, "{} never left MPI.", counted(ranks.count(), "rank"))
            }
            Self::StuckRanks(ranks) => write!(f, "Ranks that never left MPI: {ranks}."),
            Self::EvenRanks => f.write_str("No rank stands out."),
            Self::NoVerdictOnRanks => f.write_str(
                "There is no verdict on the ranks, since these are not the whole traces of one run.",
            ),
            Self::Gpu(verdict) => verdict.fmt(f),
            Self::NoVerdictOnGpu => {
                f.write_str("There is no verdict on the GPU, since part of its timeline is missing.")
            }
        }
    }
}
