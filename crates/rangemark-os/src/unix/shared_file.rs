//! A file that this process writes through mappings while others may read it.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::faults::{self, Watched};
use super::{files, mapping, process};

cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        use libc::{mmap64 as mmap, pwrite64 as pwrite};
        const POPULATE: Option<c_int> = Some(libc::MADV_POPULATE_WRITE);
    } else {
        use libc::{mmap, pwrite};
        const POPULATE: Option<c_int> = None;
    }
}

/// The error for a lack of memory.
pub fn no_memory() -> io::Error {
    io::Error::from_raw_os_error(libc::ENOMEM)
}

/// The error for a full disk.
pub fn no_space() -> io::Error {
    io::Error::from_raw_os_error(libc::ENOSPC)
}

/// Makes a file to append to, unless the name is taken. It is under a shared lock for as long as
/// it is open or mapped, which tells other processes that its writer lives.
pub fn create(path: &CStr) -> io::Result<File> {
    let file = files::open(path, libc::O_RDWR | libc::O_APPEND | libc::O_CREAT | libc::O_EXCL)?;
    // SAFETY: the descriptor is open.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_SH | libc::LOCK_NB) };
    Ok(file)
}

/// Opens a file that may be anyone's, without following a link or waiting on a pipe.
pub fn open_existing(path: &CStr) -> io::Result<File> {
    files::open(path, libc::O_RDWR | libc::O_NOFOLLOW | libc::O_NONBLOCK)
}

/// What a descriptor leads to.
#[derive(Clone, Copy)]
struct Status {
    /// The device and the inode.
    identity: (u64, u64),
    is_deleted: bool,
    size: u64,
}

/// A full `fstat` would make NFS write out the whole file first, to get its times right.
fn status(file: &File) -> io::Result<Status> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: it is plain data.
        let mut found: libc::statx = unsafe { std::mem::zeroed() };
        let flags = libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC;
        let (fd, wanted) =
            (file.as_raw_fd(), libc::STATX_INO | libc::STATX_NLINK | libc::STATX_SIZE);
        // SAFETY: the path is a C string, and the place is writable. Old C libraries lack the function.
        if unsafe { libc::syscall(libc::SYS_statx, fd, c"".as_ptr(), flags, wanted, &mut found) }
            == 0
        {
            let device = libc::makedev(found.stx_dev_major, found.stx_dev_minor);
            let is_deleted = found.stx_nlink == 0;
            return Ok(Status {
                identity: (device, found.stx_ino),
                is_deleted,
                size: found.stx_size,
            });
        }
    }
    let found = file.metadata()?;
    Ok(Status {
        identity: (found.dev(), found.ino()),
        is_deleted: found.nlink() == 0,
        size: found.len(),
    })
}

/// How many bytes the file has.
pub fn size(file: &File) -> io::Result<u64> {
    status(file).map(|status| status.size)
}

/// How many bytes this user may still write to the file's disk, if that is known.
pub fn free_space(file: &File) -> Option<u64> {
    // SAFETY: it is plain data.
    let mut disk: libc::statvfs = unsafe { std::mem::zeroed() };
    // SAFETY: the descriptor is open, and the place is writable.
    let is_known = unsafe { libc::fstatvfs(file.as_raw_fd(), &mut disk) } == 0 && disk.f_blocks > 0;
    #[allow(clippy::unnecessary_cast, reason = "the types differ by platform")]
    is_known.then(|| (disk.f_bavail as u64).saturating_mul(disk.f_frsize as u64))
}

/// Descriptors of a file that the program may close, or replace with its own, at any time.
#[derive(Debug)]
pub struct Descriptors {
    identity: (u64, u64),
    appender: AtomicI32,
    patcher: AtomicI32,
}

impl Descriptors {
    /// Takes over a file from [`create`].
    pub fn new(file: File) -> io::Result<Self> {
        let identity = status(&file)?.identity;
        Ok(Self { identity, appender: file.into_raw_fd().into(), patcher: (-1).into() })
    }

    /// The file, to append to or map. It is `NotFound` once it has been deleted.
    pub fn appender(&self, path: &CStr) -> io::Result<ManuallyDrop<File>> {
        self.open(&self.appender, path, libc::O_APPEND)
    }

    /// The file, to write in place.
    pub fn patcher(&self, path: &CStr) -> io::Result<ManuallyDrop<File>> {
        self.open(&self.patcher, path, 0)
    }

    /// Frees the disk space of a file that was deleted. Detach its views first.
    pub fn empty(&self) {
        // SAFETY: it is never closed through this handle, nor changed unless it is ours.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(self.appender.load(Relaxed)) });
        if status(&file).is_ok_and(|it| it.identity == self.identity && it.is_deleted) {
            // Other copies of rangemark, and forked children, may still use the header.
            let _ = file.set_len(4096);
        }
    }

