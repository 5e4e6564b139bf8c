//! Facts about this process and this thread.

use std::ffi::{CStr, c_char, c_int};
use std::{fmt, io, ptr};

use super::system;
pub(crate) use super::system::{
    given_thread_name, image_id, is_main_thread, program_name, thread_id, thread_name,
};
use crate::os::show;

/// Whether Rust's runtime seems to have started this thread. It gives each of its threads a stack
/// for signals, in order to report a stack overflow, and the C library does not.
pub(crate) fn is_rust_thread() -> bool {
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

pub(crate) fn current_directory(buffer: &mut [u8]) -> &[u8] {
    // SAFETY: the place has that size.
    c_string(buffer, |place, size| unsafe { libc::getcwd(place, size) })
}

pub(crate) fn host_name(buffer: &mut [u8; 66]) -> &[u8] {
    // SAFETY: the place has that size.
    c_string(buffer, |place, size| unsafe { libc::gethostname(place, size) })
}

/// The size past which writing a file would raise SIGXFSZ.
pub(crate) fn file_size_limit() -> u64 {
    // SAFETY: the place is writable.
    limit(|place| unsafe { system::getrlimit(libc::RLIMIT_FSIZE, place) })
}

/// Whether there is no `ulimit -v`.
pub(super) fn address_space_is_unlimited() -> bool {
    // SAFETY: the place is writable.
    limit(|place| unsafe { system::getrlimit(libc::RLIMIT_AS, place) }) == u64::MAX
}

fn limit(read: impl FnOnce(&mut system::rlimit) -> c_int) -> u64 {
    let mut limit = system::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    read(&mut limit);
    limit.rlim_cur
}

/// Shows `error`, which its own `Display` would allocate for.
pub(crate) fn explain(error: &io::Error) -> impl fmt::Display {
    show::with(|f| {
        let (number, mut buffer) = (error.raw_os_error().unwrap_or(libc::EIO), [0; 96]);
        // SAFETY: the place has that size.
        let text =
            c_string(&mut buffer, |place, size| unsafe { libc::strerror_r(number, place, size) });
        write!(f, "{}", show::lossy(text))
    })
}
