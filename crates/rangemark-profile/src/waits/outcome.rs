//! The sums of a replay.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::history::Blame;
use super::journal::Journal;
use super::names::Activity;
use super::spool::flag;
use crate::model::{Strips, is_file_call};
use crate::small::add;

/// More than one message in this many without its send shows that the matching has gone wrong.
const STRAY_PARTS: u64 = 100;
/// Waiting matters from one part in this many of the ranks' time.
const WAITING_PARTS: u64 = 10;

/// Which column of the table of ranks a call is in.
#[derive(Clone, Copy, PartialEq)]
enum Column {
    Messages,
    Files,
    StartAndEnd,
}

pub(super) struct Outcome {
    pub(super) blame: Blame,
    /// By rank, in the part that the query asks for.
    pub(super) waiting: Vec<u64>,
    /// Over all ranks in the judged part: their time, their waiting, and each call's time beyond that.
    pub(super) time: u64,
    pub(super) judged_waiting: u64,
    pub(super) calls: FxHashMap<u32, u64>,
    /// The sum of the squares of those waits.
    pub(super) squares: f64,
    pub(super) messages: u64,
    /// The messages that were received with no send before.
    pub(super) strays: u64,
    /// How much sooner the job would end with the change.
    pub(super) gain: u64,
    pub(super) strips: Strips,
    pub(super) columns: Columns,
    pub(super) span: Range<u64>,
}

pub(super) struct Columns(Vec<Column>);

impl Outcome {
    pub(super) fn new(journals: &[Journal], names: &[Activity], blame: Blame) -> Self {
        let column = |activity: &Activity| match activity {
            Activity::Call(name) if is_file_call(name) => Column::Files,
            Activity::Call(name) if name.starts_with("MPI_Init") || name == "MPI_Finalize" => {
                Column::StartAndEnd
            }
            _ => Column::Messages,
        };
        let spans = || journals.iter().map(|journal| &journal.span);
        let span = spans().map(|it| it.start).min().unwrap_or(0)
            ..spans().map(|it| it.end).max().unwrap_or(0);
        let ran = journals.iter().flat_map(|journal| journal.totals.values()).map(|total| total.0);
        let (calls, squares, judged_waiting, messages, strays, gain) = Default::default();
        Self {
            blame,
            waiting: vec![0; journals.len()],
            time: ran.fold(0, u64::saturating_add),
            judged_waiting,
            calls,
            squares,
            messages,
            strays,
            gain,
            strips: Strips::new(spans().map(|own| {
                own.start.saturating_sub(span.start)..own.end.saturating_sub(span.start)
            })),
            columns: Columns(names.iter().map(column).collect()),
            span,
        }
    }

    /// Takes in a call that waited from its `start` until it was `released`. It gives the waiting that the
    /// table of ranks is to show for it.
    pub(super) fn add_call(
        &mut self,
        (rank, call): (u32, u32),
        [start, released, end]: [u64; 3],
        flags: u8,
    ) -> u64 {
        let (column, wait, rest) =
            (self.columns.0[call as usize], released - start, end.saturating_sub(released));
        let times = [start, released, end].map(|time| time.saturating_sub(self.span.start));
        self.strips.add(rank as usize, times, column == Column::StartAndEnd);
        if flags & flag::JUDGED != 0 {
            let rest = if column == Column::StartAndEnd { 0 } else { rest };
            add(&mut self.time, wait.saturating_add(rest));
            add(&mut self.judged_waiting, wait);
            add(self.calls.entry(call).or_default(), rest);
            self.squares += (wait as f64).powi(2);
        }
        if flags & flag::ASKED != 0 && column == Column::Messages { wait } else { 0 }
    }

    /// The length of the wait that a typical moment of waiting is part of.
    pub(super) fn typical_wait(&self) -> u64 {
        (self.squares / self.judged_waiting.max(1) as f64) as u64
    }

    pub(super) fn waits_much(&self) -> bool {
        self.judged_waiting > self.time / WAITING_PARTS
    }

    pub(super) fn has_strays(&self) -> bool {
        self.strays > self.messages / STRAY_PARTS
    }
}
