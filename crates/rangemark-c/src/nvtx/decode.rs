//! From the bytes of a payload to named values. Any bytes are safe with any type.
#![deny(unsafe_code)]

use std::fmt::{self, Display, Write};

use rangemark::Value;
use rangemark_os::text::Text;

use super::layout::{Entry, Enum, MAX_ENTRIES, Role, Shape, Struct, Type};
use super::{memory, strings};

/// More elements than this would not fit into a field's text.
const MAX_SHOWN: usize = 128;

/// The most bytes that are read behind a pointer: a field's text, even in UTF-32.
const MAX_FOLLOWED: usize = 1024;

pub(super) type Visit<'a> = &'a mut dyn FnMut(&str, Role, Value<'_>);

/// Calls `visit` for each value that can be read, and says whether that was all of them.
pub(super) fn decode(kind: Type, bytes: &[u8], visit: Visit<'_>) -> bool {
    let (name, text) = (&mut Text::new(), &mut Text::new());
    let mut decoder = Decoder { visit, name, text, is_whole: true };
    let is_read = match kind {
        Type::Struct(whole) => {
            decoder.structure(whole, bytes, None);
            true
        }
        // With no schema, a payload is as many values as it has room for.
        _ => {
            let shape = if kind.size() == Some(bytes.len()) { Shape::One } else { Shape::Rest };
            let path = Path { parent: None, name: "payload", index: 0, role: Role::Data };
            decoder.entry((kind, shape), bytes, &path, &[]).is_some()
        }
    };
    is_read && decoder.is_whole
}

struct Decoder<'a, 'b> {
    visit: Visit<'b>,
    name: &'a mut Text,
    text: &'a mut Text,
    is_whole: bool,
}

/// An entry, and the structs that it is in. It shows as `outer.inner`.
struct Path<'a> {
    parent: Option<&'a Path<'a>>,
    name: &'a str,
    index: usize,
    role: Role,
}

impl Decoder<'_, '_> {
    /// Gives how many bytes it takes, if that is known.
    fn structure(
        &mut self,
        whole: Struct,
        bytes: &[u8],
        parent: Option<&Path<'_>>,
    ) -> Option<usize> {
        if bytes.len() < whole.least_size {
            self.is_whole = false;
            return None;
        }
        // Each entry's value as the length of a later one.
        let mut counts = [None; MAX_ENTRIES];
        let mut end = Some(0);
        for (index, entry) in whole.entries().enumerate() {
            let &Entry { name, kind, shape, role, .. } = entry;
            let is_in_hidden = parent.is_some_and(|parent| parent.role == Role::Hidden);
            let role = if is_in_hidden { Role::Hidden } else { role };
            let path = Path { parent, name: name.0, index, role };
            end = entry.start(end, whole.align).and_then(|start| {
                let bytes = bytes.get(start..)?;
                let size = self.entry((kind, shape), bytes, &path, &counts)?;
                counts[index] = count(kind, bytes).filter(|_| shape == Shape::One);
                start.checked_add(size)
            });
            self.is_whole &= end.is_some();
        }
        whole.size.or(end)
    }

    /// Reads what `bytes` begin with, and gives its size, if that is known.
    fn entry(
        &mut self,
        (kind, shape): (Type, Shape),
        bytes: &[u8],
        path: &Path<'_>,
        counts: &[Option<u32>],
    ) -> Option<usize> {
        let kind = if shape == Shape::One { kind } else { unwrapped(kind) };
        let (count, terminator) = match (kind, shape) {
            (Type::Struct(inner), Shape::One) => return self.structure(inner, bytes, Some(path)),
            (_, Shape::Pointer(most)) => {
                let address = bytes.first_chunk().map(|&bytes| usize::from_ne_bytes(bytes))?;
                self.follow(kind, address, most, path);
                return Some(size_of::<usize>());
            }
            (_, Shape::One) => (1, 0),
            (_, Shape::Array(count)) => (count, 0),
            (_, Shape::CountedBy(index)) => ((*counts.get(index)?)? as usize, 0),
            (_, Shape::Rest) => (bytes.len() / kind.size()?, 0),
            (_, Shape::UpToZero) => (bytes.chunks_exact(kind.size()?).position(is_zero)?, 1),
        };
        let size = kind.size()?;
        self.values(kind, bytes.get(..count.checked_mul(size)?)?, shape == Shape::One, path);
        Some((count + terminator) * size)
    }

    /// Reads the text that a pointer leads to. The pointer may be anything.
    #[inline(never)]
    fn follow(&mut self, kind: Type, address: usize, most: Option<usize>, path: &Path<'_>) {
        if address == 0 || path.role == Role::Hidden {
            return;
        }
        let Type::Text(size) = kind else { return self.is_whole = false };
        let wanted = most.map_or(MAX_FOLLOWED, |most| most.saturating_mul(size).min(MAX_FOLLOWED));
        match memory::read(address, &mut [0; MAX_FOLLOWED][..wanted]) {
            Some(bytes) => self.values(kind, bytes, false, path),
            None => self.is_whole = false,
        }
    }

