//! Encodes a begin or a mark, with its name and attributes.

use std::cell::Cell;
use std::ptr;

use super::Recorder;
use super::encoder::Encoder;
use super::fields::{InternedNames, fields_len};
use super::schema::{annotation, event, kind, packet};
use super::sequence::{CATEGORY, COLOR, PAYLOAD, Sequence, Table};
use super::tracks::Track;
use crate::model::fields::Value;
use crate::model::{Category, Domain, Event};
use crate::os::{cold_path, show};

/// An event whose texts have been interned in a sequence. A number is zero if its text was not.
#[derive(Clone, Copy)]
pub(super) struct Interned<'a> {
    event: &'a Event<'a>,
    name: u16,
    domain: u16,
    category: u16,
    location: u16,
    /// The room that its texts and fields take in a packet, at most.
    pub(super) text_len: usize,
}

/// With a name and fields at their longest, a longer category would not fit in a packet.
const LONGEST_CATEGORY: usize = 2048;

impl<'a> Interned<'a> {
    #[inline(always)]
    pub(super) fn new(
        sequence: &mut Sequence,
        names: &mut InternedNames,
        event: &'a Event<'a>,
    ) -> Self {
        // Perfetto's categories do the job of our domains: users filter and group by them.
        let domain = match domain_number(event.domain) {
            0 => 0,
            number => sequence.intern(Table::Domains, number, event.domain.name),
        };
        let name = event.site.map_or(0, |site| {
            let number = Table::Names.number(site.handles.of::<Recorder>());
            sequence.intern(Table::Names, number, site.name())
        });
        let location = event.location.map_or(0, |location| sequence.intern_location(location));
        let mut text_len = if name == 0 { event.name().len() } else { 0 };
        let mut category = 0;
        if let Some(named) = event.category.filter(|category| !category.name.is_empty()) {
            category = named.handles_in(event.domain).map_or(0, |handles| {
                let number = Table::Categories.number(handles.of::<Recorder>());
                sequence.intern(Table::Categories, number, named.name)
            });
            text_len += if category == 0 { named.name.len() } else { 0 };
        }
        names.intern(sequence, event.fields);
        text_len += event.fields.map_or(0, fields_len);
        Self { event, name, domain, category, location, text_len }
    }

    /// Encodes an event of this `kind`, on `track` or else on the thread's own.
    #[inline(always)]
    pub(super) fn encode(
        self,
        out: &mut Encoder,
        names: &InternedNames,
        kind: u64,
        track: Option<Track>,
    ) {
        self.encode_numbers(out, kind);
        if let Some(track) = track {
            track.write(out, event::TRACK);
        }
        if self.name == 0 {
            out.text(event::NAME, self.event.name());
        }
        encode_attributes(
            out,
            names,
            self.event,
            #[inline(always)]
            |out| self.encode_look(out),
        );
    }

    /// The part that is the same each time.
    #[inline(always)]
    fn encode_numbers(self, out: &mut Encoder, kind: u64) {
        out.number(event::KIND, kind);
        if self.name != 0 {
            out.number(event::NAME_ID, self.name.into());
        }
        if self.domain != 0 {
            out.number(event::CATEGORY_ID, self.domain.into());
        }
        if self.location != 0 {
            out.number(event::LOCATION_ID, self.location.into());
        }
    }

    /// The category and the colour.
    #[inline(always)]
    fn encode_look(self, out: &mut Encoder) {
        match self.event.category {
            None => {}
            Some(_) if self.category != 0 => {
                let number = self.category.into();
                argument(out, CATEGORY, |out| out.number(annotation::TEXT_ID, number));
            }
            Some(&Category { id, name: "", .. }) => {
                argument(out, CATEGORY, |out| out.number(annotation::UNSIGNED, id.into()));
            }
            Some(&Category { name, .. }) => out.message(event::ANNOTATION, |out| {
                out.number(annotation::NAME_ID, CATEGORY.into());
                out.text(annotation::TEXT, show::cut(name, LONGEST_CATEGORY));
            }),
        }
        if let Some(color) = self.event.color {
            argument(out, COLOR, |out| out.number(annotation::HEX, color.to_argb().into()));
        }
    }
}

/// What a path's begin events have in common, encoded.
#[repr(C)] // What a literal needs comes first.
pub(super) struct Begin {
    /// A whole event, if it is a literal with no attributes.
    bytes: Cell<[u8; 16]>,
    /// The number of the chunk that has interned its texts.
    chunk: Cell<u32>,
    len: Cell<u8>,
    look_len: Cell<u8>,
    /// The category and the colour.
    look: Cell<[u8; 24]>,
    /// What the bytes stand for, besides the name.
    traits: Cell<(usize, usize, u64)>,
}

impl Begin {
    pub(super) fn none() -> Self {
        let (bytes, len, look_len, look, traits) = Default::default();
        Self { bytes, chunk: Cell::new(u32::MAX), len, look_len, look, traits }
    }

