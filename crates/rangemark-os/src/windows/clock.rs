//! The system's clocks.

use super::api;

/// The nanoseconds since boot.
pub fn boot_time() -> u64 {
    let (mut count, mut rate) = (0, 1);
    api::QueryPerformanceCounter(&mut count);
    api::QueryPerformanceFrequency(&mut rate);
    count / rate * 1_000_000_000 + count % rate * 1_000_000_000 / rate
}

/// The nanoseconds since 1970.
pub fn system_time() -> u64 {
    /// Windows counts from 1601, in steps of 100 ns.
    const UNIX_EPOCH: u64 = 116_444_736_000_000_000;
    let mut time = 0;
    api::GetSystemTimePreciseAsFileTime(&mut time);
    time.saturating_sub(UNIX_EPOCH) * 100
}
