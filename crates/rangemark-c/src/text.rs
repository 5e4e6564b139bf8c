//! Strings from C, which may be null, wide or not UTF-8.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::fmt::{self, Display, Write};

use libc::wchar_t;
use rangemark::source::Annotation;
use rangemark_os::text::Text;

/// What stands for a name that is null, so that its range still opens.
pub(crate) const NULL: &CStr = c"(null)";

/// # Safety
///
/// `text` must be null, or a C string that lasts for `'a`.
pub(crate) unsafe fn c_str<'a>(text: *const c_char) -> &'a CStr {
    // SAFETY: the caller vouches for it.
    if text.is_null() { NULL } else { unsafe { CStr::from_ptr(text) } }
}

/// An annotation that has only this name.
///
/// # Safety
///
/// As for [`c_str`].
pub(crate) unsafe fn annotation<'a>(name: *const c_char) -> Annotation<'a> {
    // SAFETY: the caller vouches for it.
    Annotation::from_c_str(unsafe { c_str(name) })
}

/// Like [`c_str`], where null means that there is no name.
///
/// # Safety
///
/// As for [`c_str`].
pub(crate) unsafe fn optional<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if text.is_null() { b"" } else { unsafe { c_str(text) }.to_bytes() }
}

/// Like [`c_str`], for the rare calls that take a `&str`. It is kept in `buffer`.
///
/// # Safety
///
/// As for [`c_str`].
pub(crate) unsafe fn string(text: *const c_char, buffer: &mut Text) -> &str {
    // SAFETY: the caller vouches for it.
    buffer.clean(unsafe { c_str(text) }.to_bytes()).as_str()
}

/// Shows `bytes` as part of a name.
pub(crate) fn lossy(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        bytes.utf8_chunks().try_for_each(|chunk| {
            f.write_str(chunk.valid())?;
            if chunk.invalid().is_empty() { Ok(()) } else { f.write_char('\u{FFFD}') }
        })
    })
}

/// Calls `f` with as much of `wide` as a name can hold, as a UTF-8 C string. Null stays null.
///
/// # Safety
///
/// `wide` must be null, or end in a zero.
#[inline(never)]
pub(crate) unsafe fn narrowed<T>(wide: *const wchar_t, f: impl FnOnce(*const c_char) -> T) -> T {
    const MAX_BYTES: usize = 4096;
    if wide.is_null() {
        return f(std::ptr::null());
    }
    // SAFETY: the caller vouches for the zero.
    let len = unsafe { libc::wcslen(wide) };
    // SAFETY: that many units come before it.
    let units = unsafe { std::slice::from_raw_parts(wide.cast::<u32>(), len) };
    let (mut bytes, mut end) = ([0; MAX_BYTES + 1], 0);
    for c in units.iter().map(|&unit| char::from_u32(unit).unwrap_or('\u{FFFD}')) {
        let Some(room) = bytes[..MAX_BYTES].get_mut(end..end + c.len_utf8()) else { break };
        end += c.encode_utf8(room).len();
    }
    f(bytes.as_ptr().cast())
}

/// Passes on a key and its value.
///
/// # Safety
///
/// Each must be null or a C string.
pub(crate) unsafe fn metadata(key: *const c_char, value: *const c_char) {
    let [mut one, mut two] = [Text::new(), Text::new()];
    // SAFETY: the caller vouches for it.
    let key = unsafe { string(key, &mut one) };
    // SAFETY: the caller vouches for the value.
    rangemark::source::metadata(key, unsafe { string(value, &mut two) });
}
