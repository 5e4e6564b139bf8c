//! Encodes an event's fields as arguments of its slice, and interns their names.

use crate::encoder::{Encoder, delimited, numeric};
use crate::record::{Field, Value};
use crate::schema::{annotation, event, interned};
use crate::sequence::Sequence;

/// A name of 1 to 16 bytes, in a form that is quick to compare: its first and last bytes, which may
/// overlap, and its length. No name has a key of all zeroes.
#[derive(Clone, Copy, Default, PartialEq)]
struct Key(u64, u64, usize);

impl Key {
    #[inline]
    fn new(name: &str) -> Option<Self> {
        let (name, len) = (name.as_bytes(), name.len());
        let (first, last) = match len {
            1..4 => (u64::from(name[0]) << 8 | u64::from(name[len / 2]), name[len - 1].into()),
            4..8 => (
                u32::from_le_bytes(*name.first_chunk()?).into(),
                u32::from_le_bytes(*name.last_chunk()?).into(),
            ),
            8..=16 => {
                (u64::from_le_bytes(*name.first_chunk()?), u64::from_le_bytes(*name.last_chunk()?))
            }
            _ => return None,
        };
        Some(Self(first, last, len))
    }

    /// The name's id in a trace. It is a hash, so that finding it takes no search. The ids below 4
    /// are those of the attributes.
    #[inline]
    fn id(self) -> usize {
        ((self.0 ^ self.1.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57).max(4)
            as usize
    }
}

/// The names that a sequence has interned, by their ids. All zeroes is none.
///
/// An id stays with the first name that has it. Others, and names that are too long for a [`Key`],
/// are written out each time.
pub(crate) struct FieldNames([Key; 128]);

impl FieldNames {
    pub(crate) fn clear(&mut self) {
        self.0.fill(Key::default());
    }

    pub(crate) fn intern(&mut self, sequence: &mut Sequence, fields: &[Field<'_>]) {
        for &(name, _) in fields {
            if let Some(key) = Key::new(name).filter(|key| self.0[key.id()] == Key::default()) {
                self.0[key.id()] = key;
                sequence.intern_as(interned::ANNOTATION_NAME, key.id() as u64, name);
            }
        }
    }

    /// It fails if a name has yet to be [interned](Self::intern).
    #[inline]
    pub(crate) fn encode(&self, out: &mut Encoder, fields: &[Field<'_>]) {
        for &(name, value) in fields {
            match Key::new(name).map(|key| (key, &self.0[key.id()])) {
                Some((key, known)) if *known == key => {
                    argument(out, key.id() as u64, |out| encode_value(out, value));
                }
                Some((_, known)) if *known == Key::default() => out.fail(),
                _ => out.out_of_line(|out| {
                    out.message(event::ANNOTATION, |out| {
                        out.text(annotation::NAME, name);
                        encode_value(out, value);
                    });
                }),
            }
        }
    }
}

/// Encodes an argument whose name was interned as `id`, which is below 128.
#[inline(always)]
pub(crate) fn argument(out: &mut Encoder, id: u64, value: impl FnOnce(&mut Encoder)) {
    let length_at = out.position() + 1;
    out.raw(&[delimited(event::ANNOTATION), 0, numeric(annotation::NAME_ID), id as u8]);
    value(out);
    out.end_message(length_at);
}

#[inline(always)]
pub(crate) fn encode_value(out: &mut Encoder, value: Value<'_>) {
    match value {
        Value::U64(value) => out.number(annotation::UNSIGNED, value),
        Value::I64(value) => out.number(annotation::SIGNED, value as u64),
        Value::F64(value) => out.fixed64(annotation::FLOAT, value.to_bits()),
        Value::Bool(value) => out.number(annotation::BOOL, value.into()),
        Value::Text(value) => out.text(annotation::TEXT, value),
    }
}

/// The most room that `fields` take in a packet.
pub(crate) fn len(fields: &[Field<'_>]) -> usize {
    let text_len = |value| if let Value::Text(text) = value { str::len(text) } else { 0 };
    fields.iter().map(|&(name, value)| name.len() + text_len(value) + 17).sum()
}

/// The same, with the packets that intern their names.
pub(crate) fn len_with_names(fields: &[Field<'_>]) -> usize {
    len(fields) + 36 * fields.len()
}
