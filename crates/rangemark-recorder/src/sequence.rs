//! A sequence of packets: its chunks, its clock, and the texts that it has interned.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rangemark_format::Keep;
use rangemark_format::names::FIRST_RUN_TIME_ID;
use rangemark_os::errno::SyscallGuard;
use rangemark_os::once::OnceWord;
use rangemark_os::text;

use crate::chunk::{Chunk, OVERHEAD};
use crate::clock::Line;
use crate::encoder::Encoder;
use crate::file::Region;
use crate::record::Location;
use crate::recording::Recording;
use crate::room::{ALIGNMENT, LARGEST_CHUNK};
use crate::schema::{interned, packet, snapshot};
use crate::standby;

/// Thousands of threads that record little should make a small file.
const SMALLEST_CHUNK: usize = 2 << 10;
/// Up to this many, each dropped event is counted in the file at once. Then they are counted in
/// batches of this size, so that threads do not fight over the count.
const DROP_BATCH: u64 = 1024;

/// The most bytes of a location's file, and of its module.
const LONGEST_PATH: usize = 256;

/// The names of an event's annotations. Their ids count from one.
const ANNOTATIONS: [&str; 3] = ["payload", "category", "color"];
pub(crate) const PAYLOAD: u64 = 1;
pub(crate) const CATEGORY: u64 = 2;
pub(crate) const COLOR: u64 = 3;

/// A kind of text that is sent once and then referred to by a number.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    Names,
    Domains,
    Categories,
    Locations,
}

impl Table {
    /// The field of each table, its first bit in [`Sequence::interned`], and its size. Further
    /// texts are written out each time, and locations left out. The facade has fewer domains than fit here.
    const LAYOUT: [(u32, usize, usize); 4] = [
        (interned::NAME, 0, FIRST_RUN_TIME_ID as usize),
        (interned::CATEGORY, 16 << 10, 2 << 10),
        (interned::ANNOTATION_TEXT, 18 << 10, 2 << 10),
        (interned::LOCATION, 20 << 10, 12 << 10),
    ];
    const BITS: usize = 32 << 10;

    /// The number of the text that `word` belongs to. It holds in all sequences.
    pub(crate) fn number(self, word: &OnceWord) -> usize {
        static LAST: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];
        word.get().unwrap_or_else(|| word.set(LAST[self as usize].fetch_add(1, Relaxed) + 1))
    }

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
    /// The writer makes room before each event, so there is none to be had. See [`crate::ring`].
    IsUnexpected,
    /// No timeline is kept.
    IsIgnored,
}

/// All zeroes is a sequence that has yet to [`begin`](Self::begin).
#[repr(C)] // What every event needs comes first, and shares cache lines.
pub(crate) struct Sequence {
    /// The time of the latest event, whether or not it was written.
    last_time: u64,
    /// The time of the latest that was written. The next timestamp counts from there.
    written_time: u64,
    line: Line,
    /// In a flight recorder, the number of the chunk. Interned texts hold only within one.
    pub(crate) chunk_number: u32,
    overflow: Overflow,
    pub(crate) chunk: Chunk,
    recording: Option<&'static Recording>,
    pub(crate) id: u32,
    /// The size of all its chunks.
    size: usize,
    dropped: u64,
    interned: [u64; Table::BITS / 64],
}

impl Sequence {
    pub(crate) fn begin(&mut self, recording: &'static Recording) {
        (self.recording, self.id) = (Some(recording), recording.new_sequence());
        match recording.settings.keep {
            Keep::First => self.clear_state(),
            Keep::Last => self.overflow = Overflow::IsUnexpected,
            Keep::Totals => self.overflow = Overflow::IsIgnored,
        }
    }

    /// Whether the writer must give the sequence its chunks.
    pub(crate) fn is_in_ring(&self) -> bool {
        self.overflow == Overflow::IsUnexpected
    }

