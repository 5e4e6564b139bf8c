//! Gives a file that grows fast its blocks a stretch at a time.
//!
//! ext4 otherwise books each block by itself as it is written, which is about a seventh of the cost of
//! growing. Other file systems are left alone: on one across a network, it would mean a wait.
#![allow(unsafe_code)]

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// It is only advice to the kernel, so threads may race here.
#[derive(Default)]
pub(crate) struct Reserver {
    /// Spares asking again.
    is_on_ext4: AtomicBool,
    is_refused: AtomicBool,
}

impl Reserver {
    /// For `len` bytes that are about to be appended at `offset`. The file's size does not change.
    /// A failure is left for the write to meet.
    pub(crate) fn reserve(&self, file: &File, offset: u64, len: usize) {
        if self.is_refused.load(Relaxed) {
            return;
        }
        let is_on_ext4 = self.is_on_ext4.load(Relaxed) || system::is_on_ext4(file);
        self.is_on_ext4.store(is_on_ext4, Relaxed);
        if !(is_on_ext4 && system::allocate(file, offset, len)) {
            self.is_refused.store(true, Relaxed);
        }
    }
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod system {
    use std::fs::File;
    use std::os::fd::AsRawFd;

    pub(super) fn is_on_ext4(file: &File) -> bool {
        // SAFETY: it is plain data.
        let mut found: libc::statfs = unsafe { std::mem::zeroed() };
        // SAFETY: the place is writable.
        let is_known = unsafe { libc::fstatfs(file.as_raw_fd(), &mut found) } == 0;
        // The two have different types with some C libraries.
        is_known && i128::from(found.f_type) == i128::from(libc::EXT4_SUPER_MAGIC)
    }

    pub(super) fn allocate(file: &File, offset: u64, len: usize) -> bool {
        let mode = libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the call takes only numbers.
        unsafe { libc::fallocate(file.as_raw_fd(), mode, offset as i64, len as i64) == 0 }
    }
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
mod system {
    use std::fs::File;

    pub(super) fn is_on_ext4(_: &File) -> bool {
        false
    }

    pub(super) fn allocate(_: &File, _: u64, _: usize) -> bool {
        false
    }
}

#[cfg(all(test, unix))]
#[test]
fn blocks_are_reserved_or_refused_and_the_size_stays() {
    use std::os::unix::fs::MetadataExt;
    let path = std::env::temp_dir().join(format!("rangemark-blocks-{}", std::process::id()));
    let (file, blocks) = (File::create_new(&path).unwrap(), Reserver::default());
    std::fs::remove_file(path).unwrap();
    blocks.reserve(&file, 0, 512 << 10);
    let status = file.metadata().unwrap();
    assert_eq!((status.len(), status.blocks() < 1024), (0, blocks.is_refused.into_inner()));
}
