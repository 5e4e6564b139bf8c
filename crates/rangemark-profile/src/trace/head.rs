//! The parts of events and links that are numbers.

use std::ops::Range;

use rangemark_format::Role;
use rangemark_format::calls::{self, Handle};

/// An event, apart from its texts and values.
#[derive(Debug)]
pub(crate) struct Head {
    pub(crate) time: u64,
    /// An index into [`Details::threads`](super::Details::threads).
    pub(crate) thread: usize,
    pub(crate) kind: Kind,
    pub(crate) role: Option<Role>,
    /// What other events call the range that begins here, if they may refer to it.
    pub(crate) handle: Handle,
    /// Its parent, if that is not the range below it on its stack.
    pub(crate) parent: Handle,
    /// Whether the range is a poll of the async call with this handle.
    pub(crate) is_poll: bool,
    /// Whether it only holds the fields that an open range has gained.
    pub(super) is_gained: bool,
    pub(super) name: Text,
    /// Whether the name is one of a fixed set in the program.
    pub(crate) is_literal: bool,
    /// The [`family`](super::family) of a name that is not interned, or else zero.
    pub(super) family: u64,
    /// The number of an interned text.
    pub(super) domain: u32,
    /// From 1, or zero.
    pub(super) location: u32,
    /// Places in the batch.
    pub(super) fields: Range<u32>,
}

/// Where a text is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Text {
    Interned(u32),
    /// From one byte of the batch's text to another.
    InBatch(u32, u32),
    NotKept,
}

/// What a thread says about the call with this `handle`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub(crate) time: u64,
    pub(crate) thread: usize,
    pub(crate) kind: calls::Link,
    pub(crate) handle: Handle,
    /// How long before `time` the call ended, if it did.
    pub(crate) ago: u64,
}

impl Link {
    pub(crate) fn ends_call(&self) -> bool {
        matches!(self.kind, calls::Link::Finish | calls::Link::FinishAfterDrop)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Begin(Place),
    End(Place),
    Mark,
    Counter(f64),
}

/// The track that a range is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    /// The thread's own stack.
    Thread,
    /// The thread's stack for one domain.
    Stack(u64),
    /// A track that the range has to itself.
    Own(u64),
}
