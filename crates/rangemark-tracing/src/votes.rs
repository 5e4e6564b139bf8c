//! Whether the spans of a call site are futures. `tracing` does not say, so each span that closes has a
//! vote, by how it was entered. The majority holds for all the site's spans, even the earlier ones.

use std::sync::atomic::{AtomicBool, AtomicI8, AtomicU8, Ordering::Relaxed};

use rangemark::source::Polls;

/// After this many spans in a row that had one entry, a site's spans are no longer followed to their
/// close. A future has at least two entries.
const PLAIN_AFTER: u8 = 16;
/// The score is kept within this, so that it is written seldom and can still turn.
const MOST: i8 = 64;

/// What a span that was entered several times looked like. Its number is what it adds to the score.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Vote {
    /// An `Instrumented` future, or a span that such a future was polled across.
    Future = 2,
    /// A future that enters its span by hand. One such span is not enough.
    MaybeFuture = 1,
    /// A span that is stored, and entered for each use.
    Stored = -1,
}

#[derive(Default)]
pub(crate) struct Votes {
    score: AtomicI8,
    is_async: AtomicBool,
    singles: AtomicU8,
}

impl Votes {
    #[inline]
    pub(crate) fn is_async(&self) -> bool {
        self.is_async.load(Relaxed)
    }

    /// Whether the site's spans are known to have one entry each.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.singles.load(Relaxed) >= PLAIN_AFTER && !self.is_async()
    }

    /// A span has closed after one entry.
    #[inline]
    pub(crate) fn count_single(&self) {
        if let singles @ ..PLAIN_AFTER = self.singles.load(Relaxed) {
            self.singles.store(singles + 1, Relaxed);
        }
    }

    /// A span is entered again.
    #[inline]
    pub(crate) fn count_repeat(&self) {
        if self.singles.load(Relaxed) > 0 {
            self.singles.store(0, Relaxed);
        }
    }

    /// Counts `vote` for the site with this `number`. Threads that race here may lose a vote.
    pub(crate) fn cast(&self, vote: Vote, number: u16) {
        let before = self.score.load(Relaxed);
        let score = (before + vote as i8).clamp(-MOST, MOST);
        // It takes a margin to turn back, so that a close race does not fill the trace with notes.
        let is_async = if self.is_async() { score > -4 } else { score >= Vote::Future as i8 };
        if score != before {
            self.score.store(score, Relaxed);
            self.is_async.store(is_async, Relaxed);
        }
        Polls::set_async(number, is_async);
    }
}
