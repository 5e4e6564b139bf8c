//! The trace file: it grows without a lock, and is valid protobuf while it does.
#![allow(unsafe_code)]

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, IoSlice};
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use rangemark_format::Loss;
use rangemark_os::memory::{self, Pages};
use rangemark_os::once::OnceRef;
use rangemark_os::shared_file::{self, Descriptors, View, Whole, no_memory, no_space};
use rangemark_os::write_behind::WriteBehind;
use rangemark_os::{errno::SyscallGuard, process};

use crate::encoder::delimited;
use crate::path_buffer::PathBuffer;
use crate::schema::trace;

/// Every region starts and ends on a multiple of this, so threads share no cache line.
pub(crate) const ALIGNMENT: usize = 64;

/// A thread keeps its chunk mapped, and with one should take no more than 1 MiB of address space.
pub(crate) const LARGEST_CHUNK: usize = 512 << 10;

/// Empty fillers, which are valid wherever a kill or a full disk cuts the write short. Zeroes,
/// which a sparse file would have, are not.
///
/// A kill can also cut it where a page of this source is not in memory. The alignment keeps that
/// from being the middle of a filler.
#[repr(align(2))]
struct Fillers([[u8; 2]; 8 << 10]);

static EMPTY_FILLERS: Fillers = Fillers([[delimited(trace::FILLER), 0]; 8 << 10]);

/// Why the file cannot take more.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) loss: Loss,
    /// What the system said, if it refused a call.
    pub(crate) error: Option<io::Error>,
}

impl From<Loss> for Failure {
    fn from(loss: Loss) -> Self {
        Self { loss, error: None }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self { loss: Loss::WriteFailed, error: Some(error) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.error {
            Some(error) => write!(f, "{}", process::explain(error)),
            None => self.loss.fmt(f),
        }
    }
}

pub(crate) struct TraceFile {
    pub(crate) path: &'static PathBuffer,
    descriptors: Descriptors,
    limit: u64,
    /// The lesser of `limit` and `ulimit -f` as it was at the start.
    first_limit: u64,
    /// The size that the file has once all writes under way are done.
    promised: AtomicU64,
    /// How much of the file belongs to regions.
    claimed: AtomicU64,
    behind: WriteBehind,
    whole: OnceRef<Whole>,
}

impl TraceFile {
    /// Takes over `file`, which was created at `path` and has `size` bytes.
    pub(crate) fn new(
        file: File,
        path: &'static PathBuffer,
        size: u64,
        limit: u64,
    ) -> io::Result<Self> {
        let descriptors = Descriptors::new(file)?;
        let first_limit = limit.min(process::file_size_limit());
        let (promised, claimed) = (size.into(), size.into());
        let (behind, whole) = (WriteBehind::default(), OnceRef::new());
        Ok(Self { path, descriptors, limit, first_limit, promised, claimed, behind, whole })
    }

    /// The most bytes that the file may have.
    pub(crate) fn limit(&self) -> u64 {
        self.limit.min(process::file_size_limit())
    }

    /// How many of them it does not have yet.
    pub(crate) fn left(&self) -> u64 {
        self.first_limit.saturating_sub(self.promised.load(Relaxed))
    }

    /// Adds a region of `wanted` bytes, or of at least `needed` where a limit is near. Both are
    /// multiples of [`ALIGNMENT`]. The last `spare` bytes before the limit are left for others.
    pub(crate) fn grow(&self, needed: usize, wanted: usize, spare: u64) -> Result<Region, Failure> {
        let (limit, mut size) = (self.limit(), 0);
        let last = limit.saturating_sub(spare) & !(ALIGNMENT as u64 - 1);
        let promise = |start: u64| {
            // An end on a round number lets the kernel use large pages for the next region.
            let round = (start + wanted as u64) >> wanted.ilog2() << wanted.ilog2();
            let end = if round >= start + needed as u64 { round } else { start + wanted as u64 };
            size = end.min(last).saturating_sub(start) as usize;
            (size >= needed).then_some(start + size as u64)
        };
        if self.promised.fetch_update(Relaxed, Relaxed, promise).is_err() {
            return Err(
                if limit < self.limit { Loss::FileSizeLimit } else { Loss::SizeLimit }.into()
            );
        }
        let file = self.open()?;
        append_fillers(&file, size)?;
        // Appends happen one after another and all look alike. So whichever bytes were ours, the
        // file now holds at least as many as have been claimed.
        let offset = self.claimed.fetch_add(size as u64, AcqRel);
        Ok(Region::new(&file, offset, size)?)
    }

    /// Takes back a region that will never change again.
    pub(crate) fn finish(&self, region: Region) {
        let (offset, len) = (region.offset, region.len);
        drop(region);
        // Only a busy thread has these, and they share no page with a neighbour.
        if let Some(Ok(file)) = (len == LARGEST_CHUNK).then(|| self.open()) {
            self.behind.add(&file, offset, len as u64);
        }
    }

    /// A part of the file that exists already.
    pub(crate) fn region(&self, offset: u64, len: usize) -> Result<Region, Failure> {
        let file = self.open()?;
        Ok(match self.whole.get().and_then(|whole| whole.part(offset, len)) {
            Some(view) => Region::of(Some(view?), offset, len),
            None => Region::new(&file, offset, len)?,
        })
    }

