//! A sequence of packets: its chunks, its clock, and the texts that it has interned.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::ahead::Ahead;
use super::chunk::{Chunk, LARGEST, OVERHEAD, SHORT_TEXT};
use super::clock::Line;
use super::encoder::Encoder;
use super::file::{ALIGNMENT, Region};
use super::recording::Recording;
use super::schema::{interned, packet, snapshot};
use super::settings::Keep;
use super::standby;
use crate::model::site::Location;
use crate::os::once::Handle;
use crate::os::{Unnoticed, show, usually};

/// Thousands of threads that record little should make a small file.
const SMALLEST_CHUNK: usize = 2 << 10;
/// Up to this many, each dropped event is counted in the file at once. Then they are counted in
/// batches of this size, so that threads do not fight over the count.
const DROP_BATCH: u64 = 1024;

/// The most bytes of a location's file, and of its module.
const LONGEST_PATH: usize = 256;

/// The names of an event's annotations. Their ids count from one.
const ANNOTATIONS: [&str; 3] = ["payload", "category", "color"];
pub(super) const PAYLOAD: u8 = 1;
pub(super) const CATEGORY: u8 = 2;
pub(super) const COLOR: u8 = 3;

/// A kind of text that is sent once and then referred to by a number.
#[derive(Clone, Copy)]
pub(super) enum Table {
    Names,
    Domains,
    Categories,
    Locations,
}

impl Table {
    /// The field of each table, its first bit in [`Sequence::interned`], and its size. Further
    /// texts are written out each time, and locations left out. The facade has fewer domains than fit here.
    const LAYOUT: [(u32, usize, usize); 4] = [
        (interned::NAME, 0, 16 << 10),
        (interned::CATEGORY, 16 << 10, 2 << 10),
        (interned::ANNOTATION_TEXT, 18 << 10, 2 << 10),
        (interned::LOCATION, 20 << 10, 12 << 10),
    ];
    const BITS: usize = 32 << 10;

    /// The number of the text that `handle` belongs to. It holds in all sequences.
    #[inline(always)]
    pub(super) fn number(self, handle: &Handle) -> usize {
        handle.get_or_init(move || self.next())
    }

    pub(super) fn next(self) -> usize {
        static LAST: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];
        LAST[self as usize].fetch_add(1, Relaxed) + 1
    }

    #[inline(always)]
    fn bit(self, number: usize) -> Option<usize> {
        let (_, first, size) = Self::LAYOUT[self as usize];
        (number < size).then(|| first + number)
    }
}

/// What becomes of the events that find no room in the chunk.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
enum Overflow {
    /// They get a new chunk.
    Grows = 0,
    /// The file is full, so they are counted as dropped.
    IsDropped,
    /// The writer makes room before each event, so there is none to be had. See [`super::ring`].
    IsUnexpected,
    /// No timeline is kept.
    IsIgnored,
}

/// All zeroes is a sequence that has yet to [`begin`](Self::begin).
#[repr(C)] // What every event needs comes first, and shares cache lines.
pub(super) struct Sequence {
    last_time: u64,
    line: Line,
    /// In a flight recorder, the number of the chunk. Interned texts hold only within one.
    pub(super) chunk_number: u32,
    overflow: Overflow,
    pub(super) chunk: Chunk,
    recording: Option<&'static Recording>,
    pub(super) id: u32,
    /// The size of all its chunks.
    size: usize,
    dropped: u64,
    interned: [u64; Table::BITS / 64],
    ahead: Ahead,
}

impl Sequence {
    pub(super) fn begin(&mut self, recording: &'static Recording) {
        (self.recording, self.id) = (Some(recording), recording.new_sequence());
        match recording.settings.keep {
            Keep::First => self.clear_state(),
            Keep::Last => self.overflow = Overflow::IsUnexpected,
            Keep::Totals => self.overflow = Overflow::IsIgnored,
        }
    }

    /// Whether the writer must give the sequence its chunks.
    #[inline(always)]
    pub(super) fn is_in_ring(&self) -> bool {
        self.overflow == Overflow::IsUnexpected
    }

    /// Carries on in `region`, as if the sequence began there. Its clock starts from zero again.
    pub(super) fn begin_again(&mut self, region: Region) {
        self.chunk_number += 1;
        self.chunk = Chunk::new(region, self.recording().file, self.id, self.chunk_number);
        self.interned.fill(0);
        self.clear_state();
    }

