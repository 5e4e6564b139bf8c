//! How a trace ties together what lies on different stacks: a range and a parent on another thread,
//! the polls of an async call, and a graph's work and the range that captured it.

use crate::kinds::numbered;

/// Stands for one call. It may outlive the call, and its default stands for none.
///
/// The low 16 bits number the call's path within the process, so that a child finds its row after
/// the call has ended. They are zero if there were too many paths. The rest is a serial number, which
/// all polls of an async call share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle(pub u64);

impl Handle {
    /// Stands for no call.
    pub const NONE: Self = Self(0);

    /// The handle with these parts.
    #[inline]
    pub fn new(serial: u64, path: u16) -> Self {
        Self((serial << 16) | u64::from(path))
    }

    /// Tells the call from all others of its process.
    #[inline]
    pub fn serial(self) -> u64 {
        self.0 >> 16
    }

    /// The number of its path.
    #[inline]
    pub fn path(self) -> u16 {
        self.0 as u16
    }
}

/// The *origin* of ranges that are certainly the polls of an async call. Zero is for a range that is a
/// call by itself. Any other origin is a place in the program, whose ranges are polls if the last
/// [`Link`] about it says so.
pub const ASYNC: u32 = 1;

numbered! {
    /// What a packet says that is no event of the program's.
    Link {
        /// The thread's innermost range has this handle.
        Current = 1,
        /// The thread's next ranges are children of the call with this handle.
        Enter = 2,
        /// The end of that.
        Leave = 3,
        /// The async call with this handle has ended.
        Finish = 4,
        /// The same, and its last range was no poll, but the dropping of its future.
        FinishAfterDrop = 5,
        /// The ranges of this origin are polls.
        IsAsync = 6,
        /// The ranges of this origin are each a call.
        IsNotAsync = 7,
        /// The packet only draws an async call in Perfetto.
        Drawing = 8,
        /// An open range has gained fields. Its end has them too, unless the process dies first.
        Fields = 9,
    }
}

/// Which of the ranges that were open at a graph node's capture go under the range that replays it.
///
/// `open` is the ranges at the node, from the outside in, and the first `around` of them were open as
/// the capture began. The result is the others, or else the one just around the capture. It leaves out
/// those that the replay `is_inside` anyway.
pub fn captured<R>(open: &[R], around: usize, is_inside: impl Fn(&R) -> bool) -> &[R] {
    let own = &open[around.min(open.len().saturating_sub(1))..];
    &own[own.iter().take_while(|range| is_inside(range)).count()..]
}
