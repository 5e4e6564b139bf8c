//! What the totals keep of single calls: a histogram of their durations, the slowest one with its
//! fields, and the times of enough of them to see a drift.
//!
//! These belong to the writer that ends the calls, so nothing is shared. They get only room that names
//! do not need, and where they find none, a report leaves their figures blank.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, compiler_fence};

use rangemark_format::totals::{self as layout, BUCKETS, FEW_CALLS, Kind};
use rangemark_os::memory::{self, Zeroed};
use rangemark_os::text;

use super::node::{Blocks, Node};
use crate::encoder::Encoder;
use crate::fields::{argument, encode_value};
use crate::record::{Field, Record, Value};
use crate::recording::Recording;
use crate::schema::{annotation, event};
use crate::sequence::PAYLOAD;

/// A series has this many first calls, and then up to `SPREAD` that are evenly spread over the rest.
const FIRST: usize = 8;
const SPREAD: usize = 24;
/// The most bytes of details for each writer.
const MOST_BYTES: usize = 2 << 20;

type Page = [AtomicU64; BUCKETS];

/// Counts the calls for which the file has no room.
static NOWHERE: Page = [const { AtomicU64::new(0) }; BUCKETS];

/// The name and the fields of a call, as an event. It is kept in case the call turns out the slowest.
#[derive(Clone, Copy)]
pub(crate) struct Description {
    len: usize,
    bytes: [u8; Self::ROOM],
}

// SAFETY: all zeroes is the empty description.
unsafe impl Zeroed for Description {}

impl Description {
    const ROOM: usize = 320;
    const LONGEST_TEXT: usize = 96;
    pub(crate) const EMPTY: Self = Self { len: 0, bytes: [0; Self::ROOM] };

    pub(crate) fn set(&mut self, record: &Record<'_>) {
        self.len = 0;
        self.add(|out| {
            out.text(event::NAME, text::cut(record.heading.about.name, Self::LONGEST_TEXT));
        });
        if let Some(payload) = record.payload {
            self.add(|out| argument(out, PAYLOAD, |out| encode_value(out, payload)));
        }
        self.add_fields(record.fields);
    }

