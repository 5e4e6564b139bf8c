//! What a profile lacks. Every output that rests on it says so.

use std::fmt;

use rangemark_format::{Loss, MISSING_CHILD, MISSING_START, keys};

use crate::model::{ProcessSummary, Profile, RankSet, Timeline};
use crate::text::{count, counted, duration};
use crate::trace::Cause;

/// A reason why a profile's figures are less than those of the whole run. It displays as a sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Gap {
    /// The recorder dropped at least this many events.
    Dropped(u64, Cause),
    /// The query needs a timeline, and that has only a part of the run.
    ShortTimeline(ShortTimeline),
    /// A file ends before it should.
    CutOff,
    /// A part of a file could not be read.
    Damaged,
    /// A forked process could not write its trace.
    MissingChild,
    /// A process's trace was deleted or truncated, and it went on in a new one.
    MissingStart,
    /// A trace could not be read.
    Unreadable,
    /// This many processes had not ended when their traces were read.
    StillRunning(u64),
    /// Some ranks of the job have no trace.
    MissingRanks {
        /// How many have one.
        found: u64,
        /// How many there were.
        size: u64,
        /// Whether the likely cause is that MPI's launcher did not pass the set-up on.
        suspects_launcher: bool,
    },
    /// The GPU's work is missing for this many of the last launches.
    MissingWork(u64),
}

/// The shortest of the timelines that lack a part of their run. It displays as a sentence.
#[derive(Clone, Debug, PartialEq)]
pub struct ShortTimeline {
    /// Which part it has.
    pub timeline: Timeline,
    /// How long that part is.
    pub length: u64,
    /// How many processes have a short timeline, unless all do.
    pub processes: Option<u64>,
    /// Why the recorder dropped events.
    pub cause: Cause,
}

/// What a verdict rests on.
#[derive(Clone, Copy)]
pub(super) enum Evidence {
    Totals,
    Timeline,
}

impl Profile {
    /// Why the figures are less than those of the whole run. It is empty if they are complete.
    pub fn gaps(&self) -> Vec<Gap> {
        let if_any =
            |count: fn(&ProcessSummary) -> u64| Some(self.sum(count)).filter(|&sum| sum > 0);
        let dropped = if_any(|process| process.uncounted_events)
            .map(|events| Gap::Dropped(events, self.drop_cause()))
            .or_else(|| self.short_timeline().map(Gap::ShortTimeline));
        let gaps = [
            dropped.filter(|_| self.processes.iter().any(|process| !process.has_whole_totals)),
            self.cut_off.then_some(Gap::CutOff),
            self.is_damaged.then_some(Gap::Damaged),
            (self.missing & MISSING_CHILD != 0).then_some(Gap::MissingChild),
            (self.missing & MISSING_START != 0).then_some(Gap::MissingStart),
            self.lacks_traces.then_some(Gap::Unreadable),
            if_any(|process| process.ending.was_running.into()).map(Gap::StillRunning),
            self.missing_ranks(),
            if_any(|process| process.gpu.unanswered).map(Gap::MissingWork),
        ];
        gaps.into_iter().flatten().collect()
    }

