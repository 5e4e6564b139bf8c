//! Turns one thread's annotations into Perfetto's track events.

use super::chunk::short_varint;
use super::encoder::{Encoder, delimited, numeric};
use super::recording::Recording;
use super::schema::{annotation, chrome_events, defaults, event, kind, packet, snapshot};
use super::sequence::{CATEGORY, COLOR, PAYLOAD, Sequence, Table};
use super::{Recorder, os, tracks};
use crate::engine::sys;
use crate::engine::text::Text;
use crate::{Domain, Event, Payload};

/// Perfetto draws sibling tracks of one name as one, with as many rows as overlap.
const LANE_NAME: &str = "start/end ranges";

#[repr(C)] // As for `Sequence`.
pub(super) struct Writer {
    /// The thread's open ranges. A forked child also pops those that its parent pushed.
    depth: usize,
    sequence: Sequence,
    thread_track: u64,
    /// Lanes whose last range this writer ended, so that a new one follows it in the sequence.
    free_lanes: [u64; 32],
    free_lane_count: usize,
    lanes_made: u64,
    /// Tracks described lately, by their hash. Describing one again does no harm.
    described: [u64; 64],
}

impl Writer {
    pub(super) fn new(recording: &'static Recording) -> Self {
        Self {
            depth: 0,
            sequence: Sequence::new(recording),
            thread_track: 0,
            free_lanes: [0; _],
            free_lane_count: 0,
            lanes_made: 0,
            described: [0; _],
        }
    }

    /// From here on, events are this thread's. If it `is_new`, it gets the system's name for it.
    pub(super) fn adopt_thread(&mut self, is_new: bool) {
        let (identity, tid) = (self.sequence.recording.identity, sys::thread_id());
        (self.depth, self.thread_track) = (0, tracks::thread(identity, tid));
        if is_new {
            let mut name = Text::new();
            let name = name.cleaned(os::thread_name(&mut [0; _]));
            let describe =
                |fields: &mut Encoder| tracks::describe_thread(fields, identity, tid, name, false);
            self.sequence.packet(name.len(), describe);
        }
        self.sequence.packet(0, |fields| {
            fields.message(packet::DEFAULTS, |all| {
                all.message(defaults::EVENT, |each| each.number(event::TRACK, self.thread_track));
                all.number(defaults::CLOCK, snapshot::OWN);
            });
        });
    }

    /// The hot path of `push`, for a literal with no attributes that this sequence has seen.
    #[inline(always)]
    pub(super) fn push_plain(&mut self, event: &Event<'_>) -> bool {
        let Event { site: Some(site), category: None, color: None, payload: None, .. } = event
        else {
            return false;
        };
        // A name is interned after its domain, and an unset handle is out of range.
        let name = site.handles.of::<Recorder>().get();
        if !self.sequence.has_interned(Table::Names, name) {
            return false;
        }
        let (name, name_len) = short_varint(name as u32);
        let start = [
            delimited(packet::EVENT),
            3,
            numeric(event::KIND),
            kind::BEGIN as u8,
            numeric(event::NAME_ID),
            0,
            0,
            0,
        ];
        let bytes = u64::from_le_bytes(start) + (u64::from(name) << 40) + ((name_len as u64) << 8);
        let mut encoded = (u128::from(bytes), 5 + name_len);
        if let domain @ 1.. = event.domain.handles().of::<Recorder>().get() {
            if domain >= 0x80 {
                return false;
            }
            let field = u128::from(numeric(event::CATEGORY_ID)) | (domain as u128) << 8;
            encoded = (encoded.0 + (2 << 8) + (field << (8 * encoded.1)), encoded.1 + 2);
        }
        let is_written = self.sequence.short_event(encoded);
        self.depth += usize::from(is_written);
        is_written
    }

    /// The hot path of `pop`.
    #[inline(always)]
    pub(super) fn pop_plain(&mut self) -> bool {
        let bytes = [delimited(packet::EVENT), 2, numeric(event::KIND), kind::END as u8];
        let is_written =
            self.depth > 0 && self.sequence.short_event((u32::from_le_bytes(bytes).into(), 4));
        self.depth -= usize::from(is_written);
        is_written
    }

    pub(super) fn push(&mut self, event: &Event<'_>) {
        self.depth += 1;
        self.event(kind::BEGIN, None, event);
    }

