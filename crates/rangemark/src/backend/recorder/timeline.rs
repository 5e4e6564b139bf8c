//! Turns one thread's annotations into packets.

use super::encoder::{Encoder, delimited, numeric};
use super::event::{Interned, domain_number};
use super::fields::{InternedNames, fields_len};
use super::header::Identity;
use super::schema::{defaults, event, kind, packet, snapshot};
use super::sequence::Sequence;
use super::streams::Streams;
use super::tracks::{self, Track};
use crate::model::device::DeviceWork;
use crate::model::{Domain, Event, Fields};

/// Perfetto draws sibling tracks of one name as one, with as many rows as overlap.
const LANE_NAME: &str = "start/end ranges";

/// All zeroes is a timeline whose sequence has yet to begin.
#[repr(C)] // As for `Sequence`.
pub(super) struct Timeline {
    pub(super) sequence: Sequence,
    pub(super) thread_track: Track,
    /// How many ids of lanes and flows it has used.
    ids_made: u64,
    /// Tracks described lately, by their hash. Describing one again does no harm.
    pub(super) described: [Track; 64],
    pub(super) field_names: InternedNames,
    streams: Streams,
}

impl Timeline {
    #[inline(always)]
    pub(super) fn identity(&self) -> Identity {
        self.sequence.recording().identity
    }

    /// Has the events that name no track go to the thread's.
    pub(super) fn write_defaults(&mut self) {
        self.sequence.packet(0, |fields| {
            fields.message(packet::DEFAULTS, |all| {
                all.message(defaults::EVENT, |each| self.thread_track.write(each, event::TRACK));
                all.number(defaults::CLOCK, snapshot::OWN);
            });
        });
    }

    /// The hot path of an end. It gives the time.
    #[inline(always)]
    pub(super) fn end_quickly(&mut self, late: Option<&Fields>) -> Option<u64> {
        const END: [u8; 4] = [delimited(packet::EVENT), 2, numeric(event::KIND), kind::END as u8];
        match late {
            None => self.sequence.quickest_event(
                #[inline(always)]
                |fields| fields.raw(&END),
            ),
            Some(_) => self.sequence.quick_event(
                #[inline(always)]
                |out| {
                    out.short_message(
                        packet::EVENT,
                        #[inline(always)]
                        |out| encode_end(out, None, late.map(|late| (&self.field_names, late))),
                    );
                },
            ),
        }
    }

