//! Decodes a packet into the place of the last one.
//!
//! Reading a trace is mostly this. So the few fields that nearly every event has are read here, and
//! all others are left to prost. The numbers are those of [`proto`](super::proto).

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint};
use prost::{DecodeError, Message};

use super::proto::{Packet, TrackEvent};

const fn number(tag: u8) -> u8 {
    tag << 3
}

pub(crate) const TIMESTAMP: u8 = number(8);
pub(crate) const SEQUENCE: u8 = number(10);
pub(crate) const EVENT: u8 = number(11) | WireType::LengthDelimited as u8;

/// The two bytes of the key of field 2004.
const ROLE: (u8, u8) = (0x80 | number((2004 % 16) as u8), (2004 / 16) as u8);

const DOMAIN: u8 = number(3);
const KIND: u8 = number(9);
const INTERNED_NAME: u8 = number(10);
const TRACK: u8 = number(11);
/// The first bytes of keys that have two.
const NAME: u8 = 0x80 | number(23 % 16) | WireType::LengthDelimited as u8;
const LOCATION: u8 = 0x80 | number(34 % 16);

/// What one packet leaves for the next.
#[derive(Debug, Default)]
pub(super) struct Leftovers {
    /// The room of a name.
    name: String,
    /// Whether it had only the fields that are read here, so that only those need clearing.
    was_plain: bool,
}

/// `packet` must be the one that the last call filled, or an empty one. It may have been changed since,
/// but only in the fields that it had.
#[inline]
pub(super) fn packet(
    mut bytes: &[u8],
    packet: &mut Packet,
    left: &mut Leftovers,
) -> Result<(), DecodeError> {
    if let Some(name) = packet.event.as_mut().and_then(|event| event.name.take()) {
        left.name = name;
    }
    // An event stays in place only if this packet has one too, which nearly every one has.
    let mut is_stale = std::mem::replace(&mut left.was_plain, true) && packet.event.is_some();
    match &mut packet.event {
        Some(event) if is_stale => {
            (packet.timestamp, packet.sequence, packet.role, event.kind) = (None, 0, 0, 0);
            (event.interned_name, event.domain, event.track, event.location) =
                (None, None, None, None);
        }
        _ => *packet = Packet::default(),
    }
    loop {
        match *bytes {
            [] if is_stale => {
                packet.event = None;
                return Ok(());
            }
            [] => return Ok(()),
            [TIMESTAMP, ..] => packet.timestamp = Some(varint(&mut bytes, 1)?),
            [SEQUENCE, ..] => packet.sequence = varint(&mut bytes, 1)? as u32,
            [EVENT, length @ ..0x80, ref rest @ ..] if rest.len() >= length.into() => {
                let (body, rest) = rest.split_at(length.into());
                event(body, packet.event.get_or_insert_default(), left)?;
                (bytes, is_stale) = (rest, false);
            }
            [low, high, ..] if (low, high) == ROLE => packet.role = varint(&mut bytes, 2)? as u32,
            _ => {
                packet.event.take_if(|_| std::mem::take(&mut is_stale));
                bytes = any_field(bytes, packet, left)?;
            }
        }
    }
}

#[inline]
fn event(
    mut bytes: &[u8],
    event: &mut TrackEvent,
    left: &mut Leftovers,
) -> Result<(), DecodeError> {
    loop {
        match *bytes {
            [] => return Ok(()),
            [KIND, ..] => event.kind = varint(&mut bytes, 1)? as u32,
            [INTERNED_NAME, ..] => event.interned_name = Some(varint(&mut bytes, 1)?),
            [DOMAIN, ..] => event.domain = Some(varint(&mut bytes, 1)?),
            [TRACK, ..] => event.track = Some(varint(&mut bytes, 1)?),
            [LOCATION, 2, ..] => event.location = Some(varint(&mut bytes, 2)?),
            [NAME, 1, ..] => {
                let mut name = std::mem::take(&mut left.name);
                bytes = match text(&bytes[2..]) {
                    Some((text, rest)) => {
                        text.clone_into(&mut name);
                        event.name = Some(name);
                        rest
                    }
                    None => any_field(bytes, event, left)?,
                };
            }
            _ => bytes = any_field(bytes, event, left)?,
        }
    }
}

/// Reads the number after a key of `skip` bytes.
#[inline(always)]
fn varint(bytes: &mut &[u8], skip: usize) -> Result<u64, DecodeError> {
    *bytes = &bytes[skip..];
    let (value, rest) = match **bytes {
        [low @ 0x80..=0xff, high @ ..0x80, ref rest @ ..] => ([low, high, 0], rest),
        [low @ 0x80..=0xff, middle @ 0x80..=0xff, high @ ..0x80, ref rest @ ..] => {
            ([low, middle, high], rest)
        }
        _ => return decode_varint(bytes),
    };
    *bytes = rest;
    Ok(value.into_iter().rev().fold(0, |sum, part| sum << 7 | u64::from(part & 0x7f)))
}

/// A short and valid text that `bytes` start with, and what follows it.
#[inline]
fn text(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let [length @ ..0x80, ref rest @ ..] = *bytes else { return None };
    let (text, rest) = rest.split_at_checked(length.into())?;
    Some((str::from_utf8(text).ok()?, rest))
}

/// Reads one field, and gives what follows it.
#[inline(never)]
fn any_field<'a>(
    mut bytes: &'a [u8],
    message: &mut impl Message,
    left: &mut Leftovers,
) -> Result<&'a [u8], DecodeError> {
    left.was_plain = false;
    let (tag, wire) = decode_key(&mut bytes)?;
    message.merge_field(tag, wire, &mut bytes, DecodeContext::default()).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_prost_on_good_packets_and_on_bad_ones() {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut found, mut spare) = (Packet::default(), Leftovers::default());
        for round in 0..20_000 {
            let mut any = || random.bool().then(|| random.u64(..) >> random.u32(..64));
            let event = TrackEvent {
                kind: any().unwrap_or(0) as u32,
                domain: any(),
                interned_name: any(),
                track: any(),
                location: any(),
                name: any().map(|length| "é".repeat(length as usize % 70)),
                flows: Vec::from_iter(any()),
                ..TrackEvent::default()
            };
            let (timestamp, sequence) = (any(), any().unwrap_or(0) as u32);
            let role = any().unwrap_or(0) as u32;
            let packet = Packet {
                timestamp,
                sequence,
                role,
                event: (round % 5 != 0).then_some(event),
                ..Packet::default()
            };
            let mut bytes = packet.encode_to_vec();
            if round % 2 == 0 && !bytes.is_empty() {
                let at = random.usize(..bytes.len());
                bytes[at] ^= 1 << random.u8(..8);
            }
            let outcome =
                super::packet(&bytes, &mut found, &mut spare).map(|()| found.encode_to_vec());
            let expected = Packet::decode(&bytes[..]).map(|packet| packet.encode_to_vec());
            assert_eq!(outcome.ok(), expected.ok(), "{bytes:x?}");
        }
    }
}
