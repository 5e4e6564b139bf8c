//! A thread's open ranges. Each remembers which backends got its push, and so must get its pop.

use std::cell::Cell;

use super::set::Set;
use crate::Domain;

pub(super) const MAX_DEPTH: usize = 16384;

/// What will close a range.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A call of `pop`.
    Bare,
    /// A guard.
    Guarded,
}

/// Names an open range. The low 16 bits are the backends that got it. The rest is 1 for a bare
/// push, or else a serial number, so that a stale guard never matches a newer range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Token(pub(super) u64);

impl Token {
    /// Held by a guard that opened nothing.
    pub(crate) const NONE: Self = Self(0);
    /// The lowest token of a range.
    pub(super) const FIRST: u64 = 1 << u16::BITS;

    #[inline(always)]
    pub(super) fn to(self) -> Set {
        Set(self.0 as u16)
    }

    #[inline(always)]
    pub(super) fn is_bare(self) -> bool {
        self.0 >> u16::BITS == 1
    }
}

/// All zero bytes are a valid frame.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) token: Token,
    pub(super) domain: Option<&'static Domain>,
}

pub(super) struct Stack {
    /// Empty until the thread's first range, so that one bounds check covers that and the limit.
    pub(super) frames: Cell<&'static [Cell<Frame>]>,
    /// More than there are frames, by the bare pushes that did not fit.
    pub(super) depth: Cell<usize>,
    serial: Cell<u64>,
}

impl Stack {
    pub(super) const fn new() -> Self {
        Self { frames: Cell::new(&[]), depth: Cell::new(0), serial: Cell::new(0) }
    }

    #[inline(always)]
    pub(super) fn new_token(&self, kind: Kind, to: Set) -> Token {
        if kind == Kind::Bare {
            return Token(Token::FIRST | u64::from(to.0));
        }
        self.serial.update(|serial| serial.wrapping_add(2 * Token::FIRST));
        Token(self.serial.get() | u64::from(to.0))
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.depth.get() < self.frames.get().len()
    }

    /// Adds a frame, and says whether there was room.
    #[inline(always)]
    pub(super) fn push(&self, frame: Frame) -> bool {
        let depth = self.depth.get();
        let Some(place) = self.frames.get().get(depth) else { return false };
        place.set(frame);
        self.depth.set(depth + 1);
        true
    }

    /// The innermost frame, unless the stack is empty or overflowed.
    #[inline(always)]
    pub(super) fn top(&self) -> Option<Frame> {
        self.frames.get().get(self.depth.get().wrapping_sub(1)).map(Cell::get)
    }

    /// How many frames are below the innermost one whose token is `wanted`.
    pub(super) fn find(&self, wanted: impl Fn(Token) -> bool) -> Option<usize> {
        self.frames.get().iter().take(self.depth.get()).rposition(|frame| wanted(frame.get().token))
    }
}
