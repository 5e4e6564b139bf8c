//! Turns one thread's records into packets.

use std::ops::Range;

use rangemark_format::calls::{Handle, Link};
use rangemark_os::text::Buffer;

use crate::drawings::Drawings;
use crate::encoder::Encoder;
use crate::fields::{self, FieldNames};
use crate::hash::mix;
use crate::lanes::Lane;
use crate::record::{About, Field, Heading, Record, Term, Work};
use crate::schema::{defaults, event, kind, packet, snapshot};
use crate::sequence::{Sequence, Table};
use crate::streams::Streams;
use crate::template::Template;
use crate::totals::Path;
use crate::tracks::{self, Identity, Track};

/// Perfetto draws sibling tracks of one name as one, with as many rows as overlap.
const LANE_NAME: &str = "start/end ranges";
const DRAWING_NAME: &str = "async calls";

/// All zeroes is a timeline whose sequence has yet to begin.
#[repr(C)] // What every event needs comes first, and shares cache lines.
pub(crate) struct Timeline {
    pub(crate) sequence: Sequence,
    pub(crate) thread: Thread,
    /// How many ids of lanes and flows it has used.
    ids_made: u64,
    /// Tracks described lately, by their hash. Describing one again does no harm.
    described: [Track; 64],
    field_names: FieldNames,
    streams: Streams,
    drawings: Drawings,
}

/// The thread whose events these are now.
pub(crate) struct Thread {
    pub(crate) tid: u32,
    pub(crate) track: Track,
    /// A name that the trace has only in this timeline. Each chunk of a flight recorder repeats it.
    pub(crate) name: Buffer<256>,
    /// Whether the program chose that name.
    pub(crate) is_named: bool,
}

/// Where an event goes, and what it is linked to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Links {
    /// `None` for the thread's own track.
    pub(crate) track: Option<Track>,
    /// A flow's field, and its id.
    pub(crate) flow: Option<(u32, u64)>,
    /// Each of these three is written unless it is zero. [`packet`] says what they mean.
    pub(crate) handle: Handle,
    pub(crate) origin: u32,
    pub(crate) parent: Handle,
}

impl Links {
    pub(crate) fn on(track: Track) -> Self {
        Self { track: Some(track), ..Self::default() }
    }

    fn is_any(self) -> bool {
        self.track.is_some() || self.flow.is_some()
    }

    /// Encodes the part that is ours, and lies outside Perfetto's event.
    #[inline(always)]
    fn encode_handles(self, out: &mut Encoder) {
        if self.handle != Handle::NONE {
            out.fixed64(packet::HANDLE, self.handle.0);
            if self.origin != 0 {
                out.number(packet::ORIGIN, self.origin.into());
            }
            if self.parent != Handle::NONE {
                out.fixed64(packet::PARENT, self.parent.0);
            }
        }
    }

    #[inline(always)]
    fn encode(self, out: &mut Encoder) {
        if let Some(track) = self.track {
            track.write(out, event::TRACK);
        }
        if let Some((field, id)) = self.flow {
            out.fixed64(field, id);
        }
    }
}

impl Timeline {
    pub(crate) fn identity(&self) -> Identity {
        self.sequence.recording().identity
    }

    /// Has the events that name no track go to the thread's.
    pub(crate) fn write_defaults(&mut self) {
        self.sequence.packet(0, |fields| {
            fields.message(packet::DEFAULTS, |all| {
                all.message(defaults::EVENT, |each| self.thread.track.write(each, event::TRACK));
                all.number(defaults::CLOCK, snapshot::OWN);
            });
        });
    }

    /// Forgets what has been interned and described, as a flight recorder's next chunk must.
    pub(crate) fn forget(&mut self) {
        self.described.fill(Track(0));
        self.field_names.clear();
    }

    /// Writes the begin of a range that has nothing beyond `template`. It gives
    /// `None` if that takes any preparation.
    #[inline(always)]
    pub(crate) fn begin_at_once(
        &mut self,
        heading: &Heading<'_>,
        template: &Template,
        now: u64,
    ) -> Option<()> {
        let is_whole = template.has_name && template.has_category;
        let fits = is_whole && template.fits(heading, self.sequence.chunk_number);
        (fits || self.sequence.is_ignored()).then_some(())?;
        self.sequence.append_at_once(
            now,
            #[inline(always)]
            |out| template.encode(out, None::<fn(&mut Encoder)>),
        )
    }

    /// The same for the end of a range.
    #[inline(always)]
    pub(crate) fn end_at_once(&mut self, now: u64) -> Option<()> {
        let names = &self.field_names;
        self.sequence.append_at_once(
            now,
            #[inline(always)]
            |out| encode_end(out, names, Links::default(), &[]),
        )
    }

