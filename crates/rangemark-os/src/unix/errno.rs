//! Guards that keep our system calls from showing in the program.

use std::ffi::c_int;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

/// Restores `errno` when dropped: an annotation may stand between a failed call and its check.
#[derive(Debug)]
pub struct ErrnoGuard(*mut c_int, c_int);

impl ErrnoGuard {
    /// Saves the present value.
    #[allow(clippy::new_without_default, reason = "it is a guard, not a value")]
    pub fn new() -> Self {
        // SAFETY: this call has no precondition.
        let errno = unsafe { super::system::errno_location() };
        // SAFETY: the place is this thread's own.
        Self(errno, unsafe { *errno })
    }
}

impl Drop for ErrnoGuard {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the raw pointer keeps `self` on the thread that owns the place.
        unsafe { *self.0 = self.1 };
    }
}

/// Hides system calls from the program while it lives: `errno` is put back, and a pending
/// `pthread_cancel` waits for a cancellation point of the program's own.
#[derive(Debug)]
pub struct SyscallGuard {
    cancel_state: c_int,
    _errno: ErrnoGuard,
}

impl SyscallGuard {
    /// Starts hiding.
    #[allow(clippy::new_without_default, reason = "it is a guard, not a value")]
    pub fn new() -> Self {
        let mut this = Self { cancel_state: 0, _errno: ErrnoGuard::new() };
        // SAFETY: the place for the old state is writable.
        unsafe { pthread_setcancelstate(super::system::CANCEL_DISABLE, &mut this.cancel_state) };
        this
    }
}

impl Drop for SyscallGuard {
    fn drop(&mut self) {
        // SAFETY: the state is one that the C library gave, and the place is writable.
        unsafe { pthread_setcancelstate(self.cancel_state, &mut 0) };
    }
}
