//! How a writer moves on to its next chunk in a flight recorder, which [`super::ring`] describes.
#![allow(unsafe_code)]

use std::ops::Range;

use super::chunk::Chunk;
use super::encoder::Encoder;
use super::event::domain_number;
use super::fields::fields_room;
use super::lanes::Lane;
use super::ring::Held;
use super::schema::{event, kind, packet, trace};
use super::sequence::Table;
use super::totals::{OTHER, Totals};
use super::tracks::{self, Track};
use super::writer::Writer;
use crate::model::domain::DEFAULT;
use crate::model::name::Name;
use crate::model::{Domain, Event, Fields};
use crate::os::memory::{Pages, Zeroed};
use crate::os::{Unnoticed, show};

/// More than the packets of one event take, besides their texts.
const EVENT_OVERHEAD: usize = 768;
/// More than the packets that start a chunk take, besides the prologue.
const OPENING: usize = 768;
/// The most of a name that a prologue repeats, and more than it takes for the rest of a range.
const LONGEST_NAME: usize = 256;
const RANGE_OVERHEAD: usize = 40;

/// A range that a prologue begins again: its start, and its depth or else its lane.
#[derive(Clone, Copy)]
struct Open {
    start: u64,
    depth: usize,
    lane: Option<&'static Lane>,
}

// SAFETY: that is the outermost range.
unsafe impl Zeroed for Open {}

/// What a writer in a flight recorder keeps from chunk to chunk. All zeroes is before the first.
pub(super) struct Turns {
    held: Held,
    /// Room to sort the open ranges in.
    open: Pages<Open>,
}

impl Writer {
    /// In a flight recorder, sees to it that an event's packets all go into one chunk. It gives
    /// false if their texts, which take `text_len` bytes, are too long for that.
    #[inline(always)]
    pub(super) fn make_room(&mut self, text_len: impl FnOnce() -> usize) -> bool {
        if !self.timeline.sequence.is_in_ring() {
            return true;
        }
        let wanted = text_len() + EVENT_OVERHEAD;
        let fits = wanted <= self.recording().ring.chunk_size / 2;
        let needed = if fits { wanted } else { EVENT_OVERHEAD };
        if self.timeline.sequence.chunk.room() < needed {
            self.turn(needed);
        }
        fits
    }

