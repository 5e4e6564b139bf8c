//! A sequence of packets: its chunks, its clock, and the texts that it has interned.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::chunk::{Chunk, LARGEST, OVERHEAD, short_varint};
use super::clock::Line;
use super::encoder::Encoder;
use super::os;
use super::recording::Recording;
use super::schema::{interned, packet, snapshot};
use crate::engine::sync::Handle;

/// Thousands of threads that record little should make a small file.
const SMALLEST_CHUNK: usize = 2 << 10;
/// Up to this many, each dropped event is counted in the file at once. Then they are counted in
/// batches of this size, so that threads do not fight over the count.
const DROP_BATCH: u64 = 1024;

/// The names of an event's annotations. Their ids count from one.
const ANNOTATIONS: [&str; 3] = ["payload", "category", "color"];
pub(super) const PAYLOAD: u64 = 1;
pub(super) const CATEGORY: u64 = 2;
pub(super) const COLOR: u64 = 3;

/// A kind of text that is sent once and then referred to by a number.
#[derive(Clone, Copy)]
pub(super) enum Table {
    Names,
    Domains,
    Categories,
}

impl Table {
    /// The field of each table, its first bit in [`Sequence::interned`], and its size. Further
    /// texts are written out each time.
    const LAYOUT: [(u32, usize, usize); 3] = [
        (interned::NAME, 0, 16 << 10),
        (interned::CATEGORY, 16 << 10, 2 << 10),
        (interned::ANNOTATION_TEXT, 18 << 10, 2 << 10),
    ];
    const BITS: usize = 20 << 10;

    /// The number of the text that `handle` belongs to. It holds in all sequences.
    #[inline(always)]
    pub(super) fn number(self, handle: &Handle) -> usize {
        handle.get_or_init(move || self.next())
    }

    pub(super) fn next(self) -> usize {
        static LAST: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];
        LAST[self as usize].fetch_add(1, Relaxed) + 1
    }

    #[inline(always)]
    fn bit(self, number: usize) -> Option<usize> {
        let (_, first, size) = Self::LAYOUT[self as usize];
        (number < size).then(|| first + number)
    }
}

#[repr(C)] // What every event needs comes first, and shares cache lines.
pub(super) struct Sequence {
    last_time: u64,
    line: Line,
    chunk: Chunk,
    pub(super) recording: &'static Recording,
    pub(super) id: u32,
    /// The size of all its chunks.
    size: usize,
    dropped: u64,
    interned: [u64; Table::BITS / 64],
}

impl Sequence {
    pub(super) fn new(recording: &'static Recording) -> Self {
        let mut this = Self {
            last_time: 0,
            line: Line::default(),
            chunk: Chunk::NONE,
            recording,
            id: recording.new_sequence(),
            size: 0,
            dropped: 0,
            interned: [0; _],
        };
        this.packet(ANNOTATIONS.map(str::len).iter().sum(), |fields| {
            fields.number(packet::FLAGS, packet::STATE_CLEARED);
            // A clock of its own, on which a timestamp counts from the one before.
            fields.message(packet::CLOCK_SNAPSHOT, |clocks| {
                for id in [snapshot::BOOTTIME, snapshot::OWN] {
                    clocks.message(snapshot::CLOCK, |clock| {
                        clock.number(snapshot::ID, id);
                        clock.number(snapshot::TIME, 0);
                        clock.number(snapshot::IS_INCREMENTAL, (id == snapshot::OWN).into());
                    });
                }
            });
            fields.message(packet::INTERNED, |tables| {
                for (id, name) in (1..).zip(ANNOTATIONS) {
                    add_text(tables, interned::ANNOTATION_NAME, id, name);
                }
            });
        });
        this
    }

    /// Writes a packet whose texts are `text_len` bytes in all, if there is room.
    pub(super) fn packet(&mut self, text_len: usize, fields: impl FnOnce(&mut Encoder)) {
        if self.reserve(text_len) {
            self.chunk.append(text_len, fields);
        }
    }

