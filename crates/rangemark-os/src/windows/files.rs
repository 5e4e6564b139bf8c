//! Files, opened without allocating.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::windows::io::FromRawHandle;
use std::ptr;

use super::{api, wide};

/// What stands between the parts of a path.
pub const SEPARATOR: u8 = b'\\';
/// The variable that `~` stands for.
pub const HOME: &CStr = c"USERPROFILE";

pub(super) const READ: u32 = 1 << 31;
pub(super) const WRITE: u32 = 1 << 30;
/// Others may read, write and delete a file of ours meanwhile, as on Unix.
pub(super) const SHARE_ALL: u32 = 7;
pub(super) const NEW: u32 = 1;
pub(super) const EXISTING: u32 = 3;

/// How much of `path` names a drive, a share or a root, which cannot be made. Zero if it is relative.
pub fn root_len(path: &[u8]) -> usize {
    let is_separator = |byte: &u8| b"/\\".contains(byte);
    match path {
        // Two names follow, as in `\\server\share` and `\\?\C:`.
        [b'/' | b'\\', b'/' | b'\\', rest @ ..] => {
            2 + rest.split_inclusive(is_separator).take(2).map(<[u8]>::len).sum::<usize>()
        }
        [b'/' | b'\\', ..] => 1,
        [drive, b':', ..] if drive.is_ascii_alphabetic() => path.len().min(3),
        _ => 0,
    }
}

pub(super) fn open(path: &CStr, access: u32, creation: u32) -> io::Result<File> {
    // SAFETY: the path is a wide C string, and the other pointers are optional.
    let handle = wide::with_path(path, |path| unsafe {
        api::CreateFileW(path, access, SHARE_ALL, ptr::null(), creation, 0, ptr::null_mut())
    })?;
    // SAFETY: the handle is new.
    unsafe { own(handle) }
}

/// # Safety
///
/// `handle` must be invalid, or a file that is nobody else's.
pub(super) unsafe fn own(handle: api::Handle) -> io::Result<File> {
    match handle.addr() {
        usize::MAX => Err(io::Error::last_os_error()),
        // SAFETY: the caller vouches for it.
        _ => Ok(unsafe { File::from_raw_handle(handle) }),
    }
}

/// Makes one directory, whose parent exists.
pub fn make_directory(path: &CStr) -> io::Result<()> {
    // SAFETY: the path is a wide C string.
    match wide::with_path(path, |path| unsafe { api::CreateDirectoryW(path, ptr::null()) })? {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Deletes a file, if it can.
pub fn remove(path: &CStr) {
    // SAFETY: the path is a wide C string.
    let _ = wide::with_path(path, |path| unsafe { api::DeleteFileW(path) });
}

/// The start of a small file, trimmed. Empty if it cannot be read.
pub fn read<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let len = open(path, READ, EXISTING).and_then(|mut file| file.read(buffer)).unwrap_or(0);
    buffer[..len].trim_ascii()
}
