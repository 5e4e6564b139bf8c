//! Keeping a polling loop from swamping the trace.
//!
//! A streak is the polls that a thread makes with no other MPI call between them. The first few are
//! ranges, and a mark at the streak's end says how many had none. While the thread spins, polling
//! with no work in between, a start/end range `polling` runs until a poll finds something.

use std::cell::Cell;

use rangemark::Interval;
use rangemark_os::clock;

use crate::domain::Name;

/// The polls of a streak that are ranges.
const SHOWN: u64 = 8;
/// After this many finds, a streak heeds no more. A poll of a finished request finds something each
/// time, so a loop over several could end a `polling` range in every round.
const FINDS: u8 = 16;
/// A longer pause between two polls is the program's own work.
const LONGEST_PAUSE_NS: u64 = 10_000;
/// A thread spins once it has made this many polls with no such pause, and for this long. Fewer may
/// be one round over a program's requests.
const SPIN: (u64, u64) = (16, 50_000);

static POLLING: Name = Name::new("polling");
static LEFT_OUT: Name = Name::new("polls left out");

thread_local! {
    /// Apart from `Polls`, because it has a destructor, which ends the range with its thread.
    static WAIT: Cell<Option<Interval>> = const { Cell::new(None) };
}

/// A thread's current streak.
pub(crate) struct Polls {
    count: Cell<u64>,
    finds: Cell<u8>,
    /// When the last poll returned.
    returned: Cell<u64>,
    /// The count and the time after the last pause.
    resumed: Cell<(u64, u64)>,
    is_waiting: Cell<bool>,
}

impl Polls {
    pub(crate) const fn new() -> Self {
        Self {
            count: Cell::new(0),
            finds: Cell::new(0),
            returned: Cell::new(0),
            resumed: Cell::new((0, 0)),
            is_waiting: Cell::new(false),
        }
    }

    /// Counts a poll, and says whether it gets a range.
    #[inline]
    pub(crate) fn admit(&self) -> bool {
        self.count.update(|count| count + 1);
        if self.count.get() > SHOWN {
            let now = clock::boot_time();
            if self.count.get() == SHOWN + 1
                || now.saturating_sub(self.returned.get()) > LONGEST_PAUSE_NS
            {
                self.set_waiting(false);
                self.resumed.set((self.count.get(), now));
            }
        }
        self.count.get() <= SHOWN
    }

    /// Takes in a poll's outcome.
    #[inline]
    pub(crate) fn note(&self, has_found: impl FnOnce() -> bool) {
        if self.count.get() > SHOWN {
            let ((count, since), now) = (self.resumed.get(), clock::boot_time());
            let is_spinning =
                self.count.get() - count >= SPIN.0 && now.saturating_sub(since) >= SPIN.1;
            let is_find = self.finds.get() < FINDS && has_found();
            self.finds.update(|finds| finds + u8::from(is_find && self.is_waiting.get()));
            let has_changed = self.set_waiting(is_spinning && !is_find);
            // What the range itself took is no pause.
            self.returned.set(if has_changed { clock::boot_time() } else { now });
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
        self.finds.set(0);
        LEFT_OUT.annotation().payload(rest).mark();
    }

    /// Says whether that is a change.
    fn set_waiting(&self, is_waiting: bool) -> bool {
        let has_changed = self.is_waiting.replace(is_waiting) != is_waiting;
        if has_changed {
            let start = || POLLING.annotation().start();
            let _ = WAIT.try_with(|wait| wait.set(is_waiting.then(start)));
        }
        has_changed
    }
}
