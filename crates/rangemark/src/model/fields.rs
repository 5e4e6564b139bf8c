//! Named values on an event.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::fmt::{self, Arguments};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::field_names::{FieldNames, MAX_FIELDS};
use super::key::Key;
use super::misuse::{self, Misuse};
use super::name::Buffer;
use super::payload::Payload;
use crate::os::memory::Zeroed;

/// The most bytes in a field's name, and in its text.
pub(crate) const MAX_TEXT: usize = 256;

/// The value of a field, as a backend gets it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// From any signed integer.
    I64(i64),
    /// From any unsigned integer.
    U64(u64),
    /// From `f64` and `f32`.
    F64(f64),
    /// From `bool`.
    Bool(bool),
    /// At most 256 bytes, with no NUL.
    Text(&'a str),
}

impl From<Payload> for Value<'_> {
    #[inline(always)]
    fn from(payload: Payload) -> Self {
        match payload {
            Payload::U64(value) => Self::U64(value),
            Payload::U32(value) => Self::U64(value.into()),
            Payload::I64(value) => Self::I64(value),
            Payload::I32(value) => Self::I64(value.into()),
            Payload::F64(value) => Self::F64(value),
            Payload::F32(value) => Self::F64(value.into()),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::I64(value) => value.fmt(f),
            Self::U64(value) => value.fmt(f),
            Self::F64(value) => value.fmt(f),
            Self::Bool(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

/// The fields of an event: at most 16, each with a name of its own.
///
/// A source [adds](Self::add) to it, and a backend [reads](Self::iter) it. It holds copies, so it
/// takes about 9 KiB.
///
/// ```
/// use rangemark::{Fields, Value};
///
/// let mut fields = Fields::default();
/// fields.add("status", 200);
/// fields.add("status", 500);
/// assert!(fields.iter().eq([("status", Value::I64(500))]));
/// ```
#[derive(Clone)]
#[repr(C)]
pub struct Fields {
    len: usize,
    /// A bit for the hash of each name, which nearly always spares a search for one that is not here.
    bits: u64,
    /// One more than the index of the field `bytes`, or zero.
    bytes_at: usize,
    entries: [Entry; MAX_FIELDS],
}

/// A field. It is public only because `FieldValue` mentions it.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Entry {
    pub(crate) key: Key,
    /// That of the key.
    pub(crate) hash: u8,
    pub(crate) kind: Kind,
    /// The value, unless it is text.
    pub(crate) bits: u64,
    /// The name, if it has no key.
    long_name: Buffer<MAX_TEXT>,
    text: Buffer<MAX_TEXT>,
}

impl Entry {
    #[inline(always)]
    pub(crate) fn name(&self) -> &str {
        self.key.as_str().unwrap_or_else(|| self.long_name.as_str())
    }

    #[inline(always)]
    pub(crate) fn value(&self) -> Value<'_> {
        match self.kind {
            Kind::I64 => Value::I64(self.bits as i64),
            Kind::U64 => Value::U64(self.bits),
            Kind::F64 => Value::F64(f64::from_bits(self.bits)),
            Kind::Bool => Value::Bool(self.bits != 0),
            Kind::Text => Value::Text(self.text.as_str()),
        }
    }

    #[inline(always)]
    fn set(&mut self, kind: Kind, bits: u64) {
        (self.kind, self.bits) = (kind, bits);
    }

    #[inline]
    fn set_text(&mut self, text: &[u8]) {
        self.kind = Kind::Text;
        self.text.clean(text);
    }
}

/// The type of a value. The whole numbers are in the order in which Perfetto numbers them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub(crate) enum Kind {
    Bool = 0,
    U64,
    I64,
    F64,
    Text,
}

// SAFETY: that is no fields, and each entry is `false` with empty texts.
unsafe impl Zeroed for Fields {}

impl Fields {
    pub(crate) const fn new() -> Self {
        const UNUSED: Entry = {
            let (long_name, text) = (Buffer::new(), Buffer::new());
            Entry { key: Key::NONE, hash: 0, kind: Kind::Bool, bits: 0, long_name, text }
        };
        let entries = [UNUSED; MAX_FIELDS];
        Self { len: 0, bits: 0, bytes_at: 0, entries }
    }

    /// Adds a field, or replaces the one that has this name. The name and any text are cut at 256
    /// bytes. A seventeenth field is left out, and counted in [`status()`](crate::status()).
    #[inline(always)]
    pub fn add(&mut self, name: &(impl AsRef<[u8]> + ?Sized), value: impl FieldValue) {
        let Some((index, counts)) = self.entry(name.as_ref()) else { return };
        if let Some(entry) = self.entries.get_mut(index) {
            value.store(entry);
        }
        // Last, so that the compiler still knows them at the next field, and then needs no checks.
        (self.len, self.bits) = counts;
    }

    /// Replaces all fields: each of the `names` gets the next of the `values`, until either ends.
    #[inline(always)]
    pub fn set(&mut self, names: &FieldNames, values: impl IntoIterator<Item: FieldValue>) {
        let (mut values, mut len) = (values.into_iter(), 0);
        while len < names.len.min(MAX_FIELDS) {
            let Some(value) = values.next() else { break };
            value.store(&mut self.entries[len]);
            (self.entries[len].key, self.entries[len].hash) = names.keys[len];
            len += 1;
        }
        let bytes_at = if names.bytes_at <= len { names.bytes_at } else { 0 };
        (self.len, self.bits, self.bytes_at) = (len, names.bits, bytes_at);
    }

