//! The conclusions that follow from a profile. Each of the neighbouring modules finds some kinds.

use std::cmp::Reverse;
use std::fmt;

use crate::model::{Diagnosis, Pattern, Profile};

/// A reader acts on the first few.
const MOST_FINDINGS: usize = 5;
/// Less time than this is not worth a reader's while, whatever its share.
pub(super) const SHORTEST_NS: u64 = 10_000_000;

/// One conclusion. It displays as its text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// What it is about.
    pub kind: FindingKind,
    /// The wall time that is at stake.
    pub cost: u64,
    /// A few sentences, with the figures and the next thing to try.
    pub text: String,
    /// The range that it points to, if there is one.
    pub name: Option<String>,
    /// The rank that it points to, if there is one.
    pub rank: Option<u32>,
}

/// What a [`Finding`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FindingKind {
    /// Much of the run lies before the steady steps.
    StartUp,
    /// The steps get slower and slower.
    Drift,
    /// Single steps are far slower than their neighbours.
    Outlier,
    /// The GPU is nearly always busy.
    GpuBound,
    /// The GPU mostly waits for the host.
    HostBound,
    /// Each waits for the other for much of the time.
    BothBound,
    /// Copies go through memory that is not pinned.
    PageableCopies,
    /// The host waits for the GPU, whose queue then runs dry.
    Synchronisation,
    /// One thread works, in a program that has several.
    Serial,
    /// One thread has more of the work than the others.
    UnevenThreads,
    /// The annotations themselves take much of the time.
    Overhead,
    /// Much of the time is in no range.
    Outside,
    /// Ranks wait for another.
    Waiting,
    /// Ranks spend much time on moving data, though none is late.
    Transfer,
    /// They spend much time on MPI's files.
    FileIo,
    /// They waited for each other until the job was ended.
    Hang,
    /// The job ended before its ranks had left MPI.
    Unfinished,
    /// The traces lack what a verdict would rest on.
    NoVerdict,
}

impl FindingKind {
    /// Its name in JSON, such as `start_up`.
    pub fn key(self) -> &'static str {
        match self {
            Self::StartUp => "start_up",
            Self::Drift => "drift",
            Self::Outlier => "outlier",
            Self::GpuBound => "gpu_bound",
            Self::HostBound => "host_bound",
            Self::BothBound => "both_bound",
            Self::PageableCopies => "pageable_copies",
            Self::Synchronisation => "synchronisation",
            Self::Serial => "serial",
            Self::UnevenThreads => "uneven_threads",
            Self::Overhead => "overhead",
            Self::Outside => "outside",
            Self::Waiting => "waiting",
            Self::Transfer => "transfer",
            Self::FileIo => "file_io",
            Self::Hang => "hang",
            Self::Unfinished => "unfinished",
            Self::NoVerdict => "no_verdict",
        }
    }
}

impl Finding {
    pub(super) fn new(kind: FindingKind, cost: u64, text: impl Into<String>) -> Self {
        Self { kind, cost, text: text.into(), name: None, rank: None }
    }

    /// Has it point to the innermost range of `path`.
    pub(super) fn about(self, path: &[impl AsRef<str>]) -> Self {
        Self { name: path.last().map(|name| name.as_ref().to_owned()), ..self }
    }

    pub(super) fn on_rank(self, rank: Option<u32>) -> Self {
        Self { rank, ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Profile {
    /// What follows from the figures: at most five findings, the most costly first. Where there are
    /// steps, the verdicts are about the steady ones.
    pub fn findings(&self) -> Vec<Finding> {
        let judged = self.judged();
        let mut findings = self.findings_on_ranks();
        findings.extend(judged.findings_on_gpu());
        // One rank's stall makes a slow step on all, and that finding says why.
        let is_stall = |it: &Diagnosis| matches!(it.pattern, Pattern::Stall { .. });
        let has_stall = findings.iter().any(|it| it.kind == FindingKind::Waiting)
            && self.waits.iter().flat_map(|waits| &waits.diagnosis).any(is_stall);
        let outliers = self.outliers().filter(|_| !has_stall);
        findings.extend([self.start_up(), self.drift(), outliers].into_iter().flatten());
        findings.extend([judged.serial_phase(), judged.uneven_threads()].into_iter().flatten());
        findings.extend([self.overhead(), judged.time_outside()].into_iter().flatten());
        // A missing verdict and an unfinished job have no cost, but must survive the cut.
        let may_go = |kind| !matches!(kind, FindingKind::NoVerdict | FindingKind::Unfinished);
        findings.sort_by_key(|finding| (may_go(finding.kind), Reverse(finding.cost)));
        findings.truncate(MOST_FINDINGS);
        findings.sort_by_key(|finding| Reverse(finding.cost));
        findings
    }

    /// What the shares in a verdict are shares of.
    pub(super) fn judged_time(&self) -> &'static str {
        if self.query.steady { "the steady steps" } else { "the time" }
    }

    /// The wall time that the rows cover, and that outside them.
    pub(crate) fn whole_time(&self) -> u64 {
        match &self.groups[..] {
            [group] => self.inside_and_outside(group).into_iter().fold(0, u64::saturating_add),
            _ => self.wall_time(),
        }
    }
}