    fn add_fields(&mut self, fields: &[Field<'_>]) {
        for &(name, value) in fields {
            let value = match value {
                Value::Text(long) => Value::Text(text::cut(long, Self::LONGEST_TEXT)),
                other => other,
            };
            self.add(|out| {
                out.message(event::ANNOTATION, |out| {
                    out.text(annotation::NAME, name);
                    encode_value(out, value);
                });
            });
        }
    }

    /// What does not fit is left out.
    fn add(&mut self, part: impl FnOnce(&mut Encoder)) {
        let mut out = Encoder::new(&mut self.bytes[self.len..]);
        part(&mut out);
        self.len += out.len().unwrap_or(0);
    }
}

/// A call that has ended.
pub(crate) struct Ended<'a> {
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// What it began with, and the fields that it has gained since. It is `None` while the timeline
    /// keeps every call anyway.
    pub(crate) description: Option<(&'a Description, &'a [Field<'a>])>,
}

/// The details of one node's calls that one writer has ended. All zeroes is none so far.
#[repr(C)] // What every call needs comes first.
pub(crate) struct Details {
    longest: Cell<u64>,
    /// How many more calls may end before one goes into the series.
    until_sample: Cell<u64>,
    pages: [Cell<Option<&'static Page>>; 48],
    /// The ends and the durations of the first calls, until there are enough to be worth the room.
    early: [Cell<(u64, u64)>; FEW_CALLS as usize],
    series: Cell<Option<&'static [AtomicU64]>>,
    /// How many of the series' places are in use, and how far apart its later calls are.
    samples: Cell<(usize, u64)>,
    slowest: Cell<Option<(Node, &'static [AtomicU64])>>,
    /// For the calls of another writer's node: that node's address, and the next in the same list.
    owner: usize,
    next: Option<&'static Details>,
}

// SAFETY: it is numbers and optional references.
unsafe impl Zeroed for Details {}

impl Details {
    pub(super) fn new() -> Option<&'static Self> {
        memory::keep_zeroed().map(|details| &*details)
    }

    /// The bucket for a call, if [`count`](Self::count) is all that it needs.
    #[inline(always)]
    pub(crate) fn bucket(&self, duration: u64) -> Option<&'static AtomicU64> {
        let (page, bucket) = layout::bucket(duration);
        let is_plain = duration <= self.longest.get() && self.until_sample.get() > 0;
        Some(&self.pages.get(page)?.get().filter(|_| is_plain)?[bucket])
    }

    #[inline(always)]
    pub(crate) fn count(&self, bucket: &AtomicU64) {
        self.until_sample.set(self.until_sample.get().wrapping_sub(1));
        bucket.store((u64::from_le(bucket.load(Relaxed)) + 1).to_le(), Relaxed);
    }
}

/// Where a writer keeps details. All zeroes is a valid one.
pub(crate) struct Store {
    blocks: Blocks,
    /// The details of calls that are not on a stack, by the address of their node.
    lists: [Option<&'static Details>; 256],
}

impl Store {
    /// Takes in a call that `node` has just counted, and that was on this thread's stack. Only if it
    /// `may_be_step` does it get a series.
    pub(super) fn add_nested(
        &mut self,
        recording: &Recording,
        (node, details): (Node, &Details),
        call: &Ended<'_>,
        may_be_step: bool,
    ) {
        let ((number, sum), duration) = (node.finished(), call.end - call.start);
        // Many names are used once, and the node itself tells all of such a call but its fields.
        let is_plain =
            call.description.is_some_and(|(begun, late)| begun.len == 0 && late.is_empty());
        if number == 2 && details.longest.get() == 0 {
            let ((end, duration), description) =
                (details.early[0].get(), Some((&Description::EMPTY, &[][..])));
            self.note_if_slowest(
                recording,
                (node, details),
                &Ended { start: end - duration, end, description },
            );
        }
        if number > 1 || !is_plain {
            self.note_if_slowest(recording, (node, details), call);
        }
        if let Some(early) = details.early.get(number.wrapping_sub(1) as usize) {
            return early.set((call.end, duration));
        }
        if number == FEW_CALLS + 1 {
            let words = 3 * (FIRST + SPREAD);
            let series =
                may_be_step.then(|| self.add_node(recording, node, Kind::Series, (words, 0)));
            details.series.set(series.flatten().map(|(_, words)| words));
            let mut sum = 0;
            for (number, (end, duration)) in (1..).zip(details.early.iter().map(Cell::get)) {
                sum += duration;
                self.count(recording, (node, details), duration);
                details.sample([number, end, sum]);
            }
        }
        let is_due = details.until_sample.get() == 0;
        self.count(recording, (node, details), duration);
        if is_due {
            details.sample([number, call.end, sum]);
        }
    }

    /// Takes in a call of `node` that any thread may have begun.
    pub(super) fn add_loose(&mut self, recording: &Recording, node: Node, call: &Ended<'_>) {
        let list = &mut self.lists[node.address() / 8 % 251];
        let mut known = std::iter::successors(*list, |details| details.next);
        let details = known.find(|details| details.owner == node.address()).or_else(|| {
            let details: &mut Details = memory::keep_zeroed()?;
            (details.owner, details.next) = (node.address(), *list);
            *list = Some(details);
            *list
        });
        if let Some(details) = details {
            self.note_if_slowest(recording, (node, details), call);
            self.count(recording, (node, details), call.end - call.start);
        }
    }

    #[inline]
    fn count(&mut self, recording: &Recording, (node, details): (Node, &Details), duration: u64) {
        let (number, bucket) = layout::bucket(duration);
        let Some(place) = details.pages.get(number) else { return };
        let page = place.get().unwrap_or_else(|| {
            let added = self.add_node(recording, node, Kind::Histogram, (BUCKETS, number));
            added.and_then(|(_, words)| words.first_chunk()).unwrap_or(&NOWHERE)
        });
        place.set(Some(page));
        details.count(&page[bucket]);
    }

    #[inline]
    fn note_if_slowest(
        &mut self,
        recording: &Recording,
        owner: (Node, &Details),
        call: &Ended<'_>,
    ) {
        if call.end - call.start > owner.1.longest.get() {
            owner.1.longest.set(call.end - call.start);
            self.note_slowest(recording, owner, call);
        }
    }

    #[cold]
    fn note_slowest(
        &mut self,
        recording: &Recording,
        (owner, details): (Node, &Details),
        call: &Ended<'_>,
    ) {
        let Some((&(mut description), late)) = call.description else { return };
        description.add_fields(late);
        // Most ranges have no fields, and then need no room for them.
        // The others get some to spare, for a slower call with longer fields.
        let words = (2 * description.len).min(Description::ROOM).div_ceil(8);
        let roomy = details.slowest.get().filter(|(_, room)| 8 * room.len() >= description.len);
        let roomy = roomy.or_else(|| self.add_node(recording, owner, Kind::Slowest, (words, 0)));
        let Some((node, room)) = roomy else { return };
        details.slowest.set(roomy);
        // A kill in the middle of this leaves a call with no description, and not with a wrong one.
        node.set_slowest(0, call.start..call.end);
        compiler_fence(Release);
        for (word, bytes) in room.iter().zip(description.bytes.chunks_exact(8)) {
            word.store(u64::from_ne_bytes(bytes.try_into().unwrap_or_default()), Relaxed);
        }
        compiler_fence(Release);
        node.set_slowest(description.len, call.start..call.end);
    }

    /// Adds a node about `owner`, with this many `words` in place of a name, and with this `number`.
    #[cold]
    fn add_node(
        &mut self,
        recording: &Recording,
        owner: Node,
        kind: Kind,
        (words, number): (usize, usize),
    ) -> Option<(Node, &'static [AtomicU64])> {
        let is_spare = recording.room_for_totals() > recording.file.growth.reserve / 2;
        (is_spare && self.blocks.spent < MOST_BYTES && owner.is_mapped()).then_some(())?;
        self.blocks
            .add_about(recording, owner, kind, words, number as u64)
            .filter(|it| it.0.is_mapped())
    }
}

impl Details {
    /// Puts a call into the series: its number, its end, and the sum of the durations so far.
    fn sample(&self, call: [u64; 3]) {
        let Some(series) = self.series.get() else { return self.until_sample.set(u64::MAX) };
        let write = |place: usize, [number, end, sum]: [u64; 3]| {
            // A place counts once it has its number.
            for (word, value) in [(0, 0), (1, end), (2, sum), (0, number)] {
                series[3 * place + word].store(value.to_le(), Release);
            }
        };
        let read =
            |place: usize| [0, 1, 2].map(|it| u64::from_le(series[3 * place + it].load(Relaxed)));
        let (mut used, mut stride) = self.samples.get();
        write(used, call);
        (used, stride) = (used + 1, stride.max(1));
        if used == FIRST + SPREAD {
            (0..SPREAD / 2).for_each(|kept| write(FIRST + kept, read(FIRST + 2 * kept + 1)));
            (used, stride) = (FIRST + SPREAD / 2, 2 * stride);
        }
        self.samples.set((used, stride));
        self.until_sample.set(stride - 1);
    }
}
