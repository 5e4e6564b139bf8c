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

const TIMESTAMP: u8 = number(8);
const SEQUENCE: u8 = number(10);
const EVENT: u8 = number(11) | WireType::LengthDelimited as u8;

/// The two bytes of the key of field 2004.
const ROLE: (u8, u8) = (0x80 | number((2004 % 16) as u8), (2004 / 16) as u8);

const DOMAIN: u8 = number(3);
const KIND: u8 = number(9);
const INTERNED_NAME: u8 = number(10);
const TRACK: u8 = number(11);
/// The first bytes of keys that have two.
const NAME: u8 = 0x80 | number(23 % 16) | WireType::LengthDelimited as u8;
const LOCATION: u8 = 0x80 | number(34 % 16);

/// `spare` keeps the room of a name from one event to the next that has one.
#[inline]
pub(super) fn packet(
    mut bytes: &[u8],
    packet: &mut Packet,
    spare: &mut String,
) -> Result<(), DecodeError> {
    if let Some(name) = packet.event.as_mut().and_then(|event| event.name.take()) {
        *spare = name;
    }
    *packet = Packet::default();
    loop {
        match *bytes {
            [] => return Ok(()),
            [TIMESTAMP, ..] => packet.timestamp = Some(varint(&mut bytes, 1)?),
            [SEQUENCE, ..] => packet.sequence = varint(&mut bytes, 1)? as u32,
            [EVENT, length @ ..0x80, ref rest @ ..] if rest.len() >= length.into() => {
                let (body, rest) = rest.split_at(length.into());
                event(body, packet.event.get_or_insert_default(), spare)?;
                bytes = rest;
            }
            [low, high, ..] if (low, high) == ROLE => packet.role = varint(&mut bytes, 2)? as u32,
            _ => bytes = any_field(bytes, packet)?,
        }
    }
}

#[inline]
fn event(mut bytes: &[u8], event: &mut TrackEvent, spare: &mut String) -> Result<(), DecodeError> {
    loop {
        match *bytes {
            [] => return Ok(()),
            [KIND, ..] => event.kind = varint(&mut bytes, 1)? as u32,
            [INTERNED_NAME, ..] => event.interned_name = Some(varint(&mut bytes, 1)?),
            [DOMAIN, ..] => event.domain = Some(varint(&mut bytes, 1)?),
            [TRACK, ..] => event.track = Some(varint(&mut bytes, 1)?),
            [LOCATION, 2, ..] => event.location = Some(varint(&mut bytes, 2)?),
            [NAME, 1, ..] => {
                let mut name = std::mem::take(spare);
                bytes = match text(&bytes[2..]) {
                    Some((text, rest)) => {
                        text.clone_into(&mut name);
                        event.name = Some(name);
                        rest
                    }
                    None => any_field(bytes, event)?,
                };
            }
            _ => bytes = any_field(bytes, event)?,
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
fn any_field<'a>(mut bytes: &'a [u8], message: &mut impl Message) -> Result<&'a [u8], DecodeError> {
    let (tag, wire) = decode_key(&mut bytes)?;
    message.merge_field(tag, wire, &mut bytes, DecodeContext::default()).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_prost_on_good_packets_and_on_bad_ones() {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut found, mut spare) = (Packet::default(), String::new());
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
            let packet =
                Packet { timestamp, sequence, role, event: Some(event), ..Packet::default() };
            let mut bytes = packet.encode_to_vec();
            if round % 2 == 0 {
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
