//! Pages of memory.

use std::ptr::{self, NonNull};

use super::api;
use super::errno::ErrnoGuard;

/// Maps private zeroed pages, which take memory only once they are touched.
pub(crate) fn map(bytes: usize) -> Option<NonNull<u8>> {
    const RESERVE_AND_COMMIT: u32 = 0x3000;
    const READ_WRITE: u32 = 4;
    let _errno = ErrnoGuard::new();
    // SAFETY: a new mapping disturbs nothing.
    NonNull::new(unsafe {
        api::VirtualAlloc(ptr::null_mut(), bytes, RESERVE_AND_COMMIT, READ_WRITE)
    })
}

pub(crate) use map as map_wiped_on_fork;

/// Gives pages back.
///
/// # Safety
///
/// These must be the arguments and the result of one mapping, which nothing refers to any more.
pub(crate) unsafe fn unmap(pages: NonNull<u8>, _bytes: usize) {
    const RELEASE: u32 = 0x8000;
    // SAFETY: the caller vouches for it.
    unsafe { api::VirtualFree(pages.as_ptr(), 0, RELEASE) };
}
