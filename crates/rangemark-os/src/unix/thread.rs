//! Facts about this thread.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use super::errno::ErrnoGuard;
use super::system;
pub use super::system::{is_main, niceness, thread_id as id};

/// The system's name for this thread: at most 15 bytes, and on Linux at first that of its creator.
pub fn name(buffer: &mut [u8; 17]) -> &[u8] {
    // SAFETY: the place has that size, which is 16 bytes.
    c_string(buffer, |place, size| unsafe { system::read_thread_name(place, size) })
}

/// The [`name`], unless it is still the one that the program started with.
pub fn given_name(buffer: &mut [u8; 17]) -> Option<&[u8]> {
    Some(name(buffer)).filter(|&name| name != system::first_thread_name())
}

/// Whether Rust's runtime seems to have started this thread. It gives each of its threads a stack
/// for signals, in order to report a stack overflow, and the C library does not.
pub fn is_from_rust() -> bool {
    // SAFETY: it is plain data.
    let mut stack: libc::stack_t = unsafe { std::mem::zeroed() };
    // SAFETY: this only asks, and the place for the answer is writable.
    let is_known = unsafe { libc::sigaltstack(ptr::null(), &mut stack) } == 0;
    is_known && stack.ss_flags & libc::SS_DISABLE == 0
}

/// Whether this thread may be running a signal handler. The system blocks a signal while its handler
/// runs, unless that has `SA_NODEFER`. Then there is no telling, and this says yes.
pub fn is_in_signal_handler() -> bool {
    static CALLS: AtomicU8 = AtomicU8::new(0);
    static HAS_NO_DEFER: AtomicBool = AtomicBool::new(false);
    let _errno = ErrnoGuard::new();
    let flags_of_handler = |signal| {
        // SAFETY: it is plain data.
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        // SAFETY: this only asks, and the place for the answer is writable.
        unsafe { libc::sigaction(signal, ptr::null(), &mut action) };
        (action.sa_sigaction > libc::SIG_IGN).then_some(action.sa_flags)
    };
    let signals = 1..8 * size_of::<libc::sigset_t>().min(8) as i32;
    // Asking about every signal is slow, and handlers seldom change.
    if CALLS.fetch_add(1, Relaxed) == 0 {
        let mut all = signals.clone().filter_map(flags_of_handler);
        HAS_NO_DEFER.store(all.any(|flags| flags & libc::SA_NODEFER != 0), Relaxed);
    }
    // SAFETY: it is plain data.
    let mut blocked = unsafe { std::mem::zeroed() };
    // SAFETY: this only asks, and the place for the answer is writable.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked) };
    // SAFETY: the set is initialised.
    let mut blocked = signals.filter(|&signal| unsafe { libc::sigismember(&blocked, signal) } == 1);
    HAS_NO_DEFER.load(Relaxed) || blocked.any(|signal| flags_of_handler(signal).is_some())
}

/// Has `fill` write a C string, given a place and its size, and returns the string.
pub(super) fn c_string<T>(buffer: &mut [u8], fill: impl FnOnce(*mut c_char, usize) -> T) -> &[u8] {
    buffer.fill(0);
    fill(buffer.as_mut_ptr().cast(), buffer.len() - 1);
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_bytes()
}
