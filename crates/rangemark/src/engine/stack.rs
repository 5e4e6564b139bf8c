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

/// A guard's hold on its frame. Tokens only grow, so a stale one never matches a newer frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Token(pub(super) u64);

impl Token {
    /// Held by a guard that opened nothing, and by the frame of a bare push.
    pub(crate) const NONE: Self = Self(0);
}

/// All zero bytes are a valid frame.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) token: Token,
    pub(super) domain: Option<&'static Domain>,
    pub(super) to: Set,
}

pub(super) struct Stack {
    /// Empty until the thread's first range, so that one bounds check covers that and the limit.
    pub(super) frames: Cell<&'static [Cell<Frame>]>,
    /// More than there are frames, by the bare pushes that did not fit.
    pub(super) depth: Cell<usize>,
    last_token: Cell<u64>,
}

impl Stack {
    pub(super) const fn new() -> Self {
        Self { frames: Cell::new(&[]), depth: Cell::new(0), last_token: Cell::new(0) }
    }

    /// Adds a frame, if there is room.
    #[inline(always)]
    pub(super) fn push(&self, kind: Kind, domain: &'static Domain, to: Set) -> Option<Token> {
        let depth = self.depth.get();
        let frame = self.frames.get().get(depth)?;
        let token = match kind {
            Kind::Bare => Token::NONE,
            Kind::Guarded => {
                self.last_token.update(|last| last + 1);
                Token(self.last_token.get())
            }
        };
        frame.set(Frame { token, domain: Some(domain), to });
        self.depth.set(depth + 1);
        Some(token)
    }

    /// The innermost frame, unless the stack is empty or overflowed.
    #[inline(always)]
    pub(super) fn top(&self) -> Option<Frame> {
        self.frames.get().get(self.depth.get().wrapping_sub(1)).map(Cell::get)
    }

    /// How many frames are below the innermost one that has `token`.
    pub(super) fn find(&self, token: Token) -> Option<usize> {
        let frames = self.frames.get();
        frames.iter().take(self.depth.get()).rposition(|frame| frame.get().token == token)
    }
}
