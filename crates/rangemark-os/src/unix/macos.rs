//! What only macOS does this way. `linux.rs` has the same names, and says what they are for.

use std::ffi::{c_char, c_int, c_void};

pub(super) use libc::{__error as errno_location, fstat, stat};

pub(super) const CANCEL_DISABLE: c_int = 0;
pub(super) const WIPE_ON_FORK: Option<c_int> = None;
pub(super) const NO_HUGE_PAGES: Option<c_int> = None;

unsafe extern "C" {
    safe fn issetugid() -> c_int;
    safe fn pthread_main_np() -> c_int;
    safe fn pthread_self() -> libc::pthread_t;
    safe fn _NSGetMachExecuteHeader() -> *const c_void;
}

pub(super) fn is_privileged() -> bool {
    issetugid() != 0
}

pub(super) fn address_in_program() -> *const c_void {
    _NSGetMachExecuteHeader()
}

/// The kernel's id of this thread.
pub fn thread_id() -> u32 {
    let mut id = 0;
    // SAFETY: the thread lives, and the place is writable.
    unsafe { libc::pthread_threadid_np(pthread_self(), &mut id) };
    id as u32
}

/// Whether this is the thread that the process began with.
pub fn is_main() -> bool {
    pthread_main_np() == 1
}

/// The same for all threads, since the kernel lends its priority to the holder of a lock.
pub fn niceness() -> i32 {
    0
}

pub(super) fn first_thread_name() -> &'static [u8] {
    b""
}

/// # Safety
///
/// `place` must have room for `size` bytes.
pub(super) unsafe fn read_thread_name(place: *mut c_char, size: usize) {
    // SAFETY: the thread lives, and the place has that size.
    unsafe { libc::pthread_getname_np(pthread_self(), place, size) };
}

/// SIGPIPE goes to any thread here, so it is turned off for the descriptor, and not blocked.
pub(super) fn without_signals(write: impl FnOnce() -> isize) {
    const SET_NO_SIGPIPE: c_int = 73;
    const GET_NO_SIGPIPE: c_int = 74;
    // SAFETY: these two commands only read and set a flag.
    let control = |command, flag: c_int| unsafe { libc::fcntl(libc::STDERR_FILENO, command, flag) };
    let before = control(GET_NO_SIGPIPE, 0);
    control(SET_NO_SIGPIPE, 1);
    write();
    control(SET_NO_SIGPIPE, before);
}
