//! The flight recorder's room: once the file is full, a new chunk takes the place of the oldest.
//!
//! So each chunk must make sense without those before it. It interns its own texts, and has a
//! *prologue* that begins again the ranges that were open at its start. The prologue is hidden while
//! the chunk before it is there, and is switched on as that one goes.
//!
//! The ring has no lock, so a thread that is stopped holds up nobody.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use rangemark_os::memory;
use rangemark_os::once::OnceRef;

use crate::chunk::Switch;
use crate::room::LARGEST_CHUNK;

/// A prologue may take a quarter of a chunk and an event half, so this is not much.
pub(crate) const SMALLEST_CHUNK: usize = 8 << 10;

/// Where a chunk lies. Only the writer that holds it changes it, but for `is_blocked`.
pub(crate) struct Place {
    pub(crate) offset: u64,
    len: AtomicUsize,
    /// Its turn to be overwritten, or zero while a writer holds it.
    turn: AtomicU64,
    /// Whether it holds only filler.
    is_empty: AtomicBool,
    /// Whether the chunk before it has yet to go. Whoever clears that one throws a switch in this one,
    /// so this one cannot be used again until then.
    is_blocked: AtomicBool,
    /// The writer's next chunk, and the offset and value of the switch that shows its prologue.
    next: OnceRef<Place>,
    switch: AtomicU64,
    made_after: OnceRef<Place>,
}

impl Place {
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub(crate) fn shorten(&self, len: usize) {
        self.len.store(len, Relaxed);
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.is_blocked.load(Acquire)
    }

    /// The prologue of `next` is hidden until this chunk goes, and `switch` is thrown.
    pub(crate) fn precede(&self, next: &'static Self, switch: Switch) {
        next.is_blocked.store(true, Relaxed);
        self.next.replace(next);
        self.switch.store((switch.offset << 8) | u64::from(switch.value), Relaxed);
    }

    pub(crate) fn switch(&self) -> Option<Switch> {
        let switch = self.switch.load(Relaxed);
        (switch != 0).then_some(Switch { offset: switch >> 8, value: switch as u8 })
    }

    /// Notes that the chunk is gone, and its switch thrown.
    pub(crate) fn note_cleared(&self) {
        if let Some(next) = self.next.get().filter(|_| self.switch.swap(0, Relaxed) != 0) {
            next.is_blocked.store(false, Release);
        }
    }
}

pub(crate) struct Ring {
    /// The size of a busy thread's chunks.
    pub(crate) chunk_size: usize,
    first: OnceRef<Place>,
    /// A place near the end of that list.
    recent: OnceRef<Place>,
    turns: AtomicU64,
}

impl Ring {
    pub(crate) fn new(limit: u64) -> Self {
        let share = (limit / 256).clamp(SMALLEST_CHUNK as u64, LARGEST_CHUNK as u64);
        let (first, recent, turns) = (OnceRef::new(), OnceRef::new(), AtomicU64::new(1));
        Self { chunk_size: 1 << share.ilog2(), first, recent, turns }
    }

    /// A new place, which the caller holds.
    pub(crate) fn add(&self, offset: u64, len: usize) -> Option<&'static Place> {
        let ([turn, switch], [is_empty, is_blocked]) = Default::default();
        let (len, next, made_after) = (len.into(), OnceRef::new(), OnceRef::new());
        let ours = Place { offset, len, turn, is_empty, is_blocked, next, switch, made_after };
        let ours = memory::keep(ours)?;
        let mut last = self.recent.get().unwrap_or_else(|| self.first.set(ours));
        while !std::ptr::eq(last, ours) {
            last = last.made_after.set(ours);
        }
        self.recent.replace(ours);
        Some(ours)
    }

    /// Lets others have `place`: at once if it `is_empty`, and otherwise after all that are waiting.
    pub(crate) fn release(&self, place: &Place, is_empty: bool) {
        place.is_empty.store(is_empty, Relaxed);
        place.turn.store(if is_empty { 1 } else { self.turns.fetch_add(1, Relaxed) + 1 }, Release);
    }

    /// Takes an empty place of `needed` bytes, or else the oldest chunk.
    ///
    /// A sequence's chunks go one after another, unless all that are left wait for a thread that was
    /// stopped. The place may then be blocked, and is only good for clearing.
    pub(crate) fn take(&self, needed: usize) -> Option<&'static Place> {
        loop {
            let places = std::iter::successors(self.first.get(), |place| place.made_after.get());
            let waiting = places.filter_map(|place| {
                let (turn, is_blocked) = (place.turn.load(Acquire), place.is_blocked());
                let is_useless =
                    place.is_empty.load(Relaxed) && (is_blocked || place.len() < needed);
                (turn != 0 && !is_useless).then_some(((is_blocked, turn), place))
            });
            let ((_, turn), place) = waiting.min_by_key(|&(order, _)| order)?;
            if place.turn.compare_exchange(turn, 0, AcqRel, Relaxed).is_ok() {
                return Some(place);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_loses_its_chunks_in_order_unless_a_thread_is_stopped() {
        let ring = Ring::new(0);
        let [first, second, other, third] = [1, 2, 3, 4].map(|at| ring.add(at, 10).unwrap());
        let switch = Switch { offset: 1, value: 1 };
        first.precede(second, switch);
        second.precede(third, switch);
        [first, second, other, third].into_iter().for_each(|place| ring.release(place, false));
        let take = |needed| ring.take(needed).map(|place| (place.offset, place.is_blocked()));
        assert_eq!([10; 3].map(take), [(1, false), (3, false), (2, true)].map(Some));

        second.note_cleared();
        ring.release(second, true);
        assert_eq!([10; 2].map(take), [Some((4, false)), None]);
        first.note_cleared();
        assert_eq!([20, 10].map(take), [None, Some((2, false))]);
    }
}
