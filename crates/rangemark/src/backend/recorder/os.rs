//! What the recorder needs to know of the system, found without the global allocator.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::FromRawFd;

use crate::engine::sys::{self, KeepErrno};

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

/// Hides system calls from the program while it lives: `errno` is put back, and a pending
/// `pthread_cancel` waits for a cancellation point of the program's own.
pub(super) struct Unnoticed {
    cancel_state: c_int,
    _errno: KeepErrno,
}

impl Unnoticed {
    pub(super) fn new() -> Self {
        const DISABLE: c_int = 1;
        let mut this = Self { cancel_state: 0, _errno: KeepErrno::new() };
        // SAFETY: the place for the old state is writable.
        unsafe { pthread_setcancelstate(DISABLE, &mut this.cancel_state) };
        this
    }
}

impl Drop for Unnoticed {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { pthread_setcancelstate(self.cancel_state, &mut 0) };
    }
}

/// Whether [`ticks`] is the system's clock itself, for want of a counter that we know.
pub(super) const TICKS_ARE_BOOT_TIME: bool = !cfg!(target_arch = "x86_64");

#[inline(always)]
pub(super) fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    boot_time()
}

/// Whether [`ticks`] runs evenly and agrees between cores. The kernel tests the TSC for that, and
/// stops offering it if it fails.
pub(super) fn has_steady_counter() -> bool {
    let mut buffer = [0; 256];
    let offered =
        read(c"/sys/devices/system/clocksource/clocksource0/available_clocksource", &mut buffer);
    !TICKS_ARE_BOOT_TIME && offered.split(|&byte| byte == b' ').any(|name| name == b"tsc")
}

pub(super) fn boot_time() -> u64 {
    time(libc::CLOCK_BOOTTIME)
}

pub(super) fn system_time() -> u64 {
    time(libc::CLOCK_REALTIME)
}

fn time(clock: libc::clockid_t) -> u64 {
    // SAFETY: it is plain data.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: the place is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Unlike `File::open`, this needs no allocation for a long path.
pub(super) fn open(path: &CStr, flags: c_int) -> io::Result<File> {
    // SAFETY: the path is a C string.
    let fd =
        unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC | libc::O_LARGEFILE, 0o666) };
    // SAFETY: the descriptor is new, and nobody else's.
    if fd < 0 { Err(io::Error::last_os_error()) } else { Ok(unsafe { File::from_raw_fd(fd) }) }
}

pub(super) fn make_directory(path: &CStr) -> io::Result<()> {
    // SAFETY: the path is a C string.
    if unsafe { libc::mkdir(path.as_ptr(), 0o777) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

pub(super) fn remove(path: &CStr) {
    // SAFETY: the path is a C string.
    unsafe { libc::unlink(path.as_ptr()) };
}

/// The start of a small file, trimmed. Empty if it cannot be read.
pub(super) fn read<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let len = open(path, libc::O_RDONLY).and_then(|mut file| file.read(buffer)).unwrap_or(0);
    buffer[..len].trim_ascii()
}

/// Has `fill` write a C string, given a place and its size, and returns the string.
fn c_string<T>(buffer: &mut [u8], fill: impl FnOnce(*mut c_char, usize) -> T) -> &[u8] {
    buffer.fill(0);
    fill(buffer.as_mut_ptr().cast(), buffer.len() - 1);
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_bytes()
}

pub(super) fn current_directory(buffer: &mut [u8]) -> &[u8] {
    // SAFETY: the place has that size.
    c_string(buffer, |place, size| unsafe { libc::getcwd(place, size) })
}

pub(super) fn host_name(buffer: &mut [u8; 66]) -> &[u8] {
    // SAFETY: the place has that size.
    c_string(buffer, |place, size| unsafe { libc::gethostname(place, size) })
}

pub(super) fn thread_name(buffer: &mut [u8; 17]) -> &[u8] {
    // SAFETY: the kernel writes at most 16 bytes.
    c_string(buffer, |place, _| unsafe { libc::prctl(libc::PR_GET_NAME, place) })
}

pub(super) fn program_name() -> &'static [u8] {
    // SAFETY: the C library sets this before any of our code runs.
    let name = unsafe { program_invocation_short_name };
    // SAFETY: it points into the first argument, which lasts as long as the process.
    if name.is_null() { b"" } else { unsafe { CStr::from_ptr(name) }.to_bytes() }
}

/// A number that `exec` draws anew, and that all code in the process can find.
pub(super) fn image_id() -> u64 {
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

/// The size past which writing a file would raise SIGXFSZ.
pub(super) fn file_size_limit() -> u64 {
    let mut limit = MaybeUninit::<libc::rlimit64>::zeroed();
    // SAFETY: the place is writable.
    let is_known = unsafe { libc::getrlimit64(libc::RLIMIT_FSIZE, limit.as_mut_ptr()) } == 0;
    // SAFETY: it is plain data, and was zeroed.
    if is_known { unsafe { limit.assume_init() }.rlim_cur } else { u64::MAX }
}

pub(super) fn page_size() -> u64 {
    // SAFETY: this only reads a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// Shows `error`, which its own `Display` would allocate for.
pub(super) fn explain(error: &io::Error) -> impl fmt::Display {
    fmt::from_fn(|f| {
        let (number, mut buffer) = (error.raw_os_error().unwrap_or(libc::EIO), [0; 96]);
        // SAFETY: the place has that size.
        let text =
            c_string(&mut buffer, |place, size| unsafe { libc::strerror_r(number, place, size) });
        write!(f, "{}", sys::lossy(text))
    })
}
