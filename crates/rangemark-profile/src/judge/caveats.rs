//! What the reader of a profile must know to trust its figures.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rangemark_format::keys;

use super::gaps::{Gap, ShortTimeline};
use crate::model::{Label, MOST_LEVELS, MOST_NAMES, MOST_PATHS, ProcessSummary, Profile, Timeline};
use crate::text::{count, counted};
use crate::trace::Cause;

/// Something that changes how a profile's figures are to be read. It displays as a few sentences.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Caveat {
    /// This many ranges never ended, and are timed up to these moments.
    Unfinished(u64, BTreeSet<OpenUntil>),
    /// The figures are less than those of the whole run.
    Incomplete(Vec<Gap>),
    /// The program's annotations had mistakes. Each sentence says what was done about the first of its
    /// kind.
    Misuse(BTreeSet<String>),
    /// The rows are from totals, which do not tell which thread worked for which.
    NoInference,
    /// `MPI_Pcontrol` paused, so some MPI calls are missing.
    MpiPaused,
    /// Work was launched in a pause, and is missing.
    GpuPaused,
    /// The timeline has only a part of the run.
    ShortTimeline {
        /// Which part.
        short: ShortTimeline,
        /// Whether the rows are from the totals, and so are whole all the same.
        is_from_totals: bool,
        /// Whether there are pairs of ranks, which only a timeline gives.
        has_pairs: bool,
    },
    /// At least this many events are in the rows, but not in the timeline.
    TimelineHoles(u64, Cause),
    /// Only capture windows were recorded.
    Standby {
        /// Whether there may be time between them.
        has_breaks: bool,
    },
    /// Some rows stand for all that is past the limits on names, call paths and depth.
    PastLimits,
    /// More processes have a rank than there are ranks, so they are of several runs.
    MixedRuns {
        /// How many have a rank.
        processes: u64,
        /// How many ranks they share.
        ranks: u64,
    },
}

/// Up to when an unfinished range is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OpenUntil {
    /// The end of the run.
    RunEnd,
    /// The last event of its process, whose end is not known.
    LastEvent,
    /// The moment at which the trace of its running process was read.
    Reading,
}

impl Profile {
    /// All that one must know to trust the figures. It is empty for a plain, complete run.
    pub fn caveats(&self) -> Vec<Caveat> {
        let has_key = |key| self.processes.iter().any(|process| process.metadata.contains_key(key));
        let gaps = self.gaps();
        let is_gap = gaps.iter().any(|gap| matches!(gap, Gap::ShortTimeline(_)));
        let is_from_totals = !self.query.needs_timeline()
            && self.processes.iter().all(|process| process.has_whole_totals);
        let has_pairs = !self.pairs.is_empty();
        let holes = self.sum(|process| match process.timeline {
            Timeline::First { .. } | Timeline::None => 0,
            _ => process.dropped_events.saturating_sub(process.uncounted_events),
        });
        let was_on_standby = self.processes.iter().any(|process| process.was_on_standby);
        let has_breaks = self.processes.iter().any(ProcessSummary::has_breaks);
        let (processes, ranks) = (self.rank_times().count() as u64, self.ranks().count());
        let caveats = [
            self.unfinished(),
            (!gaps.is_empty()).then_some(Caveat::Incomplete(gaps)),
            self.misuse(),
            self.processes.iter().any(|it| it.may_lack_parents).then_some(Caveat::NoInference),
            has_key(keys::MPI_PAUSED).then_some(Caveat::MpiPaused),
            has_key(keys::CUDA_PAUSED).then_some(Caveat::GpuPaused),
            (self.short_timeline().filter(|_| !is_gap)).map(|short| Caveat::ShortTimeline {
                short,
                is_from_totals,
                has_pairs,
            }),
            (holes > 0).then(|| Caveat::TimelineHoles(holes, self.drop_cause())),
            was_on_standby.then_some(Caveat::Standby { has_breaks }),
            self.has_overflow_rows().then_some(Caveat::PastLimits),
            (processes > ranks).then_some(Caveat::MixedRuns { processes, ranks }),
        ];
        caveats.into_iter().flatten().collect()
    }