    /// Prepares for many threads that ask for a [`region`](Self::region) all the time.
    pub(crate) fn map_whole(&self) {
        let whole = self.open().ok().and_then(|file| Whole::new(&file, self.first_limit as usize));
        whole.and_then(memory::keep).inspect(|whole| self.whole.replace(whole));
    }

    pub(crate) fn is_deleted(&self) -> bool {
        matches!(self.open(), Err(Failure { loss: Loss::Deleted, .. }))
    }

    fn open(&self) -> Result<impl std::ops::Deref<Target = File>, Failure> {
        self.descriptors.appender(self.path.as_c_str()).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Loss::Deleted.into(),
            _ => error.into(),
        })
    }

    /// Turns the packet at `offset` into a filler of the same length.
    pub(crate) fn strike_out(&self, offset: u64) {
        let _guard = SyscallGuard::new();
        if let Ok(mut tag) = self.region(offset, 1) {
            self.patch(&mut tag, [delimited(trace::FILLER)]);
        }
    }

    /// Replaces the start of `region` with one or four `bytes`, in one store.
    #[inline]
    pub(crate) fn patch<const N: usize>(&self, region: &mut Region, bytes: [u8; N]) {
        assert!(N <= region.len);
        match *bytes.as_slice() {
            // SAFETY: the bytes are in the region, where four of them are aligned.
            [a, b, c, d] => unsafe {
                region.start.cast::<u32>().write_volatile(u32::from_ne_bytes([a, b, c, d]));
            },
            // SAFETY: the bytes are in the region.
            _ => unsafe { region.start.cast::<[u8; N]>().write_volatile(bytes) },
        }
        if !region.is_mapped() {
            self.write_back(region, 0..N);
        }
    }

    /// Copies a part of a region that is not mapped into the file.
    #[cold]
    pub(crate) fn write_back(&self, region: &Region, part: Range<usize>) {
        let _guard = SyscallGuard::new();
        let offset = region.offset + part.start as u64;
        assert!(part.end <= region.len);
        let is_allowed = offset + part.len() as u64 <= process::file_size_limit();
        if let Some(Ok(file)) = is_allowed.then(|| self.descriptors.patcher(self.path.as_c_str())) {
            let start = region.start.wrapping_add(part.start);
            // SAFETY: the part lies in the region.
            unsafe { shared_file::write_at(&file, start, part.len(), offset) };
        }
    }
}

/// Writing also reserves the blocks. Without that, a full disk would raise SIGBUS in the mapping.
fn append_fillers(file: &File, mut size: usize) -> io::Result<()> {
    let fillers = EMPTY_FILLERS.0.as_flattened();
    while size > 0 {
        let mut parts = [IoSlice::new(fillers); LARGEST_CHUNK / size_of::<Fillers>()];
        parts[0] = IoSlice::new(&fillers[..(size - 1) % fillers.len() + 1]);
        match shared_file::append(file, &parts[..size.div_ceil(fillers.len())]) {
            Ok(written) if written > 0 && written % 2 == 0 => size -= written,
            Ok(_) => return Err(no_space()),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// A stretch of a file, in memory. All zeroes is an empty one.
pub(crate) struct Region {
    start: *mut u8,
    len: usize,
    offset: u64,
    view: Option<View>,
    /// Where the file system cannot map, it is a copy, and changes must be written back.
    copy: Pages<u8>,
}

impl Region {
    pub(crate) const NONE: Self =
        Self { start: std::ptr::null_mut(), len: 0, offset: 0, view: None, copy: Pages::EMPTY };

    pub(crate) fn new(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        let mut region = Self::of(View::new(file, offset, len)?, offset, len);
        if !region.is_mapped() {
            region.copy.reserve(len).then_some(()).ok_or_else(no_memory)?;
            shared_file::read_at(file, &mut region.copy[..len], offset)?;
            region.start = region.copy.as_mut_ptr();
        }
        Ok(region)
    }

    fn of(view: Option<View>, offset: u64, len: usize) -> Self {
        let start = view.as_ref().map_or(std::ptr::null_mut(), View::start);
        Self { start, len, offset, view, copy: Pages::EMPTY }
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.start
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_mapped(&self) -> bool {
        self.view.is_some()
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.copy.free();
    }
}

/// A region that stays in memory for the rest of the process, as words that threads share.
pub(crate) struct Lasting(Region);

// SAFETY: threads touch the region only through atomics.
unsafe impl Sync for Lasting {}

impl Lasting {
    pub(crate) fn keep(region: Region) -> io::Result<&'static Self> {
        memory::keep(Self(region)).ok_or_else(no_memory)
    }

    pub(crate) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the region has that many, and starts on a multiple of `ALIGNMENT`.
        unsafe { std::slice::from_raw_parts(self.0.start.cast(), self.0.len / 8) }
    }

    pub(crate) fn is_mapped(&self) -> bool {
        self.0.is_mapped()
    }

    /// Makes sure that `words`, which are some of this region's, are in `file`.
    pub(crate) fn save(&self, words: &[AtomicU64], file: &TraceFile) {
        if !self.is_mapped() {
            let start = words.as_ptr().addr() - self.0.start.addr();
            file.write_back(&self.0, start..start + size_of_val(words));
        }
    }
}
