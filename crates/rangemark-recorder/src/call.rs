//! An async call, as its owner carries it from poll to poll.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rangemark_format::calls::{ASYNC, Handle, Link};

use crate::recording::Recording;
use crate::schema::packet;
use crate::totals::Node;

/// Which ranges are the polls of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    /// None: each is a call by itself.
    #[default]
    Single,
    /// All.
    Async,
    /// Those of a place in the program, if [`set_async`](crate::set_async) says so in the end.
    Place(u16),
}

impl Origin {
    /// Its number in the trace, which no other copy of rangemark gives to a place.
    #[inline]
    pub(crate) fn number(self, recording: &Recording) -> u32 {
        match self {
            Self::Single => 0,
            Self::Async => ASYNC,
            Self::Place(place) => (recording.identity.copy << 16) + u32::from(place) + ASYNC + 1,
        }
    }
}

/// What the recorder must know of a call at its next poll. It holds no resource, so a million of
/// them cost only their size.
#[derive(Clone, Copy, Default)]
pub struct Call {
    pub(crate) origin: Origin,
    /// That of the recording which has its first poll, or zero.
    pub(crate) generation: u8,
    pub(crate) node: Option<Node>,
    /// It is none until a poll has been recorded.
    pub handle: Handle,
    /// When the first poll began.
    pub start: u64,
    /// When the latest poll began.
    pub resumed: u64,
    /// When the latest poll ended, as far as [`suspend`](crate::suspend) was told.
    pub suspended: u64,
}

impl Call {
    /// A call that has not been polled.
    #[inline]
    pub fn new(origin: Origin) -> Self {
        Self { origin, ..Self::default() }
    }

    /// Whether each of its ranges is a call by itself, so that there is nothing to finish.
    #[inline]
    pub fn is_single(&self) -> bool {
        self.origin == Origin::Single
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call").field(&self.handle).finish()
    }
}

/// Has the trace say whether the ranges of `place` are polls, unless it says so already.
pub(crate) fn note_place(recording: &Recording, place: u16, is_async: bool) {
    /// For each place, the generation of the recording that takes it for async, or zero.
    static NOTED: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; 1 << 16];
    let (noted, generation) = (&NOTED[usize::from(place)], recording.identity.generation);
    if (noted.load(Relaxed) == generation) != is_async {
        noted.store(if is_async { generation } else { 0 }, Relaxed);
        let link = if is_async { Link::IsAsync } else { Link::IsNotAsync };
        let written = recording.note(0, |out| {
            out.number(packet::LINK, link as u64);
            out.number(packet::ORIGIN, Origin::Place(place).number(recording).into());
        });
        if written.is_none() {
            recording.add_missed(1, rangemark_format::Loss::NotesFull);
        }
    }
}