    pub(super) fn pop(&mut self) {
        if self.depth > 0 {
            self.depth -= 1;
            self.sequence.event(0, |fields| fields.number(event::KIND, kind::END));
        }
    }

    /// Returns the range's track, with the recording's generation above it.
    pub(super) fn start(&mut self, event: &Event<'_>) -> u64 {
        let &Recording { identity, generation, .. } = self.sequence.recording;
        let track = if event.stacked {
            let track = tracks::stack(identity, self.thread_track, number(event.domain) as u32);
            self.describe_once(track, self.thread_track, event.domain.name, None);
            track
        } else if self.free_lane_count > 0 {
            self.free_lane_count -= 1;
            self.free_lanes[self.free_lane_count]
        } else {
            self.lanes_made += 1;
            let track = tracks::lane(identity, self.sequence.id, self.lanes_made);
            self.describe(track, tracks::process(identity), LANE_NAME, None);
            track
        };
        self.event(kind::BEGIN, Some(track), event);
        u64::from(generation) << tracks::ID_BITS | track
    }

    pub(super) fn end(&mut self, id: u64) {
        // Otherwise the range began before a fork, and is the parent's.
        if id >> tracks::ID_BITS != self.sequence.recording.generation.into() {
            return;
        }
        let track = id % (1 << tracks::ID_BITS);
        self.sequence.event(0, |fields| {
            fields.number(event::KIND, kind::END);
            fields.number(event::TRACK, track);
        });
        if tracks::is_lane(track)
            && let Some(free) = self.free_lanes.get_mut(self.free_lane_count)
        {
            *free = track;
            self.free_lane_count += 1;
        }
    }

    pub(super) fn counter(&mut self, event: &Event<'_>) {
        let identity = self.sequence.recording.identity;
        let domain = if number(event.domain) == 0 { "" } else { event.domain.name };
        let track = tracks::counter(identity, domain, event.name);
        self.describe_once(track, tracks::process(identity), event.name, Some(domain));
        self.sequence.event(0, |fields| {
            fields.number(event::KIND, kind::COUNTER);
            fields.number(event::TRACK, track);
            match event.payload.map_or(Number::Signed(0), Number::from) {
                Number::Signed(value) => fields.number(event::INT_VALUE, value as u64),
                Number::Unsigned(value @ ..=0x7fff_ffff_ffff_ffff) => {
                    fields.number(event::INT_VALUE, value);
                }
                Number::Unsigned(value) => {
                    fields.fixed64(event::FLOAT_VALUE, (value as f64).to_bits());
                }
                Number::Float(value) => fields.fixed64(event::FLOAT_VALUE, value.to_bits()),
            }
        });
    }

    /// Writes a begin or a mark, on `track` or else on the thread's own.
    pub(super) fn event(&mut self, kind: u64, track: Option<u64>, event: &Event<'_>) {
        let sequence = &mut self.sequence;
        // Perfetto's categories do the job of our domains: users filter and group by them.
        let domain = match number(event.domain) {
            0 => None,
            number => Some(Words::new(
                sequence.intern(Table::Domains, number, event.domain.name),
                event.domain.name,
            )),
        };
        let name = event.site.and_then(|site| {
            sequence.intern(
                Table::Names,
                Table::Names.number(site.handles.of::<Recorder>()),
                site.name,
            )
        });
        let name = Words::new(name, event.name);
        let category = event.category.map(|category| {
            let id = (!category.name.is_empty()).then(|| {
                let handle = category.handles_in(event.domain).of::<Recorder>();
                sequence.intern(Table::Categories, Table::Categories.number(handle), category.name)
            });
            (category.id, id.map(|id| Words::new(id, category.name)))
        });
        let text_len = name.len()
            + domain.map_or(0, Words::len)
            + category.and_then(|(_, name)| name).map_or(0, Words::len);

        sequence.event(
            text_len,
            #[inline(always)]
            |fields| {
                fields.number(event::KIND, kind);
                name.write(fields, event::NAME_ID, event::NAME);
                if let Some(domain) = domain {
                    domain.write(fields, event::CATEGORY_ID, event::CATEGORY);
                }
                if let Some(track) = track {
                    fields.number(event::TRACK, track);
                }
                if let Some(payload) = event.payload {
                    annotate(fields, PAYLOAD, |value| match payload.into() {
                        Number::Unsigned(number) => value.number(annotation::UNSIGNED, number),
                        Number::Signed(number) => value.number(annotation::SIGNED, number as u64),
                        Number::Float(number) => value.fixed64(annotation::FLOAT, number.to_bits()),
                    });
                }
                if let Some((id, name)) = category {
                    annotate(fields, CATEGORY, |value| match name {
                        Some(name) => name.write(value, annotation::TEXT_ID, annotation::TEXT),
                        None => value.number(annotation::UNSIGNED, id.into()),
                    });
                }
                if let Some(color) = event.color {
                    annotate(fields, COLOR, |value| {
                        value.number(annotation::HEX, color.to_argb().into());
                    });
                }
            },
        );
    }

