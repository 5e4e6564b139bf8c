//! Decodes the packets of events and links in place, with no allocation.
//!
//! Reading a trace is mostly this. The rarer packets, which describe tracks or intern names, are left to
//! prost. The numbers of the fields are those of [`proto`](super::proto).

use std::ops::Range;

use super::Value;

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

const fn key(field: u64, wire_type: u64) -> u64 {
    field << 3 | wire_type
}

/// The keys of a packet's fields.
pub(crate) mod keys {
    use super::{DELIMITED, FIXED64, VARINT, key};

    pub(crate) const TIMESTAMP: u64 = key(8, VARINT);
    pub(crate) const SEQUENCE: u64 = key(10, VARINT);
    pub(crate) const EVENT: u64 = key(11, DELIMITED);
    pub(crate) const OWN_CLOCK: u64 = key(58, VARINT);
    pub(crate) const ROLE: u64 = key(2004, VARINT);
    pub(crate) const HANDLE: u64 = key(2007, FIXED64);
    pub(crate) const ORIGIN: u64 = key(2008, VARINT);
    pub(crate) const PARENT: u64 = key(2009, FIXED64);
    pub(crate) const LINK: u64 = key(2010, VARINT);
    pub(crate) const AGO: u64 = key(2011, VARINT);
    pub(crate) const FIELDS: u64 = key(2012, DELIMITED);
    /// This one is of a `TrackEvent`.
    pub(crate) const FLOW: u64 = key(47, FIXED64);
}

/// The fields of a [`Packet`](super::proto::Packet) that an event or a link has. A number that is absent
/// is zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Outline {
    pub(crate) timestamp: u64,
    pub(crate) handle: u64,
    pub(crate) parent: u64,
    pub(crate) ago: u64,
    pub(crate) own_clock: u32,
    pub(crate) role: u32,
    pub(crate) origin: u32,
    pub(crate) link: u32,
    /// Where in the packet its event lies, or the fields that an open range has gained.
    pub(crate) event: Range<usize>,
    pub(crate) has_event: bool,
    pub(crate) has_fields: bool,
    /// Whether the packet has any other field.
    pub(crate) has_more: bool,
}

impl Outline {
    /// Replaces this outline with that of `packet`. It gives `None` if `packet` is not protobuf.
    #[inline]
    pub(crate) fn read(&mut self, packet: &[u8]) -> Option<()> {
        *self = Self::default();
        let mut rest = Cursor(packet);
        while !rest.0.is_empty() {
            match rest.number()? {
                keys::SEQUENCE => _ = rest.number()?,
                keys::TIMESTAMP => self.timestamp = rest.number()?,
                keys::EVENT => (self.event, self.has_event) = (rest.place_in(packet)?, true),
                key => self.read_rare(key, &mut rest, packet)?,
            }
        }
        Some(())
    }

    #[inline]
    fn read_rare(&mut self, key: u64, rest: &mut Cursor, packet: &[u8]) -> Option<()> {
        match key {
            keys::OWN_CLOCK => self.own_clock = rest.number()? as u32,
            keys::ROLE => self.role = rest.number()? as u32,
            keys::HANDLE => self.handle = rest.fixed()?,
            keys::ORIGIN => self.origin = rest.number()? as u32,
            keys::PARENT => self.parent = rest.fixed()?,
            keys::LINK => self.link = rest.number()? as u32,
            keys::AGO => self.ago = rest.number()?,
            keys::FIELDS => (self.event, self.has_fields) = (rest.place_in(packet)?, true),
            _ => (*rest, self.has_more) = (rest.skip(key)?, true),
        }
        Some(())
    }
}

/// A [`TrackEvent`](super::proto::TrackEvent), apart from its annotations.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Body<'a> {
    pub(crate) kind: u32,
    pub(crate) name: Option<&'a str>,
    pub(crate) interned_name: Option<u64>,
    pub(crate) domain: Option<u64>,
    pub(crate) location: Option<u64>,
    pub(crate) track: Option<u64>,
    /// The first flow that starts here, and whether any ends here.
    pub(crate) flow: Option<u64>,
    pub(crate) ends_flow: bool,
    /// That of a counter.
    pub(crate) value: f64,
}

