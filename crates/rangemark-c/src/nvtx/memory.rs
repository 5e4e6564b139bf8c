//! Reading at an address from a payload, which a damaged schema may have taken for a pointer.

use std::ffi::c_void;

use rangemark_os::errno::SyscallGuard;

/// No system has smaller pages.
const PAGE: usize = 4096;

/// Copies what is at `address` into `room`, of a page at most, as far as it can be read. The kernel
/// does the reading, so a bad address gives `None` and no crash.
pub(super) fn read(address: usize, room: &mut [u8]) -> Option<&[u8]> {
    let part = |start: usize, len| libc::iovec { iov_base: start as *mut c_void, iov_len: len };
    // Each part is read whole or not at all, and a text may end just before a page that is missing.
    let first = room.len().min(PAGE - address % PAGE);
    let from = [part(address, first), part(address.wrapping_add(first), room.len() - first)];
    let to = part(room.as_mut_ptr() as usize, room.len());
    let _guard = SyscallGuard::new();
    // SAFETY: it writes only to `room`.
    let len = unsafe {
        libc::process_vm_readv(std::process::id() as libc::pid_t, &to, 1, from.as_ptr(), 2, 0)
    };
    room.get(..usize::try_from(len).ok()?)
}
