//! Which process and thread this is, in a way that holds in the child of a `vfork`.

use std::ffi::CStr;
use std::io::Write;

use super::{files, process};

/// The ids of the process whose memory this is, and of the thread whose thread-locals these are.
///
/// The child of a `vfork` runs in its parent's. What it sets up there, the parent goes on using.
pub(crate) fn memory_owner() -> (u32, u32) {
    const KCMP_VM: libc::c_long = 1;
    let (pid, tid) = (std::process::id(), process::thread_id());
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
pub(crate) fn start_time(pid: u32, buffer: &mut [u8; 512]) -> &[u8] {
    statistic(pid, 20, buffer)
}

/// Something that is the same for processes whose boot time is, and for no others.
pub(crate) fn boot_id(buffer: &mut [u8; 36]) -> &[u8] {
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
