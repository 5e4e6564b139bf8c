//! The flight recorder's room: once the file is full, a new chunk takes the place of the oldest.
//!
//! So each chunk must make sense without those before it. It interns its own texts, and has a
//! *prologue* that begins again the ranges that were open at its start. The prologue is hidden while
//! the chunk before it is there, and is switched on as that one goes.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rangemark_format::Loss;
use rangemark_os::lock::{self, Locked};
use rangemark_os::memory::{Pages, Zeroed};

use crate::chunk::Switch;
use crate::file::LARGEST_CHUNK;

/// A prologue may take a quarter of a chunk and an event half, so this is not much.
pub(crate) const SMALLEST_CHUNK: usize = 8 << 10;
/// How long a writer waits for its turn at the queue.
const PATIENCE: Duration = Duration::from_secs(20);

/// Where a chunk lies. All zeroes is none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub(crate) offset: u64,
    pub(crate) len: usize,
    /// What shows the prologue of the writer's next chunk.
    pub(crate) next: Switch,
    /// Whose packets it holds, or zero if only filler.
    pub(crate) sequence: u32,
    /// A writer is clearing it.
    pub(crate) is_taken: bool,
}

// SAFETY: a place is only numbers, and a flag.
unsafe impl Zeroed for Place {}

/// The chunks that may be overwritten, oldest first. Writers map and clear them outside its lock,
/// since those system calls would have them all wait for each other.
pub(crate) struct Queue {
    places: Pages<Place>,
    waiting: std::ops::Range<usize>,
}

// SAFETY: the queue owns its pages.
unsafe impl Send for Queue {}

impl Queue {
    pub(crate) fn waiting(&mut self) -> &mut [Place] {
        &mut self.places[self.waiting.clone()]
    }

    /// Moves `place` here, unless it is none.
    pub(crate) fn push(&mut self, place: &mut Place) {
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
    pub(crate) fn take(&mut self, needed: usize) -> Option<Place> {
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
    pub(crate) fn settle(&mut self, taken: Place, left: Option<Place>) -> Option<()> {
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

pub(crate) struct Ring {
    /// The size of a busy thread's chunks.
    pub(crate) chunk_size: usize,
    queue: Locked<Queue>,
    /// The last writer to try has waited in vain, so the next need not wait.
    is_stuck: AtomicBool,
}

impl Ring {
    pub(crate) fn new(limit: u64) -> Self {
        let share = (limit / 256).clamp(SMALLEST_CHUNK as u64, LARGEST_CHUNK as u64);
        let queue = Locked::new(Queue { places: Pages::EMPTY, waiting: 0..0 });
        Self { chunk_size: 1 << share.ilog2(), queue, is_stuck: AtomicBool::new(false) }
    }

    /// Tries `work` until it gives something. Where busy threads far outnumber the cores, the one
    /// that is in the way may not run for seconds.
    pub(crate) fn with_queue<R>(&self, mut work: impl FnMut(&mut Queue) -> Option<R>) -> Option<R> {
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
    pub(crate) fn shortage(&self) -> Loss {
        match self.is_stuck.load(Relaxed) {
            true => Loss::RingBusy,
            false => Loss::RingTooSmall,
        }
    }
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
