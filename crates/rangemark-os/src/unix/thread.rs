//! Facts about this thread.

use std::ffi::{CStr, c_char};
use std::ptr;

use super::system;
pub use super::system::{is_main, thread_id as id};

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

/// Has `fill` write a C string, given a place and its size, and returns the string.
pub(super) fn c_string<T>(buffer: &mut [u8], fill: impl FnOnce(*mut c_char, usize) -> T) -> &[u8] {
    buffer.fill(0);
    fill(buffer.as_mut_ptr().cast(), buffer.len() - 1);
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_bytes()
}