    /// Carries on in `region`, as if the sequence began there. Its clock starts from zero again,
    /// and the caller must bring it to the last event's time.
    pub(crate) fn begin_again(&mut self, region: Region) {
        self.chunk_number += 1;
        self.chunk = Chunk::new(region, self.recording().file, self.id, self.chunk_number);
        self.interned.fill(0);
        self.written_time = self.last_time;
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
    pub(crate) fn time(&self) -> u64 {
        self.last_time
    }

    /// The time of a new event. It is after that of the last one, however coarse the clock, since
    /// Perfetto would take a range of no length for a mark.
    #[inline]
    pub(crate) fn now(&mut self) -> u64 {
        let now = self.line.now().unwrap_or_else(|| self.renew_clock());
        self.last_time = now.max(self.last_time + 1);
        self.last_time
    }

    #[cold]
    fn renew_clock(&mut self) -> u64 {
        // Nobody tells us how many windows were opened from outside.
        if standby::check_lease() {
            self.recording().note_breaks();
        }
        let recording = self.recording();
        let now = recording.clock.renew(&mut self.line);
        recording.check_file_if_due(now);
        if recording.is_lost() {
            (recording.on_lost)();
        }
        now
    }

    pub(crate) fn recording(&self) -> &'static Recording {
        self.recording.expect("the sequence has begun")
    }

    /// Writes a packet whose texts are `text_len` bytes in all, and says whether there was room.
    pub(crate) fn packet(&mut self, text_len: usize, fields: impl FnOnce(&mut Encoder)) -> bool {
        self.reserve(text_len) && self.chunk.append(fields)
    }

    /// Writes the packet of an event at the time `now`, and says whether the chunk had room for it.
    #[inline(always)]
    pub(crate) fn append_event(&mut self, now: u64, fields: impl FnOnce(&mut Encoder)) -> bool {
        let elapsed = now - self.written_time;
        let is_written = self.chunk.append(
            #[inline(always)]
            |packet| {
                packet.timestamp(packet::TIMESTAMP, elapsed);
                fields(packet);
            },
        );
        if is_written {
            self.written_time = now;
        }
        is_written
    }

    /// The time of a new event, unless the clock must be renewed first.
    #[inline(always)]
    pub(crate) fn now_at_once(&self) -> Option<u64> {
        let now = self.line.now()?;
        if now > self.last_time {
            return Some(now);
        }
        rangemark_os::cold_path();
        Some(self.last_time + 1)
    }

    /// Writes an event that has only these short `fields`. It gives `None` if the chunk declines.
    #[inline(always)]
    pub(crate) fn append_at_once(
        &mut self,
        now: u64,
        fields: impl FnOnce(&mut Encoder),
    ) -> Option<()> {
        if self.overflow != Overflow::IsIgnored {
            let elapsed = now - self.written_time;
            self.chunk.append_short(
                #[inline(always)]
                |packet| {
                    fields(packet);
                    packet.timestamp(packet::TIMESTAMP, elapsed);
                },
            )?;
        }
        (self.last_time, self.written_time) = (now, now);
        Some(())
    }

    /// Whether the timeline may come to lack what happens now.
    #[inline]
    pub(crate) fn may_lose(&self) -> bool {
        self.overflow != Overflow::Grows
    }

    /// Whether no timeline is kept.
    pub(crate) fn is_ignored(&self) -> bool {
        self.overflow == Overflow::IsIgnored
    }

    /// Writes an event with no text that happens now, or counts it as dropped.
    pub(crate) fn short_event(&mut self, fields: impl FnOnce(&mut Encoder)) {
        self.reserve(0);
        let now = self.now();
        if !self.append_event(now, |packet| packet.message(packet::EVENT, fields)) {
            self.count_dropped();
        }
    }

    /// Writes the packet of an event that happened at `time`, or counts it as dropped. It leaves
    /// this sequence's own clock alone.
    pub(crate) fn past_event(&mut self, time: u64, fields: impl FnOnce(&mut Encoder)) {
        let is_written = self.packet(0, |packet| {
            fields(packet);
            packet.number(packet::TIMESTAMP, time);
            packet.number(packet::CLOCK, snapshot::BOOTTIME);
        });
        if !is_written {
            self.count_dropped();
        }
    }

