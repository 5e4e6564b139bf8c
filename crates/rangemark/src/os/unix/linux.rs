//! What only Linux does this way. `macos.rs` has the same names.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

pub(super) use libc::{
    __errno_location as errno_location, CLOCK_BOOTTIME as BOOT_CLOCK, O_LARGEFILE, O_PATH,
    fstat64 as fstat, getrlimit64 as getrlimit, mmap64 as mmap, pwrite64 as pwrite,
    rlimit64 as rlimit, stat64 as stat,
};

use super::process::c_string;
use crate::os::cpu;

pub(super) const CANCEL_DISABLE: c_int = 1;
pub(super) const POPULATE: Option<c_int> = Some(libc::MADV_POPULATE_WRITE);
pub(super) const WIPE_ON_FORK: Option<c_int> = Some(libc::MADV_WIPEONFORK);

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
}

/// Whether the processor's counter runs evenly and agrees between cores. The kernel tests the TSC
/// for that, and stops offering it if it fails.
pub(crate) fn has_steady_counter() -> bool {
    const OFFERED: &CStr = c"/sys/devices/system/clocksource/clocksource0/available_clocksource";
    if !cfg!(target_arch = "x86_64") {
        return cpu::has_steady_counter();
    }
    super::files::read(OFFERED, &mut [0; 256])
        .split(|&byte| byte == b' ')
        .any(|name| name == b"tsc")
}

/// Whether the program is set-user-id, or the like.
pub(super) fn is_privileged() -> bool {
    // SAFETY: this only reads a number.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

pub(super) fn address_in_program() -> *const c_void {
    // SAFETY: this only reads a number.
    unsafe { libc::getauxval(libc::AT_PHDR) as *const c_void }
}

/// The kernel's id of this thread.
pub(crate) fn thread_id() -> u32 {
    // SAFETY: this call takes no argument and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub(crate) fn is_main_thread() -> bool {
    thread_id() == std::process::id()
}

/// Like `thread_name`, unless that is still the name of the program's file.
pub(crate) fn given_thread_name(buffer: &mut [u8; 17]) -> Option<&[u8]> {
    // SAFETY: this only reads a number.
    let path = unsafe { libc::getauxval(libc::AT_EXECFN) } as *const c_char;
    // SAFETY: the kernel puts a C string there that lasts as long as the process.
    let path = if path.is_null() { c"" } else { unsafe { CStr::from_ptr(path) } };
    let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    Some(thread_name(buffer)).filter(|&name| name != &file[..file.len().min(15)])
}

/// The kernel's name for this thread: at most 15 bytes, and at first that of its creator.
pub(crate) fn thread_name(buffer: &mut [u8; 17]) -> &[u8] {
    // SAFETY: the kernel writes at most 16 bytes.
    c_string(buffer, |place, _| unsafe { libc::prctl(libc::PR_GET_NAME, place) })
}

pub(crate) fn program_name() -> &'static [u8] {
    // SAFETY: the C library sets this before any of our code runs.
    let name = unsafe { program_invocation_short_name };
    // SAFETY: it points into the first argument, which lasts as long as the process.
    if name.is_null() { b"" } else { unsafe { CStr::from_ptr(name) }.to_bytes() }
}

/// A number that `exec` draws anew, and that all code in the process can find.
pub(crate) fn image_id() -> u64 {
    // SAFETY: this only reads a number.
    let random = unsafe { libc::getauxval(libc::AT_RANDOM) } as *const [u64; 2];
    if random.is_null() {
        return 0;
    }
    // SAFETY: it is the address of sixteen bytes that last as long as the process.
    let [first, second] = unsafe { random.read_unaligned() };
    // The C library keeps secrets in each half, and this gives away neither.
    first ^ second
}

/// The loaded files, in order. They are copied out, since the callback must not use the loader.
pub fn files() -> Vec<CString> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record.
        let name = unsafe { (*info).dlpi_name };
        // SAFETY: this is the vector below.
        let files = unsafe { &mut *files.cast::<Vec<CString>>() };
        // SAFETY: a name that is not null is a C string.
        files.extend((!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.into()));
        0
    }
    let mut files = Vec::new();
    // SAFETY: `add` gets the vector that it expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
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
