//! The GPU's work in one sequence, put into the order of time.
//!
//! It is written long after it was done, and not in order. So a sequence reads far ahead, and gives
//! the earliest work that it has seen.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rangemark_format::calls::Handle;

use super::decode::Body;
use super::proto::{TrackDescriptor, kind};
use crate::recent::Recent;

/// Work that is written later than this much other work is given out of order.
const LOOK_AHEAD: usize = 1 << 17;
/// A writer describes a track again if it has not used it lately, so older ones can be forgotten.
const TRACKS: usize = 1 << 12;

/// A kernel, copy or set.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Work {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) device: u32,
    pub(crate) stream: u32,
    /// The id of its [`Launch`].
    pub(crate) launch: Option<u64>,
    /// What a copy or a set moved. A kernel has none.
    pub(crate) bytes: Option<u64>,
    /// Whether it is a copy whose memory on the host is not pinned.
    pub(crate) is_pageable: bool,
    /// The thread that wrote it down, which had no part in it.
    pub(crate) writer: usize,
    pub(crate) name: Arc<str>,
    /// For a graph's node: the range that was open at its capture, and as that capture began.
    pub(crate) captured: [Handle; 2],
}

/// A thread's call that gave a GPU work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    pub(crate) time: u64,
    pub(crate) thread: usize,
    pub(crate) id: u64,
    /// Whether it launched a kernel or a graph. A copy may need no GPU, and so leave no work.
    pub(crate) is_of_kernels: bool,
}

#[derive(Debug, Default)]
pub(super) struct Ahead {
    works: BinaryHeap<Reverse<Work>>,
    /// The work whose end is the next of the GPU's events.
    begun: Option<Work>,
    /// The device and the stream of each track.
    devices: Recent<(u32, u32), TRACKS>,
}

impl Ahead {
    pub(super) fn describe(&mut self, track: &TrackDescriptor) {
        if let Some(stream) = &track.stream {
            self.devices.insert(track.uuid, (stream.device, stream.number));
        }
    }

    /// Takes in the begin of some `work`, whose place and launch are in `event`, or else its end.
    pub(super) fn add(&mut self, event: &Body, time: u64, work: impl FnOnce() -> Work) {
        if event.kind == kind::BEGIN {
            let device = event.track.and_then(|track| self.devices.get(track));
            let (device, stream) = device.copied().unwrap_or_default();
            self.begun = Some(Work { start: time, device, stream, launch: event.flow, ..work() });
        } else if let Some(work) = self.begun.take() {
            self.works.push(Reverse(Work { end: time.max(work.start), ..work }));
        }
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.works.len() >= LOOK_AHEAD
    }

    /// When the earliest work begins.
    #[inline]
    pub(super) fn earliest(&self) -> Option<u64> {
        self.works.peek().map(|work| work.0.start)
    }

    pub(super) fn take(&mut self) -> Option<Work> {
        self.works.pop().map(|work| work.0)
    }
}
