//! What to sum up: which part of the run, and how its rows are told apart.

use std::ops::Range;
use std::time::Duration;

use crate::trace::{Named, Process};

/// What to sum up. The default is the whole run, with all threads together.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Whether each thread gets rows of its own.
    pub grouping: Grouping,
    /// When numbered names share a row.
    pub fold: Fold,
    /// Where the stretch of the run to look at begins, counted from when its first process began to record.
    pub from: Option<Duration>,
    /// Where that stretch ends.
    pub to: Option<Duration>,
    /// Only the ranges of this name, and what is inside them.
    pub under: Option<String>,
    /// How many of the slowest single ranges to list.
    pub slowest: usize,
}

/// Whose ranges share rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Grouping {
    /// Those of all threads and processes.
    #[default]
    Together,
    /// Those of one thread.
    ByThread,
}

/// When names that differ only in their numbers share a row.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fold {
    /// They never do.
    Never,
    /// As `Many`, but only if the profile has no room for every name.
    PastLimits,
    /// If more than a few are alike.
    #[default]
    Many,
    /// If two are alike.
    All,
}

impl Query {
    /// Whether it asks for only a stretch of the run.
    pub fn has_window(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// The stretch on the clock of `process`, in a run that began at the system time `start`.
    pub(crate) fn window(&self, process: &Process, start: i128) -> Range<u64> {
        let time = |since: Duration| process.own_time(start + since.as_nanos() as i128);
        self.from.map_or(0, time)..self.to.map_or(u64::MAX, time)
    }

    /// Whether a range with this name counts even though no range around it does.
    #[inline]
    pub(crate) fn admits(&self, named: Named) -> bool {
        let Some(wanted) = &self.under else { return true };
        // As a table shows it, the name is followed by its domain.
        let without_domain =
            || wanted.strip_suffix(']')?.strip_suffix(named.domain)?.strip_suffix(" [");
        let is_match = |wanted: &str| {
            let Some(name) = named.name else { return false };
            name == wanted
                || (wanted.contains('#') && rangemark_format::names::matches(wanted, name))
        };
        is_match(wanted) || without_domain().is_some_and(is_match)
    }
}
