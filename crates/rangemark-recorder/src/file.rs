//! The trace file: it grows without a lock, and is valid protobuf while it does.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};

use rangemark_format::{Loss, SIZE_AT};
use rangemark_os::memory::{self, Pages};
use rangemark_os::once::OnceRef;
use rangemark_os::shared_file::{self, Descriptors, View, Whole, no_memory};
use rangemark_os::write_behind::WriteBehind;
use rangemark_os::{errno::SyscallGuard, faults, process};

use crate::encoder::delimited;
use crate::growth::{Growth, Purpose};
use crate::path_buffer::PathBuffer;
use crate::room::{Failure, LARGEST_CHUNK};
use crate::schema::trace;

/// The most bytes of totals.
pub(crate) const MOST_TOTALS: u64 = 64 << 20;

/// Past this many views, new regions share one mapping. The program needs the others for its threads.
const MANY_VIEWS: usize = 512;

pub(crate) struct TraceFile {
    pub(crate) path: &'static PathBuffer,
    descriptors: Descriptors,
    pub(crate) growth: Growth,
    /// How much of the file belongs to regions.
    claimed: AtomicU64,
    /// The first region, which tells readers that size.
    pub(crate) header: OnceRef<Lasting>,
    behind: WriteBehind,
    /// Only the first thread that wants the whole file mapped tries that.
    wants_whole: AtomicBool,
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
        Ok(Self {
            path,
            growth: Growth::new(&file, size, limit, MOST_TOTALS),
            descriptors: Descriptors::new(file)?,
            claimed: size.into(),
            header: OnceRef::new(),
            behind: WriteBehind::default(),
            wants_whole: AtomicBool::new(false),
            whole: OnceRef::new(),
        })
    }

    /// Adds a region of `wanted` bytes, or of at least `needed` where a limit is near. Both are
    /// multiples of [`ALIGNMENT`].
    pub(crate) fn grow(
        &self,
        needed: usize,
        wanted: usize,
        purpose: Purpose,
    ) -> Result<Region, Failure> {
        let file = self.open_whole()?;
        let size = self.growth.add(&file, (needed, wanted), purpose)?;
        // Appends happen one after another and all look alike. So whichever bytes were ours, the
        // file now holds at least as many as have been claimed.
        let offset = self.claimed.fetch_add(size as u64, AcqRel);
        if let Some(header) = self.header.get() {
            let (word, end) = (&header.words()[SIZE_AT / 8], offset + size as u64);
            let _ =
                word.fetch_update(Relaxed, Relaxed, |it| Some(end.max(u64::from_le(it)).to_le()));
            header.save(std::slice::from_ref(word), self);
        }
        // Mapping takes another of the kernel's locks.
        if faults::view_count() > MANY_VIEWS || self.growth.has_mixed_priorities() {
            self.map_whole();
        }
        Ok(self.region_of(&file, offset, size)?)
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
        Ok(self.region_of(&*self.open_whole()?, offset, len)?)
    }

    fn region_of(&self, file: &File, offset: u64, len: usize) -> io::Result<Region> {
        match self.whole.get().and_then(|whole| whole.part(offset, len)) {
            Some(view) => Ok(Region::of(Some(view?), offset, len)),
            None => Region::new(file, offset, len),
        }
    }

    /// Has later regions share one mapping.
    pub(crate) fn map_whole(&self) {
        if !self.wants_whole.load(Relaxed) && !self.wants_whole.swap(true, Relaxed) {
            let map = || Whole::new(&*self.open().ok()?, self.growth.first_limit);
            self.whole.get_or_try(|| memory::keep(map()?));
        }
    }

    /// Whether the file was deleted or truncated.
    pub(crate) fn loss(&self) -> Option<Loss> {
        let loss = self.open_whole().err()?.loss;
        matches!(loss, Loss::Deleted | Loss::Truncated).then_some(loss)
    }

    /// Lets go of a file that was deleted or truncated. Its views stay valid memory, and no longer fault.
    pub(crate) fn abandon(&self) {
        faults::detach_all();
        self.descriptors.empty();
    }

    /// The file, if it still has every region.
    fn open_whole(&self) -> Result<impl std::ops::Deref<Target = File>, Failure> {
        let (claimed, file) = (self.claimed.load(Acquire), self.open()?);
        if shared_file::size(&file)? < claimed { Err(Loss::Truncated.into()) } else { Ok(file) }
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
