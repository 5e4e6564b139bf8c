//! The flight recorder's room: once the file is full, a new chunk takes the place of the oldest.
//!
//! So each chunk must make sense without those before it. It interns its own texts, and has a
//! *prologue* that begins again the ranges that were open at its start. The prologue is hidden while
//! the chunk before it is there, and is switched on as that one goes.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, fence};
use std::time::Duration;

use super::chunk::{self, Filler, Switch};
use super::file::{ALIGNMENT, Region};
use super::recording::Recording;
use crate::os::lock::{self, Locked};
use crate::os::memory::{Pages, Zeroed};

/// A prologue may take a quarter of a chunk and an event half, so this is not much.
pub(super) const SMALLEST_CHUNK: usize = 8 << 10;
/// How long a writer waits for its turn at the queue.
const PATIENCE: Duration = Duration::from_secs(20);

/// Where a chunk lies. All zeroes is none.
#[derive(Clone, Copy, Default)]
struct Place {
    offset: u64,
    len: usize,
    /// What shows the prologue of the writer's next chunk.
    next: Switch,
}

// SAFETY: it is only numbers.
unsafe impl Zeroed for Place {}

/// The chunks that may be overwritten, oldest first.
struct Queue {
    places: Pages<Place>,
    waiting: std::ops::Range<usize>,
}

// SAFETY: it owns its pages.
unsafe impl Send for Queue {}

pub(super) struct Ring {
    /// The size of a busy thread's chunks.
    pub(super) chunk_size: usize,
    queue: Locked<Queue>,
    /// The last writer to try has waited in vain, so the next need not wait.
    is_stuck: AtomicBool,
}

impl Ring {
    pub(super) fn new(limit: u64) -> Self {
        let share = (limit / 256).clamp(SMALLEST_CHUNK as u64, chunk::LARGEST as u64);
        let queue = Locked::new(Queue { places: Pages::EMPTY, waiting: 0..0 });
        Self { chunk_size: 1 << share.ilog2(), queue, is_stuck: AtomicBool::new(false) }
    }

    /// The lock alone gives up too soon. It is not fair, so where busy threads far outnumber the
    /// cores, one of them can be passed over for seconds.
    fn with_queue<R>(&self, mut work: impl FnMut(&mut Queue) -> Option<R>) -> Option<R> {
        let patience = if self.is_stuck.load(Relaxed) { Duration::ZERO } else { PATIENCE };
        let mut outcome = None;
        let had_turn = lock::wait_for(patience, || {
            outcome = self.queue.with(|queue| Some(work(queue)));
            outcome.is_some()
        });
        self.is_stuck.store(!had_turn, Relaxed);
        outcome?
    }
}

impl Queue {
    fn push(&mut self, place: Place) {
        let len = self.waiting.len();
        if self.waiting.start > len {
            self.places.copy_within(self.waiting.clone(), 0);
            self.waiting = 0..len;
        }
        // With no memory left, the chunk stays as it is for good.
        if self.places.reserve(self.waiting.end + 1) {
            self.places[self.waiting.end] = place;
            self.waiting.end += 1;
        }
    }

    fn pop(&mut self) -> Option<Place> {
        self.waiting.next().map(|index| self.places[index])
    }

    /// Puts `place` where the one that was just popped has been.
    fn put_back(&mut self, place: Place) {
        self.waiting.start -= 1;
        self.places[self.waiting.start] = place;
    }
}

/// The last two chunks of a writer. Nobody else overwrites them, so a thread that falls silent
/// keeps its final stretch. All zeroes is none.
pub(super) struct Held {
    current: Place,
    previous: Place,
}

impl Held {
    /// The room for the writer's next chunk, of at least `needed` bytes, and whether the chunk before
    /// it is still there. The current one must be finished.
    pub(super) fn next(&mut self, recording: &Recording, needed: usize) -> Option<(Region, bool)> {
        // Most threads record little.
        let size = (4 * self.current.len).clamp(SMALLEST_CHUNK, recording.ring.chunk_size);
        let needed = needed.next_multiple_of(ALIGNMENT).max(SMALLEST_CHUNK);
        let fresh = recording.grow_timeline(needed.max(size / 2), size.max(needed));
        let is_first = self.current.len == 0;
        let reused = recording.ring.with_queue(|queue| {
            if self.previous.len > 0 {
                queue.push(std::mem::take(&mut self.previous));
            }
            if fresh.is_some() {
                return None;
            }
            // This happens under the lock, or a chunk could be reused before its switch is thrown.
            let mut cleared = std::iter::from_fn(|| {
                let own = || Some(std::mem::take(&mut self.current)).filter(|own| own.len > 0);
                queue.pop().or_else(own).filter(|&place| clear(recording, place))
            });
            let place = cleared.find(|place| place.len >= needed)?;
            // A new thread may record next to nothing and then hold its chunk for good.
            let rest = is_first.then(|| split(recording, place, needed)).flatten();
            rest.inspect(|&rest| queue.put_back(rest));
            Some(Place { len: place.len - rest.map_or(0, |rest| rest.len), ..place })
        });
        let region = fresh.or_else(|| {
            let Place { offset, len, .. } = reused?;
            recording.file.region(offset, len).ok()
        })?;
        let current = Place { offset: region.offset(), len: region.len(), ..Place::default() };
        self.previous = std::mem::replace(&mut self.current, current);
        Some((region, self.previous.len > 0))
    }

    /// The current chunk's prologue is hidden until `switch` is thrown.
    pub(super) fn hide_prologue(&mut self, switch: Switch) {
        self.previous.next = switch;
    }
}

/// Cuts a cleared chunk after `len` bytes, and gives the rest, unless that would be too small.
fn split(recording: &Recording, whole: Place, len: usize) -> Option<Place> {
    let left = whole.len.checked_sub(len).filter(|&left| left >= SMALLEST_CHUNK)?;
    let (file, offset) = (recording.file, whole.offset + len as u64);
    let (mut first, mut second) =
        (file.region(whole.offset, 4).ok()?, file.region(offset, 4).ok()?);
    // The second filler lies hidden in the first until that is shortened.
    file.patch(&mut second, Filler::new(left).header());
    fence(Release);
    file.patch(&mut first, Filler::new(len).header());
    Some(Place { offset, len: left, ..Place::default() })
}

/// Turns a chunk into filler, and shows the prologue of the one after it.
fn clear(recording: &Recording, Place { offset, len, next }: Place) -> bool {
    let file = recording.file;
    let Ok(mut start) = file.region(offset, 4) else {
        recording.check_for_deletion();
        return false;
    };
    // Both are mapped first, so that hardly an instruction lies between the two stores.
    let switch = (next.offset > 0).then(|| file.region(next.offset, 1).ok()).flatten();
    file.patch(&mut start, Filler::new(len).header());
    if let Some(mut switch) = switch {
        file.patch(&mut switch, [next.value]);
    }
    true
}
