//! Remembers which range each launch is for, until its work comes.

use std::ops::Range;

use rangemark_format::totals::{AMBIGUOUS_LAUNCH, UNKNOWN_LAUNCH};
use rustc_hash::FxHashMap;

use crate::model::NodeId;
use crate::read::sums::Sums;
use crate::recent::Recent;
use crate::trace::{Launch, Named, Sort};

/// The rows for work that belongs to no range.
const NO_RANGE: &str = "(no range)";
const AMBIGUOUS: &str = "(ambiguous range)";
const UNKNOWN: &str = "(launch not recorded)";

/// The range that some work is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Owner {
    /// Its row, unless the query leaves it out.
    pub(crate) node: Option<NodeId>,
    /// Its thread.
    pub(crate) thread: usize,
    /// Whether another thread made the launch.
    pub(crate) is_inferred: bool,
    /// Whether the launch is not in the trace.
    pub(super) is_unknown: bool,
    /// Whether it lies outside the steps that are asked for.
    pub(super) is_left_out: bool,
}

impl Owner {
    pub(crate) fn new(node: Option<NodeId>, thread: usize, is_inferred: bool) -> Self {
        Self { node, thread, is_inferred, is_unknown: false, is_left_out: false }
    }

    /// The owner of work whose launch is not in the trace.
    pub(crate) fn unknown(thread: usize, sums: &mut Sums) -> Self {
        Self { is_unknown: true, ..Self::row(UNKNOWN, thread, sums) }
    }

    /// The owner of work that `thread` launched for no range.
    pub(crate) fn in_no_range(thread: usize, sums: &mut Sums) -> Self {
        Self::row(NO_RANGE, thread, sums)
    }

    /// The owner of work in the totals that is in no range, by the id of its `parent`.
    pub(crate) fn outside(parent: u64, thread: usize, sums: &mut Sums) -> Self {
        match parent {
            UNKNOWN_LAUNCH => Self::unknown(thread, sums),
            AMBIGUOUS_LAUNCH => Self::row(AMBIGUOUS, thread, sums),
            _ => Self::in_no_range(thread, sums),
        }
    }

    fn row(name: &str, thread: usize, sums: &mut Sums) -> Self {
        let node = sums.enter(
            thread,
            None,
            Named { name: Some(name), domain: "", role: None, sort: Sort::Literal },
        );
        Self::new(node, thread, false)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Owners {
    /// The threads that are in a range now, and its row.
    threads: FxHashMap<usize, Option<NodeId>>,
    /// The thread that each worker works for.
    pub(super) masters: FxHashMap<usize, usize>,
    /// The launches whose work has not begun, each with the count of kernel launches up to it. A
    /// GPU's queue holds far fewer. But some never have work, as when a graph is being captured.
    waiting: Recent<(Owner, u64), { 1 << 17 }>,
    /// Those that have had work lately, and may have more, as a graph does.
    answered: Recent<Owner, { 1 << 15 }>,
    kernel_launches: u64,
    /// When the last launch was.
    last_time: u64,
    /// The count of the last launch that had work.
    last_answered: u64,
}

impl Owners {
    pub(crate) fn moved(&mut self, thread: usize, inside: Option<Option<NodeId>>) {
        match inside {
            Some(inside) => self.threads.insert(thread, inside),
            None => self.threads.remove(&thread),
        };
    }

    /// The row of the innermost range that `thread` is in now. A worker that is in none waits for its master.
    pub(crate) fn place_of(&self, thread: usize) -> Option<NodeId> {
        *self.threads.get(&thread).or_else(|| self.threads.get(self.masters.get(&thread)?))?
    }

    pub(crate) fn launch(&mut self, made: &Launch, owner: Owner) {
        self.kernel_launches += u64::from(made.is_of_kernels);
        self.last_time = made.time;
        self.waiting.insert(made.id, (owner, self.kernel_launches));
    }

    /// The owner of the work that comes from the launch `id`.
    pub(crate) fn of(&mut self, id: u64) -> Option<Owner> {
        let owner = match self.waiting.remove(id) {
            Some((owner, count)) => {
                self.last_answered = self.last_answered.max(count);
                owner
            }
            None => *self.answered.get(id)?,
        };
        self.answered.insert(id, owner);
        Some(owner)
    }

    /// The launches of kernels after the last that had work, if that matters to the `window`.
    pub(crate) fn unanswered(&self, window: &Range<u64>) -> u64 {
        if self.last_time < window.end { self.kernel_launches - self.last_answered } else { 0 }
    }

    pub(crate) fn nodes_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        let owners =
            self.waiting.values_mut().map(|(owner, _)| owner).chain(self.answered.values_mut());
        owners.map(|owner| &mut owner.node).chain(self.threads.values_mut()).flatten()
    }
}
