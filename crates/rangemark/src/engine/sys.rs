//! The few system services that annotations need, without std's locks and allocations.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::fmt::{self, Arguments, Write};

use super::text::Text;

/// An environment variable that is set and not empty. Copy what must outlive start-up.
pub(crate) fn variable(name: &CStr) -> Option<&'static CStr> {
    // SAFETY: the name is a C string. Changing the environment meanwhile is unsafe for the changer.
    let value = unsafe { libc::getenv(name.as_ptr()) };
    // SAFETY: a value that is not null is a C string.
    (!value.is_null()).then(|| unsafe { CStr::from_ptr(value) }).filter(|value| !value.is_empty())
}

/// A variable that names a file to load or write. A set-user-id program does not obey those.
pub(crate) fn path_variable(name: &CStr) -> Option<&'static CStr> {
    // SAFETY: this only reads a number.
    variable(name).filter(|_| unsafe { libc::getauxval(libc::AT_SECURE) } == 0)
}

pub(crate) fn file_exists(path: &CStr) -> bool {
    // SAFETY: the path is a C string.
    unsafe { libc::access(path.as_ptr(), libc::F_OK) == 0 }
}

/// The kernel's id of this thread.
pub(crate) fn thread_id() -> u32 {
    // SAFETY: this call takes no argument and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Shows bytes from outside as text on one line, with no terminal escapes.
pub(crate) fn lossy(bytes: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        Text::new().cleaned(bytes).chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => f.write_char(c),
        })
    })
}

/// Prints `rangemark: message` on stderr.
#[cold]
pub(crate) fn warn(message: Arguments<'_>) {
    print(format_args!("rangemark: {message}"));
}

/// Prints on stderr in one write, so that the lines of threads and ranks do not mix.
pub(super) fn print(message: Arguments<'_>) {
    let _errno = KeepErrno::new();
    let mut text = Text::new();
    let _ = text.write_fmt(message);
    let parts = [text.as_str(), "\n"]
        .map(|part| libc::iovec { iov_base: part.as_ptr().cast_mut().cast(), iov_len: part.len() });
    // SAFETY: both parts are readable for their lengths.
    without_signals(|| unsafe { libc::writev(libc::STDERR_FILENO, parts.as_ptr(), 2) });
}

/// Runs a `write`, which must not kill the program if it meets a closed pipe or `ulimit -f`.
fn without_signals(write: impl FnOnce() -> isize) {
    let set_of = |signals: &[c_int]| {
        // SAFETY: on Linux, all zeroes is the empty set.
        let mut set = unsafe { std::mem::zeroed() };
        // SAFETY: the set is initialised.
        signals.iter().for_each(|&signal| _ = unsafe { libc::sigaddset(&mut set, signal) });
        set
    };
    let (blocked, mut before) = (set_of(&[libc::SIGPIPE, libc::SIGXFSZ]), set_of(&[]));
    // SAFETY: both sets are initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before) };
    let raised = match (write(), std::io::Error::last_os_error().raw_os_error()) {
        (..0, Some(libc::EPIPE)) => set_of(&[libc::SIGPIPE]),
        (..0, Some(libc::EFBIG)) => set_of(&[libc::SIGXFSZ]),
        _ => set_of(&[]),
    };
    // SAFETY: it is plain data, and means no time at all.
    let at_once = unsafe { std::mem::zeroed() };
    // SAFETY: the set and the time are initialised, and the information is optional.
    unsafe { libc::sigtimedwait(&raised, std::ptr::null_mut(), &at_once) };
    // SAFETY: the set is initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
}

/// Restores `errno` when dropped: an annotation may stand between a failed call and its check.
pub(crate) struct KeepErrno(*mut c_int, c_int);

impl KeepErrno {
    pub(crate) fn new() -> Self {
        // SAFETY: this call has no precondition.
        let errno = unsafe { libc::__errno_location() };
        // SAFETY: the place is this thread's own.
        Self(errno, unsafe { *errno })
    }
}

impl Drop for KeepErrno {
    fn drop(&mut self) {
        // SAFETY: the raw pointer keeps `self` on the thread that owns the place.
        unsafe { *self.0 = self.1 };
    }
}
