//! Named values on an event.

use core::ffi::CStr;
use core::fmt::{self, Arguments};

use rangemark_os::text::Buffer;

use super::attributes::Payload;
use super::misuse::{self, Misuse};
use super::secrets;

/// The most fields that an event has.
pub(crate) const MAX_FIELDS: usize = 16;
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
    #[inline]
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
pub struct Fields {
    len: usize,
    /// The one after the last field is where a new name is cleaned.
    entries: [Entry; MAX_FIELDS + 1],
}

/// A field. It is public only because `FieldValue` mentions it. All zeroes is a valid one.
#[derive(Clone, Debug)]
#[repr(C)] // A number and a short name then share a cache line.
pub struct Entry {
    kind: Kind,
    /// The value, unless it is text.
    bits: u64,
    name: Buffer<MAX_TEXT>,
    text: Buffer<MAX_TEXT>,
}

/// The type of a value.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
enum Kind {
    Bool = 0,
    U64,
    I64,
    F64,
    Text,
}

impl Entry {
    #[inline]
    fn read(&self) -> (&str, Value<'_>) {
        let value = match self.kind {
            Kind::I64 => Value::I64(self.bits as i64),
            Kind::U64 => Value::U64(self.bits),
            Kind::F64 => Value::F64(f64::from_bits(self.bits)),
            Kind::Bool => Value::Bool(self.bits != 0),
            Kind::Text => Value::Text(self.text.as_str()),
        };
        (self.name.as_str(), value)
    }

    #[inline]
    fn set(&mut self, kind: Kind, bits: u64) {
        (self.kind, self.bits) = (kind, bits);
    }

    fn set_text(&mut self, text: &[u8]) {
        self.kind = Kind::Text;
        self.text.clean(text);
    }

    /// Replaces the value of a field whose name is that of a secret. A flag gives none away.
    #[cold]
    fn hide(&mut self) {
        let is_secret = match self.kind {
            Kind::Bool => false,
            Kind::Text => true,
            _ => secrets::is_secret_number(self.name.as_str().as_bytes()),
        };
        if is_secret {
            self.set_text(secrets::HIDDEN.as_bytes());
        }
    }

    fn set_formatted(&mut self, text: &Arguments<'_>) {
        self.kind = Kind::Text;
        misuse::format(&mut self.text, text);
    }
}

impl Fields {
    pub(crate) const fn new() -> Self {
        const UNUSED: Entry =
            Entry { kind: Kind::Bool, bits: 0, name: Buffer::new(), text: Buffer::new() };
        Self { len: 0, entries: [UNUSED; MAX_FIELDS + 1] }
    }

    /// Adds a field, or replaces the one that has this name. The name and any text are cut at 256
    /// bytes. A seventeenth field is left out, and counted in [`status()`](crate::status()). If the
    /// name [says so](crate::source::is_secret), the value becomes `(secret)`.
    #[inline(always)] // The compiler then cleans a literal name by itself.
    pub fn add(&mut self, name: &(impl AsRef<[u8]> + ?Sized), value: impl FieldValue) {
        if let Some(entry) = self.entry(name.as_ref()) {
            value.store(entry);
            if secrets::is_secret(name.as_ref()) {
                entry.hide();
            }
        }
    }

    /// The entry called `name`, which is added if need be.
    #[inline(always)]
    fn entry(&mut self, name: &[u8]) -> Option<&mut Entry> {
        let (known, [new, ..]) = self.entries.split_at_mut_checked(self.len)? else { return None };
        let name = new.name.clean(name).as_str();
        // The first bytes tell most names apart, and spare a call of `memcmp`.
        let is_it =
            |known: &str| known.as_bytes().first() == name.as_bytes().first() && known == name;
        if let Some(entry) = known.iter_mut().find(|entry| is_it(entry.name.as_str())) {
            return Some(entry);
        }
        if self.len == MAX_FIELDS {
            report_surplus(name);
            return None;
        }
        self.len += 1;
        Some(new)
    }

    /// The names and values, in the order in which they were first added.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Value<'_>)> + Clone {
        self.entries[..self.len].iter().map(Entry::read)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }

    /// Replaces the fields with those that `add` adds, and gives them unless there are none.
    pub(crate) fn replace(&mut self, add: &dyn Fn(&mut Self)) -> Option<&Self> {
        self.clear();
        misuse::contain(|| add(self));
        (!self.is_empty()).then_some(self)
    }

    /// Adds each of `others`.
    pub(crate) fn add_all(&mut self, others: &Self) {
        others.iter().for_each(|(name, value)| self.add(name, value));
    }
}

#[cold]
fn report_surplus(name: &str) {
    Misuse::TooManyFields.report(format_args!("\"{name}\" is left out"));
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
            #[inline]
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
    Arguments<'_> => |value, entry| entry.set_formatted(value);
    char => |value, entry| value.encode_utf8(&mut [0; 4]).store(entry);
    str => |value, entry| value.as_bytes().store(entry);
    CStr => |value, entry| value.to_bytes().store(entry);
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
            #[inline]
            fn store(&self, entry: &mut Entry) {
                (**self).store(entry);
            }
        }
    )+};
}

pointers!(&T, &mut T);

#[cfg(all(feature = "std", not(target_os = "none")))]
const _: () = {
    use std::borrow::{Cow, ToOwned};
    use std::ffi::{CString, OsStr, OsString};
    use std::path::{Path, PathBuf};
    use std::{boxed::Box, rc::Rc, string::String, sync::Arc};

    field_values! {
        String => |value, entry| value.as_bytes().store(entry);
        CString => |value, entry| value.to_bytes().store(entry);
        OsStr, OsString => |value, entry| value.as_encoded_bytes().store(entry);
        Path, PathBuf => |value, entry| value.as_os_str().store(entry);
    }
    pointers!(Box<T>, Rc<T>, Arc<T>, Cow<'_, T>: ToOwned);
};
