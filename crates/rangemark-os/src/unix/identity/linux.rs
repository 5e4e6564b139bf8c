//! Which machine, program, process and thread this is, on Linux.

use std::ffi::{CStr, c_char};
use std::io::Write;

use super::{files, system, thread};
use crate::counter;

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
}

/// The ids of the process whose memory this is, and of the thread whose thread-locals these are.
///
/// The child of a `vfork` runs in its parent's. What it sets up there, the parent goes on using.
pub fn memory_owner() -> (u32, u32) {
    const KCMP_VM: libc::c_long = 1;
    let (pid, tid) = (std::process::id(), thread::id());
    // The C library makes a thread's clock from the id that it has stored for the thread.
    let mut clock = 0;
    // SAFETY: this call has no precondition.
    let this = unsafe { libc::pthread_self() };
    // SAFETY: the thread lives, and the place is writable.
    let is_known = unsafe { libc::pthread_getcpuclockid(this, &mut clock) } == 0;
    let stored = !(clock >> 3) as u32;
    if !is_known || stored == tid {
        return (pid, tid);
    }
    // The id is also stale after a fork that went round the C library, but the memory is a copy.
    // SAFETY: this only compares.
    let order = unsafe { libc::syscall(libc::SYS_kcmp, tid, stored, KCMP_VM, 0usize, 0usize) };
    let is_shared = match order {
        0.. => order == 0,
        // Containers forbid the call. The parent of a `vfork` is in a wait that shows as `D`.
        _ => (0..20).any(|_| {
            std::thread::sleep(std::time::Duration::from_micros(100));
            statistic(stored, 1, &mut [0; 512]) == b"D"
        }),
    };
    if is_shared { (std::os::unix::process::parent_id(), stored) } else { (pid, tid) }
}

/// When the process `pid` started. A pid comes round again, but not with the same answer.
pub fn start_time(pid: u32, buffer: &mut [u8; 512]) -> &[u8] {
    statistic(pid, 20, buffer)
}

/// Something that is the same for processes whose boot time is, and for no others.
pub fn boot_id(buffer: &mut [u8; 36]) -> &[u8] {
    files::read(c"/proc/sys/kernel/random/boot_id", buffer)
}

/// The `place`th field after the name in a thread's `stat` file.
pub(super) fn statistic(id: u32, place: usize, buffer: &mut [u8; 512]) -> &[u8] {
    let mut path = [0; 32];
    // In a container, `/proc` may number the processes in another way.
    let _ = match id == std::process::id() {
        true => write!(&mut path[..], "/proc/self/stat"),
        false => write!(&mut path[..], "/proc/{id}/stat"),
    };
    let text = files::read(CStr::from_bytes_until_nul(&path).unwrap_or_default(), buffer);
    let fields = text.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    fields.split(|&byte| byte == b' ').nth(place).unwrap_or_default()
}

/// Whether the processor's counter runs evenly and agrees between cores. The kernel tests the TSC
/// for that, and stops offering it if it fails.
pub fn has_steady_counter() -> bool {
    const OFFERED: &CStr = c"/sys/devices/system/clocksource/clocksource0/available_clocksource";
    if !cfg!(target_arch = "x86_64") {
        return counter::is_steady();
    }
    files::read(OFFERED, &mut [0; 256]).split(|&byte| byte == b' ').any(|name| name == b"tsc")
}

/// The name of the program's file.
pub fn program_name() -> &'static [u8] {
    // SAFETY: the C library sets this before any of our code runs.
    let name = unsafe { program_invocation_short_name };
    // SAFETY: it points into the first argument, which lasts as long as the process.
    if name.is_null() { b"" } else { unsafe { CStr::from_ptr(name) }.to_bytes() }
}

/// A number that `exec` draws anew, and that all code in the process can find.
pub fn image_id() -> u64 {
    let random = system::auxiliary(libc::AT_RANDOM) as *const [u64; 2];
    if random.is_null() {
        return 0;
    }
    // SAFETY: it is the address of sixteen bytes that last as long as the process.
    let [first, second] = unsafe { random.read_unaligned() };
    // The C library keeps secrets in each half, and this gives away neither.
    first ^ second
}
