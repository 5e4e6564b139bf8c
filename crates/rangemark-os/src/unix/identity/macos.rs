//! Which machine, program, process and thread this is, on macOS.

use std::ffi::{CStr, c_char};

use super::thread::{self, c_string};

unsafe extern "C" {
    safe static mach_task_self_: u32;
    safe fn getprogname() -> *const c_char;
}

/// The ids of this process and this thread. The child of a `vfork` has memory of its own here.
pub fn memory_owner() -> (u32, u32) {
    (std::process::id(), thread::id())
}

/// Nothing: [`image_id`] tells processes apart already.
pub fn start_time(_pid: u32, _buffer: &mut [u8; 512]) -> &[u8] {
    b""
}

/// Something that is the same for processes whose boot time is, and for no others.
pub fn boot_id(buffer: &mut [u8; 36]) -> &[u8] {
    let (name, mut whole) = (c"kern.bootsessionuuid".as_ptr(), [0; 64]);
    // SAFETY: the name is a C string, and the place has that size.
    let id = c_string(&mut whole, |place, mut size| unsafe {
        libc::sysctlbyname(name, place.cast(), &mut size, std::ptr::null_mut(), 0)
    });
    let len = buffer.iter_mut().zip(id).map(|(place, &byte)| *place = byte).count();
    &buffer[..len]
}

/// Whether the processor's counter runs evenly and agrees between cores.
pub fn has_steady_counter() -> bool {
    crate::counter::is_steady()
}

/// The name of the program's file.
pub fn program_name() -> &'static [u8] {
    let name = getprogname();
    // SAFETY: it points into the first argument, which lasts as long as the process.
    if name.is_null() { b"" } else { unsafe { CStr::from_ptr(name) }.to_bytes() }
}

/// The kernel numbers each `fork` and `exec`, and puts that at the end of the audit token.
pub fn image_id() -> u64 {
    const AUDIT_TOKEN: u32 = 15;
    let mut token = [0; 8];
    // SAFETY: the place has that many words.
    unsafe { libc::task_info(mach_task_self_, AUDIT_TOKEN, token.as_mut_ptr(), &mut 8) };
    token[7] as u64
}
