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
    /// Whose packets it holds, or zero if only filler.
    sequence: u32,
    /// A writer is clearing it.
    is_taken: bool,
}

// SAFETY: it is only numbers.
unsafe impl Zeroed for Place {}

/// The chunks that may be overwritten, oldest first. Writers map and clear them outside its lock,
/// since those system calls would have them all wait for each other.
struct Queue {
    places: Pages<Place>,
    waiting: std::ops::Range<usize>,
}

// SAFETY: it owns its pages.
unsafe impl Send for Queue {}

impl Queue {
    fn waiting(&mut self) -> &mut [Place] {
        &mut self.places[self.waiting.clone()]
    }

    /// Moves `place` here, unless it is none.
    fn push(&mut self, place: &mut Place) {
        let (place, len) = (std::mem::take(place), self.waiting.len());
        if self.waiting.start > len {
            self.places.copy_within(self.waiting.clone(), 0);
            self.waiting = 0..len;
        }
        // With no memory left, the chunk stays as it is for good.
        if place.len > 0 && self.places.reserve(self.waiting.end + 1) {
            self.places[self.waiting.end] = place;
            self.waiting.end += 1;
        }
    }

    /// The oldest place that can be cleared now, or an empty one of `needed` bytes. A sequence's
    /// chunks go one after another, since each has the switch that is thrown as the one before goes.
    fn take(&mut self, needed: usize) -> Option<Place> {
        let waiting = self.waiting();
        let suits = |(index, place): (usize, &Place)| match place.sequence {
            _ if place.is_taken => false,
            0 => place.len >= needed,
            sequence => waiting[..index].iter().all(|older| older.sequence != sequence),
        };
        let index = waiting.iter().enumerate().position(suits)?;
        let place = waiting[index];
        waiting[index].is_taken = true;
        Some(place)
    }

    /// Ends the work on a place that was `taken`. What is `left` of it stays in the queue.
    fn settle(&mut self, taken: Place, left: Option<Place>) -> Option<()> {
        let waiting = self.waiting();
        let index = waiting.iter().position(|place| place.offset == taken.offset)?;
        match left {
            Some(left) => waiting[index] = left,
            None => {
                waiting[..=index].rotate_right(1);
                self.waiting.start += 1;
            }
        }
        Some(())
    }
}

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

    /// Tries `work` until it gives something. Where busy threads far outnumber the cores, the one
    /// that is in the way may not run for seconds.
    fn with_queue<R>(&self, mut work: impl FnMut(&mut Queue) -> Option<R>) -> Option<R> {
        let patience = if self.is_stuck.load(Relaxed) { Duration::ZERO } else { PATIENCE };
        let mut outcome = None;
        let had_turn = lock::wait_for(patience, || {
            outcome = self.queue.with(&mut work);
            outcome.is_some()
        });
        self.is_stuck.store(!had_turn, Relaxed);
        outcome
    }

    /// Why a writer has found no room.
    pub(super) fn shortage(&self) -> &'static str {
        match self.is_stuck.load(Relaxed) {
            true => "another thread kept them waiting",
            false => "RANGEMARK_TRACE_LIMIT is too small for so many threads",
        }
    }
}

/// The last two chunks of a writer. Nobody else overwrites them, so a thread that falls silent
/// keeps its final stretch. All zeroes is none.
pub(super) struct Held {
    current: Place,
    previous: Place,
}

impl Held {
    /// The room for the next chunk of `sequence`, of at least `needed` bytes, and whether the chunk
    /// before it is still there. The current one must be finished.
    pub(super) fn next(
        &mut self,
        recording: &Recording,
        sequence: u32,
        needed: usize,
    ) -> Option<(Region, bool)> {
        // Most threads record little.
        let size = (4 * self.current.len).clamp(SMALLEST_CHUNK, recording.ring.chunk_size);
        let needed = needed.next_multiple_of(ALIGNMENT).max(SMALLEST_CHUNK);
        recording.ring.with_queue(|queue| {
            queue.push(&mut self.previous);
            Some(())
        })?;
        let fresh = recording.grow_timeline(needed.max(size / 2), size.max(needed));
        let region = fresh.or_else(|| self.reuse(recording, needed))?;
        let (offset, len) = (region.offset(), region.len());
        let current = Place { offset, len, sequence, ..Place::default() };
        self.previous = std::mem::replace(&mut self.current, current);
        Some((region, self.previous.len > 0))
    }

    /// Clears the oldest chunks until one has `needed` bytes. The writer's own is the last resort.
    fn reuse(&mut self, recording: &Recording, needed: usize) -> Option<Region> {
        let (ring, is_first) = (&recording.ring, self.current.len == 0);
        loop {
            let place = ring.with_queue(|queue| match queue.take(needed) {
                Some(place) => Some(Some(place)),
                None if queue.waiting().iter().any(|place| place.is_taken) => None,
                None => {
                    queue.push(&mut self.current);
                    Some(queue.take(needed))
                }
            })??;
            let settle = |left| ring.with_queue(|queue| queue.settle(place, left));
            let Some(region) = clear(recording, place) else {
                settle(Some(place));
                recording.check_for_deletion();
                return None;
            };
            if place.len < needed {
                settle(Some(Place { offset: place.offset, len: place.len, ..Place::default() }));
                continue;
            }
            // A new thread may record next to nothing and then hold its chunk for good.
            let rest = is_first.then(|| split(recording, place, needed)).flatten();
            settle(rest);
            return match rest {
                Some(_) => recording.file.region(place.offset, needed).ok(),
                None => Some(region),
            };
        }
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
fn clear(recording: &Recording, Place { offset, len, next, .. }: Place) -> Option<Region> {
    let file = recording.file;
    // Both are mapped first, so that hardly an instruction lies between the two stores.
    let mut region = file.region(offset, len).ok()?;
    let switch = (next.offset > 0).then(|| file.region(next.offset, 1)).transpose().ok()?;
    file.patch(&mut region, Filler::new(len).header());
    if let Some(mut switch) = switch {
        file.patch(&mut switch, [next.value]);
    }
    Some(region)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_loses_its_chunks_in_order_and_a_small_one_stays_in_use() {
        let mut queue = Queue { places: Pages::EMPTY, waiting: 0..0 };
        for (offset, sequence) in [(1, 7), (2, 7), (3, 8), (4, 7)] {
            queue.push(&mut Place { offset, len: 10, sequence, ..Place::default() });
        }
        let [first, second] = [(); 2].map(|()| queue.take(10).unwrap());
        assert_eq!([first.offset, second.offset], [1, 3]);
        assert!(queue.take(10).is_none());

        queue.settle(second, None).unwrap();
        queue.settle(first, Some(Place { sequence: 0, ..first })).unwrap();
        let offsets = [20, 20, 10].map(|needed| queue.take(needed).map(|place| place.offset));
        assert_eq!(offsets, [Some(2), None, Some(1)]);
    }
}