    pub(super) fn name_thread(&mut self, tid: u32, name: &str) {
        // No thread has this id, and its track would be the process's.
        if tid != 0 {
            let identity = self.sequence.recording.identity;
            self.sequence.packet(name.len(), |fields| {
                tracks::describe_thread(fields, identity, tid, name, true);
            });
        }
    }

    pub(super) fn name_process(&mut self, name: &str) {
        let recording = self.sequence.recording;
        let describe =
            |fields: &mut Encoder| tracks::describe_process(fields, recording.identity, name, true);
        if let Some(offset) = self.sequence.placed_packet(name.len(), describe) {
            recording.replace_name(offset);
        }
    }

    pub(super) fn metadata(&mut self, key: &str, value: &str) {
        // A key of some thousand bytes crashes Perfetto's importer.
        let key = &key[..key.floor_char_boundary(256)];
        self.sequence.packet(key.len() + value.len(), |fields| {
            fields.message(packet::CHROME_EVENTS, |bundle| {
                bundle.message(chrome_events::METADATA, |entry| {
                    entry.text(chrome_events::KEY, key);
                    entry.text(chrome_events::VALUE, value);
                });
            });
        });
    }

    #[inline]
    fn describe_once(&mut self, track: u64, parent: u64, name: &str, counter_domain: Option<&str>) {
        let slot = (track >> 2) as usize % self.described.len();
        if std::mem::replace(&mut self.described[slot], track) != track {
            self.describe(track, parent, name, counter_domain);
        }
    }

    #[cold]
    fn describe(&mut self, track: u64, parent: u64, name: &str, counter_domain: Option<&str>) {
        self.sequence.packet(name.len() + counter_domain.map_or(0, str::len), |fields| {
            tracks::describe_child(fields, track, parent, name, counter_domain);
        });
    }
}

/// A domain's number in [`Table::Domains`], or zero for the default one.
#[inline(always)]
fn number(domain: &'static Domain) -> usize {
    let handle = domain.handles().of::<Recorder>();
    handle.get_or_init(move || if domain.is_default() { 0 } else { Table::Domains.next() })
}

#[inline(always)]
fn annotate(fields: &mut Encoder, name: u64, value: impl FnOnce(&mut Encoder)) {
    fields.message(event::ANNOTATION, |annotation| {
        annotation.number(annotation::NAME_ID, name);
        value(annotation);
    });
}

/// A text, by its number if it is interned.
#[derive(Clone, Copy)]
enum Words<'a> {
    Interned(u64),
    Spelled(&'a str),
}

impl<'a> Words<'a> {
    #[inline(always)]
    fn new(number: Option<u64>, text: &'a str) -> Self {
        number.map_or(Self::Spelled(text), Self::Interned)
    }

    #[inline(always)]
    fn len(self) -> usize {
        if let Self::Spelled(text) = self { text.len() } else { 0 }
    }

    #[inline(always)]
    fn write(self, fields: &mut Encoder, if_interned: u32, if_spelled: u32) {
        match self {
            Self::Interned(number) => fields.number(if_interned, number),
            Self::Spelled(text) => fields.text(if_spelled, text),
        }
    }
}

/// A payload at the widths that Perfetto has.
enum Number {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

impl From<Payload> for Number {
    #[inline(always)]
    fn from(payload: Payload) -> Self {
        match payload {
            Payload::U64(value) => Self::Unsigned(value),
            Payload::U32(value) => Self::Unsigned(value.into()),
            Payload::I64(value) => Self::Signed(value),
            Payload::I32(value) => Self::Signed(value.into()),
            Payload::F64(value) => Self::Float(value),
            Payload::F32(value) => Self::Float(value.into()),
        }
    }
}