    /// Whether a verdict can rest on this `evidence` from `processes`: it has all their events, none
    /// was on standby in between, and no trace is missing that might tell otherwise.
    pub(super) fn is_whole<'a>(
        &self,
        mut processes: impl Iterator<Item = &'a ProcessSummary>,
        evidence: Evidence,
    ) -> bool {
        !self.lacks_traces
            && self.missing == 0
            && processes.all(|process| {
                !process.has_breaks()
                    && match evidence {
                        Evidence::Totals => process.has_whole_totals,
                        Evidence::Timeline => process.has_whole_timeline,
                    }
            })
    }

    pub(super) fn drop_cause(&self) -> Cause {
        let cause = self.processes.iter().find_map(|process| process.drop_cause.clone());
        cause.unwrap_or(Cause { loss: Loss::Unknown, detail: None })
    }

    pub(crate) fn short_timeline(&self) -> Option<ShortTimeline> {
        let short = || self.processes.iter().filter(|process| process.timeline != Timeline::All);
        let lengths = short().map(|process| {
            let last_event = process.ending.last_event.unwrap_or(process.start);
            let whole = u64::try_from(last_event - process.start).unwrap_or(0);
            match process.timeline {
                Timeline::First { until_ns } => (until_ns, process.timeline),
                Timeline::Last { from_ns } => {
                    // The sentence gives the time as a query takes it.
                    let since = (process.start - self.origin + i128::from(from_ns)).try_into();
                    (whole.saturating_sub(from_ns), Timeline::Last { from_ns: since.unwrap_or(0) })
                }
                _ => (0, process.timeline),
            }
        });
        let (length, timeline) = lengths.min_by_key(|&(length, _)| length)?;
        let processes = (short().count() < self.processes.len()).then(|| short().count() as u64);
        Some(ShortTimeline { timeline, length, processes, cause: self.drop_cause() })
    }

    pub(super) fn ranks(&self) -> RankSet {
        self.processes.iter().filter_map(|process| process.rank).collect()
    }

    /// Whether no two processes have the same rank.
    pub(crate) fn is_one_run(&self) -> bool {
        self.rank_times().count() as u64 == self.ranks().count()
    }

    pub(crate) fn missing_ranks(&self) -> Option<Gap> {
        let sizes = self.rank_times().filter_map(|(_, process)| {
            process.metadata.get(if process.is_mpi_rank() { keys::MPI_SIZE } else { keys::SIZE })
        });
        let size = sizes.filter_map(|size| size.parse().ok()).max()?;
        let is_mpi = self.processes.iter().any(ProcessSummary::is_mpi_rank);
        let (found, suspects_launcher) = (self.ranks().count(), is_mpi && !self.lacks_traces);
        (found < size).then_some(Gap::MissingRanks { found, size, suspects_launcher })
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Dropped(events, ref cause) => {
                let events = counted(events, "event");
                write!(f, "The recorder dropped at least {events}. Cause: {cause}.")
            }
            Self::ShortTimeline(ref short) => short.fmt(f),
            Self::CutOff => f.write_str("A file is cut off."),
            Self::Damaged => f.write_str("A file is damaged."),
            Self::MissingChild => f.write_str(
                "A forked process could not write its trace. If it runs as another user, set \
                 RANGEMARK_TRACE to a directory that both may write.",
            ),
            Self::MissingStart => {
                f.write_str("A trace was deleted or truncated, and this has only what came after.")
            }
            Self::Unreadable => f.write_str("A trace could not be read."),
            Self::StillRunning(processes) => {
                let processes = counted(processes, "process");
                write!(f, "{processes} had not ended when the trace was read.")
            }
            Self::MissingRanks { found, size, suspects_launcher } => {
                write!(f, "The traces hold {} of {} ranks.", count(found), count(size))?;
                let advice = " Ranks on other nodes need a shared directory, and under Open MPI, \
                              `mpirun -x LD_PRELOAD -x RANGEMARK_TRACE`.";
                f.write_str(if suspects_launcher { advice } else { "" })
            }
            Self::MissingWork(launches) => {
                write!(f, "The GPU's work is missing for the last {}.", counted(launches, "launch"))
            }
        }
    }
}

impl fmt::Display for ShortTimeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whose = self.processes.map(|some| format!(" in {}", counted(some, "process")));
        let (length, whose) = (duration(self.length), whose.unwrap_or_default());
        match self.timeline {
            Timeline::First { .. } => {
                write!(f, "The timeline covers the first {length}{whose}. Cause: {}.", self.cause)
            }
            Timeline::Last { from_ns } => {
                let from = duration(from_ns);
                write!(f, "The timeline covers the last {length}{whose}, from {from}.")
            }
            _ => write!(f, "There is no timeline{whose}."),
        }
    }
}
