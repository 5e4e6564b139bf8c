//! Guards that keep our system calls from showing in the program.

use std::ffi::c_int;

use super::api;

/// Restores `errno` and the last error when dropped: an annotation may stand between a failed call
/// and its check.
#[derive(Debug)]
pub struct ErrnoGuard {
    last_error: u32,
    place: *mut c_int,
    errno: c_int,
}

impl ErrnoGuard {
    /// Saves the present values.
    #[allow(clippy::new_without_default, reason = "it is a guard, not a value")]
    pub fn new() -> Self {
        let (last_error, place) = (api::GetLastError(), api::_errno());
        // SAFETY: the place is this thread's own.
        Self { last_error, place, errno: unsafe { *place } }
    }
}

impl Drop for ErrnoGuard {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the raw pointer keeps `self` on the thread that owns the place.
        unsafe { *self.place = self.errno };
        api::SetLastError(self.last_error);
    }
}

/// Threads cannot be cancelled here, so there is no more to hide.
pub type SyscallGuard = ErrnoGuard;