    #[inline(always)]
    fn traits(event: &Event<'_>) -> (usize, usize, u64) {
        (
            event.location.map_or(0, |location| ptr::from_ref(location).addr()),
            event.category.map_or(0, |category| ptr::from_ref(category).addr()),
            event.color.map_or(u64::MAX, |color| color.to_argb().into()),
        )
    }

    /// Keeps the event that has just been written to `sequence`.
    pub(super) fn set(&self, interned: Interned<'_>, sequence: &Sequence) {
        let (mut bytes, mut look) = ([0; 16], [0; 64]);
        let mut encoders = [Encoder::new(&mut bytes), Encoder::new(&mut look)];
        encoders[0].short_message(packet::EVENT, |out| interned.encode_numbers(out, kind::BEGIN));
        interned.encode_look(&mut encoders[1]);
        let Interned { event, name, .. } = interned;
        // The bytes must do for the literal by itself.
        let is_whole = event.site.is_none() || name != 0;
        if let ([Some(len @ ..16), Some(look_len @ ..24)], true) =
            (encoders.map(|encoder| encoder.len()), is_whole)
        {
            self.bytes.set(bytes);
            self.len.set(len as u8);
            self.look.set(std::array::from_fn(|index| look[index]));
            self.look_len.set(look_len as u8);
            self.traits.set(Self::traits(event));
            self.chunk.set(sequence.chunk_number);
        }
    }

    /// The hot path of a literal with no attributes. It gives the time.
    #[inline(always)]
    pub(super) fn write_plain(&self, sequence: &mut Sequence) -> Option<u64> {
        if self.chunk.get() != sequence.chunk_number {
            cold_path();
            return None;
        }
        sequence.quickest_event(
            #[inline(always)]
            |out| out.wide(&self.bytes.get(), usize::from(self.len.get() % 16)),
        )
    }

    /// The same for any `event`, if it is short.
    #[inline(always)]
    pub(super) fn write(
        &self,
        sequence: &mut Sequence,
        names: &InternedNames,
        event: &Event<'_>,
    ) -> Option<u64> {
        let is_alike =
            self.chunk.get() == sequence.chunk_number && self.traits.get() == Self::traits(event);
        is_alike.then_some(())?;
        let look = |out: &mut Encoder| out.wide(&self.look.get(), self.look_len.get().into());
        sequence.quick_event(
            #[inline(always)]
            |out| {
                out.continue_message(
                    (&self.bytes.get(), usize::from(self.len.get() % 16)),
                    #[inline(always)]
                    |out| {
                        if event.site.is_none() {
                            out.text(event::NAME, event.name());
                        }
                        encode_attributes(out, names, event, look);
                    },
                );
            },
        )
    }
}

/// Encodes the payload, then the category and the colour by calling `look`, and then the fields.
#[inline(always)]
fn encode_attributes(
    out: &mut Encoder,
    names: &InternedNames,
    event: &Event<'_>,
    look: impl FnOnce(&mut Encoder),
) {
    match event.payload.map(Value::from) {
        None => {}
        Some(Value::U64(number)) if whole(out, PAYLOAD, annotation::UNSIGNED, number) => {}
        Some(payload) => argument(
            out,
            PAYLOAD,
            #[inline(always)]
            |out| value(out, payload),
        ),
    }
    if event.category.is_some() || event.color.is_some() {
        look(out);
    }
    if let Some(fields) = event.fields {
        names.encode(out, fields);
    }
}

/// Writes an annotation of at most 32 bytes, whose name was interned as `name`.
#[inline(always)]
fn argument(out: &mut Encoder, name: u8, value: impl FnOnce(&mut Encoder)) {
    out.within::<32>(
        #[inline(always)]
        |out| {
            out.short_message(
                event::ANNOTATION,
                #[inline(always)]
                |out| {
                    out.number(annotation::NAME_ID, name.into());
                    value(out);
                },
            );
        },
    );
}

/// The hot path of an [`argument`] that is a whole `number` in `field`. If it says no, use that one.
#[inline(always)]
pub(super) fn whole(out: &mut Encoder, name: u8, field: u32, number: u64) -> bool {
    out.pair(event::ANNOTATION, (annotation::NAME_ID, name), (field, number))
}

#[inline(always)]
pub(super) fn value(out: &mut Encoder, value: Value<'_>) {
    match value {
        Value::U64(value) => out.number(annotation::UNSIGNED, value),
        Value::I64(value) => out.number(annotation::SIGNED, value as u64),
        Value::F64(value) => out.fixed64(annotation::FLOAT, value.to_bits()),
        Value::Bool(value) => out.number(annotation::BOOL, value.into()),
        Value::Text(value) => out.text(annotation::TEXT, value),
    }
}

/// A domain's number in [`Table::Domains`], or zero for the default one.
#[inline(always)]
pub(super) fn domain_number(domain: &'static Domain) -> usize {
    let handle = domain.handles.of::<Recorder>();
    handle.get_or_init(move || if domain.is_default() { 0 } else { Table::Domains.next() })
}
