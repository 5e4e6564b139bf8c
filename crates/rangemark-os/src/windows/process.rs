//! Facts about this process.

pub use super::wide::explain;
use super::{api, wide};

/// The working directory. It is empty if it does not fit `buffer`.
pub fn current_directory(buffer: &mut [u8]) -> &[u8] {
    // SAFETY: the place has that room.
    wide::fetch(buffer, |place, room| unsafe { api::GetCurrentDirectoryW(room, place) }).to_bytes()
}

/// The name of this machine.
pub fn host_name(buffer: &mut [u8]) -> &[u8] {
    const DNS_NAME: u32 = 1;
    let fill = |place, mut len| {
        // SAFETY: the place has that room. On success, `len` becomes the length.
        if unsafe { api::GetComputerNameExW(DNS_NAME, place, &mut len) } == 0 { 0 } else { len }
    };
    wide::fetch(buffer, fill).to_bytes()
}

/// The size past which a file cannot be written. Windows has no such limit.
pub fn file_size_limit() -> u64 {
    u64::MAX
}
