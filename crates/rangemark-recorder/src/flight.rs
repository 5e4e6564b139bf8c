//! How a writer moves on to its next chunk in a flight recorder, and writes that chunk's prologue.
//! [`ring`](crate::ring) says why it needs one.
#![allow(unsafe_code)]

use std::ops::Range;

use rangemark_format::Loss;
use rangemark_format::totals::OTHER_NAMES;
use rangemark_os::errno::SyscallGuard;
use rangemark_os::memory::{Pages, Zeroed};
use rangemark_os::text;

use crate::chunk::Chunk;
use crate::encoder::Encoder;
use crate::lanes::{Lane, Lanes};
use crate::record::About;
use crate::recycle::Held;
use crate::schema::{event, kind, packet, trace};
use crate::sequence::Table;
use crate::timeline::{Thread, Timeline, domain_number};
use crate::totals::{Reason, Totals};
use crate::tracks;

/// More than the packets of one event take, besides their texts.
const EVENT_OVERHEAD: usize = 768;
/// More than the packets that start a chunk take, besides the prologue.
const OPENING: usize = 768;
/// The most of a name that a prologue repeats, and more than it takes for the rest of a range.
const LONGEST_NAME: usize = 256;
const RANGE_OVERHEAD: usize = 44;

/// A range that a prologue begins again: its start, and its depth or else its lane.
#[derive(Clone, Copy)]
struct Open {
    start: u64,
    depth: usize,
    lane: Option<&'static Lane>,
}

// SAFETY: all zeroes is a valid `Open`: it stands for the outermost range.
unsafe impl Zeroed for Open {}

/// What a writer in a flight recorder keeps from chunk to chunk. All zeroes is before the first.
pub(crate) struct Flight {
    held: Held,
    /// Room to sort the open ranges in.
    open: Pages<Open>,
}

impl Flight {
    /// Sees to it that the packets of an event all go into one chunk. It gives false if their texts,
    /// which take `text_len` bytes, are too long for that. `ranges` is where the open ones are.
    pub(crate) fn make_room(
        &mut self,
        timeline: &mut Timeline,
        ranges: (&Totals, &Lanes),
        text_len: usize,
    ) -> bool {
        let wanted = text_len + EVENT_OVERHEAD;
        let fits = wanted <= timeline.sequence.recording().ring.chunk_size / 2;
        let needed = if fits { wanted } else { EVENT_OVERHEAD };
        if timeline.sequence.chunk.room() < needed {
            self.next_chunk(timeline, ranges, needed);
        }
        fits
    }

    /// Moves on to a chunk with `needed` bytes to spare.
    #[cold]
    fn next_chunk(
        &mut self,
        timeline: &mut Timeline,
        (totals, lanes): (&Totals, &Lanes),
        needed: usize,
    ) {
        let (_guard, recording) = (SyscallGuard::new(), timeline.sequence.recording());
        timeline.sequence.chunk = Chunk::NONE;
        let (open, len) = self.list_open_ranges(totals, lanes, recording.ring.chunk_size / 4);
        let Some((region, has_previous)) = self.held.next(recording, OPENING + len + needed) else {
            return recording.explain(Loss::RingTooSmall);
        };
        timeline.sequence.begin_again(region);
        timeline.forget();
        timeline.write_defaults();
        let Thread { tid, ref name, is_named, .. } = timeline.thread;
        if !name.as_str().is_empty() {
            timeline.sequence.packet(name.as_str().len(), |out| {
                tracks::describe_thread(out, recording.identity, tid, name.as_str(), is_named);
            });
        }
        self.open[open.clone()].iter().for_each(|range| range.introduce(timeline, totals));
        self.write_prologue(timeline, totals, open, has_previous);
    }

