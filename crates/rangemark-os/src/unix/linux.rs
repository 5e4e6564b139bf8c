//! What only Linux does this way. `macos.rs` has the same names.

use std::ffi::{CStr, c_char, c_int, c_void};

pub(super) use libc::{__errno_location as errno_location, fstat64 as fstat, stat64 as stat};

pub(super) const CANCEL_DISABLE: c_int = 1;
pub(super) const WIPE_ON_FORK: Option<c_int> = Some(libc::MADV_WIPEONFORK);
pub(super) const NO_HUGE_PAGES: Option<c_int> = Some(libc::MADV_NOHUGEPAGE);

/// A value of the auxiliary vector, in which the kernel describes the program to it.
pub(super) fn auxiliary(key: libc::c_ulong) -> usize {
    // SAFETY: this only reads a number.
    unsafe { libc::getauxval(key) as usize }
}

/// Whether the program is set-user-id, or the like.
pub(super) fn is_privileged() -> bool {
    auxiliary(libc::AT_SECURE) != 0
}

pub(super) fn address_in_program() -> *const c_void {
    auxiliary(libc::AT_PHDR) as *const c_void
}

/// The kernel's id of this thread.
pub fn thread_id() -> u32 {
    // SAFETY: this call takes no argument and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Whether this is the thread that the process began with.
pub fn is_main() -> bool {
    thread_id() == std::process::id()
}

/// This thread's nice value, or a number beyond those if it has another policy. Lower runs sooner.
pub fn niceness() -> i32 {
    // SAFETY: these calls only read numbers. To Linux, the process zero is this thread.
    let policy = unsafe { libc::syscall(libc::SYS_sched_getscheduler, 0) } as c_int;
    match policy & !libc::SCHED_RESET_ON_FORK {
        libc::SCHED_FIFO | libc::SCHED_RR => -21,
        libc::SCHED_IDLE => 20,
        // SAFETY: as above.
        _ => unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) },
    }
}

/// The name that a thread has until it is given one: the start of that of the program's file.
pub(super) fn first_thread_name() -> &'static [u8] {
    let path = auxiliary(libc::AT_EXECFN) as *const c_char;
    // SAFETY: the kernel puts a C string there that lasts as long as the process.
    let path = if path.is_null() { c"" } else { unsafe { CStr::from_ptr(path) } };
    let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    &file[..file.len().min(15)]
}

/// # Safety
///
/// `place` must have room for `size` bytes, and for at least 16.
pub(super) unsafe fn read_thread_name(place: *mut c_char, _size: usize) {
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, place) };
}

/// Runs a `write`, which must not kill the program if it meets a closed pipe or `ulimit -f`.
pub(super) fn without_signals(write: impl FnOnce() -> isize) {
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
