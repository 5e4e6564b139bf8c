//! A thread's open ranges. Each remembers which backends got its push, and so must get its pop.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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
    /// A call of `leave`. It is no range, but a parent that the thread has entered.
    Entered,
}

/// Names an open range. The low half is the backends that got it. The high half is `BARE`, `ENTERED`
/// or a serial number, so that a guard matches neither a newer range nor another thread's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Token(u64);

/// Serial numbers are one more than a multiple of this, so they are neither of the others, nor zero.
const SERIAL_STEP: u64 = 4 << 32;
const BARE: u64 = 4 << 32;
const ENTERED: u64 = 8 << 32;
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
    /// The latest parent that was entered with no guard.
    Entered,
    /// That of the guard with this token.
    Guard(Token),
}

impl Wanted {
    /// It is false for a frame that has `NEEDS_SEARCH`, since no guard's token has that bit.
    fn is(self, token: Token) -> bool {
        match self {
            Self::Bare => token.0 >> 32 == BARE >> 32,
            Self::Entered => token.0 >> 32 == ENTERED >> 32,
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

/// The length and the start of a bare range's name, for a pop that names its range.
#[derive(Clone, Copy)]
pub(super) struct Name {
    /// `UNKNOWN` for a name that was formatted.
    len: u32,
    start: [u8; 60],
}

// SAFETY: all zeroes is the empty name.
unsafe impl Zeroed for Name {}

impl Name {
    const UNKNOWN: u32 = u32::MAX;

    pub(super) fn start(&self) -> &[u8] {
        let len = if self.len == Self::UNKNOWN { 0 } else { self.len as usize };
        &self.start[..len.min(self.start.len())]
    }

    fn may_be(&self, name: &[u8]) -> bool {
        self.len == Self::UNKNOWN
            || (self.len as usize == name.len() && name.starts_with(self.start()))
    }
}

pub(super) struct Stack {
    /// The open ranges are the first `depth`, from the outermost.
    places: Pages<Place>,
    depth: usize,
    serial: u64,
    /// The serial number before the thread's first, or zero until it has a frame.
    first_serial: u64,
    /// Those of the bare ranges, at the index of their places.
    names: Pages<Name>,
    /// The bare pushes that did not fit. They are the innermost, and their pops are still to come.
    pub(super) dropped: usize,
    late: Pages<Late>,
}

impl Stack {
    pub(super) const fn new() -> Self {
        let (places, names, late) = (Pages::EMPTY, Pages::EMPTY, Pages::EMPTY);
        Self { places, depth: 0, serial: 0, first_serial: 0, names, dropped: 0, late }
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
        if self.first_serial == 0 {
            // Steps of the golden ratio keep the threads' numbers as far apart as can be.
            static LAST: AtomicU64 = AtomicU64::new(1 << 32);
            self.first_serial = LAST.fetch_add(0x9e37_79b4 << 32, Relaxed);
            self.serial = self.first_serial;
        }
        self.depth < MAX_DEPTH && self.dropped == 0 && self.places.reserve(self.depth + 1)
    }

    /// Adds a frame, if there is room.
    pub(super) fn push(&mut self, kind: Kind, to: Set, domain: &'static Domain) -> Option<Token> {
        let place = self.places.get_mut(self.depth)?;
        self.serial = self.serial.wrapping_add(SERIAL_STEP);
        let high = match kind {
            Kind::Bare => BARE,
            Kind::Guarded => self.serial,
            Kind::Entered => ENTERED,
        };
        let token = Token(high | u64::from(to.0));
        *place = Place(token, Some(domain));
        self.depth += 1;
        Some(token)
    }

    /// Keeps the name of the bare range that was just pushed, if that is known.
    #[inline]
    pub(super) fn keep_name(&mut self, name: Option<&[u8]>) {
        self.names.reserve(self.depth);
        if let Some(Name { len, start }) = self.names.get_mut(self.depth.wrapping_sub(1)) {
            *len = name.map_or(Name::UNKNOWN, |name| name.len() as u32);
            let name = name.unwrap_or_default();
            let kept = name.len().min(start.len());
            start[..kept].copy_from_slice(&name[..kept]);
        }
    }

    /// The name of the bare range at `depth`.
    pub(super) fn name(&self, depth: usize) -> Option<&Name> {
        self.names.get(depth.wrapping_sub(1))
    }

    /// How deep the innermost bare range is that is called `name`.
    pub(super) fn find_named(&self, name: &[u8]) -> Option<usize> {
        let is_bare =
            |depth: usize| Wanted::Bare.is(Token::from_number(self.places[depth - 1].0.0));
        let is_it = |depth: usize| self.name(depth).is_none_or(|kept| kept.may_be(name));
        (1..=self.depth).rev().find(|&depth| is_bare(depth) && is_it(depth))
    }

    /// Whether this thread may have made `token`.
    pub(super) fn has_made(&self, token: Token) -> bool {
        let since_first = |serial: u64| serial.wrapping_sub(self.first_serial) >> 32;
        (1..=since_first(self.serial)).contains(&since_first(token.0))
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

    /// How many of the frames inside that at `depth` went to `backend`, if that one did.
    pub(super) fn inside(&self, depth: usize, backend: Set) -> Option<usize> {
        let is_its = |place: &&Place| place.0.recipients().overlaps(backend);
        let (own, inner) = self.places.get(depth - 1..self.depth)?.split_first()?;
        is_its(&own).then(|| inner.iter().filter(is_its).count())
    }

    /// Has the close of the range at `depth` take the general way.
    pub(super) fn flag_for_search(&mut self, depth: usize) {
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
        self.names.free();
        self.late.free();
        *self = Self { serial: self.serial, first_serial: self.first_serial, ..Self::new() };
    }
}