    /// Visits one value, or an array of them as a text.
    fn values(&mut self, kind: Type, bytes: &[u8], is_one: bool, path: &Path<'_>) {
        // JAX leaves a name that it does not have null.
        if path.role == Role::Hidden || (matches!(kind, Type::Registered) && is_zero(bytes)) {
            return;
        }
        let each = bytes.chunks_exact(kind.size().unwrap_or(1)).take(MAX_SHOWN);
        let each = each.map(|bytes| scalar(kind, bytes));
        let value = match kind {
            Type::Text(1) => {
                let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
                Some(Value::Text(self.text.clean(text).as_str()))
            }
            Type::Text(size) => {
                Some(Value::Text(self.text.format(&format_args!("{}", wide(bytes, size))).as_str()))
            }
            Type::Enum(names) if is_one => match flags(names, bits(bytes)) {
                Some(flags) => {
                    Some(Value::Text(self.text.format(&format_args!("{flags}")).as_str()))
                }
                None => scalar(kind, bytes),
            },
            _ if is_one => scalar(kind, bytes),
            _ if each.clone().all(|value| value.is_some()) => {
                let list = joined(each.flatten(), ", ");
                Some(Value::Text(self.text.format(&format_args!("[{list}]")).as_str()))
            }
            _ => None,
        };
        let name = match path {
            Path { parent: None, name, .. } if !name.is_empty() => name,
            _ => self.name.format(&format_args!("{path}")).as_str(),
        };
        match value {
            Some(value) => (self.visit)(name, path.role, value),
            None => self.is_whole = false,
        }
    }
}

/// The type of an array's elements. NVIDIA's Python package wraps each in a struct of one entry.
fn unwrapped(kind: Type) -> Type {
    let Type::Struct(wrapper) = kind else { return kind };
    let only = wrapper.entries().next().filter(|_| wrapper.entries().count() == 1);
    let only = only.filter(|it| it.shape == Shape::One && it.kind.size() == kind.size());
    only.map_or(kind, |entry| entry.kind)
}

/// The value that `bytes` are, which have the size of `kind`.
fn scalar(kind: Type, bytes: &[u8]) -> Option<Value<'static>> {
    let float = |bits: u64| Value::F64(f32::from_bits(bits as u32).into());
    Some(match kind {
        Type::Unsigned(_) => Value::U64(bits(bytes)),
        Type::Signed(size) => {
            Value::I64((bits(bytes) << (64 - 8 * size)) as i64 >> (64 - 8 * size))
        }
        Type::Float(2) => Value::F64(half(bits(bytes))),
        Type::Float(4) => float(bits(bytes)),
        Type::Float(_) => Value::F64(f64::from_bits(bits(bytes))),
        Type::BrainFloat => float(bits(bytes) << 16),
        Type::Registered => Value::Text(strings::find(bits(bytes) as usize)?),
        Type::Enum(names) => match names.variants().find(|variant| variant.value == bits(bytes)) {
            // NVTX has no bool, so rangemark sends this enum in its place.
            Some(variant)
                if names.variants().map(|variant| *variant.name).eq(["false", "true"]) =>
            {
                Value::Bool(*variant.name == "true")
            }
            Some(variant) => Value::Text(variant.name.0),
            None => Value::U64(bits(bytes)),
        },
        Type::Text(_) | Type::Struct(_) | Type::Opaque(_) | Type::Unknown => return None,
    })
}

/// The integer that `bytes` begin with, as a length.
fn count(kind: Type, bytes: &[u8]) -> Option<u32> {
    match kind {
        Type::Signed(size) | Type::Unsigned(size) => match scalar(kind, bytes.get(..size)?)? {
            Value::I64(count) => count.max(0).try_into().ok(),
            _ => bits(&bytes[..size]).try_into().ok(),
        },
        _ => None,
    }
}

/// The unsigned integer of up to eight bytes.
fn bits(bytes: &[u8]) -> u64 {
    let add = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    if cfg!(target_endian = "big") { bytes.iter().fold(0, add) } else { bytes.iter().rfold(0, add) }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// An IEEE 754 float of 16 bits.
fn half(bits: u64) -> f64 {
    let (exponent, fraction) = ((bits >> 10 & 0x1F) as i32, (bits & 0x3FF) as f64);
    let magnitude = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

/// Shows `value` as `A | B`, if it is two or more of the flags and nothing else.
fn flags(names: Enum, value: u64) -> Option<impl Display> {
    let set = names
        .variants()
        .filter(move |flag| flag.is_flag && flag.value != 0 && flag.value & !value == 0);
    let is_named = names.variants().any(|variant| variant.value == value);
    let is_covered = set.clone().fold(0, |all, flag| all | flag.value) == value;
    (value != 0 && is_covered && !is_named).then(|| joined(set.map(|flag| flag.name.0), " | "))
}

fn joined(items: impl Iterator<Item: Display> + Clone, between: &str) -> impl Display {
    fmt::from_fn(move |f| {
        let mut items = items.clone().enumerate();
        items.try_for_each(|(index, item)| {
            write!(f, "{}{item}", if index == 0 { "" } else { between })
        })
    })
}

/// Shows UTF-16 or UTF-32, by the `size` of a unit, up to a zero.
fn wide(bytes: &[u8], size: usize) -> impl Display {
    fmt::from_fn(move |f| {
        let mut units =
            bytes.chunks_exact(size).map(|unit| bits(unit) as u32).take_while(|&unit| unit != 0);
        let mut show = |c: Option<char>| f.write_char(c.unwrap_or(char::REPLACEMENT_CHARACTER));
        match size {
            2 => char::decode_utf16(units.map(|unit| unit as u16)).try_for_each(|c| show(c.ok())),
            _ => units.try_for_each(|unit| show(char::from_u32(unit))),
        }
    })
}

impl Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parent.map_or(Ok(()), |parent| write!(f, "{parent}."))?;
        if self.name.is_empty() {
            write!(f, "entry {}", self.index)
        } else {
            f.write_str(self.name)
        }
    }
}