    /// The index for `name`, and what `len` and `bits` are with it.
    #[inline(always)] // A literal name is then checked by the compiler, and costs two stores.
    fn entry(&mut self, name: &[u8]) -> Option<(usize, (usize, u64))> {
        let (Some(key), len @ ..MAX_FIELDS) = (Key::new(name), self.len) else {
            return Some((self.any_entry(name)?, (self.len, self.bits)));
        };
        let (bits, bit) = (self.bits, key.bit());
        if bits & bit != 0 {
            crate::os::cold_path();
            if let Some(index) = self.entries().iter().position(|entry| entry.key == key) {
                return Some((index, (len, bits)));
            }
        }
        if Some(key) == Key::new(b"bytes") {
            self.bytes_at = len + 1;
        }
        (self.entries[len].key, self.entries[len].hash) = (key, key.hash());
        Some((len, (len + 1, bits | bit)))
    }

    /// For a name that is long or in need of cleaning, and for any that comes after the sixteenth.
    #[cold]
    #[inline(never)]
    fn any_entry(&mut self, name: &[u8]) -> Option<usize> {
        let mut clean = Buffer::<MAX_TEXT>::new();
        let name = clean.clean(name).as_str();
        if let Some(index) = self.entries().iter().position(|entry| entry.name() == name) {
            return Some(index);
        }
        let Some(entry) = self.entries.get_mut(self.len) else {
            Misuse::TooManyFields.report(format_args!("\"{name}\" is left out"));
            return None;
        };
        (self.len, entry.key) = (self.len + 1, Key::NONE);
        entry.long_name.clean(name.as_bytes());
        Some(self.len - 1)
    }

    #[inline(always)]
    pub(crate) fn entries(&self) -> &[Entry] {
        // SAFETY: `len` grows only where there is another entry.
        unsafe { self.entries.get_unchecked(..self.len) }
    }

    /// The names and values, in the order in which they were first added.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Value<'_>)> + Clone {
        self.entries().iter().map(|entry| (entry.name(), entry.value()))
    }

    /// The field `bytes`, which totals add up, if it is a whole number and not negative.
    #[inline(always)]
    pub(crate) fn bytes(&self) -> Option<u64> {
        let &Entry { kind, bits, .. } = self.entries.get(self.bytes_at.wrapping_sub(1))?;
        (kind == Kind::U64 || (kind == Kind::I64 && bits as i64 >= 0)).then_some(bits)
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        (self.len, self.bits, self.bytes_at) = (0, 0, 0);
    }

    /// Replaces the fields with those that `add` adds, and gives them unless there are none.
    #[inline(always)]
    pub(crate) fn replace(&mut self, add: &(impl Fn(&mut Self) + ?Sized)) -> Option<&Self> {
        misuse::contain(
            #[inline(always)]
            || {
                self.clear();
                add(self);
            },
        );
        (!self.is_empty()).then_some(self)
    }

    /// Adds each of `others`.
    pub(crate) fn add_all(&mut self, others: &Self) {
        others.iter().for_each(|(name, value)| self.add(name, value));
    }
}

impl Default for Fields {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// What a field can be made from: an integer, a float, a `bool`, text, a path, or a reference to one.
///
/// For any other type, use `format_args!("{value:?}")`. Formatting stops at the 256th byte.
#[diagnostic::on_unimplemented(
    note = "a field is a number, a bool or text; for others, use `format_args!(\"{{:?}}\", value)`"
)]
pub trait FieldValue {
    #[doc(hidden)]
    fn store(&self, entry: &mut Entry);
}

macro_rules! field_values {
    ($($($type:ty),+ => |$value:ident, $entry:ident| $store:expr;)+) => {$($(
        impl FieldValue for $type {
            #[inline(always)]
            fn store(&self, $entry: &mut Entry) {
                let $value = self;
                $store;
            }
        }
    )+)+};
}

field_values! {
    i8, i16, i32, i64, isize => |value, entry| entry.set(Kind::I64, *value as u64);
    u64 => |value, entry| entry.set(Kind::U64, *value);
    u8, u16, u32, usize => |value, entry| (*value as u64).store(entry);
    f64 => |value, entry| entry.set(Kind::F64, value.to_bits());
    f32 => |value, entry| f64::from(*value).store(entry);
    bool => |value, entry| entry.set(Kind::Bool, (*value).into());
    i128, u128 => |value, entry| match (i64::try_from(*value), u64::try_from(*value)) {
        (Ok(signed), _) => signed.store(entry),
        (_, Ok(unsigned)) => unsigned.store(entry),
        _ => format_args!("{value}").store(entry),
    };
    [u8] => |value, entry| entry.set_text(value);
    Arguments<'_> => |value, entry| (entry.kind, _) = (Kind::Text, entry.text.format(value));
    char => |value, entry| value.encode_utf8(&mut [0; 4]).store(entry);
    str, String => |value, entry| value.as_bytes().store(entry);
    CStr, CString => |value, entry| value.to_bytes().store(entry);
    OsStr, OsString => |value, entry| value.as_encoded_bytes().store(entry);
    Path, PathBuf => |value, entry| value.as_os_str().store(entry);
    Value<'_> => |value, entry| match value {
        Value::I64(value) => value.store(entry),
        Value::U64(value) => value.store(entry),
        Value::F64(value) => value.store(entry),
        Value::Bool(value) => value.store(entry),
        Value::Text(value) => value.store(entry),
    };
}

macro_rules! pointers {
    ($($pointer:ty $(: $bound:ident)?),+) => {$(
        impl<T: FieldValue + ?Sized $(+ $bound)?> FieldValue for $pointer {
            #[inline(always)]
            fn store(&self, entry: &mut Entry) {
                (**self).store(entry);
            }
        }
    )+};
}

pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>, Cow<'_, T>: ToOwned);
