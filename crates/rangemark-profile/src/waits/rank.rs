//! One rank of the job.

use std::ops::Range;

use crate::model::ProcessSummary;
use crate::trace::Process;

pub(super) struct Rank<'a> {
    pub(super) number: u32,
    pub(super) process: &'a Process,
    pub(super) summary: &'a ProcessSummary,
    /// On its own clock: the stretch that the query asks for, and the part of it that verdicts are about.
    pub(super) asked: Range<u64>,
    pub(super) judged: Range<u64>,
}
