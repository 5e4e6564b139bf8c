//! Work that a range gives to other threads.

use core::fmt;

use super::guard::Range;
use crate::engine::{self, Kind, calls};

/// This thread's innermost open range, as the parent of work on other threads.
///
/// ```
/// use rangemark::range;
///
/// let _stage = range!("stage");
/// let stage = rangemark::current();
/// let worker = std::thread::spawn(move || {
///     let _inside = stage.enter(); // This thread's ranges are now its children.
///     let _chunk = range!("chunk");
/// });
/// worker.join().unwrap();
/// ```
///
/// Only the recorder shows parents. With nobody listening, this is one load and a branch.
#[inline]
pub fn current() -> Parent {
    if engine::is_idle() { Parent::default() } else { Parent(calls::current()) }
}

/// A range that has given out work, from [`current`]. It may be used on any thread, also after the
/// range has closed. The default value stands for no range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Parent(pub(super) calls::Parent);

impl Parent {
    /// Makes this thread's next ranges children of that one, until the result is dropped.
    #[inline]
    pub fn enter(self) -> Entered {
        let opened = (self != Self::default()).then(|| calls::enter(self.0, Kind::Guarded));
        Entered { _frame: Range::new(opened.flatten()) }
    }

    /// The parent as a number, for another language to hold. Zero stands for no range.
    #[inline]
    pub fn into_raw(self) -> u64 {
        calls::number(self.0)
    }

    /// The parent that [`into_raw`](Self::into_raw) gave `number` for. Any other number is safe too.
    #[inline]
    pub fn from_raw(number: u64) -> Self {
        Self(calls::from_number(number))
    }
}

/// A thread's work for a [`Parent`]. Like a [`Range`], it cannot leave its thread.
#[must_use = "the thread leaves the parent when this is dropped: bind it, as in `let _inside = ..`"]
pub struct Entered {
    _frame: Range,
}

impl fmt::Debug for Entered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entered").finish_non_exhaustive()
    }
}
