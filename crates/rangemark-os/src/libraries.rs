//! The list of the loaded libraries. Unlike the rest of this crate, it allocates.
#![allow(unsafe_code)]

use std::ffi::CString;

use crate::loader::Library;

/// The loaded files, in order. They are copied out, since the callback must not use the loader.
#[cfg(target_os = "linux")]
pub fn files() -> Vec<CString> {
    use std::ffi::{CStr, c_int, c_void};

    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record.
        let name = unsafe { (*info).dlpi_name };
        // SAFETY: this is the vector below.
        let files = unsafe { &mut *files.cast::<Vec<CString>>() };
        // SAFETY: a name that is not null is a C string.
        files.extend((!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.into()));
        0
    }
    let mut files = Vec::new();
    // SAFETY: `add` gets the vector that it expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
}

/// No files: only on Linux does rangemark look among them.
#[cfg(not(target_os = "linux"))]
pub fn files() -> Vec<CString> {
    Vec::new()
}

/// A loaded library whose file name begins with `start`.
pub fn named(start: &str) -> Option<Library> {
    let is_it = |path: &&CString| {
        let name = path.to_bytes().rsplit(|&byte| byte == b'/').next();
        name.is_some_and(|name| name.starts_with(start.as_bytes()))
    };
    Library::loaded(files().iter().find(is_it)?)
}
