//! Which part of a run the timelines cover.

use std::ops::Range;

use crate::trace::proto::Keep;
use crate::trace::{Details, Process};

/// What one process's timeline has. The times count from when it began to record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timeline {
    /// All, but for any events that were dropped.
    All,
    /// The start of the run.
    First {
        /// When the trace was full.
        until_ns: u64,
    },
    /// The end of the run.
    Last {
        /// Since when it has the events of every thread.
        from_ns: u64,
    },
    /// No events: the trace has only totals.
    None,
}

impl Timeline {
    pub(crate) fn of(process: &Process, details: &Details) -> Self {
        let since_start = |time: u64| time.saturating_sub(process.own_time(process.start()));
        // What is dropped for another reason than room is not counted either.
        let has_stopped = process.dropped_events() > process.uncounted_events();
        match (process.keep(), details.drop_time, details.kept_since) {
            (Keep::Totals, ..) => Self::None,
            (Keep::First, Some(time), _) if has_stopped => {
                Self::First { until_ns: since_start(time) }
            }
            (Keep::Last, _, Some(time)) => Self::Last { from_ns: since_start(time) },
            _ => Self::All,
        }
    }

    /// Whether it lacks a part of the run, and nothing of `window`.
    pub(crate) fn covers(self, process: &Process, window: &Range<u64>) -> bool {
        let start = process.own_time(process.start());
        match self {
            Self::First { until_ns } => {
                window.end <= start.saturating_add(until_ns) && process.uncounted_events() == 0
            }
            Self::Last { from_ns } => {
                window.start >= start.saturating_add(from_ns) && process.dropped_events() == 0
            }
            Self::All | Self::None => false,
        }
    }
}