    /// Sorts the open ranges by their start. It says which of them, the latest, fit in `most` bytes,
    /// and how many bytes those take. Leaving out the latest would put their ends on other ranges.
    fn list_open_ranges(
        &mut self,
        totals: &Totals,
        lanes: &Lanes,
        most: usize,
    ) -> (Range<usize>, usize) {
        let pushed = totals.frames().iter().enumerate().filter(|it| it.1.reason == Reason::Pushed);
        let nested = pushed.map(|(depth, frame)| Open { start: frame.start, depth, lane: None });
        let lanes = lanes.open().map(|lane| Open {
            start: lane.range.get().time,
            depth: 0,
            lane: Some(lane),
        });
        let mut count = 0;
        for open in nested.chain(lanes) {
            if self.open.reserve(count + 1) {
                self.open[count] = open;
                count += 1;
            }
        }
        self.open[..count].sort_unstable_by_key(|open| (open.start, open.depth));

        let (mut first, mut len) = (count, 0);
        while let Some(&open) = first.checked_sub(1).map(|index| &self.open[index]) {
            let size = open.with_about(totals, |about| {
                let domain = about.domain.map_or("default", |domain| domain.text).len();
                RANGE_OVERHEAD + about.name.len() + domain + open.lane.map_or(0, |_| domain + 64)
            });
            if len + size > most {
                break;
            }
            (first, len) = (first - 1, len + size);
        }
        (first..count, len)
    }

    /// With the prologue or without it, the chunk's clock then stands at the last event's time.
    fn write_prologue(
        &mut self,
        timeline: &mut Timeline,
        totals: &Totals,
        open: Range<usize>,
        is_hidden: bool,
    ) {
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
            for open in &self.open[open] {
                step(out, open.start - time, &|out| open.encode(out, totals));
                time = open.start;
            }
            step(out, last_time - time, &|_| {});
        };
        let jump = |out: &mut Encoder| step(out, last_time, &|_| {});
        if let Some(switch) = timeline.sequence.chunk.append_either(!is_hidden, jump, prologue) {
            self.held.hide_prologue(switch);
        }
    }
}

impl Open {
    /// Lends `read` what is still known of the range's begin: its name, domain and role.
    fn with_about<T>(&self, totals: &Totals, read: impl FnOnce(About<'_>) -> T) -> T {
        let own = self.lane.map(|lane| lane.name.borrow());
        let (path, own) = match self.lane {
            Some(lane) => (lane.range.get().path, own.as_deref()),
            None => (totals.frames()[self.depth].path, totals.own_name(self.depth)),
        };
        let name = match (path, own) {
            (Some(path), Some(own)) if path.needs_own_name => own.as_str(),
            (Some(path), _) => path.name,
            (None, _) => OTHER_NAMES,
        };
        let (domain, role) = path.map_or((None, None), |path| (path.domain, path.role));
        read(About { name: text::cut(name, LONGEST_NAME), domain, role, ..About::default() })
    }

    /// Writes what the range's begin refers to: its domain and its track.
    fn introduce(&self, timeline: &mut Timeline, totals: &Totals) {
        let domain = self.with_about(totals, |about| about.domain);
        domain.map(|domain| timeline.sequence.intern(Table::Domains, domain.number, domain.text));
        match self.lane.map(|lane| lane.range.get().stack) {
            Some(Some(_)) => _ = timeline.stack_track(domain),
            Some(None) => _ = timeline.lane_track(self.lane),
            None => {}
        }
    }

    /// Encodes the fields of the packet that begins the range again.
    fn encode(&self, out: &mut Encoder, totals: &Totals) {
        self.with_about(totals, |about| {
            out.message(packet::EVENT, |out| {
                out.number(event::KIND, kind::BEGIN);
                out.text(event::NAME, about.name);
                if let number @ 1.. = domain_number(about.domain) {
                    out.number(event::CATEGORY_ID, number as u64);
                }
                self.lane.inspect(|lane| lane.range.get().track.write(out, event::TRACK));
            });
            about.role.inspect(|&role| out.number(packet::ROLE, role as u64));
        });
    }
}