impl<'a> Body<'a> {
    /// Decodes `event`, and hands each of its annotations to `visit`. It gives `None` if it is damaged.
    #[inline]
    pub(crate) fn read(event: &'a [u8], mut visit: impl FnMut(Argument<'a>)) -> Option<Self> {
        const DOMAIN: u64 = key(3, VARINT);
        const ANNOTATION: u64 = key(4, DELIMITED);
        const KIND: u64 = key(9, VARINT);
        const INTERNED_NAME: u64 = key(10, VARINT);
        const TRACK: u64 = key(11, VARINT);
        const NAME: u64 = key(23, DELIMITED);
        const INT_VALUE: u64 = key(30, VARINT);
        const LOCATION: u64 = key(34, VARINT);
        const FLOAT_VALUE: u64 = key(44, FIXED64);
        const ENDING_FLOW: u64 = key(48, FIXED64);

        let (mut body, mut rest) = (Self::default(), Cursor(event));
        while !rest.0.is_empty() {
            match rest.number()? {
                KIND => body.kind = rest.number()? as u32,
                INTERNED_NAME => body.interned_name = Some(rest.number()?),
                DOMAIN => body.domain = Some(rest.number()?),
                LOCATION => body.location = Some(rest.number()?),
                NAME => body.name = Some(rest.text()?),
                ANNOTATION => Argument::read(rest.bytes()?, &mut visit)?,
                TRACK => body.track = Some(rest.number()?),
                INT_VALUE => body.value = rest.number()? as i64 as f64,
                FLOAT_VALUE => body.value = f64::from_bits(rest.fixed()?),
                keys::FLOW => _ = body.flow.get_or_insert(rest.fixed()?),
                ENDING_FLOW => body.ends_flow = rest.fixed().map(|_| true)?,
                key => rest = rest.skip(key)?,
            }
        }
        Some(body)
    }
}

/// An [`Annotation`](super::proto::Annotation) that has a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Argument<'a> {
    /// The id of its name, unless it has a `key`.
    pub(crate) name: u64,
    pub(crate) key: Option<&'a str>,
    pub(crate) value: Value<'a>,
}

impl<'a> Argument<'a> {
    /// Decodes an `annotation` for `visit`, or gives `None` for damage. A colour and a category's name have no
    /// value, and are not visited.
    #[inline(always)]
    fn read(annotation: &'a [u8], visit: impl FnOnce(Self)) -> Option<()> {
        const NAME: u64 = key(1, VARINT);
        const FLAG: u64 = key(2, VARINT);
        const UNSIGNED: u64 = key(3, VARINT);
        const SIGNED: u64 = key(4, VARINT);
        const FLOAT: u64 = key(5, FIXED64);
        const TEXT: u64 = key(6, DELIMITED);
        const KEY: u64 = key(10, DELIMITED);

        let (mut name, mut key, mut value, mut rest) = (0, None, None, Cursor(annotation));
        while !rest.0.is_empty() {
            match rest.number()? {
                NAME => name = rest.number()?,
                UNSIGNED => value = Some(Value::Unsigned(rest.number()?)),
                SIGNED => value = Some(Value::Signed(rest.number()? as i64)),
                FLAG => value = Some(Value::Flag(rest.number()? != 0)),
                FLOAT => value = Some(Value::Float(f64::from_bits(rest.fixed()?))),
                TEXT => value = Some(Value::Text(rest.text()?)),
                KEY => key = Some(rest.text()?),
                key => rest = rest.skip(key)?,
            }
        }
        value.inspect(|&value| visit(Self { name, key, value }));
        Some(())
    }
}

