//! Takes the place of a few C library functions, to play another host or another file system.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicU64, Ordering::Relaxed};

/// The host's number, and the process's id if it is not zero.
pub(crate) static HOST: AtomicI32 = AtomicI32::new(0);
pub(crate) static PID: AtomicI32 = AtomicI32::new(0);
/// How many seconds the clocks are ahead.
pub(crate) static BOOT_TIME_AHEAD: AtomicI64 = AtomicI64::new(0);
pub(crate) static SYSTEM_TIME_AHEAD: AtomicI64 = AtomicI64::new(0);
pub(crate) static CANNOT_MAP: AtomicBool = AtomicBool::new(false);
/// While this is set, each write to the disk is printed, and takes a minute by the clock.
pub(crate) static SLOW_DISK: AtomicBool = AtomicBool::new(false);
/// While this is set, the making of the trace file stalls, and `STALLED` is set.
pub(crate) static STALL: AtomicBool = AtomicBool::new(false);
pub(crate) static STALLED: AtomicBool = AtomicBool::new(false);
pub(crate) static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

#[unsafe(no_mangle)]
unsafe extern "C" fn gethostname(name: *mut c_char, size: usize) -> c_int {
    while STALL.load(Relaxed) {
        STALLED.store(true, Relaxed);
        crate::shapes::sleep(1);
    }
    unsafe { libc::snprintf(name, size, c"node%d".as_ptr(), HOST.load(Relaxed)) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn getpid() -> c_int {
    match PID.load(Relaxed) {
        0 => unsafe { libc::syscall(libc::SYS_getpid) as c_int },
        pid => pid,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: c_int, time: &mut libc::timespec) -> c_int {
    let result = unsafe { real_clock_gettime(clock, time) };
    time.tv_sec += match clock {
        libc::CLOCK_BOOTTIME => BOOT_TIME_AHEAD.load(Relaxed),
        libc::CLOCK_REALTIME => SYSTEM_TIME_AHEAD.load(Relaxed),
        _ => 0,
    };
    result
}

/// The C library's own, which is as quick and as exact as the recorder expects.
unsafe fn real_clock_gettime(clock: c_int, time: &mut libc::timespec) -> c_int {
    type Real = unsafe extern "C" fn(c_int, &mut libc::timespec) -> c_int;
    static REAL: std::sync::LazyLock<Real> = std::sync::LazyLock::new(|| unsafe {
        std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"clock_gettime".as_ptr()))
    });
    unsafe { REAL(clock, time) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    at: *mut c_void,
    len: usize,
    access: c_int,
    flags: c_int,
    fd: c_int,
    offset: i64,
) -> *mut c_void {
    if fd >= 0 && CANNOT_MAP.load(Relaxed) {
        unsafe { *libc::__errno_location() = libc::ENODEV };
        return libc::MAP_FAILED;
    }
    unsafe { libc::mmap(at, len, access, flags, fd, offset) }
}

#[unsafe(no_mangle)]
extern "C" fn sync_file_range(fd: c_int, offset: i64, len: i64, flags: u32) -> c_int {
    if SLOW_DISK.load(Relaxed) {
        println!("wrote {len} bytes, aligned: {}", offset % len == 0);
        BOOT_TIME_AHEAD.fetch_add(60, Relaxed);
    }
    type Real = extern "C" fn(c_int, i64, i64, u32) -> c_int;
    let real: Real =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"sync_file_range".as_ptr())) };
    real(fd, offset, len, flags)
}

/// While this is set, threads of low priority stall as they append, and others count their appends.
pub(crate) static STALL_LOW: AtomicBool = AtomicBool::new(false);
pub(crate) static APPENDS: AtomicU64 = AtomicU64::new(0);

#[unsafe(no_mangle)]
unsafe extern "C" fn writev(fd: c_int, parts: *const libc::iovec, count: c_int) -> isize {
    let is_low = unsafe { libc::sched_getscheduler(0) } == libc::SCHED_IDLE;
    APPENDS.fetch_add((!is_low && STALL_LOW.load(Relaxed)).into(), Relaxed);
    while is_low && STALL_LOW.load(Relaxed) {
        STALLED.store(true, Relaxed);
        crate::shapes::sleep(1);
    }
    unsafe { libc::syscall(libc::SYS_writev, fd, parts, count) as isize }
}

struct Counting;

#[global_allocator]
static COUNTING: Counting = Counting;

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) };
    }
}

/// Runs `child` in a forked process, and gives its id.
pub(crate) fn spawn(child: impl FnOnce()) -> c_int {
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        child();
        unsafe { libc::_exit(0) };
    }
    pid
}

pub(crate) fn wait(pid: c_int) {
    let mut status = -1;
    assert_eq!(unsafe { libc::waitpid(pid, &mut status, 0) }, pid);
    assert_eq!(status, 0);
}

/// Zeroed memory that outlives a kill if `fd` is a file, and that forked children share.
pub(crate) fn shared<T>(fd: c_int) -> *mut T {
    let flags = libc::MAP_SHARED | if fd < 0 { libc::MAP_ANONYMOUS } else { 0 };
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let pages = unsafe { libc::mmap(std::ptr::null_mut(), size_of::<T>(), access, flags, fd, 0) };
    assert_ne!(pages, libc::MAP_FAILED);
    pages.cast()
}