    fn misuse(&self) -> Option<Caveat> {
        let all = self.processes.iter().flat_map(|process| &process.metadata);
        let by_kind: BTreeMap<_, _> =
            all.filter(|(key, _)| key.starts_with(keys::MISUSE)).collect();
        (!by_kind.is_empty()).then(|| Caveat::Misuse(by_kind.into_values().cloned().collect()))
    }

    fn unfinished(&self) -> Option<Caveat> {
        let counts = self.tree.all().map(|node| self.tree[node].times.unfinished);
        let ranges = Some(counts.fold(0, u64::saturating_add)).filter(|&ranges| ranges > 0)?;
        let endings = self.processes.iter().map(|process| process.ending);
        let ends = endings.filter(|ending| ending.has_open_ranges).map(|ending| match ending {
            _ if !ending.is_known => OpenUntil::LastEvent,
            _ if ending.was_running => OpenUntil::Reading,
            _ => OpenUntil::RunEnd,
        });
        Some(Caveat::Unfinished(ranges, ends.collect()))
    }

    fn has_overflow_rows(&self) -> bool {
        let mut nodes = self.tree.all().map(|node| &self.tree[node]);
        nodes.any(|node| node.parent.is_some() && node.label.is_overflow())
            || self.groups.iter().any(|group| {
                group.marks.contains_key(&Label::OTHER)
                    || group.counters.contains_key(&Label::OTHER)
            })
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut say_if = |is_so: bool, words: &str| f.write_str(if is_so { words } else { "" });
        match self {
            Self::Unfinished(ranges, ends) => {
                let words = |end: &OpenUntil| match end {
                    OpenUntil::RunEnd => "the end of the run",
                    OpenUntil::LastEvent => "the last event",
                    OpenUntil::Reading => "when it was read",
                };
                let ends = Vec::from_iter(ends.iter().map(words)).join(", or ");
                let ranges = counted(*ranges, "unfinished range");
                write!(f, "The trace has {ranges} (\"open\"), timed up to {ends}.")
            }
            Self::Incomplete(gaps) => {
                f.write_str("These figures are incomplete.")?;
                gaps.iter().try_for_each(|gap| write!(f, " {gap}"))
            }
            Self::Misuse(mistakes) => {
                f.write_str("The program misused its annotations, so some times may be off.")?;
                mistakes.iter().try_for_each(|mistake| write!(f, " It had: {mistake}."))
            }
            Self::NoInference => f.write_str(
                "Totals cannot tell a worker from a background thread, so no range's parent is \
                 inferred, and inferred GPU time is a guess. `current()` and `enter()` state a parent.",
            ),
            Self::MpiPaused => {
                f.write_str("The time for which MPI_Pcontrol paused counts as outside MPI.")
            }
            Self::GpuPaused => f.write_str(
                "The GPU counts as idle while it did work that was launched in a pause.",
            ),
            &Self::ShortTimeline { ref short, is_from_totals, has_pairs } => {
                say_if(true, &short.to_string())?;
                let rows =
                    " The rows are from the totals of the whole run.";
                say_if(is_from_totals, rows)?;
                let pairs = " The pairs of ranks have only the timeline's messages.";
                say_if(is_from_totals && has_pairs, pairs)
            }
            Self::TimelineHoles(events, cause) => {
                let events = counted(*events, "event");
                write!(f, "At least {events} did not get into the timeline. Cause: {cause}.")
            }
            Self::Standby { has_breaks } => {
                say_if(true, "On standby, only the capture windows were recorded.")?;
                say_if(*has_breaks, " Any time between them counts as outside every range.")
            }
            Self::PastLimits => write!(
                f,
                "(other names) and (deeper ranges) hold the lightest of what is past the limits: \
                 {} names, {} call paths, {MOST_LEVELS} levels.",
                count(MOST_NAMES as u64),
                count(MOST_PATHS as u64),
            ),
            Self::MixedRuns { processes, ranks } => {
                let (processes, ranks) = (count(*processes), counted(*ranks, "rank number"));
                write!(f, "{processes} processes share {ranks}, so these figures mix several runs.")
            }
        }
    }
}
