//! The course of a span: where its entries go, and what they say of whether it is a future.
//!
//! A span that is stored and entered again and again is a call for each entry, where it was entered.
//! A future's span is one call, under the range that made it. `Instrumented` gives itself away by
//! entering once more as it is dropped, for a moment and with nothing new inside, and then closing.

use std::ops::Range;

use rangemark::Parent;
use rangemark::source::Polls;

use crate::votes::{Vote, Votes};

/// The nanoseconds that the drop of a finished future takes at most, if it is inlined beside the poll.
const BRIEF: u64 = 10_000;
/// The same for a drop from another depth of the stack, which may have timers and sockets to close.
const SHORT: u64 = 50_000;
/// The same, for a future that has spent most of its life waiting.
const SHORT_BESIDE_WAITING: u64 = 1_000_000;

/// The low bits of two addresses, which tell the ways in which a span is entered apart.
#[derive(Clone, Copy, Default)]
pub(crate) struct Way {
    /// Where the span's handle is. A future's is pinned, and a clone is elsewhere.
    pub(crate) handle: u32,
    /// How deep the stack is. A poll and a drop are different functions.
    pub(crate) depth: u32,
}

/// What a thread is in as it enters a span.
pub(crate) struct Surroundings {
    /// The word of the innermost span, or zero.
    pub(crate) host: u64,
    /// Whether the making of the span was the last thing that the thread did.
    pub(crate) is_just_made: bool,
    /// Whether the thread is in this span already.
    pub(crate) is_inside: bool,
}

/// What an entry is.
pub(crate) enum Entry {
    /// The next of the span's polls, if it is a future.
    Next(Polls),
    /// A call of its own, since another thread is in the span.
    Single,
    /// Work for the span's call, which goes on elsewhere.
    Join(Parent),
}

/// How a span's call ends, if it is one.
pub(crate) struct Ending {
    pub(crate) polls: Polls,
    pub(crate) time: u64,
    pub(crate) has_drop: bool,
}

#[derive(Default)]
pub(crate) struct Course {
    pub(crate) polls: Polls,
    /// The range that was open as the span was made, or that it names.
    pub(crate) parent: Parent,
    /// The word of that range's span, if it has one.
    pub(crate) maker: u64,
    /// Whether its entries go under `parent` wherever they are.
    pub(crate) is_placed: bool,
    /// The thread that made it.
    pub(crate) thread: u32,
    pub(crate) entries: u32,
    /// The innermost span at the first entry, and how many entries that had had.
    pub(crate) host: (u64, u32),
    is_open: bool,
    was_just_made: bool,
    has_one_host: bool,
    has_one_depth: bool,
    first_handle: u32,
    last_depth: u32,
    /// The time in its entries, the shortest of them, and the time between them.
    busy: u64,
    shortest: u32,
    waited: u64,
    last_exit: u64,
    /// Whether the last entry looked like a future's drop.
    was_dropped: bool,
    /// The end of the last entry through the first handle, if that looked like a drop. Clones and
    /// children may keep the span open for long after that.
    own_drop: Option<std::num::NonZeroU64>,
}

impl Course {
    pub(crate) fn enter(&mut self, way: Way, around: &Surroundings, votes: &Votes) -> Entry {
        let is_after_drop = self.own_drop.is_some() && way.handle != self.first_handle;
        if self.is_open || (is_after_drop && self.was_just_made) {
            let is_one_call =
                self.was_just_made && (self.entries == 1 || around.is_inside || !self.is_open);
            return match votes.is_async() || is_one_call {
                true => Entry::Join(self.polls.parent()),
                false => Entry::Single,
            };
        }
        if self.entries == 0 {
            (self.first_handle, self.last_depth, self.shortest) = (way.handle, way.depth, u32::MAX);
            (self.was_just_made, self.host.0) = (around.is_just_made, around.host);
            (self.has_one_host, self.has_one_depth) = (true, true);
        } else {
            votes.count_repeat();
        }
        self.has_one_host &= around.host == self.host.0;
        self.has_one_depth &= way.depth == self.last_depth;
        (self.is_open, self.entries) = (true, self.entries.saturating_add(1));
        Entry::Next(self.polls)
    }

    /// Ends an [`Entry::Next`] that lasted for `times`. It `is_quiet` if no span was made or entered
    /// inside it, but for futures that were dropped.
    pub(crate) fn exit(&mut self, way: Way, times: Range<u64>, is_quiet: bool) {
        self.is_open = false;
        // An entry in a pause has no times.
        if times.end <= self.last_exit {
            return;
        }
        let (length, earlier) =
            (times.end.saturating_sub(times.start), u64::from(self.entries) - 1);
        self.waited +=
            if self.last_exit > 0 { times.start.saturating_sub(self.last_exit) } else { 0 };
        let is_unlike_a_use = || match way.depth == self.last_depth {
            true => length <= BRIEF && (earlier == 1 || 3 * length <= 2 * u64::from(self.shortest)),
            false if self.waited >= 10 * (self.busy + length) => length <= SHORT_BESIDE_WAITING,
            false => length <= SHORT.max(self.busy / earlier / 10),
        };
        self.was_dropped = earlier > 0 && is_quiet && is_unlike_a_use();
        if way.handle == self.first_handle {
            self.own_drop = times.end.try_into().ok().filter(|_| self.was_dropped);
        }
        self.shortest = self.shortest.min(length.try_into().unwrap_or(u32::MAX));
        (self.busy, self.last_exit, self.last_depth) = (self.busy + length, times.end, way.depth);
    }

    /// What the span says of its site as it closes, if it was entered again. It `is_at_once` if the
    /// thread has done nothing since an exit of this span, or the close of a child.
    pub(crate) fn vote(&self, is_at_once: bool) -> Option<Vote> {
        (self.entries > 1 && self.last_exit > 0).then(|| match () {
            _ if is_at_once && (self.was_dropped || self.own_drop.is_some()) => Vote::Future,
            _ if self.was_just_made && self.has_one_host && !self.has_one_depth => {
                Vote::MaybeFuture
            }
            _ => Vote::Stored,
        })
    }

    pub(crate) fn ending(&self) -> Ending {
        Ending {
            polls: self.polls,
            time: self.own_drop.map_or(self.last_exit, u64::from),
            has_drop: self.was_dropped || self.own_drop.is_some(),
        }
    }
}
