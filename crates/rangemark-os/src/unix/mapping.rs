//! Pages of memory.

use std::ptr::{self, NonNull};

use super::errno::ErrnoGuard;
use super::system;

/// Maps private zeroed pages, which take memory only once they are touched.
pub(crate) fn map(bytes: usize) -> Option<NonNull<u8>> {
    let _errno = ErrnoGuard::new();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping disturbs nothing.
    let pages = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
    let pages = NonNull::new(pages.cast()).filter(|_| pages != libc::MAP_FAILED)?;
    // Most of a large mapping is never touched, and a huge page would make all of it memory.
    advise(pages, bytes, system::NO_HUGE_PAGES.filter(|_| bytes >= 1 << 20));
    Some(pages)
}

fn advise(pages: NonNull<u8>, bytes: usize, advice: Option<libc::c_int>) {
    // SAFETY: the pages are ours, and fresh.
    advice.map(|advice| unsafe { libc::madvise(pages.as_ptr().cast(), bytes, advice) });
}

/// Like `map`, for pages that a forked child finds zeroed again, if the kernel can do that.
pub(crate) fn map_wiped_on_fork(bytes: usize) -> Option<NonNull<u8>> {
    let _errno = ErrnoGuard::new();
    let pages = map(bytes)?;
    advise(pages, bytes, system::WIPE_ON_FORK);
    Some(pages)
}

/// Gives pages back.
///
/// # Safety
///
/// These must be the arguments and the result of one mapping, which nothing refers to any more.
pub(crate) unsafe fn unmap(pages: NonNull<u8>, bytes: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { libc::munmap(pages.as_ptr().cast(), bytes) };
}

#[cfg(feature = "files")]
pub(super) fn page_size() -> u64 {
    // SAFETY: this only reads a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}