    /// Whether the timeline takes no more events. If so, the caller's is counted as dropped.
    pub(crate) fn skips_event(&mut self) -> bool {
        let is_closed = matches!(self.overflow, Overflow::IsDropped | Overflow::IsIgnored);
        if is_closed {
            self.count_dropped();
        }
        is_closed
    }

    /// The number that stands for `text` in this sequence, unless its table is full. `word` is where
    /// that number is kept.
    pub(crate) fn intern(&mut self, table: Table, word: &OnceWord, text: &str) -> Option<u64> {
        self.intern_with(table, word, text.len(), move |entry| entry.text(interned::TEXT, text))
    }

    /// Has `id` stand for `name` in the `table` with this field.
    #[cold]
    pub(crate) fn intern_as(&mut self, table: u32, id: u64, name: &str) {
        self.packet(name.len(), |fields| {
            fields.message(packet::INTERNED, |tables| add_text(tables, table, id, name));
        });
    }

    /// Like [`intern`](Self::intern), for a location.
    pub(crate) fn intern_location(&mut self, location: Location) -> Option<u64> {
        self.intern_with(Table::Locations, location.file.number, 2 * LONGEST_PATH, move |entry| {
            entry.text(interned::TEXT, text::cut(location.file.text, LONGEST_PATH));
            entry.text(interned::MODULE, text::cut(location.module, LONGEST_PATH));
            entry.number(interned::LINE, location.line.into());
        })
    }

    fn intern_with(
        &mut self,
        table: Table,
        word: &OnceWord,
        text_len: usize,
        describe: impl FnOnce(&mut Encoder),
    ) -> Option<u64> {
        let number = table.number(word);
        let bit = table.bit(number)?;
        if self.interned[bit / 64] & (1 << (bit % 64)) == 0 {
            self.interned[bit / 64] |= 1 << (bit % 64);
            self.packet(text_len, |fields| {
                fields.message(packet::INTERNED, |tables| {
                    tables.message(Table::LAYOUT[table as usize].0, |entry| {
                        entry.number(interned::ID, number as u64);
                        describe(entry);
                    });
                });
            });
        }
        Some(number as u64)
    }

    /// Sees to it that the chunk has room for a packet whose texts are `text_len` bytes in all, and
    /// says whether it has.
    pub(crate) fn reserve(&mut self, text_len: usize) -> bool {
        self.chunk.room() >= text_len + OVERHEAD || self.next_chunk(text_len)
    }

    /// Once this fails the sequence has no chunk, so that no end slips in whose begin was dropped.
    #[cold]
    fn next_chunk(&mut self, text_len: usize) -> bool {
        if self.overflow != Overflow::Grows {
            return false;
        }
        let (_guard, recording) = (SyscallGuard::new(), self.recording());
        let needed = (text_len + 2 * OVERHEAD).next_multiple_of(ALIGNMENT);
        // Growing by a quarter keeps both the system calls and the unused end of the file small.
        let wanted = (self.size / 4).clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
        recording.file.finish(self.chunk.take_region());
        match recording.grow_timeline(needed, wanted.max(needed).next_multiple_of(ALIGNMENT)) {
            Some(region) => self.chunk = Chunk::new(region, recording.file, self.id, 0),
            // The next event then looks whether the file is still there.
            None => (self.overflow, self.line) = (Overflow::IsDropped, Line::default()),
        }
        self.size = self.size.saturating_add(self.chunk.room());
        self.chunk.room() > 0
    }

    pub(crate) fn count_dropped(&mut self) {
        if self.overflow == Overflow::IsIgnored {
            return;
        }
        self.dropped += 1;
        if self.dropped <= DROP_BATCH || self.dropped % DROP_BATCH == 0 {
            self.recording().add_dropped(if self.dropped > DROP_BATCH { DROP_BATCH } else { 1 });
        }
    }
}

fn add_text(tables: &mut Encoder, table: u32, id: u64, text: &str) {
    tables.message(table, |entry| {
        entry.number(interned::ID, id);
        entry.text(interned::TEXT, text);
    });
}
