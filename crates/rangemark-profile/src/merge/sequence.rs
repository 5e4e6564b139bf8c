//! Writes the packets of one sequence again, with a new id and with shifted times.

use super::arrows::{Arrow, Arrows};
use crate::trace::decode::{Outline, keys};
use crate::trace::proto::OPENING;

/// A sequence's new id, and its last timestamp before and after the shift.
pub(super) struct Sequence {
    pub(super) id: u32,
    read: u64,
    written: u64,
}

impl Sequence {
    pub(super) fn new(id: u32) -> Self {
        Self { id, read: 0, written: 0 }
    }

    /// Takes in the next packet, and gives its time.
    #[inline]
    pub(super) fn advance(&mut self, outline: &Outline) -> u64 {
        if outline.own_clock != 0 {
            return outline.timestamp;
        }
        self.read = self.read.saturating_add(outline.timestamp);
        self.read
    }

    /// The timestamp that gives a packet the new `time`.
    #[inline]
    pub(super) fn timestamp(&mut self, outline: &Outline, time: u64) -> u64 {
        if outline.own_clock != 0 {
            return time;
        }
        let elapsed = time.saturating_sub(self.written);
        self.written += elapsed;
        elapsed
    }

    /// Writes a packet that has no more than its `outline` and its `event`, which is copied as it is.
    #[inline]
    pub(super) fn write(
        &mut self,
        (outline, event): (&Outline, &[u8]),
        (time, arrow): (u64, Option<Arrow>),
        out: &mut Vec<u8>,
    ) {
        let flow = match arrow {
            Some(Arrow::OnEvent(id)) => id,
            Some(Arrow::Before(tip)) => {
                self.write((&Arrows::tip(), &tip), (time, None), out);
                0
            }
            None => 0,
        };
        out.extend([OPENING[0], 0]);
        let start = out.len();
        // A note about async calls has no time.
        if outline.has_event || outline.timestamp != 0 {
            number(keys::TIMESTAMP, self.timestamp(outline, time), out);
        }
        number(keys::SEQUENCE, self.id.into(), out);
        if outline.has_event || outline.has_fields {
            let key = if outline.has_fields { keys::FIELDS } else { keys::EVENT };
            number(key, event.len() as u64 + if flow == 0 { 0 } else { FLOW_LEN }, out);
            out.extend_from_slice(event);
            fixed(keys::FLOW, flow, out);
        }
        let &Outline { own_clock, role, origin, link, ago, handle, parent, .. } = outline;
        optional(keys::OWN_CLOCK, own_clock.into(), out);
        optional(keys::ROLE, role.into(), out);
        optional(keys::ORIGIN, origin.into(), out);
        optional(keys::LINK, link.into(), out);
        optional(keys::AGO, ago, out);
        fixed(keys::HANDLE, handle, out);
        fixed(keys::PARENT, parent, out);
        // One byte was left for the length, which is enough for nearly all.
        match out.len() - start {
            length @ ..0x80 => out[start - 1] = length as u8,
            length => {
                let mut prefix = Vec::new();
                varint(length as u64, &mut prefix);
                out.splice(start - 1..start, prefix);
            }
        }
    }
}

/// The bytes of a flow's key and id.
const FLOW_LEN: u64 = 10;

#[inline(always)]
fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline(always)]
fn number(key: u64, value: u64, out: &mut Vec<u8>) {
    varint(key, out);
    varint(value, out);
}

/// A varint field. A value of zero is left out.
#[inline(always)]
fn optional(key: u64, value: u64, out: &mut Vec<u8>) {
    if value != 0 {
        number(key, value, out);
    }
}

/// A field of eight bytes. A value of zero is left out.
#[inline(always)]
fn fixed(key: u64, value: u64, out: &mut Vec<u8>) {
    if value != 0 {
        varint(key, out);
        out.extend(value.to_le_bytes());
    }
}
