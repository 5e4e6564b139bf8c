//! A thread's open ranges. Each remembers which backends got its push, and so must get its pop.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use crate::backend::set::Set;
use crate::model::domain::DEFAULT;
use crate::model::{Domain, Fields};
use crate::os::cold_path;
use crate::os::memory::{Pages, Zeroed};

pub(super) const MAX_DEPTH: usize = 16384;

/// What will close a range.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A call of `pop`.
    Bare,
    /// A guard.
    Guarded,
}

/// Names an open range. The low half is the backends that got it. The high half is `BARE`, or else
/// a serial number, so that a stale guard never matches a newer range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Token(u64);

/// Serial numbers are one more than a multiple of this, so they are never `BARE` or zero.
const SERIAL_STEP: u64 = 4 << 32;
const BARE: u64 = 4 << 32;
/// Set in a frame's copy of the token if closing it takes more than a pop: it has late fields, or
/// dropped pushes are open inside it. The usual comparison then fails, so others pay nothing.
const NEEDS_CARE: u64 = 2 << 32;

impl Token {
    #[inline(always)]
    pub(super) fn number(self) -> u64 {
        self.0
    }

    /// The token that `number` may have come from. It may also be made up.
    #[inline(always)]
    pub(super) fn from_number(number: u64) -> Self {
        Self(number & !NEEDS_CARE)
    }

    #[inline(always)]
    pub(super) fn recipients(self) -> Set {
        Set(self.0 as u32)
    }
}

/// Which range a call is to close.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    /// That of the latest bare push.
    Bare,
    /// That of the guard with this token.
    Guard(Token),
}

impl Wanted {
    /// It is false for a frame's token that needs care, since only frames have that bit.
    #[inline(always)]
    fn is(self, token: Token) -> bool {
        match self {
            Self::Bare => token.0 >> 32 == BARE >> 32,
            Self::Guard(wanted) => token == wanted,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) token: Token,
    pub(super) domain: &'static Domain,
}

/// It lies below the frames, so that there is always a top one. It is never `Wanted`.
static BOTTOM: Frame = Frame { token: Token(NEEDS_CARE), domain: &DEFAULT };

/// The fields that were recorded for an open range.
#[repr(C)]
struct Late {
    /// How deep that range is, from 1. Zero if this place is free.
    depth: usize,
    fields: Fields,
}

// SAFETY: that is a free place.
unsafe impl Zeroed for Late {}

pub(super) struct Stack {
    /// The innermost frame, in `frames` or else `BOTTOM` itself. It and those below it are written.
    top: *mut Frame,
    /// The last place in `frames`, or else `BOTTOM`.
    last: *mut Frame,
    serial: u64,
    /// The bare pushes that did not fit. They are the innermost, and their pops are still to come.
    pub(super) dropped: usize,
    /// The first is a copy of `BOTTOM`.
    frames: Pages<MaybeUninit<Frame>>,
    late: Pages<Late>,
}

impl Stack {
    pub(super) const fn new() -> Self {
        let bottom = (&raw const BOTTOM).cast_mut();
        let (frames, late) = (Pages::EMPTY, Pages::EMPTY);
        Self { top: bottom, last: bottom, serial: 1 << 32, dropped: 0, frames, late }
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.top != self.last
    }

    /// How many frames there are.
    pub(super) fn depth(&self) -> usize {
        match self.frames.is_empty() {
            true => 0,
            false => (self.top.addr() - self.frames.as_ptr().addr()) / size_of::<Frame>(),
        }
    }

    /// Makes room for a frame. That fails at the limit, with no memory, and while a dropped push is
    /// open, since its pop must come before those of the frames.
    pub(super) fn grow(&mut self) -> bool {
        let depth = self.depth();
        if depth == MAX_DEPTH || self.dropped > 0 || !self.frames.reserve(depth + 2) {
            return false;
        }
        self.frames[0].write(BOTTOM);
        let (len, start) = (self.frames.len(), self.frames.as_mut_ptr().cast::<Frame>());
        (self.top, self.last) =
            (start.wrapping_add(depth), start.wrapping_add(MAX_DEPTH.min(len - 1)));
        true
    }

    /// Adds a frame, if there is room.
    #[inline(always)]
    pub(super) fn push(&mut self, kind: Kind, to: Set, domain: &'static Domain) -> Option<Token> {
        if !self.has_room() {
            cold_path();
            return None;
        }
        if kind == Kind::Guarded {
            self.serial = self.serial.wrapping_add(SERIAL_STEP);
        }
        let token = Token(if kind == Kind::Bare { BARE } else { self.serial } | u64::from(to.0));
        self.top = self.top.wrapping_add(1);
        // SAFETY: the place is in `frames`, since `top` was below `last`.
        unsafe { self.top.write(Frame { token, domain }) };
        Some(token)
    }

    /// Counts a bare push that found no room.
    pub(super) fn drop_push(&mut self) {
        self.dropped += 1;
        self.needs_care(self.depth());
    }

    /// Removes the innermost frame if it is `wanted`, and needs no care.
    #[inline(always)]
    pub(super) fn pop_if(&mut self, wanted: Wanted) -> Option<Frame> {
        // SAFETY: the top frame is always written.
        let top = unsafe { self.top.read() };
        wanted.is(top.token).then(|| {
            self.top = self.top.wrapping_sub(1);
            top
        })
    }

    /// Removes the innermost frame.
    pub(super) fn pop(&mut self) -> Option<Frame> {
        let top = *self.open().last()?;
        self.top = self.top.wrapping_sub(1);
        Some(top)
    }

    /// The frames, from the outermost.
    fn open(&mut self) -> &mut [Frame] {
        let depth = self.depth();
        // SAFETY: that many frames end at `top`, and all are written.
        unsafe {
            std::slice::from_raw_parts_mut(self.top.wrapping_add(1).wrapping_sub(depth), depth)
        }
    }

    /// How deep the innermost range is that is `wanted`, from 1.
    pub(super) fn find(&mut self, wanted: Wanted) -> Option<usize> {
        let index =
            self.open().iter().rposition(|frame| wanted.is(Token(frame.token.0 & !NEEDS_CARE)));
        index.map(|index| index + 1)
    }

    fn needs_care(&mut self, depth: usize) {
        if let Some(frame) = self.open().get_mut(depth.wrapping_sub(1)) {
            frame.token.0 |= NEEDS_CARE;
        }
    }

    /// The late fields of the range at `depth`, if there is memory for them.
    pub(super) fn late_fields(&mut self, depth: usize) -> Option<&mut Fields> {
        self.needs_care(depth);
        let place = |depth| self.late.iter().position(|late| late.depth == depth);
        let index = place(depth).or_else(|| place(0)).unwrap_or(self.late.len());
        let late = self.late.reserve(index + 1).then(|| &mut self.late[index])?;
        if std::mem::replace(&mut late.depth, depth) == 0 {
            late.fields.clear();
        }
        Some(&mut late.fields)
    }

    /// The late fields of the range that was at `depth`, whose place is then free.
    pub(super) fn take_late_fields(&mut self, depth: usize) -> Option<&Fields> {
        let late = self.late.iter_mut().find(|late| late.depth == depth)?;
        late.depth = 0;
        Some(&late.fields)
    }

    /// Gives its memory back. The ranges that are open stay unfinished.
    pub(super) fn free(&mut self) {
        self.frames.free();
        self.late.free();
        *self = Self { serial: self.serial, ..Self::new() };
    }
}
