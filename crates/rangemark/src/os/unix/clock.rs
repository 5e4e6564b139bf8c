//! The system's clocks, and the processor's counter.

use super::system;
pub(crate) use super::system::has_steady_counter;
pub(crate) use crate::os::cpu::{TICKS_ARE_BOOT_TIME, ticks};

/// The nanoseconds since boot, which is the clock of `DeviceWork`.
pub fn boot_time() -> u64 {
    time(system::BOOT_CLOCK)
}

pub(crate) fn system_time() -> u64 {
    time(libc::CLOCK_REALTIME)
}

fn time(clock: libc::clockid_t) -> u64 {
    // SAFETY: it is plain data.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: the place is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
