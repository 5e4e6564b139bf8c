//! A thread's open ranges. Each remembers which backends got its push, and so must get its pop.
#![allow(unsafe_code)]

use rangemark_os::memory::{Pages, Zeroed};

use crate::backend::set::Set;
use crate::model::{Domain, Fields};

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
const NEEDS_SEARCH: u64 = 2 << 32;

impl Token {
    #[inline]
    pub(super) fn number(self) -> u64 {
        self.0
    }

    /// The token that `number` may have come from. It may also be made up.
    #[inline]
    pub(super) fn from_number(number: u64) -> Self {
        Self(number & !NEEDS_SEARCH)
    }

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
    /// It is false for a frame that has `NEEDS_SEARCH`, since no guard's token has that bit.
    fn is(self, token: Token) -> bool {
        match self {
            Self::Bare => token.0 >> 32 == BARE >> 32,
            Self::Guard(wanted) => token == wanted,
        }
    }
}

/// An open range.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) token: Token,
    pub(super) domain: &'static Domain,
}

/// A place on the stack. It is `None` until it is first used.
#[derive(Clone, Copy)]
struct Place(Token, Option<&'static Domain>);

// SAFETY: all zeroes is a place that was never used.
unsafe impl Zeroed for Place {}

/// The fields that were recorded for an open range.
#[repr(C)]
struct Late {
    /// How deep that range is, from 1. Zero if this place is free.
    depth: usize,
    fields: Fields,
}

// SAFETY: all zeroes is a free place.
unsafe impl Zeroed for Late {}

// SAFETY: all zeroes is no fields, and each entry is then `false` with empty texts.
unsafe impl Zeroed for Fields {}

pub(super) struct Stack {
    /// The open ranges are the first `depth`, from the outermost.
    places: Pages<Place>,
    depth: usize,
    serial: u64,
    /// The bare pushes that did not fit. They are the innermost, and their pops are still to come.
    pub(super) dropped: usize,
    late: Pages<Late>,
}

impl Stack {
    pub(super) const fn new() -> Self {
        Self { places: Pages::EMPTY, depth: 0, serial: 1 << 32, dropped: 0, late: Pages::EMPTY }
    }

    pub(super) fn has_room(&self) -> bool {
        self.depth < self.places.len()
    }

    /// How many ranges are open.
    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    /// Makes room for a frame. That fails at the limit, with no memory, and while a dropped push is
    /// open, since its pop must come before those of the frames. The pages double as they grow, so
    /// they end exactly at the limit.
    pub(super) fn grow(&mut self) -> bool {
        self.depth < MAX_DEPTH && self.dropped == 0 && self.places.reserve(self.depth + 1)
    }

    /// Adds a frame, if there is room.
    pub(super) fn push(&mut self, kind: Kind, to: Set, domain: &'static Domain) -> Option<Token> {
        let place = self.places.get_mut(self.depth)?;
        self.serial = self.serial.wrapping_add(SERIAL_STEP);
        let token = Token(if kind == Kind::Bare { BARE } else { self.serial } | u64::from(to.0));
        *place = Place(token, Some(domain));
        self.depth += 1;
        Some(token)
    }

    /// Counts a bare push that found no room.
    pub(super) fn drop_push(&mut self) {
        self.dropped += 1;
        self.flag_for_search(self.depth);
    }

    /// Removes the innermost frame if it is `wanted`, and closing it takes no more than a pop.
    #[inline]
    pub(super) fn pop_if(&mut self, wanted: Wanted) -> Option<Frame> {
        let top = self.places.get(self.depth.wrapping_sub(1))?;
        if wanted.is(top.0) { self.pop() } else { None }
    }

    /// Removes the innermost frame.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<Frame> {
        let &Place(token, domain) = self.places.get(self.depth.wrapping_sub(1))?;
        self.depth -= 1;
        Some(Frame { token, domain: domain? })
    }

    /// How deep the innermost range is that is `wanted`, from 1.
    pub(super) fn find(&self, wanted: Wanted) -> Option<usize> {
        let is_it = |place: &Place| wanted.is(Token(place.0.0 & !NEEDS_SEARCH));
        self.places[..self.depth].iter().rposition(is_it).map(|index| index + 1)
    }

    fn flag_for_search(&mut self, depth: usize) {
        if let Some(place) = self.places.get_mut(depth.wrapping_sub(1)) {
            place.0.0 |= NEEDS_SEARCH;
        }
    }

    /// The late fields of the range at `depth`, if there is memory for them.
    pub(super) fn late_fields(&mut self, depth: usize) -> Option<&mut Fields> {
        self.flag_for_search(depth);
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
        self.places.free();
        self.late.free();
        *self = Self { serial: self.serial, ..Self::new() };
    }
}
