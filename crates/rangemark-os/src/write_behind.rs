//! Keeps a file that grows fast from filling the page cache.
//!
//! Left alone, each stretch of a trace takes memory that the program might want, and on a virtual
//! machine the host must first supply it, which costs more than all the rest of recording. So a
//! finished stretch is sent to the disk, and its pages are given back for a later one to use.
#![allow(unsafe_code)]

use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::clock::boot_time;

/// A call that takes longer than this has waited for the disk.
const SLOW_NS: u64 = 2_000_000;
/// The disk is then left alone for this many times as long, which bounds the program's loss.
const PAUSE: u64 = 20;

/// The stretches of one file that are on their way to the disk. All of this is only advice to the
/// kernel, so threads may race here.
#[derive(Debug, Default)]
pub struct WriteBehind {
    /// Where the stretches start that are on their way to the disk. Zero is none.
    sent: [AtomicU64; 16],
    turn: AtomicUsize,
    paused_until: AtomicU64,
}

impl WriteBehind {
    /// Takes `len` bytes at `offset` that are no longer mapped, and will not change. All stretches
    /// are equally long. Where the disk does not keep up, the stretch is left to the kernel.
    pub fn add(&self, file: &File, offset: u64, len: u64) {
        let start = boot_time();
        if start < self.paused_until.load(Relaxed) {
            return;
        }
        let sent = &self.sent[self.turn.fetch_add(1, Relaxed) % self.sent.len()];
        let oldest = sent.load(Relaxed);
        if oldest == 0 || cache::free_if_written(file, oldest, len) {
            sent.store(offset, Relaxed);
            cache::start_writing(file, offset, len);
        }
        if let taken @ SLOW_NS.. = boot_time().saturating_sub(start) {
            self.paused_until.store(start + PAUSE * taken, Relaxed);
        }
    }
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod cache {
    use std::fs::File;
    use std::os::fd::AsRawFd;

    /// Since Linux 6.5. The libc crate has the number for few architectures.
    const CACHESTAT: libc::c_long = 451;

    pub(super) fn start_writing(file: &File, offset: u64, len: u64) {
        let flags = libc::SYNC_FILE_RANGE_WRITE;
        // SAFETY: the call takes only numbers.
        unsafe { libc::sync_file_range(file.as_raw_fd(), offset as i64, len as i64, flags) };
    }

    /// It asks first, since a page that cannot be freed makes the kernel interrupt every core.
    pub(super) fn free_if_written(file: &File, offset: u64, len: u64) -> bool {
        let (fd, mut pages) = (file.as_raw_fd(), [0_u64; 5]);
        // SAFETY: the call reads two words and writes five.
        let is_known = unsafe { libc::syscall(CACHESTAT, fd, &[offset, len], &mut pages, 0) } == 0;
        let [cached, dirty, being_written, ..] = pages;
        let is_written = is_known && dirty == 0 && being_written == 0;
        if is_written && cached > 0 {
            // SAFETY: the call takes only numbers.
            unsafe {
                libc::posix_fadvise(fd, offset as i64, len as i64, libc::POSIX_FADV_DONTNEED)
            };
        }
        is_written
    }
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
mod cache {
    use std::fs::File;

    pub(super) fn start_writing(_: &File, _: u64, _: u64) {}

    pub(super) fn free_if_written(_: &File, _: u64, _: u64) -> bool {
        false
    }
}
