//! `rangemark_attributes`, and structs that say how large they are.
#![allow(unsafe_code)]

use std::ffi::c_char;

use rangemark::source::DEFAULT_DOMAIN;
use rangemark::source::Misuse;
use rangemark::source::{self, Annotation};
use rangemark::{Color, Domain, Fields, Range};
use rangemark_nvtx_abi as nvtx_abi;

use crate::fields::Field;
use crate::functions::{Details, Function};
use crate::handles::{CATEGORIES, DOMAINS};
use crate::locations::{self, Place};
use crate::text;

/// New fields go at the end, and zero must mean that they are not set.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Attributes {
    size: u32,
    domain: u32,
    category: u32,
    color: u32,
    name_length: u32,
    /// The types have NVTX's numbers, and the union has its layout.
    payload_type: i32,
    payload: u64,
    // A pointer counts only with its number, which comes later, so a size cannot cut one in half.
    fields: *const Field,
    file: *const c_char,
    function: *const c_char,
    field_count: u32,
    line: u32,
}

const PAYLOAD_END: usize = std::mem::offset_of!(Attributes, payload) + size_of::<u64>();

/// Reads a struct of which the caller knew `size` bytes. The rest is as in `empty`.
///
/// # Safety
///
/// `size` bytes at `from` must be readable, and any bytes must be a valid `T`.
#[inline]
pub(crate) unsafe fn read_sized<T>(from: *const T, size: usize, mut empty: T) -> T {
    if size >= size_of::<T>() {
        // SAFETY: all of it is there.
        return unsafe { from.read_unaligned() };
    }
    // SAFETY: both have `size` bytes.
    unsafe { (&raw mut empty).cast::<u8>().copy_from_nonoverlapping(from.cast(), size) };
    empty
}

/// Calls `send` with the annotation that the arguments of a `_with` function describe.
///
/// # Safety
///
/// Both must be null or what `rangemark.h` asks for.
#[inline(always)]
pub(crate) unsafe fn described<T>(
    name: *const c_char,
    from: *const Attributes,
    send: impl FnOnce(Annotation<'_>) -> T,
) -> T {
    // SAFETY: the caller vouches for it.
    let attributes = unsafe { Attributes::read(from) };
    let name = match attributes.name_length as usize {
        // SAFETY: the name has that length.
        len @ 1.. if !name.is_null() => unsafe {
            std::slice::from_raw_parts(name.cast::<u8>(), len)
        },
        // SAFETY: with no length, it is null or a C string.
        _ => unsafe { text::c_str(name) }.to_bytes(),
    };
    let domain = attributes.domain();
    let annotation =
        match (attributes.line != 0 && shows_locations()).then(|| attributes.place()).flatten() {
            Some(place) => place.annotation(name, domain),
            None => Annotation::new(name).domain(domain),
        };
    attributes.send(annotation, send)
}

/// Like [`described`], for the C++ annotations that have only a name and a location.
///
/// # Safety
///
/// Each text must be null or a C string.
#[inline(never)]
pub(crate) unsafe fn located<T>(
    name: *const c_char,
    file: *const c_char,
    function: *const c_char,
    line: u32,
    send: impl FnOnce(Annotation<'_>) -> T,
) -> T {
    // SAFETY: the caller vouches for it.
    let name = unsafe { text::c_str(name) }.to_bytes();
    // SAFETY: the caller vouches for the file and the function.
    let place = unsafe { locations::find(file, function, line) };
    send(place.map_or(Annotation::new(name), |place| place.annotation(name, &DEFAULT_DOMAIN)))
}

/// A listener that has no place for fields has none for a location, and can skip the look-up.
#[inline]
pub(crate) fn shows_locations() -> bool {
    source::shows_fields()
}

/// The range of `RANGEMARK_FUNCTION()`. See [`Function`] for the three texts.
///
/// # Safety
///
/// Each argument must be null or what `rangemark.h` asks for.
#[inline(always)]
pub(crate) unsafe fn function_range(
    [name, signature, variable]: [*const c_char; 3],
    from: *const Attributes,
) -> Range {
    // SAFETY: the caller vouches for it.
    let attributes = unsafe { Attributes::read(from) };
    // SAFETY: the caller vouches for each of these texts.
    let bytes = |text| unsafe { text::c_str(text) }.to_bytes();
    let (line, domain) = (attributes.line, attributes.domain());
    let site = Function { signature: bytes(signature), line, domain }.site(|| Details {
        name: bytes(name),
        variable: bytes(variable),
        location: attributes.place().map(|place| &place.location),
    });
    let unnamed = || Annotation::new(bytes(name)).domain(domain);
    attributes.send(site.map_or_else(unnamed, Annotation::at), |annotation| annotation.range())
}

impl Attributes {
    // SAFETY: it holds only numbers and raw pointers.
    const EMPTY: Self = unsafe { std::mem::zeroed() };

    /// The only way to get a value that is not empty, so the other methods can trust its pointers.
    ///
    /// # Safety
    ///
    /// `from` must be null or what `rangemark.h` asks for, as long as the result is used.
    #[inline(always)]
    unsafe fn read(from: *const Self) -> Self {
        // SAFETY: the struct begins with its size.
        match unsafe { from.cast::<u32>().as_ref() } {
            None => Self::EMPTY,
            Some(0) => {
                let repair = "attributes of size 0 are left out; start from RANGEMARK_ATTRIBUTES";
                source::report(Misuse::BadHandle, format_args!("{repair}"));
                Self::EMPTY
            }
            // SAFETY: it has that size.
            Some(&size) => unsafe { read_sized(from, size as usize, Self::EMPTY) },
        }
    }

    #[inline]
    fn domain(&self) -> &'static Domain {
        DOMAINS.get(self.domain as usize).unwrap_or(&DEFAULT_DOMAIN)
    }

    #[inline]
    fn place(&self) -> Option<&'static Place> {
        // SAFETY: see `read`.
        unsafe { locations::find(self.file, self.function, self.line) }
    }

    /// Adds all but the domain and the location.
    #[inline(always)]
    fn send<T>(&self, annotation: Annotation<'_>, send: impl FnOnce(Annotation<'_>) -> T) -> T {
        let Self { payload_type, payload, fields, field_count, .. } = *self;
        let add = move |to: &mut Fields| {
            // SAFETY: see `read`.
            for field in unsafe { std::slice::from_raw_parts(fields, field_count as usize) } {
                // SAFETY: whoever made the attributes vouches for their fields.
                unsafe { field.add_to(to) };
            }
        };
        let mut annotation = annotation;
        if field_count != 0 && !fields.is_null() {
            annotation = annotation.fields(&add);
        }
        if let Some(category) = CATEGORIES.get(self.category as usize) {
            annotation = annotation.category(category);
        }
        if self.color != 0 {
            annotation = annotation.color(Color::argb(self.color));
        }
        let as_nvtx = nvtx_abi::Attributes { payload_type, payload, ..nvtx_abi::Attributes::EMPTY };
        let payload = crate::payload::of(&as_nvtx).filter(|_| self.size as usize >= PAYLOAD_END);
        send(payload.map_or(annotation, |payload| annotation.payload(payload)))
    }
}
