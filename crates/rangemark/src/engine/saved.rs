//! An annotation that outlives its arguments, so that each poll of a future can send it.

use super::admit::{self, interest};
use super::naming;
use super::thread::{Scratch, Thread};
use crate::model::annotation::RawName;
use crate::model::attributes::Attributes;
use crate::model::site::Callsite;
use crate::model::{Annotation, Domain, Fields, Interest, Location, Misuse, Site, Value};

/// Unlike an `Annotation` it is `Send`, and owns its name and fields, since a function's body may
/// move the parameters that they were made from.
#[derive(Debug)]
pub(crate) struct Saved {
    name: Name,
    /// The name if it has no other place, and then the fields, as [`pack`] writes them.
    bytes: Box<[u8]>,
    domain: &'static Domain,
    location: Option<&'static Location>,
    attributes: Attributes,
}

#[derive(Clone, Copy, Debug)]
enum Name {
    Literal(&'static Callsite, &'static str),
    Site(&'static Site),
    /// It takes this many of the bytes.
    Packed(usize),
}

impl Saved {
    /// Gives `None` if the annotation has something to evaluate, and nobody wants that.
    pub(crate) fn new(annotation: &Annotation<'_>) -> Option<Self> {
        let Annotation { name, domain, location, attributes, fields: add } = *annotation;
        let lasting = match name {
            RawName::Literal(callsite, text) => Some(Name::Literal(callsite, text)),
            RawName::Site(site) => Some(Name::Site(site)),
            _ => None,
        };
        if let (Some(name), None) = (lasting, add) {
            return Some(Self { name, bytes: Box::default(), domain, location, attributes });
        }
        (interest(domain) >= Interest::Paused).then_some(())?;
        let shows_fields = admit::shows_fields();
        // Annotations in the user's formatting code are dropped here, as they are elsewhere.
        let mut thread = Thread::current().enter_for_event()?;
        (!thread.scratch.is_empty() || naming::map_scratch(&mut thread)).then_some(())?;
        let Scratch { other_name, fields, .. } = thread.scratch.first_mut()?;
        let details = annotation.details(None, other_name, shows_fields.then_some(fields));
        let text = if lasting.is_some() { "" } else { details.name.as_str() };

        let (mut bytes, mut len) = (Vec::new(), text.len());
        pack(details.fields, |piece| len += piece.len());
        if bytes.try_reserve_exact(len).is_err() {
            super::listeners::count_dropped(Misuse::NoMemory, 1);
            return None;
        }
        bytes.extend_from_slice(text.as_bytes());
        pack(details.fields, |piece| bytes.extend_from_slice(piece));
        let name = lasting.unwrap_or(Name::Packed(text.len()));
        Some(Self { name, bytes: bytes.into(), domain, location, attributes })
    }

    /// Lends the annotation to `send`.
    #[inline]
    pub(crate) fn with<T>(&self, send: impl FnOnce(Annotation<'_>) -> T) -> T {
        let (name, packed) = match self.name {
            Name::Literal(callsite, text) => (RawName::Literal(callsite, text), &*self.bytes),
            Name::Site(site) => (RawName::Site(site), &*self.bytes),
            Name::Packed(len) => (RawName::Bytes(&self.bytes[..len]), &self.bytes[len..]),
        };
        let Self { domain, location, attributes, .. } = *self;
        let annotation = Annotation { name, domain, location, attributes, fields: None };
        let add = |fields: &mut Fields| _ = unpack(packed, fields);
        send(if packed.is_empty() { annotation } else { annotation.fields(&add) })
    }
}

/// Gives `write` the bytes of each field: its type, the lengths of its name and its value, and those.
fn pack(fields: Option<&Fields>, mut write: impl FnMut(&[u8])) {
    for (name, value) in fields.into_iter().flat_map(Fields::iter) {
        let (kind, number) = match value {
            Value::I64(value) => (b'i', value.to_ne_bytes()),
            Value::U64(value) => (b'u', value.to_ne_bytes()),
            Value::F64(value) => (b'f', value.to_ne_bytes()),
            Value::Bool(value) => (b'b', [value.into(); 8]),
            Value::Text(_) => (b't', [0; 8]),
        };
        let value = if let Value::Text(text) = value { text.as_bytes() } else { &number };
        let [[a, b], [c, d]] = [name.len(), value.len()].map(|len| (len as u16).to_ne_bytes());
        [&[kind, a, b, c, d], name.as_bytes(), value].into_iter().for_each(&mut write);
    }
}

fn unpack(mut bytes: &[u8], fields: &mut Fields) -> Option<()> {
    while let &[kind, a, b, c, d, ref rest @ ..] = bytes {
        let (name, rest) = rest.split_at_checked(u16::from_ne_bytes([a, b]).into())?;
        let (value, rest) = rest.split_at_checked(u16::from_ne_bytes([c, d]).into())?;
        match (kind, value.first_chunk()) {
            (b'i', Some(&number)) => fields.add(name, i64::from_ne_bytes(number)),
            (b'u', Some(&number)) => fields.add(name, u64::from_ne_bytes(number)),
            (b'f', Some(&number)) => fields.add(name, f64::from_ne_bytes(number)),
            (b'b', Some(&number)) => fields.add(name, number != [0; 8]),
            _ => fields.add(name, value),
        }
        bytes = rest;
    }
    Some(())
}
