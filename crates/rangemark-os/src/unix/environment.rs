//! The program's environment, read without std's lock and allocation.

use std::ffi::CStr;

use crate::memory;

/// A variable that is set and not empty. It is a copy, since `setenv` may free the original, and
/// the copy is never freed: call this at start-up, not for each event.
pub fn variable(name: &CStr) -> Option<&'static CStr> {
    // SAFETY: the name is a C string. Changing the environment meanwhile is unsafe for the changer.
    let value = unsafe { libc::getenv(name.as_ptr()) };
    // SAFETY: a value that is not null is a C string.
    let value = (!value.is_null()).then(|| unsafe { CStr::from_ptr(value) });
    let copy = memory::keep_bytes(value.filter(|value| !value.is_empty())?.to_bytes_with_nul())?;
    CStr::from_bytes_with_nul(copy).ok()
}

/// A variable that names a file to load or write. A set-user-id program does not obey those.
pub fn path_variable(name: &CStr) -> Option<&'static CStr> {
    variable(name).filter(|_| !super::system::is_privileged())
}

/// Whether there is a file or directory at `path`, such as one of settings.
pub fn file_exists(path: &CStr) -> bool {
    // SAFETY: the path is a C string.
    unsafe { libc::access(path.as_ptr(), libc::F_OK) == 0 }
}
