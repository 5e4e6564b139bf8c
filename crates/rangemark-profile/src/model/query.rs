//! What to sum up: which part of the run, and how its rows are told apart.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use rangemark_format::names::{matches, numbers};

use crate::trace::{Named, Process};

/// What to sum up. The default is the whole run, with all threads together.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Whether each thread gets rows of its own.
    pub grouping: Grouping,
    /// When numbered names share a row.
    pub fold: Fold,
    /// Where the stretch of the run to look at begins, counted from its first event.
    pub from: Option<Duration>,
    /// Where that stretch ends.
    pub to: Option<Duration>,
    /// Only the ranges of this name, and what is inside them.
    pub under: Option<String>,
    /// How many of the slowest single ranges to list.
    pub slowest: usize,
    /// Only the steady steps of each process.
    pub steady: bool,
    /// Only the steps with these numbers, which count from 1.
    pub steps: Option<RangeInclusive<u64>>,
    /// The name of the range that is a step. By default it is found.
    pub step: Option<String>,
    /// Gives each value of this field a row, which is called `NAME{FIELD=VALUE}`.
    pub by: Option<String>,
    /// The fields whose totals each row gets.
    pub sums: Vec<String>,
    /// Skips the further readings that only [findings](crate::Profile::findings) need.
    pub is_brief: bool,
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
    /// The whole run, with no more reading than its rows need.
    pub fn brief() -> Self {
        Self { is_brief: true, ..Self::default() }
    }

    /// Whether it asks for only a stretch of the run.
    pub(crate) fn has_window(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.has_steps()
    }

    /// Whether it asks for only some steps.
    pub(crate) fn has_steps(&self) -> bool {
        self.steady || self.steps.is_some()
    }

    /// Whether it asks what totals cannot tell.
    pub(crate) fn needs_timeline(&self) -> bool {
        self.has_window() || self.by.is_some() || !self.sums.is_empty()
    }

    /// The stretch on the clock of `process`, in a run that began at the system time `start`.
    pub(crate) fn window(&self, process: &Process, start: i128) -> Range<u64> {
        let time = |since: Duration| process.own_time(start + since.as_nanos() as i128);
        let steps = process.steps.clone().filter(|_| self.has_steps()).unwrap_or(0..u64::MAX);
        let start = self.from.map_or(0, time).max(steps.start);
        start..self.to.map_or(u64::MAX, time).min(steps.end).max(start)
    }

    /// Whether a range with this name counts even though no range around it does.
    #[inline]
    pub(crate) fn admits(&self, named: Named) -> bool {
        let Some(wanted) = &self.under else { return true };
        let without_value = || {
            let (name, _) = named.name?.split_once(&format!("{{{}=", self.by.as_ref()?))?;
            Some(Named { name: Some(name), ..named })
        };
        is_called(named, wanted) || without_value().is_some_and(|named| is_called(named, wanted))
    }
}

/// Whether a user who writes `wanted` means this name. It may have `#` for any number, or leave out the
/// numbers at the end: `step` means `step 7`, and `aten::mm` means `aten::mm, op_id = 7`.
pub(crate) fn is_called(named: Named, wanted: &str) -> bool {
    let Some(name) = named.name else { return false };
    // As a table shows it, the name is followed by its domain.
    let without_domain =
        || wanted.strip_suffix(']')?.strip_suffix(named.domain)?.strip_suffix(" [");
    let is_only_numbers = |rest: &str| match rest.strip_prefix(", ") {
        Some(arguments) => arguments.contains(" = "),
        None => {
            let number = rest.trim_start_matches([' ', '#', '_', '-', ':']);
            rest.is_empty() || (number != rest && numbers(number).next() == Some(0..number.len()))
        }
    };
    let is_match = |wanted: &str| {
        name.strip_prefix(wanted).is_some_and(is_only_numbers)
            || (wanted.contains('#') && matches(wanted, name))
    };
    is_match(wanted) || without_domain().is_some_and(is_match)
}