    fn clear_state(&mut self) {
        self.packet(ANNOTATIONS.map(str::len).iter().sum(), |fields| {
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
    }

    /// The time of the last event.
    #[inline(always)]
    pub(super) fn time(&self) -> u64 {
        self.last_time
    }

    #[inline]
    pub(super) fn now(&mut self) -> u64 {
        self.line.now().unwrap_or_else(|| {
            // Nobody tells us how many windows were opened from outside.
            if standby::check_lease() {
                self.recording().note_breaks();
            }
            self.recording().clock.renew(&mut self.line)
        })
    }

    #[inline(always)]
    pub(super) fn recording(&self) -> &'static Recording {
        self.recording.expect("the sequence has begun")
    }

    /// Writes a packet whose texts are `text_len` bytes in all, and says whether there was room.
    pub(super) fn packet(&mut self, text_len: usize, fields: impl FnOnce(&mut Encoder)) -> bool {
        self.reserve(text_len) && self.chunk.append(fields)
    }

    /// Writes an event that happens now, or counts it as dropped. Either way it sets the [`time`].
    ///
    /// [`time`]: Self::time
    #[inline(always)]
    pub(super) fn event(&mut self, text_len: usize, fields: impl FnOnce(&mut Encoder) + Copy) {
        #[inline(never)]
        fn in_any_case(this: &mut Sequence, text_len: usize, fields: impl FnOnce(&mut Encoder)) {
            let has_room = this.reserve(text_len);
            // Never zero, so that Perfetto can tell a range from a mark.
            let elapsed = this.now().saturating_sub(this.last_time).max(1);
            let is_written = has_room
                && this.chunk.append(|packet| {
                    packet.message(packet::EVENT, fields);
                    packet.number(packet::TIMESTAMP, elapsed);
                });
            // The next timestamp in a chunk counts from the last one there.
            if is_written || this.chunk.room() == 0 {
                this.last_time += elapsed;
            }
            if !is_written {
                this.count_dropped();
            }
        }
        let is_written = text_len <= SHORT_TEXT
            && self
                .quick_event(
                    #[inline(always)]
                    move |packet| packet.short_message(packet::EVENT, fields),
                )
                .is_some();
        if !is_written {
            in_any_case(self, text_len, fields);
        }
    }

    /// The time, unless the line has run out. It is after the last event's, or Perfetto would take
    /// a range for a mark.
    #[inline(always)]
    fn quick_now(&self) -> Option<u64> {
        let now = usually(self.line.now())?;
        Some(now.max(self.last_time + 1))
    }

    /// Writes a short packet with `fields` and the time, unless that takes more than a few stores.
    /// It gives the time.
    #[inline(always)]
    pub(super) fn quick_event(&mut self, fields: impl FnOnce(&mut Encoder)) -> Option<u64> {
        let now = self.quick_now()?;
        if !self.quick_event_within::<14>(now, fields) {
            return self.skip(now).then_some(now);
        }
        self.chunk.look_ahead();
        Some(now)
    }

    /// The hottest path: `quick_event`, with code of its own for each length of timestamp, in
    /// which nearly all offsets are constants.
    #[inline(always)]
    pub(super) fn quickest_event(
        &mut self,
        fields: impl FnOnce(&mut Encoder) + Copy,
    ) -> Option<u64> {
        let now = self.quick_now()?;
        let is_done = self.quick_event_within::<7>(now, fields)
            || self.quick_event_within::<14>(now, fields)
            || self.skip(now);
        is_done.then_some(now)
    }

    /// Passes over an event, if the timeline takes no more. Telling the file is left to the slow way,
    /// since a call from here would make every event save registers.
    #[inline(always)]
    fn skip(&mut self, now: u64) -> bool {
        match self.overflow {
            _ if now < self.last_time => return false,
            Overflow::IsIgnored => {}
            Overflow::IsDropped if !is_count_due(self.dropped + 1) => self.dropped += 1,
            _ => return false,
        }
        self.last_time = now;
        true
    }

    /// After a pause of more than 2^14 ns, a few nanoseconds more do not matter.
    #[inline(always)]
    fn quick_event_within<const BITS: u32>(
        &mut self,
        now: u64,
        fields: impl FnOnce(&mut Encoder),
    ) -> bool {
        let elapsed = now.wrapping_sub(self.last_time);
        let is_written = elapsed < 1 << BITS
            && self.chunk.append_quickly(
                #[inline(always)]
                |packet| {
                    fields(packet);
                    packet.number(packet::TIMESTAMP, elapsed);
                },
            );
        if is_written {
            self.last_time = now;
        }
        is_written
    }

    /// The number that stands for `text` in this sequence, or zero if its table is full.
    #[inline(always)]
    pub(super) fn intern(&mut self, table: Table, number: usize, text: &str) -> u16 {
        self.intern_with(table, number, text.len(), move |entry| entry.text(interned::TEXT, text))
    }

    /// Has `id` stand for the name of an annotation.
    #[cold]
    pub(super) fn intern_annotation(&mut self, id: u64, name: &str) {
        self.packet(name.len(), |fields| {
            fields.message(packet::INTERNED, |tables| {
                add_text(tables, interned::ANNOTATION_NAME, id, name);
            });
        });
    }

    /// Like [`intern`](Self::intern), for a location.
    #[inline(always)]
    pub(super) fn intern_location(&mut self, location: &'static Location) -> u16 {
        let number = Table::Locations.number(&location.number);
        self.intern_with(Table::Locations, number, 2 * LONGEST_PATH, move |entry| {
            entry.text(interned::TEXT, show::cut(location.file(), LONGEST_PATH));
            entry.text(interned::MODULE, show::cut(location.module(), LONGEST_PATH));
            entry.number(interned::LINE, location.line().into());
        })
    }

    #[inline(always)]
    fn intern_with(
        &mut self,
        table: Table,
        number: usize,
        text_len: usize,
        describe: impl FnOnce(&mut Encoder),
    ) -> u16 {
        #[cold]
        #[inline(never)]
        fn send(
            this: &mut Sequence,
            (table, number, text_len): (Table, usize, usize),
            describe: impl FnOnce(&mut Encoder),
        ) {
            this.packet(text_len, |fields| {
                fields.message(packet::INTERNED, |tables| {
                    tables.message(Table::LAYOUT[table as usize].0, |entry| {
                        entry.number(interned::ID, number as u64);
                        describe(entry);
                    });
                });
            });
        }
        let Some(bit) = table.bit(number) else { return 0 };
        if self.interned[bit / 64] & (1 << (bit % 64)) == 0 {
            self.interned[bit / 64] |= 1 << (bit % 64);
            send(self, (table, number, text_len), describe);
        }
        // The mask changes nothing, but tells the compiler that two bytes of varint will do.
        number as u16 % (1 << 14)
    }

    /// Writes an event that happened at `time`, which leaves this sequence's own clock alone.
    pub(super) fn past_event(
        &mut self,
        time: u64,
        text_len: usize,
        fields: impl FnOnce(&mut Encoder),
    ) {
        let is_written = self.reserve(text_len)
            && self.chunk.append(|packet| {
                packet.message(packet::EVENT, fields);
                packet.number(packet::TIMESTAMP, time);
                packet.number(packet::CLOCK, snapshot::BOOTTIME);
            });
        if !is_written {
            self.count_dropped();
        }
    }

    #[inline(always)]
    fn reserve(&mut self, text_len: usize) -> bool {
        self.chunk.room() >= text_len + OVERHEAD || self.next_chunk(text_len)
    }

    /// Once this fails the sequence has no chunk, so that no end slips in whose begin was dropped.
    #[cold]
    fn next_chunk(&mut self, text_len: usize) -> bool {
        if self.overflow != Overflow::Grows {
            return false;
        }
        let (_unnoticed, recording) = (Unnoticed::new(), self.recording());
        let needed = (text_len + 2 * OVERHEAD).next_multiple_of(ALIGNMENT);
        let wanted = self.next_size().max(needed).next_multiple_of(ALIGNMENT);
        let ready = self.ahead.follow(&mut self.chunk, needed, recording);
        match ready.or_else(|| recording.grow_timeline(needed, wanted)) {
            Some(region) => self.chunk = Chunk::new(region, recording.file, self.id, 0),
            None => self.overflow = Overflow::IsDropped,
        }
        self.size = self.size.saturating_add(self.chunk.room());
        self.chunk.room() > 0
    }

    /// Growing by a quarter keeps both the system calls and the unused end of the file small.
    fn next_size(&self) -> usize {
        (self.size / 4).clamp(SMALLEST_CHUNK, LARGEST)
    }

    /// Makes the next chunk now, if this thread is a busy one.
    pub(super) fn get_ahead(&mut self) {
        if self.overflow == Overflow::Grows && self.next_size() == LARGEST {
            self.ahead.prepare(self.recording());
        }
    }

    #[inline(never)]
    pub(super) fn count_dropped(&mut self) {
        if self.overflow == Overflow::IsIgnored {
            return;
        }
        self.dropped += 1;
        if is_count_due(self.dropped) {
            self.recording().add_dropped(if self.dropped > DROP_BATCH { DROP_BATCH } else { 1 });
        }
    }
}

/// Whether the file must be told when this many events have been `dropped`.
#[inline(always)]
fn is_count_due(dropped: u64) -> bool {
    dropped <= DROP_BATCH || dropped % DROP_BATCH == 0
}

fn add_text(tables: &mut Encoder, table: u32, id: u64, text: &str) {
    tables.message(table, |entry| {
        entry.number(interned::ID, id);
        entry.text(interned::TEXT, text);
    });
}
