//! Environment variables, read without allocating.

use std::ffi::CStr;

use super::errno::ErrnoGuard;
use super::mapping::{map, unmap};
use super::{api, wide};
use crate::memory;

/// A variable that is set and not empty. It is a copy that is never freed: call this at start-up,
/// not for each event.
pub fn variable(name: &CStr) -> Option<&'static CStr> {
    let _errno = ErrnoGuard::new();
    let mut buffer = [0; 64];
    let name = wide::encode(name.to_bytes(), &mut buffer).as_ptr();
    // SAFETY: the name is a wide C string, and with no room this only measures.
    let room = unsafe { api::GetEnvironmentVariableW(name, std::ptr::null_mut(), 0) };
    // Each unit takes two bytes, and up to three more as UTF-8.
    let (units, bytes) = (Some(room as usize).filter(|&room| room > 1)?, 5 * room as usize);
    let pages = map(bytes)?;
    // SAFETY: the pages have that room.
    let len = unsafe { api::GetEnvironmentVariableW(name, pages.as_ptr().cast(), room) } as usize;
    // SAFETY: they are ours alone, aligned and zeroed.
    let value = unsafe { std::slice::from_raw_parts(pages.as_ptr().cast(), len.min(units)) };
    // SAFETY: the rest of the pages is ours alone too, and does not overlap the value.
    let text = unsafe {
        std::slice::from_raw_parts_mut(pages.as_ptr().wrapping_add(2 * units), 3 * units)
    };
    let copy = memory::keep_bytes(wide::decode(value, text).to_bytes_with_nul());
    // SAFETY: nothing refers to the pages any more.
    unsafe { unmap(pages, bytes) };
    CStr::from_bytes_with_nul(copy?).ok().filter(|value| !value.is_empty())
}

/// A variable that names a file to load or write.
pub fn path_variable(name: &CStr) -> Option<&'static CStr> {
    variable(name)
}

/// Whether there is a file or directory at `path`, such as one of settings.
pub fn file_exists(path: &CStr) -> bool {
    // SAFETY: the path is a wide C string.
    let attributes = wide::with_path(path, |path| unsafe { api::GetFileAttributesW(path) });
    attributes.is_ok_and(|attributes| attributes != u32::MAX)
}
