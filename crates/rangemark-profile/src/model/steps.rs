//! The range that a program repeats, and the words that its name may have.

use std::ops::Range;

/// The steps of one process.
#[derive(Clone, Debug)]
pub struct Steps {
    /// The name of their range. A sequence of ranges has all their names, between commas.
    pub name: String,
    /// How many there are, with those of the warm-up.
    pub count: u64,
    /// How many of the first are far slower than the rest.
    pub warm_up: u64,
    /// The median time of the others, which are steady.
    pub median: u64,
    /// The families of their ranges.
    pub(crate) members: Vec<u64>,
    /// Whether each lasts until the next begins. Otherwise it is one call of one range.
    pub(crate) is_period: bool,
    /// The time from the first event of the process to the first of them.
    pub(crate) before: u64,
    /// On the clock of the process: when the first began, when the steady ones were, and when those
    /// were whose numbers the query asks for.
    pub(crate) start: u64,
    pub(crate) steady: Range<u64>,
    pub(crate) numbered: Option<Range<u64>>,
    /// Steady steps that are evenly spread over the run, and the slowest ones, slowest first.
    pub(crate) samples: Vec<Sample>,
    pub(crate) slowest: Vec<Sample>,
    /// The steps of the warm-up.
    pub(crate) early: Vec<Sample>,
}

/// One step, or the mean of several.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sample {
    /// From 1.
    pub(crate) number: u64,
    pub(crate) start: u64,
    pub(crate) time: u64,
}

/// A range whose name has one of these words needs less evidence, and one with those of a service is no step.
const STEP_WORDS: [&str; 6] = ["step", "iter", "batch", "frame", "epoch", "cycle"];
const SERVICE_WORDS: [&str; 7] =
    ["request", "handle", "serve", "query", "connection", "rpc", "respon"];

pub(crate) fn is_of_step(name: &str) -> bool {
    has_any(name, &STEP_WORDS)
}

pub(crate) fn is_of_service(name: &str) -> bool {
    has_any(name, &SERVICE_WORDS)
}

fn has_any(name: &str, words: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    let starts_word = |at: usize| !name[..at].ends_with(|c: char| c.is_ascii_alphabetic());
    // "iter" is also in "writer".
    words
        .iter()
        .any(|word| name.match_indices(word).any(|(at, _)| *word != "iter" || starts_word(at)))
}
