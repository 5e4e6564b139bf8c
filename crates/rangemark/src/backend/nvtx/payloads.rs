//! Fields as NVTX's structured payloads.
//!
//! Nsight Systems reads a text of any length only at the end of a payload, and shows the padding of
//! one whose length is fixed. So the first payload has the numbers and then the first text, and each
//! further text is a payload of its own.

use std::mem::MaybeUninit;
use std::ptr;

use rangemark_nvtx_abi::Attributes;
use rangemark_nvtx_abi::Handle;
use rangemark_nvtx_abi::extension::*;

use super::extension::{self, Registry};
use crate::model::Fields;
use crate::model::fields::MAX_FIELDS;
use crate::model::fields::{MAX_TEXT, Value};

/// An event's fields, and one of the backend's own.
const MAX_ENTRIES: usize = MAX_FIELDS + 1;

/// NVTX has no such type, so an enum stands in for it.
const TYPE_BOOL: u8 = u8::MAX;

static SCHEMAS: Registry =
    Registry::new("NVTX has no room for another set of field names, so these fields are left out");
const SCHEMA: u8 = 0;
const BOOL_ENUM: u8 = 1;

/// Calls `send` with `fields` and the number `own` as payloads, or with none if they have no schema.
pub(super) fn encode<T>(
    domain: Handle,
    fields: &Fields,
    own: Option<(&str, Value<'_>)>,
    send: impl FnOnce(&[Data]) -> T,
) -> T {
    let (mut values, mut description) = (Bytes::new(), Bytes::new());
    let mut payloads = [Data { schema: 0, size: 0, bytes: ptr::null() }; MAX_FIELDS];
    let (mut count, mut start) = (0, 0);

    let is_text = |(_, value): &(&str, Value<'_>)| matches!(value, Value::Text(_));
    let numbers = fields.iter().filter(|field| !is_text(field)).chain(own);
    let mut all = numbers.chain(fields.iter().filter(is_text)).peekable();
    while let Some((name, value)) = all.next() {
        let kind = values.push_value(value);
        description.push(&[kind]);
        description.push_text(name);
        if kind == TYPE_UTF8 || all.peek().is_none() {
            match schema(domain, description.filled()) {
                Some(schema) => payloads[count].schema = schema,
                None => return send(&[]),
            }
            payloads[count].size = values.len - start;
            (count, start, description.len) = (count + 1, values.len, 0);
        }
    }
    let mut bytes = values.filled().as_ptr();
    for payload in &mut payloads[..count] {
        (payload.bytes, bytes) = (bytes, bytes.wrapping_add(payload.size));
    }
    send(&payloads[..count])
}

/// Puts `payloads`, if there are any, in the place of the event's number.
pub(super) fn attach(attributes: &Attributes, payloads: &[Data]) -> Attributes {
    if payloads.is_empty() {
        return *attributes;
    }
    let (payload, reserved) = (payloads.as_ptr() as usize as u64, payloads.len() as i32);
    Attributes { payload_type: PAYLOAD_STRUCTURED, reserved, payload, ..*attributes }
}

/// The id of the schema that has the entries of `description`: each a type, a name and a NUL.
fn schema(domain: Handle, description: &[u8]) -> Option<u64> {
    let parts = || description.split(|&byte| byte == 0).filter_map(|part| part.split_first());
    // One registration cannot happen inside another. No text has this byte, since it is not UTF-8.
    let bool_type = description.contains(&TYPE_BOOL).then(|| bool_enum(domain)).flatten();
    let register = extension::register_schema()?;
    SCHEMAS.id((domain, SCHEMA, description), || {
        let mut entries = [const { MaybeUninit::uninit() }; MAX_ENTRIES];
        for (entry, (&kind, name)) in entries.iter_mut().zip(parts()) {
            entry.write(Entry {
                flags: if kind == TYPE_UTF8 { Entry::ZERO_TERMINATED } else { 0 },
                kind: match kind {
                    TYPE_BOOL => bool_type.unwrap_or(TYPE_U64.into()),
                    _ => kind.into(),
                },
                name: name.as_ptr().cast(),
                description: ptr::null(),
                length: 0,
                offset: 0,
                semantics: ptr::null(),
                reserved: ptr::null(),
            });
        }
        let (entry_count, has_text) = (parts().count(), parts().any(|part| *part.0 == TYPE_UTF8));
        let schema = Schema {
            mask: Schema::REQUIRED | if has_text { 0 } else { Schema::HAS_STATIC_SIZE },
            name: ptr::null(),
            kind: if has_text { Schema::DYNAMIC } else { Schema::STATIC },
            flags: 0,
            entries: entries.as_ptr().cast(),
            entry_count,
            static_size: if has_text { 0 } else { 8 * entry_count },
            pack_align: 0,
            id: 0,
            extension: ptr::null(),
        };
        // SAFETY: the handle is the tool's own, and the entries are filled and outlive the call.
        unsafe { register(domain, &schema) }
    })
}

fn bool_enum(domain: Handle) -> Option<u64> {
    let register = extension::register_enum()?;
    SCHEMAS.id((domain, BOOL_ENUM, &[]), || {
        let variants = [(c"false", 0), (c"true", 1)];
        let variants =
            variants.map(|(name, value)| Variant { name: name.as_ptr(), value, is_flag: 0 });
        let bool = Enum {
            mask: Enum::REQUIRED,
            name: ptr::null(),
            variants: variants.as_ptr(),
            variant_count: variants.len(),
            size: 8,
            id: 0,
            extension: ptr::null(),
        };
        // SAFETY: the handle is the tool's own, and the variants outlive the call.
        unsafe { register(domain, &bool) }
    })
}

/// Room for the values of any event, or for their names.
#[repr(C, align(8))]
struct Bytes {
    /// The first `len` are initialised.
    room: [MaybeUninit<u8>; MAX_ENTRIES * (MAX_TEXT + 2)],
    len: usize,
}

impl Bytes {
    fn new() -> Self {
        Self { room: [const { MaybeUninit::uninit() }; MAX_ENTRIES * (MAX_TEXT + 2)], len: 0 }
    }

    fn push(&mut self, bytes: &[u8]) {
        if let Some(room) = self.room.get_mut(self.len..self.len + bytes.len()) {
            room.iter_mut().zip(bytes).for_each(|(place, &byte)| _ = place.write(byte));
            self.len += bytes.len();
        }
    }

    fn push_text(&mut self, text: &str) {
        self.push(text.as_bytes());
        self.push(&[0]);
    }

    /// Gives the value's type.
    fn push_value(&mut self, value: Value<'_>) -> u8 {
        let (kind, bits) = match value {
            Value::I64(value) => (TYPE_I64, value as u64),
            Value::U64(value) => (TYPE_U64, value),
            Value::F64(value) => (TYPE_F64, value.to_bits()),
            Value::Bool(value) => (TYPE_BOOL, value.into()),
            Value::Text(text) => {
                self.push_text(text);
                return TYPE_UTF8;
            }
        };
        self.push(&bits.to_ne_bytes());
        kind
    }

    fn filled(&self) -> &[u8] {
        // SAFETY: these bytes are initialised.
        unsafe { std::slice::from_raw_parts(self.room.as_ptr().cast(), self.len) }
    }
}
