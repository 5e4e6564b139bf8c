//! Keeping a polling loop from swamping the trace.
//!
//! A streak is the polls that a thread makes with no other MPI call between them. The first few are
//! ranges. For the rest, a start/end range `polling` runs from a poll that finds nothing to one
//! that finds something, and a mark at the streak's end says how many polls had no range.

use std::cell::Cell;

use rangemark::Interval;

use crate::domain::Name;

/// The polls of a streak that are ranges.
const SHOWN: u64 = 8;
/// The most `polling` ranges in a streak, of which the last runs to its end. A poll of a finished
/// request finds something each time, so a loop over several could make one in every round.
const WAITS: u8 = 16;

static POLLING: Name = Name::new("polling");
static LEFT_OUT: Name = Name::new("polls left out");

thread_local! {
    /// Apart from `Polls`, because it has a destructor, which ends the range with its thread.
    static WAIT: Cell<Option<Interval>> = const { Cell::new(None) };
}

/// A thread's current streak.
pub(crate) struct Polls {
    count: Cell<u64>,
    waits: Cell<u8>,
    is_waiting: Cell<bool>,
}

impl Polls {
    pub(crate) const fn new() -> Self {
        Self { count: Cell::new(0), waits: Cell::new(0), is_waiting: Cell::new(false) }
    }

    /// Counts a poll, and says whether it gets a range.
    #[inline]
    pub(crate) fn admit(&self) -> bool {
        self.count.update(|count| count + 1);
        self.count.get() <= SHOWN
    }

    /// Takes in a poll's outcome.
    #[inline]
    pub(crate) fn note(&self, has_found: impl FnOnce() -> bool) {
        if self.count.get() > SHOWN && self.waits.get() < WAITS {
            self.set_waiting(!has_found());
        }
    }

    #[inline]
    pub(crate) fn end_streak(&self) {
        let count = self.count.replace(0);
        if count > SHOWN {
            self.sum_up(count - SHOWN);
        }
    }

    #[cold]
    fn sum_up(&self, rest: u64) {
        self.set_waiting(false);
        self.waits.set(0);
        LEFT_OUT.annotation().payload(rest).mark();
    }

    fn set_waiting(&self, is_waiting: bool) {
        if self.is_waiting.replace(is_waiting) != is_waiting {
            self.waits.update(|waits| waits + u8::from(is_waiting));
            let start = || POLLING.annotation().start();
            let _ = WAIT.try_with(|wait| wait.set(is_waiting.then(start)));
        }
    }
}