/// What is left of a message. Each method takes one value off it, or gives `None` if there is none.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    /// A varint. The recorder pads a timestamp to three bytes, and other numbers are mostly shorter.
    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let low = |byte: u8| u64::from(byte & 0x7f);
        let value;
        (value, self.0) = match *self.0 {
            [first @ ..0x80, ref rest @ ..] => (first.into(), rest),
            [first, second @ ..0x80, ref rest @ ..] => (low(first) | low(second) << 7, rest),
            [first, second, third @ ..0x80, ref rest @ ..] => {
                (low(first) | low(second) << 7 | low(third) << 14, rest)
            }
            _ => {
                let mut rest = self.0;
                (prost::encoding::decode_varint(&mut rest).ok()?, rest)
            }
        };
        Some(value)
    }

    #[inline(always)]
    fn fixed(&mut self) -> Option<u64> {
        let bytes;
        (bytes, self.0) = self.0.split_first_chunk()?;
        Some(u64::from_le_bytes(*bytes))
    }

    #[inline(always)]
    fn bytes(&mut self) -> Option<&'a [u8]> {
        let (length, bytes) = (self.number()?.try_into().ok()?, self.0);
        self.0 = bytes.get(length..)?;
        bytes.get(..length)
    }

    #[inline(always)]
    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    /// Like [`bytes`](Self::bytes), but it gives their place in the `whole` message.
    #[inline(always)]
    fn place_in(&mut self, whole: &[u8]) -> Option<Range<usize>> {
        let (length, end) = (self.bytes()?.len(), whole.len() - self.0.len());
        Some(end - length..end)
    }

    /// What follows the value of a field with this `key`.
    fn skip(mut self, key: u64) -> Option<Self> {
        match key & 7 {
            _ if key < 8 => return None,
            VARINT => _ = self.number()?,
            FIXED64 => _ = self.fixed()?,
            DELIMITED => _ = self.bytes()?,
            FIXED32 => self.0 = self.0.get(4..)?,
            _ => return None,
        }
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::super::proto::{Annotation, Packet, TrackEvent};
    use super::*;

    fn any_packet(random: &mut fastrand::Rng) -> Packet {
        let mut any = || random.bool().then(|| random.u64(..) >> random.u32(..64));
        let text = |length: u64| "é".repeat(length as usize % 70);
        let annotations = vec![
            Annotation {
                name: 5,
                signed: any().map(|it| -(it as i64 / 2)),
                ..Annotation::default()
            },
            Annotation { key: any().map(text), text: any().map(text), ..Annotation::default() },
            Annotation { name: 3, hex: any(), ..Annotation::default() },
        ];
        let event = TrackEvent {
            kind: any().unwrap_or(0) as u32,
            domain: any(),
            interned_name: any(),
            track: any(),
            location: any(),
            name: any().map(text),
            flows: Vec::from_iter(any()),
            ending_flows: Vec::from_iter(any()),
            float_value: any().map(|it| it as f64),
            annotations,
            ..TrackEvent::default()
        };
        let [handle, parent, ago, role, origin, link] = [(); 6].map(|()| any().unwrap_or(0));
        let [role, origin, link] = [role, origin, link].map(|it| it as u32);
        let (timestamp, flags, event) = (any(), any().is_some().into(), Some(event));
        Packet {
            timestamp,
            handle,
            parent,
            ago,
            role,
            origin,
            link,
            flags,
            event,
            ..Packet::default()
        }
    }

    #[test]
    fn it_reads_what_prost_writes() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..5_000 {
            let packet = any_packet(&mut random);
            let (bytes, mut outline) = (packet.encode_to_vec(), Outline::default());
            outline.read(&bytes).unwrap();
            let Packet { handle, parent, ago, role, origin, link, .. } = packet;
            let expected = Outline {
                timestamp: packet.timestamp.unwrap_or(0),
                has_event: true,
                has_more: packet.flags != 0,
                event: outline.event.clone(),
                ..Outline { handle, parent, ago, role, origin, link, ..Outline::default() }
            };
            assert_eq!(outline, expected);

            let (event, mut arguments) = (packet.event.unwrap(), Vec::new());
            let body = Body::read(&bytes[outline.event], |it| arguments.push(it)).unwrap();
            let TrackEvent { kind, interned_name, domain, location, track, .. } = event;
            let (name, flow) = (event.name.as_deref(), event.flows.first().copied());
            let (ends_flow, value) =
                (!event.ending_flows.is_empty(), event.float_value.unwrap_or(0.0));
            assert_eq!(
                body,
                Body { kind, name, interned_name, domain, location, track, flow, ends_flow, value }
            );
            let argument = |it| Some((it, Value::of(it)?));
            let expected = event.annotations.iter().filter_map(argument);
            let expected = expected.map(|(it, value)| Argument {
                name: it.name,
                key: it.key.as_deref(),
                value,
            });
            assert_eq!(arguments, Vec::from_iter(expected));
        }
    }

    #[test]
    fn a_packet_with_a_flipped_bit_reads_as_in_prost() {
        let (mut random, mut compared) = (fastrand::Rng::with_seed(6), 0);
        for _ in 0..10_000 {
            let (mut bytes, mut outline) =
                (any_packet(&mut random).encode_to_vec(), Outline::default());
            let at = random.usize(..bytes.len());
            bytes[at] ^= 1 << random.u8(..8);
            let body = outline
                .read(&bytes)
                .and_then(|()| Body::read(&bytes[outline.event.clone()], |_| {}));
            // Each refuses some damage that the other skips, such as a field of the wrong type.
            let (Some(body), Ok(packet)) = (body, Packet::decode(&bytes[..])) else { continue };
            let Outline { timestamp, handle, parent, role, .. } = outline;
            assert_eq!(
                (timestamp, handle, parent, role),
                (packet.timestamp.unwrap_or(0), packet.handle, packet.parent, packet.role),
                "{bytes:x?}"
            );
            let event = packet.event.unwrap_or_default();
            assert_eq!(
                (body.kind, body.name, body.interned_name, body.track),
                (event.kind, event.name.as_deref(), event.interned_name, event.track),
                "{bytes:x?}"
            );
            compared += 1;
        }
        assert!(compared > 2_000, "{compared}");
    }

    #[test]
    fn a_packet_that_ends_inside_a_field_is_refused() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let bytes = any_packet(&mut random).encode_to_vec();
            for end in 0..bytes.len() {
                let is_read = Outline::default().read(&bytes[..end]).is_some();
                assert_eq!(is_read, Packet::decode(&bytes[..end]).is_ok(), "{:x?}", &bytes[..end]);
            }
        }
    }
}
