//! The index of what one process recorded: its headers, and where its chunks and totals lie.

use std::ops::Range;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::proto::{self, Keep};
use super::{Input, TraceFile};

/// The nanoseconds since 1970.
pub(crate) fn system_time(time: SystemTime) -> i128 {
    time.duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as i128)
}

/// What the copies of rangemark in one process recorded.
#[derive(Debug)]
pub(crate) struct Process {
    /// Never empty.
    pub(crate) sources: Vec<Source>,
    /// Whether it only inherited the rank of another process, as a data loader does.
    pub(crate) is_helper: bool,
    /// The times of the steps that are being read, if a query asks for some.
    pub(crate) steps: Option<Range<u64>>,
}

impl Process {
    pub(super) fn new(sources: Vec<Source>) -> Self {
        Self { sources, is_helper: false, steps: None }
    }

    pub(crate) fn header(&self) -> &proto::Header {
        &self.sources[0].header
    }

    pub(crate) fn headers(&self) -> impl Iterator<Item = &proto::Header> {
        self.sources.iter().map(|source| &source.header)
    }

    /// What to add to an event's time to get the system time.
    pub(crate) fn system_offset(&self) -> i128 {
        i128::from(self.header().system_ns) - i128::from(self.header().start_ns)
    }

    /// A system time on the clock of the events.
    pub(crate) fn own_time(&self, system_time: i128) -> u64 {
        (system_time - self.system_offset()).clamp(0, u64::MAX.into()) as u64
    }

    /// The system time at which it began to record.
    pub(crate) fn start(&self) -> i128 {
        let first = self.headers().map(|header| header.start_ns).min();
        i128::from(first.unwrap_or(0)) + self.system_offset()
    }

    /// Until when it is known to have run, on the clock of the events.
    pub(crate) fn end(&self) -> Option<u64> {
        self.headers().filter_map(|header| header.end_ns).max()
    }

    /// Notes that it ran until this system time. `merge` keeps that.
    pub(crate) fn set_end(&mut self, system_time: i128) {
        self.sources[0].header.end_ns = Some(self.own_time(system_time));
    }

    /// The bytes of its timeline.
    pub(crate) fn size(&self) -> u64 {
        self.sources.iter().flat_map(|source| &source.chunks).map(Chunk::size).sum()
    }

    pub(crate) fn dropped_events(&self) -> u64 {
        self.headers().fold(0, |sum, header| sum.saturating_add(header.dropped_events))
    }

    pub(crate) fn uncounted_events(&self) -> u64 {
        self.headers().fold(0, |sum, header| sum.saturating_add(header.uncounted_events))
    }

    pub(crate) fn keep(&self) -> Keep {
        // The copies may be of different releases, and then the totals are of no use.
        let has_totals = self.headers().all(|header| header.keep() != Keep::Timeline);
        if has_totals { self.header().keep() } else { Keep::Timeline }
    }

    pub(crate) fn has_whole_timeline(&self) -> bool {
        !self.lacks_bytes()
            && self.dropped_events() == 0
            && self.keep() != Keep::Totals
            && !self.is_overwritten()
    }

    /// Whether a flight recorder has written over the start of the timeline. A capture leaves out the
    /// earlier chunks on purpose, and counts a loss within its window as dropped events.
    pub(crate) fn is_overwritten(&self) -> bool {
        self.header().excerpt.is_none()
            && self.sources.iter().flat_map(Source::sequences).any(|chunks| chunks[0].number > 1)
    }

    /// Whether a part of its files is missing, or was damaged.
    pub(crate) fn lacks_bytes(&self) -> bool {
        self.headers().any(|header| header.is_cut_off || header.is_damaged)
    }

    pub(crate) fn was_running(&self) -> bool {
        self.headers().any(|header| header.was_running)
    }

    pub(crate) fn was_killed(&self) -> bool {
        self.headers().any(|header| header.was_killed)
    }
}

/// What one copy of rangemark recorded: a whole file from the recorder, or part of a merged one.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) header: proto::Header,
    /// In the order in which to read them.
    pub(crate) chunks: Vec<Chunk>,
    /// Where the blocks of totals lie.
    pub(crate) totals: Vec<Range<u64>>,
    /// The message about damage that was found in its file, until that has been shown.
    pub(super) damage: Option<String>,
    pub(crate) file: Arc<TraceFile>,
}

impl Source {
    pub(crate) fn open(&self) -> Result<Input<'_>> {
        Input::open(&self.file)
    }

    /// The runs of chunks of one sequence. In a flight recorder, each sequence has just one.
    pub(crate) fn sequences(&self) -> impl Iterator<Item = &[Chunk]> {
        self.chunks.chunk_by(|one, other| one.sequence == other.sequence)
    }
}

/// Where a run of one sequence's packets lies.
#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    pub(crate) sequence: u32,
    pub(crate) number: u32,
    /// Where the record that announces it starts.
    pub(super) start: u64,
    pub(crate) span: Range<u64>,
}

impl Chunk {
    pub(crate) fn order(&self) -> (u32, u32) {
        (self.sequence, self.number)
    }

    /// Whether no chunk is known to be missing between this one and the `next` of its sequence.
    pub(super) fn precedes(&self, next: &Self) -> bool {
        next.number == 0 || next.number == self.number.wrapping_add(1)
    }

    pub(crate) fn size(&self) -> u64 {
        self.span.end - self.span.start
    }
}
