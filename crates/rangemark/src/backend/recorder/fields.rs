//! Encodes an event's fields as arguments of its slice, and interns their names.

use super::encoder::Encoder;
use super::event::{value, whole};
use super::schema::{annotation, event};
use super::sequence::Sequence;
use crate::model::Fields;
use crate::model::fields::{Entry, Kind, Value};
use crate::model::key::Key;

/// The names that a sequence has interned, by their ids. All zeroes is none.
///
/// An id is a hash, so that finding it takes no search. It stays with the first name that has it.
/// Others, and names that are too long for a [`Key`], are written out each time.
pub(super) struct InternedNames([Key; 128]);

impl InternedNames {
    /// The ids below the hashes are those of the attributes.
    #[inline(always)]
    fn id(entry: &Entry) -> usize {
        usize::from(entry.hash % 128)
    }

    #[inline(always)]
    fn is_new(&self, entry: &Entry) -> bool {
        self.0[Self::id(entry)] == Key::EMPTY && entry.key != Key::NONE
    }

    pub(super) fn clear(&mut self) {
        self.0.fill(Key::EMPTY);
    }

    #[inline]
    pub(super) fn intern(&mut self, sequence: &mut Sequence, fields: Option<&Fields>) {
        for entry in fields.map_or(&[][..], Fields::entries) {
            if self.is_new(entry) {
                self.0[Self::id(entry)] = entry.key;
                sequence.intern_annotation(Self::id(entry) as u64, entry.name());
            }
        }
    }

    /// It fails if a name has yet to be [interned](Self::intern).
    #[inline(always)]
    pub(super) fn encode(&self, out: &mut Encoder, fields: &Fields) {
        let mut entries = fields.entries().iter();
        // This loop makes no call, so all that it needs stays in registers.
        while let Some(entry) = entries.as_slice().first() {
            if !self.encode_whole(out, entry) {
                crate::os::cold_path();
                return out.apart(move |out| entries.for_each(|entry| self.encode_any(out, entry)));
            }
            entries.next();
        }
    }

    /// Encodes the usual field, a whole number whose name is interned, or else says no.
    #[inline(always)]
    fn encode_whole(&self, out: &mut Encoder, entry: &Entry) -> bool {
        let id = Self::id(entry);
        matches!(entry.kind, Kind::Bool | Kind::U64 | Kind::I64)
            && self.0[id] == entry.key
            && whole(out, id as u8, annotation::BOOL + entry.kind as u32, entry.bits)
    }

    fn encode_any(&self, out: &mut Encoder, entry: &Entry) {
        if self.encode_whole(out, entry) {
            return;
        }
        if self.is_new(entry) {
            return out.fail();
        }
        out.message(event::ANNOTATION, |out| {
            match Self::id(entry) {
                id if self.0[id] == entry.key => out.number(annotation::NAME_ID, id as u64),
                _ => out.text(annotation::NAME, entry.name()),
            }
            value(out, entry.value());
        });
    }
}

/// The room that `fields` take in a packet, at most.
#[inline]
pub(super) fn fields_len(fields: &Fields) -> usize {
    let text_len = |value| if let Value::Text(text) = value { str::len(text) } else { 0 };
    fields.iter().map(|(name, value)| name.len() + text_len(value) + 17).sum()
}

/// The same, with the packets that intern their names.
#[inline]
pub(super) fn fields_room(fields: &Fields) -> usize {
    fields_len(fields) + 32 * fields.entries().len()
}