    /// Writes a begin or an instant. A `flow` is a field and an id.
    #[inline(always)]
    pub(super) fn write<'a>(
        &mut self,
        event: &'a Event<'a>,
        kind: u64,
        track: Option<Track>,
        flow: Option<(u32, u64)>,
    ) -> Interned<'a> {
        let interned = Interned::new(&mut self.sequence, &mut self.field_names, event);
        let names = &self.field_names;
        self.sequence.event(
            interned.text_len,
            #[inline(always)]
            move |out| {
                interned.encode(out, names, kind, track);
                if let Some((field, id)) = flow {
                    out.fixed64(field, id);
                }
            },
        );
        interned
    }

    #[inline(always)]
    pub(super) fn write_end(&mut self, track: Option<Track>, late: Option<&Fields>) {
        self.field_names.intern(&mut self.sequence, late);
        let names = &self.field_names;
        self.sequence.event(
            late.map_or(0, fields_len),
            #[inline(always)]
            move |out| encode_end(out, track, late.map(|late| (names, late))),
        );
    }

    pub(super) fn launch(&mut self, event: &Event<'_>, id: u64) {
        self.write(event, kind::INSTANT, None, Some((event::FLOW, self.launch_flow(id))));
    }

    fn launch_flow(&self, id: u64) -> u64 {
        tracks::mix(self.identity().process, id)
    }

    pub(super) fn device_work(&mut self, event: &Event<'_>, work: &DeviceWork) {
        let (identity, stream) = (self.identity(), (work.device, work.stream));
        // A slice of no length would be a mark.
        let times = work.times.start..work.times.end.max(work.times.start.saturating_add(1));
        let number =
            (u64::from(self.sequence.id) << 32) | u64::from(self.streams.place(stream, &times));
        let track = tracks::stream(identity, stream, number);
        if self.is_news(track) {
            self.sequence
                .packet(40, |fields| tracks::describe_stream(fields, identity, track, stream));
        }
        let flow = (work.launch != 0).then(|| self.launch_flow(work.launch));
        let interned = Interned::new(&mut self.sequence, &mut self.field_names, event);
        let names = &self.field_names;
        self.sequence.past_event(times.start, interned.text_len, |out| {
            interned.encode(out, names, kind::BEGIN, Some(track));
            flow.inspect(|&flow| out.fixed64(event::FLOW, flow));
        });
        self.sequence.past_event(times.end, 0, |out| encode_end(out, Some(track), None));
    }

    /// Writes a nameless instant inside the range on `parent`, and gives the flow that starts there.
    /// A flow that started at the range itself would chain its children one after another.
    pub(super) fn anchor(&mut self, parent: Track) -> (u32, u64) {
        let id = self.new_lane().0;
        self.sequence.event(0, |out| {
            out.number(event::KIND, kind::INSTANT);
            parent.write(out, event::TRACK);
            out.fixed64(event::FLOW, id);
        });
        (event::LAST_OF_FLOW, id)
    }

    /// A track for start/end ranges, which is not described yet.
    pub(super) fn new_lane(&mut self) -> Track {
        self.ids_made += 1;
        tracks::lane(self.identity(), self.sequence.id, self.ids_made)
    }

    pub(super) fn describe_lane(&mut self, track: Track) {
        self.describe(track, tracks::process(self.identity()), LANE_NAME, None);
    }

    /// The track of the thread's stacked ranges in `domain`.
    #[inline]
    pub(super) fn stack(&mut self, domain: &'static Domain) -> Track {
        let track = tracks::stack(self.identity(), self.thread_track, domain_number(domain) as u32);
        if self.is_news(track) {
            self.describe(track, self.thread_track, domain.name, None);
        }
        track
    }

    /// Writes a whole number, or else a float.
    pub(super) fn counter(&mut self, event: &Event<'_>, value: Result<i64, f64>) {
        let identity = self.identity();
        let domain = if domain_number(event.domain) == 0 { "" } else { event.domain.name };
        let track = tracks::counter(identity, domain, event.name());
        if self.is_news(track) {
            self.describe(track, tracks::process(identity), event.name(), Some(domain));
        }
        self.sequence.event(
            0,
            #[inline(always)]
            move |fields| {
                fields.number(event::KIND, kind::COUNTER);
                track.write(fields, event::TRACK);
                match value {
                    Ok(whole) => fields.number(event::INT_VALUE, whole as u64),
                    Err(float) => fields.fixed64(event::FLOAT_VALUE, float.to_bits()),
                }
            },
        );
    }

    /// Whether `track` needs describing, which the caller then does.
    #[inline(always)]
    fn is_news(&mut self, track: Track) -> bool {
        // The bits are a hash, except for the top one of each byte and the lowest two.
        let slot = (track.0 >> 8) as usize % self.described.len();
        std::mem::replace(&mut self.described[slot], track) != track
    }

    #[cold]
    fn describe(&mut self, track: Track, parent: Track, name: &str, counter_domain: Option<&str>) {
        let text_len = name.len() + counter_domain.map_or(0, str::len);
        self.sequence.packet(text_len, |fields: &mut Encoder| {
            tracks::describe_child(fields, track, parent, name, counter_domain);
        });
    }
}

#[inline(always)]
fn encode_end(out: &mut Encoder, track: Option<Track>, late: Option<(&InternedNames, &Fields)>) {
    out.number(event::KIND, kind::END);
    if let Some(track) = track {
        track.write(out, event::TRACK);
    }
    if let Some((names, fields)) = late {
        names.encode(out, fields);
    }
}
