//! What a program's schemas say about the bytes of its payloads, once they have been checked.
//!
//! Each part is kept once, however often it is registered, and lists are linked so that they take
//! no allocator.

use std::ops::Deref;
use std::ptr;

use rangemark_nvtx_abi::extension::TYPE_LAYOUTS;

/// The most entries in a schema.
pub(super) const MAX_ENTRIES: usize = 64;

/// A part that is kept once, so that its address tells it from all others.
pub(super) struct Kept<T: 'static>(pub(super) &'static T);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    /// These three have their size in bytes.
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    BrainFloat,
    /// A code unit of UTF-8, UTF-16 or UTF-32, by its size in bytes.
    Text(usize),
    /// The handle of a registered string.
    Registered,
    Enum(Enum),
    Struct(Struct),
    /// A value that can be stepped over, with this size, but not shown.
    Opaque(usize),
    /// Not even its size is known.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Enum {
    pub(super) size: usize,
    pub(super) first: Option<Kept<Variant>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Variant {
    pub(super) name: Kept<&'static str>,
    pub(super) value: u64,
    pub(super) is_flag: bool,
    pub(super) next: Option<Kept<Variant>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Struct {
    pub(super) first: Option<Kept<Entry>>,
    /// None if it depends on the values.
    pub(super) size: Option<usize>,
    /// A payload that is shorter than this is not what the schema describes.
    pub(super) least_size: usize,
    /// No entry is aligned to more than this.
    pub(super) align: usize,
    /// How many structs are inside each other here, and how many entries they have in all.
    pub(super) depth: usize,
    pub(super) entry_count: usize,
    /// Whether it gives an event its name, colour or category.
    pub(super) has_attributes: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Entry {
    /// It may be empty.
    pub(super) name: Kept<&'static str>,
    pub(super) kind: Type,
    pub(super) shape: Shape,
    pub(super) role: Role,
    /// None puts it after the entry before it.
    pub(super) offset: Option<usize>,
    pub(super) next: Option<Kept<Entry>>,
}

/// How many values an entry has, and where.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    One,
    Array(usize),
    UpToZero,
    /// As many as the entry with this index says.
    CountedBy(usize),
    /// As many as the payload has room for.
    Rest,
    /// They are elsewhere in memory: at most this many, or else up to a zero.
    Pointer(Option<usize>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Data,
    Hidden,
    Timestamp,
    Message,
    Color,
    Category,
}

impl Type {
    pub(super) const CATEGORY: u64 = 68;
    pub(super) const COLOR: u64 = 69;

    /// The type that NVTX gives this number, from `NVTX_PAYLOAD_ENTRY_TYPE_*`.
    pub(super) fn predefined(id: u64) -> Self {
        let c_size = || TYPE_LAYOUTS[id as usize][0].into();
        match id {
            1..=18 if id % 2 == 1 => Self::Signed(c_size()),
            1..=18 | 22..=27 => Self::Unsigned(c_size()),
            19 | 20 => Self::Float(c_size()),
            21 => Self::Opaque(c_size()),
            32 => Self::Unsigned(1),
            33 | 34 | 45 => Self::Opaque(16),
            42 => Self::Float(2),
            43 | 52 => Self::Float(4),
            44 => Self::Float(8),
            50 => Self::BrainFloat,
            Self::CATEGORY | Self::COLOR | 71 | 73 => Self::Unsigned(4),
            67 | 70 | 72 | 74 => Self::Unsigned(8),
            75 | 76 => Self::Text(1),
            77 => Self::Text(2),
            78 => Self::Text(4),
            80 => Self::Registered,
            _ => Self::Unknown,
        }
    }

    /// Whether an array of the type with this number is a text: `char`, `wchar_t` and their like.
    pub(super) fn is_character(id: u64) -> bool {
        matches!(id, 1 | 24..=27)
    }

    /// Never zero.
    pub(super) fn size(self) -> Option<usize> {
        match self {
            Self::Signed(size)
            | Self::Unsigned(size)
            | Self::Float(size)
            | Self::Text(size)
            | Self::Opaque(size)
            | Self::Enum(Enum { size, .. }) => Some(size),
            Self::BrainFloat => Some(2),
            Self::Registered => Some(size_of::<usize>()),
            Self::Struct(inner) => inner.size,
            Self::Unknown => None,
        }
    }
}

impl Entry {
    /// None if it depends on the values.
    pub(super) fn size(&self) -> Option<usize> {
        match self.shape {
            Shape::One => self.kind.size(),
            Shape::Array(count) => Some(self.kind.size()?.saturating_mul(count)),
            Shape::Pointer(_) => Some(size_of::<usize>()),
            Shape::UpToZero | Shape::CountedBy(_) | Shape::Rest => None,
        }
    }

    pub(super) fn align(&self) -> usize {
        match (self.shape, self.kind) {
            (Shape::Pointer(_), _) => align_of::<usize>(),
            (_, Type::Struct(inner)) => inner.align,
            (_, kind) => kind.size().unwrap_or(1),
        }
    }

    /// Where it begins, if the entry before it ends at `end` and `align` caps its alignment.
    pub(super) fn start(&self, end: Option<usize>, align: usize) -> Option<usize> {
        self.offset.or_else(|| end?.checked_next_multiple_of(self.align().min(align)))
    }
}

impl Struct {
    pub(super) fn entries(self) -> impl Iterator<Item = &'static Entry> {
        std::iter::successors(self.first, |entry| entry.next).map(|entry| entry.0)
    }
}

impl Enum {
    pub(super) fn variants(self) -> impl Iterator<Item = &'static Variant> + Clone {
        std::iter::successors(self.first, |variant| variant.next).map(|variant| variant.0)
    }
}

impl<T> Kept<T> {
    pub(super) fn address(self) -> u64 {
        ptr::from_ref(self.0).addr() as u64
    }
}

impl<T> Clone for Kept<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Kept<T> {}

impl<T> PartialEq for Kept<T> {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl<T> Deref for Kept<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}
