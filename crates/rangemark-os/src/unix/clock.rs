//! The system's clocks.

/// The clock that goes on counting while the machine sleeps.
#[cfg(target_os = "linux")]
const BOOT_CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
#[cfg(target_os = "macos")]
const BOOT_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC_RAW;

/// The nanoseconds since boot.
pub fn boot_time() -> u64 {
    time(BOOT_CLOCK)
}

/// The nanoseconds since 1970.
pub fn system_time() -> u64 {
    time(libc::CLOCK_REALTIME)
}

fn time(clock: libc::clockid_t) -> u64 {
    // SAFETY: it is plain data.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: the place is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
