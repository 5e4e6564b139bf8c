//! When the trace file may grow, and who appends to it.
//!
//! The kernel lets one thread append at a time. If the scheduler sets a thread of low priority aside
//! just then, a normal one that wants to append waits as long. So once the threads differ in priority,
//! the file is kept longer than it need be, and normal threads do most of the appending.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};

use rangemark_format::Loss;
use rangemark_os::shared_file::{self, no_space};
use rangemark_os::{process, thread};

use crate::encoder::delimited;
use crate::room::{ALIGNMENT, Failure, LARGEST_CHUNK};
use crate::schema::trace;

/// The most of the disk that the timeline leaves to the program. It is half of what was free at
/// first, if that is less.
const MOST_ROOM: u64 = 1 << 30;
/// The most that is appended ahead of need.
const MOST_AHEAD: u64 = 4 << 20;

/// Empty fillers, which are valid wherever a kill or a full disk cuts the write short. Zeroes,
/// which a sparse file would have, are not.
///
/// A kill can also cut it where a page of this source is not in memory. The alignment keeps that
/// from being the middle of a filler.
#[repr(align(2))]
struct Fillers([[u8; 2]; 8 << 10]);

static EMPTY_FILLERS: Fillers = Fillers([[delimited(trace::FILLER), 0]; 8 << 10]);

/// What new bytes are for, which decides how near to the limits they may go.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Timeline,
    Notes,
    Totals,
}

pub(crate) struct Growth {
    limit: u64,
    /// The lesser of `limit` and `ulimit -f` as it was at the start.
    pub(crate) first_limit: u64,
    /// The room under the limit that the timeline leaves for totals and notes.
    pub(crate) reserve: u64,
    /// The room on the disk that it leaves, and the size at which to look at the disk again.
    room: u64,
    next_look: AtomicU64,
    /// The size that the file has once all writes under way are done.
    promised: AtomicU64,
    /// The bytes that were appended ahead, and that nobody has taken.
    ahead: AtomicU64,
    is_getting_ahead: AtomicBool,
    /// The least and the greatest niceness of the threads that have come here.
    niceness: [AtomicI32; 2],
}

impl Growth {
    /// For a `file` of `size` bytes, whose totals take at most `most_totals`.
    pub(crate) fn new(file: &File, size: u64, limit: u64, most_totals: u64) -> Self {
        let first_limit = limit.min(process::file_size_limit());
        Self {
            limit,
            first_limit,
            reserve: (first_limit / 5).min(most_totals),
            room: shared_file::free_space(file).map_or(0, |free| (free / 2).min(MOST_ROOM)),
            next_look: AtomicU64::new(0),
            promised: size.into(),
            ahead: AtomicU64::new(0),
            is_getting_ahead: AtomicBool::new(false),
            niceness: [i32::MAX, i32::MIN].map(AtomicI32::new),
        }
    }

    /// How many more bytes regions may have.
    pub(crate) fn left(&self) -> u64 {
        self.first_limit.saturating_sub(self.promised.load(Relaxed)) + self.ahead.load(Relaxed)
    }

    pub(crate) fn has_mixed_priorities(&self) -> bool {
        self.niceness[0].load(Relaxed) < self.niceness[1].load(Relaxed)
    }

    /// Sees to it that `file` has `wanted` more bytes for the caller, or at least `needed` where a limit
    /// is near, and says how many. Both are multiples of [`ALIGNMENT`].
    pub(crate) fn add(
        &self,
        file: &File,
        (needed, wanted): (usize, usize),
        purpose: Purpose,
    ) -> Result<usize, Failure> {
        let niceness = thread::niceness();
        self.niceness[1].fetch_max(niceness, Relaxed);
        let is_low = niceness > self.niceness[0].fetch_min(niceness, Relaxed);
        if is_low {
            // With a fresh time slice, it is seldom set aside while it holds a lock of the kernel's.
            std::thread::yield_now();
        }
        let take = |size: usize| {
            let rest = |ahead: u64| ahead.checked_sub(size as u64);
            self.ahead.fetch_update(AcqRel, Acquire, rest).ok().map(|_| size)
        };
        let size = match take(wanted) {
            Some(size) => size,
            None => {
                self.append(file, needed, wanted, purpose).or_else(|it| take(needed).ok_or(it))?
            }
        };
        if self.has_mixed_priorities() {
            self.get_ahead(file, is_low);
        }
        Ok(size)
    }

    /// Appends for later callers. A thread that `is_low` leaves that to others for as long as it can.
    fn get_ahead(&self, file: &File, is_low: bool) {
        let goal = (self.promised.load(Relaxed) / 2).min(MOST_AHEAD) >> u32::from(is_low);
        if self.ahead.load(Relaxed) < goal && !self.is_getting_ahead.swap(true, Acquire) {
            let size = (goal as usize).next_power_of_two().clamp(ALIGNMENT, 2 * LARGEST_CHUNK);
            let appended = self.append(file, ALIGNMENT, size, Purpose::Timeline);
            self.ahead.fetch_add(appended.unwrap_or(0) as u64, AcqRel);
            self.is_getting_ahead.store(false, Relaxed);
        }
    }

    fn append(
        &self,
        file: &File,
        needed: usize,
        wanted: usize,
        purpose: Purpose,
    ) -> Result<usize, Failure> {
        let (reserve, room) = match purpose {
            Purpose::Timeline => (self.reserve, self.room),
            Purpose::Notes => (self.reserve / 2, self.room / 2),
            Purpose::Totals => (0, self.room / 2),
        };
        self.check_disk(file, wanted as u64, room)?;
        let (limit, mut size) = (self.limit.min(process::file_size_limit()), 0);
        let last = limit.saturating_sub(reserve) & !(ALIGNMENT as u64 - 1);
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
        append_fillers(file, size)?;
        Ok(size)
    }

    /// Fails if `wanted` more bytes would leave the disk less than `room`.
    fn check_disk(&self, file: &File, wanted: u64, room: u64) -> Result<(), Loss> {
        let end = self.promised.load(Relaxed) + wanted;
        // Asking a file server is slow. The steps are small, since hundreds of ranks may share it.
        let free = (end > self.next_look.load(Relaxed)).then(|| shared_file::free_space(file));
        let Some(free) = free.flatten() else { return Ok(()) };
        let step = (free.saturating_sub(self.room + wanted) / 1024).min(MOST_ROOM / 64);
        self.next_look.store(end - wanted + step, Relaxed);
        if free < room + wanted { Err(Loss::DiskFull) } else { Ok(()) }
    }
}

/// Writing also reserves the blocks, on most file systems, so that a full disk shows here.
fn append_fillers(file: &File, mut size: usize) -> io::Result<()> {
    let fillers = EMPTY_FILLERS.0.as_flattened();
    while size > 0 {
        let mut parts = [IoSlice::new(fillers); LARGEST_CHUNK / size_of::<Fillers>()];
        parts[0] = IoSlice::new(&fillers[..(size - 1) % fillers.len() + 1]);
        let count = size.div_ceil(fillers.len()).min(parts.len());
        match shared_file::append(file, &parts[..count]) {
            Ok(written) if written > 0 && written % 2 == 0 => size -= written,
            Ok(_) => return Err(no_space()),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
