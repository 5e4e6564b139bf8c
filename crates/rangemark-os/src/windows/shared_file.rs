//! A file that this process writes through mappings while others may read it.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Write};
use std::ops::Deref;
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsRawHandle, HandleOrNull};
use std::ptr::{self, NonNull};

use super::api::{self, Position};
use super::files::{self, EXISTING, NEW, READ, SHARE_ALL, WRITE};
use crate::lock::Lock;

/// The error for a lack of memory.
pub fn no_memory() -> io::Error {
    io::Error::from_raw_os_error(8)
}

/// The error for a full disk.
pub fn no_space() -> io::Error {
    io::Error::from_raw_os_error(112)
}

/// Makes a file to append to, unless the name is taken. It is under a shared lock for as long as
/// it is open, which tells other processes that its writer lives.
pub fn create(path: &CStr) -> io::Result<File> {
    const APPEND: u32 = 4;
    const WITHOUT_WAITING: u32 = 1;
    let file = files::open(path, READ | APPEND, NEW)?;
    // A lock here keeps writers out, so it is on a byte that the file never reaches.
    api::LockFileEx(file.as_raw_handle(), WITHOUT_WAITING, 0, 1, 0, &mut Position::at(1 << 62));
    Ok(file)
}

/// Opens a file that may be anyone's.
pub fn open_existing(path: &CStr) -> io::Result<File> {
    files::open(path, READ | WRITE, EXISTING)
}

/// A handle that only appends can neither map nor write in place.
fn reopen(file: &File) -> io::Result<File> {
    // SAFETY: the handle is new.
    unsafe { files::own(api::ReOpenFile(file.as_raw_handle(), READ | WRITE, SHARE_ALL, 0)) }
}

/// How many bytes the file has.
pub fn size(file: &File) -> io::Result<u64> {
    file.metadata().map(|metadata| metadata.len())
}

/// How many bytes this user may still write to the file's disk, if that is known.
pub fn free_space(file: &File) -> Option<u64> {
    #[link(name = "ntdll")]
    unsafe extern "system" {
        fn NtQueryVolumeInformationFile(
            file: api::Handle,
            outcome: &mut [usize; 2],
            sizes: &mut [u64; 3],
            len: u32,
            class: u32,
        ) -> i32;
    }
    const SIZES: u32 = 3;
    let (handle, mut sizes) = (file.as_raw_handle(), [0; 3]);
    // SAFETY: the handle is open, and the places have the sizes that this class of answer needs.
    let outcome =
        unsafe { NtQueryVolumeInformationFile(handle, &mut [0; 2], &mut sizes, 24, SIZES) };
    // The last word is the sectors in a unit, and the bytes in a sector.
    let [_, free_units, unit] = sizes;
    (outcome == 0).then(|| free_units.saturating_mul((unit >> 32) * (unit & 0xffff_ffff)))
}

/// The handles of a file. Programs here do not close handles that are not theirs.
#[derive(Debug)]
pub struct Descriptors {
    appender: File,
    patcher: File,
}

impl Descriptors {
    /// Takes over a file from [`create`].
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { patcher: reopen(&file)?, appender: file })
    }

    /// The file, to append to or map. It is `NotFound` once it has been deleted.
    pub fn appender(&self, _path: &CStr) -> io::Result<impl Deref<Target = File>> {
        let mut about = api::FileInformation { links: 1, ..Default::default() };
        api::GetFileInformationByHandle(self.appender.as_raw_handle(), &mut about);
        if about.links == 0 { Err(ErrorKind::NotFound.into()) } else { Ok(&self.appender) }
    }

    /// Would free the disk space of a deleted file, but Windows does not shorten one that is mapped.
    pub fn empty(&self) {}

    /// The file, to write in place.
    pub fn patcher(&self, _path: &CStr) -> io::Result<impl Deref<Target = File>> {
        Ok(&self.patcher)
    }
}

/// Appends the start of `parts`, and says how many bytes that was.
pub fn append(mut file: &File, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    // Windows takes the writes to a handle one at a time anyway, but Wine lets them overlap.
    static LOCK: Lock = Lock::new();
    let _held = LOCK.acquire();
    parts.iter().map(|part| file.write_all(part).map(|()| part.len())).sum()
}

/// Fills `bytes` from the file at `offset`.
pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    let is_whole = file.seek_read(bytes, offset)? == bytes.len();
    if is_whole { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
}

/// Writes bytes into the file at `offset`.
///
/// # Safety
///
/// `len` bytes at `start` must be readable. Other threads may be changing them.
pub unsafe fn write_at(file: &File, start: *const u8, len: usize, offset: u64) {
    let position = &mut Position::at(offset);
    // SAFETY: the caller vouches for it. The kernel reads the bytes, and Rust code does not.
    unsafe { api::WriteFile(file.as_raw_handle(), start, len as u32, &mut 0, Some(position)) };
}

/// A stretch of a file, mapped so that what is stored there is in the file.
#[derive(Debug)]
pub struct View {
    pages: NonNull<u8>,
    /// How far into the pages it starts.
    lead: usize,
}

impl View {
    /// Gives `None` if the file system cannot map.
    pub fn new(file: &File, offset: u64, len: usize) -> io::Result<Option<Self>> {
        const GRANULARITY: u64 = 64 << 10;
        const PAGES_READ_WRITE: u32 = 4;
        const VIEW_READ_WRITE: u32 = 6;
        let (file, start) = (reopen(file)?, offset - offset % GRANULARITY);
        let (handle, lead) = (file.as_raw_handle(), (offset - start) as usize);
        // SAFETY: the pointers are optional. With no size, it covers the file as it is now.
        let mapping = unsafe {
            api::CreateFileMappingW(handle, ptr::null(), PAGES_READ_WRITE, 0, 0, ptr::null())
        };
        // SAFETY: the handle is new, or null. A view outlives it.
        let _owner = unsafe { HandleOrNull::from_raw_handle(mapping) };
        // SAFETY: a new view disturbs nothing.
        let pages = unsafe {
            api::MapViewOfFile(
                mapping,
                VIEW_READ_WRITE,
                (start >> 32) as u32,
                start as u32,
                lead + len,
            )
        };
        Ok(NonNull::new(pages).map(|pages| Self { pages, lead }))
    }

    /// The address of its first byte.
    pub fn start(&self) -> *mut u8 {
        self.pages.as_ptr().wrapping_add(self.lead)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the mapping is this view's alone.
        unsafe { api::UnmapViewOfFile(self.pages.as_ptr()) };
    }
}

/// Addresses for all of a file, which only Linux has a use for.
#[derive(Debug)]
pub enum Whole {}

impl Whole {
    /// Always `None`.
    pub fn new(_: &File, _: u64) -> Option<Self> {
        None
    }

    /// Never called, since there is no value.
    pub fn part(&'static self, _: u64, _: usize) -> Option<io::Result<View>> {
        match *self {}
    }
}
