//! Carries the fields that this release does not know through `merge`.

use std::ops::{Deref, DerefMut};

use prost::bytes::{Buf, BufMut};
use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message};

/// A message, with the encoded fields that its type does not declare.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Whole<M> {
    pub(crate) known: M,
    unknown: Vec<u8>,
}

impl<M: Message + Default> Message for Whole<M> {
    fn encode_raw(&self, out: &mut impl BufMut) {
        // A declared field that held its default value is among the unknown ones. The last wins.
        out.put_slice(&self.unknown);
        self.known.encode_raw(out);
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire: WireType,
        input: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        // Packets are decoded from slices, so one chunk is all that is left.
        let mut rest = input.chunk();
        encoding::skip_field(wire, tag, &mut rest, context)?;
        let length = input.chunk().len() - rest.len();
        let mut field = Vec::new();
        encoding::encode_key(tag, wire, &mut field);
        field.put(input.take(length));
        if M::decode(&field[..])?.encoded_len() == 0 {
            self.unknown.append(&mut field);
        }
        self.known.merge(&field[..])
    }

    fn encoded_len(&self) -> usize {
        self.unknown.len() + self.known.encoded_len()
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}

impl<M> Deref for Whole<M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.known
    }
}

impl<M> DerefMut for Whole<M> {
    fn deref_mut(&mut self) -> &mut M {
        &mut self.known
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::proto::TrackDescriptor;

    #[test]
    fn unknown_fields_stay_while_known_ones_change() {
        // uuid = 7, field 11 = 3, field 14 = "hi", and a counter whose field 3 is 1.
        let read = b"\x08\x07\x58\x03\x72\x02hi\x42\x02\x18\x01";
        let mut track = Whole::<TrackDescriptor>::decode(&read[..]).unwrap();
        track.uuid = 9;
        assert_eq!(track.encode_to_vec(), b"\x58\x03\x72\x02hi\x08\x09\x42\x02\x18\x01");
    }
}