    /// Writes a begin or an instant at the time `now`, and says whether that worked. It does if
    /// [`prepare`](Self::prepare) has just given the template, and mostly if that is an earlier one.
    #[inline(always)]
    pub(crate) fn append(
        &mut self,
        record: &Record<'_>,
        template: &Template,
        links: Links,
        now: u64,
    ) -> bool {
        let names = &self.field_names;
        self.sequence.append_event(
            now,
            #[inline(always)]
            |out| encode_event(out, (template, names), record, links),
        )
    }

    /// Interns the texts of an event of this `kind`, and makes room for it.
    pub(crate) fn prepare(
        &mut self,
        record: &Record<'_>,
        path: Option<&Path>,
        kind: u64,
    ) -> Template {
        let template = crate::event::template(&mut self.sequence, record.heading, path, kind);
        self.field_names.intern(&mut self.sequence, record.fields);
        self.sequence.reserve(crate::event::text_len(record, &template));
        template
    }

    /// Like [`append`](Self::append), for the end of a range, which may have `late` fields.
    #[inline(always)]
    pub(crate) fn append_end(&mut self, links: Links, late: &[Field<'_>], now: u64) -> bool {
        let names = &self.field_names;
        self.sequence.append_event(
            now,
            #[inline(always)]
            |out| encode_end(out, names, links, late),
        )
    }

    /// Like [`prepare`](Self::prepare), for the end of a range.
    pub(crate) fn prepare_end(&mut self, late: &[Field<'_>]) {
        self.field_names.intern(&mut self.sequence, late);
        self.sequence.reserve(fields::len(late));
    }

    /// The id of the flow from the launch `id` to its work.
    pub(crate) fn launch_flow(&self, id: u64) -> (u32, u64) {
        (event::FLOW, mix(self.identity().process, id))
    }

    pub(crate) fn device_work(&mut self, record: &Record<'_>, work: &Work) {
        let (identity, stream) = (self.identity(), (work.device, work.stream));
        // A slice of no length would be a mark.
        let times = work.times.start..work.times.end.max(work.times.start.saturating_add(1));
        let number =
            (u64::from(self.sequence.id) << 32) | u64::from(self.streams.place(stream, &times));
        let track = tracks::stream(identity, stream, number);
        if self.needs_describing(track) {
            self.sequence
                .packet(40, |fields| tracks::describe_stream(fields, identity, track, stream));
        }
        let flow = (work.launch != 0).then(|| self.launch_flow(work.launch));
        let (template, names) = (&self.prepare(record, None, kind::BEGIN), &self.field_names);
        let [handle, parent] = work.captured;
        let links = Links { flow, handle, parent, ..Links::on(track) };
        self.sequence
            .past_event(times.start, |out| encode_event(out, (template, names), record, links));
        self.sequence.past_event(times.end, |out| encode_end(out, names, Links::on(track), &[]));
    }

    /// Writes a `link` about the call `handle`, and gives its time. If that call has ended, `ended` says
    /// when.
    pub(crate) fn link(&mut self, link: Link, handle: Handle, ended: Option<u64>) -> u64 {
        self.sequence.reserve(0);
        let now = self.sequence.now();
        let is_written = self.sequence.append_event(now, |out| {
            out.number(packet::LINK, link as u64);
            Links { handle, ..Links::default() }.encode_handles(out);
            ended.inspect(|&ended| out.number(packet::AGO, now.saturating_sub(ended)));
        });
        if !is_written {
            self.sequence.count_dropped();
        }
        now
    }

    /// Writes the `late` fields of the open range that began at `start`. Perfetto skips them, since it
    /// could only show them as one more event.
    pub(crate) fn note_fields(&mut self, links: Links, start: u64, late: &[Field<'_>]) {
        self.prepare_end(late);
        let (now, names) = (self.sequence.now(), &self.field_names);
        self.sequence.append_event(now, |out| {
            out.number(packet::LINK, Link::Fields as u64);
            out.number(packet::AGO, now.saturating_sub(start));
            out.message(packet::FIELDS, |out| {
                links.encode(out);
                names.encode(out, late);
            });
        });
    }

    /// Has Perfetto show an async call that lasted for `times`.
    pub(crate) fn draw_call(&mut self, record: &Record<'_>, times: Range<u64>) {
        let (identity, chunk) = (self.identity(), self.sequence.chunk_number);
        let row = self.drawings.place(&times);
        let is_described = row.track != 0 && std::mem::replace(&mut row.chunk, chunk) == chunk;
        if row.track == 0 {
            self.ids_made += 1;
            (row.track, row.chunk) =
                (tracks::lane(identity, self.sequence.id, self.ids_made).0, chunk);
        }
        let links = Links::on(Track(row.track));
        if let Some(track) = links.track.filter(|_| !is_described) {
            self.describe(track, tracks::process(identity), DRAWING_NAME, None);
        }
        let (template, names) = (&self.prepare(record, None, kind::BEGIN), &self.field_names);
        self.sequence.past_event(times.start, |out| {
            out.number(packet::LINK, Link::Drawing as u64);
            encode_event(out, (template, names), record, links);
        });
        self.sequence.past_event(times.end, |out| {
            out.number(packet::LINK, Link::Drawing as u64);
            encode_end(out, names, links, &[]);
        });
    }

    /// Writes a nameless instant inside the range on `parent`, and gives the flow that starts there.
    /// A flow that started at the range itself would chain its children one after another.
    pub(crate) fn anchor(&mut self, parent: Track) -> (u32, u64) {
        let id = self.new_lane().0;
        self.sequence.short_event(|out| {
            out.number(event::KIND, kind::INSTANT);
            Links { flow: Some((event::FLOW, id)), ..Links::on(parent) }.encode(out);
        });
        (event::LAST_OF_FLOW, id)
    }

    /// A track for start/end ranges, which is not described yet.
    fn new_lane(&mut self) -> Track {
        self.ids_made += 1;
        tracks::lane(self.identity(), self.sequence.id, self.ids_made)
    }

    /// The lane's own track, described in this chunk. A range that has no lane gets a new track.
    pub(crate) fn lane_track(&mut self, lane: Option<&Lane>) -> Track {
        let (known, chunk) =
            (lane.and_then(|lane| lane.own_track.get()), self.sequence.chunk_number);
        let track = known.map_or_else(|| self.new_lane(), |(track, _)| track);
        if known != Some((track, chunk)) {
            self.describe(track, tracks::process(self.identity()), LANE_NAME, None);
            lane.inspect(|lane| lane.own_track.set(Some((track, chunk))));
        }
        track
    }

    /// The track of the thread's stacked ranges in `domain`.
    pub(crate) fn stack_track(&mut self, domain: Option<Term>) -> Track {
        let track = tracks::stack(self.identity(), self.thread.track, domain_number(domain) as u32);
        if self.needs_describing(track) {
            self.describe(track, self.thread.track, domain.map_or("default", |it| it.text), None);
        }
        track
    }

    /// Writes a whole number, or else a float.
    pub(crate) fn counter(&mut self, about: &About<'_>, value: Result<i64, f64>) {
        let (identity, domain) = (self.identity(), about.domain.map_or("", |domain| domain.text));
        let track = tracks::counter(identity, domain, about.name);
        if self.needs_describing(track) {
            self.describe(track, tracks::process(identity), about.name, Some(domain));
        }
        self.sequence.short_event(|fields| {
            fields.number(event::KIND, kind::COUNTER);
            track.write(fields, event::TRACK);
            match value {
                Ok(whole) => fields.number(event::INT_VALUE, whole as u64),
                Err(float) => fields.fixed64(event::FLOAT_VALUE, float.to_bits()),
            }
        });
    }

    /// Whether `track` was not described lately. The caller then does that.
    fn needs_describing(&mut self, track: Track) -> bool {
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

/// A domain's number, which is zero for the default one.
pub(crate) fn domain_number(domain: Option<Term>) -> usize {
    domain.map_or(0, |domain| Table::Domains.number(domain.number))
}

#[inline(always)]
fn encode_event(
    out: &mut Encoder,
    (template, names): (&Template, &FieldNames),
    record: &Record<'_>,
    links: Links,
) {
    let has_texts = (template.has_name, template.has_category);
    let has_more = record.has_values() || has_texts != (true, true) || links.is_any();
    let more = move |out: &mut Encoder| {
        crate::event::encode_rest(out, has_texts, names, record);
        links.encode(out);
    };
    links.encode_handles(out);
    template.encode(out, has_more.then_some(more));
}

#[inline(always)]
fn encode_end(out: &mut Encoder, names: &FieldNames, links: Links, late: &[Field<'_>]) {
    out.message(
        packet::EVENT,
        #[inline(always)]
        |out| {
            out.number(event::KIND, kind::END);
            links.encode(out);
            if !late.is_empty() {
                out.out_of_line(|out| names.encode(out, late));
            }
        },
    );
}