    /// The file behind `descriptor`. If that is no longer ours, it is opened anew.
    fn open(
        &self,
        descriptor: &AtomicI32,
        path: &CStr,
        flags: c_int,
    ) -> io::Result<ManuallyDrop<File>> {
        let if_ours = |file: &File| status(file).ok().filter(|it| it.identity == self.identity);
        // SAFETY: it is never closed through this handle, nor written to unless it is ours.
        let borrow = |number| ManuallyDrop::new(unsafe { File::from_raw_fd(number) });
        let old = descriptor.load(Relaxed);
        if let Some(status) = (old >= 0).then(|| if_ours(&borrow(old))).flatten() {
            return if status.is_deleted {
                Err(io::ErrorKind::NotFound.into())
            } else {
                Ok(borrow(old))
            };
        }
        let file = files::open(path, libc::O_RDWR | flags)?;
        if_ours(&file).ok_or(io::ErrorKind::NotFound)?;
        Ok(match descriptor.compare_exchange(old, file.as_raw_fd(), Relaxed, Relaxed) {
            Err(winner) if winner != file.as_raw_fd() => borrow(winner),
            _ => ManuallyDrop::new(file),
        })
    }
}

/// Appends the start of `parts`, and says how many bytes that was.
pub fn append(mut file: &File, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    file.write_vectored(parts)
}

/// Fills `bytes` from the file at `offset`.
pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}

/// Writes bytes into the file at `offset`.
///
/// # Safety
///
/// `len` bytes at `start` must be readable. Other threads may be changing them.
pub unsafe fn write_at(file: &File, start: *const u8, len: usize, offset: u64) {
    // SAFETY: the caller vouches for it. The kernel reads the bytes, and Rust code does not.
    unsafe { pwrite(file.as_raw_fd(), start.cast(), len, offset as i64) };
}

/// A stretch of a file, mapped so that what is stored there is in the file.
#[derive(Debug)]
pub struct View {
    pages: NonNull<u8>,
    /// How far into the first page it starts.
    lead: usize,
    len: usize,
    /// `None` if it lies in a [`Whole`], which owns the addresses.
    watched: Option<Watched>,
}

impl View {
    /// Gives `None` if the file system cannot map, or there are too many views.
    pub fn new(file: &File, offset: u64, len: usize) -> io::Result<Option<Self>> {
        let Some(mut view) = Self::map(file, offset, len) else { return Ok(None) };
        // Linux then maps its large pages piece by piece, which takes ten times as long. While this
        // view stands, the next lies elsewhere.
        if view.needs_two_page_tables() {
            view = Self::map(file, offset, len).unwrap_or(view);
        }
        view.populated().map(Some)
    }

    /// One call instead of a fault a page, and an error if the disk has no room. Old kernels refuse.
    fn populated(self) -> io::Result<Self> {
        let is_full = POPULATE.is_some_and(|advice| !self.advise(advice))
            && io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT);
        if is_full { Err(no_space()) } else { Ok(self) }
    }

    fn advise(&self, advice: c_int) -> bool {
        // SAFETY: the pages are mapped from a file, so no advice given here changes what they hold.
        unsafe { libc::madvise(self.pages.as_ptr().cast(), self.lead + self.len, advice) == 0 }
    }

    fn map(file: &File, offset: u64, len: usize) -> Option<Self> {
        let lead = (offset % mapping::page_size()) as usize;
        let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        let start = (offset - lead as u64) as i64;
        // SAFETY: a new mapping disturbs nothing.
        let address =
            unsafe { mmap(ptr::null_mut(), lead + len, access, libc::MAP_SHARED, fd, start) };
        let pages = NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED)?;
        let watched = Watched::new(pages.as_ptr(), lead + len);
        if watched.is_none() {
            // SAFETY: the mapping is new, and nothing refers to it.
            unsafe { mapping::unmap(pages, lead + len) };
        }
        watched.map(|_| Self { pages, lead, len, watched })
    }

    fn needs_two_page_tables(&self) -> bool {
        // A table is one page of eight-byte entries.
        let reach = mapping::page_size().pow(2) as usize / 8;
        self.pages.addr().get() % reach + self.lead + self.len > reach
    }

    /// The address of its first byte.
    pub fn start(&self) -> *mut u8 {
        self.pages.as_ptr().wrapping_add(self.lead)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        match self.watched.map(Watched::end) {
            // The pages stay in the file, and no longer count as the program's memory.
            None => _ = self.advise(libc::MADV_DONTNEED),
            // SAFETY: the mapping is this view's alone.
            Some(true) => unsafe { mapping::unmap(self.pages, self.lead + self.len) },
            Some(false) => {}
        }
    }
}

/// Addresses for all of a file. To map or unmap, a thread must have the process's mappings to itself,
/// while any number of threads can make and drop views of this at once.
#[derive(Debug)]
pub struct Whole(View);

// SAFETY: it never changes, and does not touch the pages.
unsafe impl Sync for Whole {}

impl Whole {
    /// Gives `None` where the program would pay for it: addresses are scarce, or pages get locked.
    pub fn new(file: &File, len: u64) -> Option<Self> {
        let len = len.min(faults::LARGEST_VIEW) as usize;
        let is_free = usize::BITS == 64 && process::address_space_is_unlimited();
        let view = (is_free && POPULATE.is_some()).then(|| View::map(file, 0, len))??;
        // The kernel refuses this for locked pages.
        view.advise(libc::MADV_DONTNEED).then_some(Self(view))
    }

    /// The file must have these bytes. It gives `None` if they lie past the addresses.
    pub fn part(&'static self, offset: u64, len: usize) -> Option<io::Result<View>> {
        (offset + len as u64 <= self.0.len as u64).then_some(())?;
        let lead = (offset % mapping::page_size()) as usize;
        let pages = NonNull::new(self.0.start().wrapping_add(offset as usize - lead))?;
        Some(View { pages, lead, len, watched: None }.populated())
    }
}