    /// Like `packet`, and says where in the file it went.
    pub(super) fn placed_packet(
        &mut self,
        text_len: usize,
        fields: impl FnOnce(&mut Encoder),
    ) -> Option<u64> {
        let offset = self.reserve(text_len).then(|| self.chunk.offset())?;
        self.chunk.append(text_len, fields);
        offset
    }

    /// Writes an event that happens now, or counts it as dropped.
    #[inline(always)]
    pub(super) fn event(&mut self, text_len: usize, fields: impl FnOnce(&mut Encoder)) {
        if !self.reserve(text_len) {
            return self.count_dropped();
        }
        let now = self.line.now().unwrap_or_else(|| self.recording.clock.renew(&mut self.line));
        // Never zero, so that Perfetto can tell a range from a mark.
        let elapsed = now.saturating_sub(self.last_time).max(1);
        self.last_time += elapsed;
        self.chunk.append(
            text_len,
            #[inline(always)]
            |packet| {
                packet.message(packet::EVENT, fields);
                packet.number(packet::TIMESTAMP, elapsed);
            },
        );
    }

    /// The hot path: writes an event that is encoded already, unless anything is unusual.
    #[inline(always)]
    pub(super) fn short_event(&mut self, event: (u128, usize)) -> bool {
        let Some(now) = self.line.now() else { return false };
        let elapsed = now.wrapping_sub(self.last_time);
        if elapsed >= 1 << 21 || !self.chunk.takes_short() {
            return false;
        }
        self.last_time = now;
        self.chunk.append_short(event, short_varint(elapsed as u32));
        true
    }

    #[inline(always)]
    pub(super) fn has_interned(&self, table: Table, number: usize) -> bool {
        table.bit(number).is_some_and(|bit| self.interned[bit / 64] & 1 << (bit % 64) != 0)
    }

    /// The number that stands for `text` in this sequence, if it can have one.
    #[inline(always)]
    pub(super) fn intern(&mut self, table: Table, number: usize, text: &str) -> Option<u64> {
        if !self.has_interned(table, number) {
            self.send_text(table, number, text)?;
        }
        Some(number as u64)
    }

    #[cold]
    fn send_text(&mut self, table: Table, number: usize, text: &str) -> Option<()> {
        let bit = table.bit(number)?;
        self.interned[bit / 64] |= 1 << (bit % 64);
        let (field, ..) = Table::LAYOUT[table as usize];
        self.packet(text.len(), |fields| {
            fields.message(packet::INTERNED, |tables| add_text(tables, field, number as u64, text));
        });
        Some(())
    }

    #[inline(always)]
    fn reserve(&mut self, text_len: usize) -> bool {
        self.chunk.room() >= text_len + OVERHEAD || self.next_chunk(text_len)
    }

    /// Once this fails the sequence has no chunk, so that no end slips in whose begin was dropped.
    #[cold]
    fn next_chunk(&mut self, text_len: usize) -> bool {
        if self.size > 0 && self.chunk.room() == 0 {
            return false;
        }
        let _unnoticed = os::Unnoticed::new();
        // Growing by a quarter keeps both the system calls and the unused end of the file small.
        let needed = (text_len + 2 * OVERHEAD).next_multiple_of(64);
        let wanted =
            (self.size / 4).clamp(SMALLEST_CHUNK, LARGEST).max(needed).next_multiple_of(64);
        self.chunk = Chunk::NONE;
        self.chunk = self.recording.new_chunk(self.id, needed, wanted).unwrap_or(Chunk::NONE);
        self.size = self.size.saturating_add(self.chunk.room().max(1));
        self.chunk.room() > 0
    }

    #[cold]
    fn count_dropped(&mut self) {
        self.dropped += 1;
        if self.dropped <= DROP_BATCH {
            self.recording.add_dropped(1);
        } else if self.dropped.is_multiple_of(DROP_BATCH) {
            self.recording.add_dropped(DROP_BATCH);
        }
    }
}

fn add_text(tables: &mut Encoder, table: u32, id: u64, text: &str) {
    tables.message(table, |entry| {
        entry.number(interned::ID, id);
        entry.text(interned::TEXT, text);
    });
}
