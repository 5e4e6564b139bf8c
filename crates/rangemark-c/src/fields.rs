//! `rangemark_field`.
#![allow(unsafe_code)]

use std::ffi::c_char;

use rangemark::source::{self, Misuse};
use rangemark::{Fields, Value};
use rangemark_os::text::Text;

use crate::text;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Field {
    name: *const c_char,
    kind: i32,
    text_length: u32,
    value: Bits,
}

#[derive(Clone, Copy)]
#[repr(C)]
union Bits {
    number: u64,
    text: *const c_char,
}

const INT: i32 = 1;
const UINT: i32 = 2;
const FLOAT: i32 = 3;
const BOOL: i32 = 4;
const TEXT: i32 = 5;

/// All that a field keeps of a text, and the rest of a last character.
const MAX_TEXT: usize = 256 + 3;

impl Field {
    /// Calls `add` with the name and the value, unless no listener shows fields, or the type is unknown.
    ///
    /// # Safety
    ///
    /// The field must be what `rangemark.h` asks for.
    pub(crate) unsafe fn read(self, add: impl FnOnce(&[u8], Value<'_>)) {
        if !source::shows_fields() {
            return;
        }
        // SAFETY: each type but text sets all of the number.
        let number = || unsafe { self.value.number };
        let mut buffer = Text::new();
        let value = match self.kind {
            INT => Value::I64(number() as i64),
            UINT => Value::U64(number()),
            FLOAT => Value::F64(f64::from_bits(number())),
            BOOL => Value::Bool(number() != 0),
            // SAFETY: the caller vouches for it.
            TEXT => Value::Text(buffer.clean(unsafe { self.text() }).as_str()),
            kind => {
                let repair = format_args!("a field of type {kind} is left out");
                return source::report(Misuse::BadHandle, repair);
            }
        };
        // SAFETY: the caller vouches for the name.
        add(unsafe { text::c_str(self.name) }.to_bytes(), value);
    }

    /// # Safety
    ///
    /// As for [`read`](Self::read).
    pub(crate) unsafe fn add_to(self, fields: &mut Fields) {
        // SAFETY: the caller vouches for it.
        unsafe { self.read(|name, value| fields.add(name, value)) };
    }

    /// The start of the text. The rest of a huge one is not even measured.
    ///
    /// # Safety
    ///
    /// It must be a valid field of text, which lasts for `'a`.
    unsafe fn text<'a>(self) -> &'a [u8] {
        // SAFETY: this type sets the pointer.
        let text = unsafe { self.value.text };
        let len = match self.text_length as usize {
            _ if text.is_null() => return text::NULL.to_bytes(),
            // SAFETY: with no length, it is a C string.
            0 => unsafe { libc::strnlen(text, MAX_TEXT) },
            len => len.min(MAX_TEXT),
        };
        // SAFETY: the text has at least that length.
        unsafe { std::slice::from_raw_parts(text.cast(), len) }
    }
}
