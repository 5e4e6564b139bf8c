//! Facts about this process.

use std::ffi::c_int;
use std::{fmt, io};

use super::thread::c_string;
use crate::text;

cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        use libc::{getrlimit64 as getrlimit, rlimit64 as rlimit};
    } else {
        use libc::{getrlimit, rlimit};
    }
}

/// The working directory. It is empty if it does not fit `buffer`.
pub fn current_directory(buffer: &mut [u8]) -> &[u8] {
    // SAFETY: the place has that size.
    c_string(buffer, |place, size| unsafe { libc::getcwd(place, size) })
}

/// The name of this machine.
pub fn host_name(buffer: &mut [u8; 66]) -> &[u8] {
    // SAFETY: the place has that size.
    c_string(buffer, |place, size| unsafe { libc::gethostname(place, size) })
}

/// The size past which writing a file would raise SIGXFSZ.
pub fn file_size_limit() -> u64 {
    // SAFETY: the place is writable.
    limit(|place| unsafe { getrlimit(libc::RLIMIT_FSIZE, place) })
}

/// Whether there is no `ulimit -v`.
pub(super) fn address_space_is_unlimited() -> bool {
    // SAFETY: the place is writable.
    limit(|place| unsafe { getrlimit(libc::RLIMIT_AS, place) }) == u64::MAX
}

fn limit(read: impl FnOnce(&mut rlimit) -> c_int) -> u64 {
    let mut limit = rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    read(&mut limit);
    limit.rlim_cur
}

/// Shows `error`, which its own `Display` would allocate for.
pub fn explain(error: &io::Error) -> impl fmt::Display {
    text::from_fn(|f| {
        let (number, mut buffer) = (error.raw_os_error().unwrap_or(libc::EIO), [0; 96]);
        // SAFETY: the place has that size.
        let text =
            c_string(&mut buffer, |place, size| unsafe { libc::strerror_r(number, place, size) });
        write!(f, "{}", text::lossy(text))
    })
}
