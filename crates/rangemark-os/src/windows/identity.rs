//! Which machine, program, process and thread this is.

use std::io::{Cursor, Write};

use super::{api, loader, thread};

/// The ids of this process and this thread.
pub fn memory_owner() -> (u32, u32) {
    (std::process::id(), thread::id())
}

/// Nothing: [`image_id`] holds it already.
pub fn start_time(_pid: u32, _buffer: &mut [u8; 512]) -> &[u8] {
    b""
}

/// Something that is the same for a host's processes whose boot time is, and for no others.
pub fn boot_id(buffer: &mut [u8; 36]) -> &[u8] {
    /// `BootId` in `KUSER_SHARED_DATA`, which counts the machine's boots.
    const BOOTS: *const u32 = 0x7FFE_02C4 as _;
    let mut text = Cursor::new(&mut buffer[..]);
    // SAFETY: Windows maps that page into every process.
    let _ = write!(text, "boot {}", unsafe { BOOTS.read_volatile() });
    let len = text.position() as usize;
    &buffer[..len]
}

/// Whether the processor's counter runs evenly and agrees between cores.
pub fn has_steady_counter() -> bool {
    crate::counter::is_steady()
}

/// The name of the program's file, without its extension.
pub fn program_name() -> &'static [u8] {
    let path = loader::file_of(std::ptr::null()).unwrap_or_default().to_bytes();
    let file = path.rsplit(|&byte| byte == b'\\').next().unwrap_or_default();
    &file[..file.iter().rposition(|&byte| byte == b'.').unwrap_or(file.len())]
}

/// A number that all code in the process can find, and that no earlier process with its id had.
pub fn image_id() -> u64 {
    let mut start = 0;
    api::GetProcessTimes(api::GetCurrentProcess(), &mut start, &mut 0, &mut 0, &mut 0);
    // The heap lies at a random address, so the result cannot be worked out from a trace.
    start.rotate_left(32) ^ api::GetProcessHeap().addr() as u64
}