    /// Makes room for `event`. If it is too long, this gives what to write in its place.
    #[inline(always)]
    pub(super) fn fit(&mut self, event: &Event<'_>) -> Option<Event<'static>> {
        let fits = self.make_room(|| {
            let location = event.location.map_or(0, |at| at.file().len() + at.module().len());
            let category = event.category.map_or(0, |category| category.name.len());
            let names = event.name().len() + 2 * event.domain.name.len();
            names + category + location + event.fields.map_or(0, fields_room)
        });
        (!fits).then(|| self.stand_in(event.stacked))
    }

    /// Makes room for an end, and gives the `late` fields unless they are too long.
    #[inline(always)]
    pub(super) fn fit_fields<'a>(&mut self, late: Option<&'a Fields>) -> Option<&'a Fields> {
        if self.make_room(|| late.map_or(0, fields_room)) {
            return late;
        }
        self.stand_in(false);
        None
    }

    #[cold]
    fn stand_in(&mut self, stacked: bool) -> Event<'static> {
        self.recording().explain("their texts are too long for so small a RANGEMARK_TRACE_LIMIT");
        self.timeline.sequence.count_dropped();
        let (name, domain) = (Name::constant(c"(too long)"), &DEFAULT);
        let (site, location, category, color, payload, fields) = Default::default();
        Event { name, site, location, domain, category, color, payload, fields, stacked }
    }

    /// Moves on to a chunk with `needed` bytes to spare.
    #[cold]
    #[inline(never)]
    fn turn(&mut self, needed: usize) {
        let (_unnoticed, recording) = (Unnoticed::new(), self.recording());
        self.timeline.sequence.chunk = Chunk::NONE;
        let (open, len) = self.list_open_ranges(recording.ring.chunk_size / 4);
        let (id, needed) = (self.timeline.sequence.id, OPENING + len + needed);
        let Some((region, has_previous)) = self.turns.held.next(recording, id, needed) else {
            return recording.explain(recording.ring.shortage());
        };
        self.timeline.sequence.begin_again(region);
        self.timeline.described.fill(Track(0));
        self.timeline.field_names.clear();
        self.timeline.write_defaults();
        let name = self.thread.name.as_str();
        if !name.is_empty() {
            let (identity, tid, is_chosen) =
                (recording.identity, self.thread.tid, self.thread.is_named);
            let describe = |out: &mut Encoder| {
                tracks::describe_thread(out, identity, tid, name, is_chosen);
            };
            self.timeline.sequence.packet(name.len(), describe);
        }
        for index in open.clone() {
            self.introduce(self.turns.open[index]);
        }
        self.write_prologue(open, has_previous);
    }

    /// Sorts the open ranges by their start. It says which of them, the latest, fit in `most` bytes,
    /// and how many bytes those take. Leaving out the latest would put their ends on other ranges.
    fn list_open_ranges(&mut self, most: usize) -> (Range<usize>, usize) {
        let nested = (0..self.totals.depth()).map(|depth| Open {
            start: self.totals.open_range(depth).0,
            depth,
            lane: None,
        });
        let lanes = self.lanes.open().map(|lane| Open {
            start: lane.range.get().time,
            depth: 0,
            lane: Some(lane),
        });
        let mut count = 0;
        for open in nested.chain(lanes) {
            if self.turns.open.reserve(count + 1) {
                self.turns.open[count] = open;
                count += 1;
            }
        }
        self.turns.open[..count].sort_unstable_by_key(|open| (open.start, open.depth));

        let (mut first, mut len) = (count, 0);
        while let Some(&open) = first.checked_sub(1).map(|index| &self.turns.open[index]) {
            let size = open.with_name(&self.totals, |name, domain| {
                let track = open.lane.map_or(0, |_| domain.name.len() + 64);
                RANGE_OVERHEAD + name.len() + domain.name.len() + track
            });
            if len + size > most {
                break;
            }
            (first, len) = (first - 1, len + size);
        }
        (first..count, len)
    }

    /// Writes what the begin of `open` refers to.
    fn introduce(&mut self, open: Open) {
        let domain = open.with_name(&self.totals, |_, domain| domain);
        if let number @ 1.. = domain_number(domain) {
            self.timeline.sequence.intern(Table::Domains, number, domain.name);
        }
        match open.lane.map(|lane| lane.range.get().stack) {
            Some(Some(_)) => _ = self.timeline.stack(domain),
            Some(None) => _ = self.lane_track(open.lane),
            None => {}
        }
    }

    /// With the prologue or without it, the chunk's clock then stands at the last event's time.
    fn write_prologue(&mut self, open: Range<usize>, is_hidden: bool) {
        let Self { timeline, totals, turns, .. } = self;
        let (id, last_time) = (timeline.sequence.id, timeline.sequence.time());
        let step = |out: &mut Encoder, elapsed: u64, begin: &dyn Fn(&mut Encoder)| {
            out.message(trace::PACKET, |out| {
                out.number(packet::SEQUENCE, id.into());
                out.number(packet::TIMESTAMP, elapsed);
                begin(out);
            });
        };
        let prologue = |out: &mut Encoder| {
            let mut time = 0;
            for open in &turns.open[open] {
                step(out, open.start - time, &|out| {
                    out.message(packet::EVENT, |out| open.encode(out, totals));
                });
                time = open.start;
            }
            step(out, last_time - time, &|_| {});
        };
        let jump = |out: &mut Encoder| step(out, last_time, &|_| {});
        if let Some(switch) = timeline.sequence.chunk.append_either(!is_hidden, jump, prologue) {
            turns.held.hide_prologue(switch);
        }
    }
}

impl Open {
    fn with_name<T>(&self, totals: &Totals, read: impl FnOnce(&str, &'static Domain) -> T) -> T {
        let own = self.lane.map(|lane| lane.name.borrow());
        let (path, own) = match self.lane {
            Some(lane) => (lane.range.get().path, own.as_deref()),
            None => {
                let (_, path, own) = totals.open_range(self.depth);
                (path, own)
            }
        };
        let name = match (path, own) {
            (Some(path), Some(own)) if path.is_folded => own.as_str(),
            (Some(path), _) => path.name,
            (None, _) => OTHER,
        };
        read(show::cut(name, LONGEST_NAME), path.map_or(&DEFAULT, |path| path.domain))
    }

    fn encode(&self, out: &mut Encoder, totals: &Totals) {
        out.number(event::KIND, kind::BEGIN);
        self.with_name(totals, |name, domain| {
            out.text(event::NAME, name);
            if let number @ 1.. = domain_number(domain) {
                out.number(event::CATEGORY_ID, number as u64);
            }
        });
        self.lane.inspect(|lane| lane.range.get().track.write(out, event::TRACK));
    }
}
