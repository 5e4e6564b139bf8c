//! How a writer in a flight recorder gets its next chunk: a new one while the file can grow, and then
//! the oldest one of the [`ring`](crate::ring).

use std::sync::atomic::{Ordering::Release, fence};

use crate::chunk::Switch;
use crate::encoder::filler;
use crate::file::{ALIGNMENT, Region};
use crate::recording::Recording;
use crate::ring::{Place, SMALLEST_CHUNK};

/// The last two chunks of a writer. Nobody else overwrites them, so a thread that falls silent
/// keeps its final stretch. All zeroes is none.
pub(crate) struct Held {
    current: Place,
    previous: Place,
}

impl Held {
    /// The room for the next chunk of `sequence`, of at least `needed` bytes, and whether the chunk
    /// before it is still there. The current one must be finished.
    pub(crate) fn next(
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
    pub(crate) fn hide_prologue(&mut self, switch: Switch) {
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
    file.patch(&mut second, filler(left));
    fence(Release);
    file.patch(&mut first, filler(len));
    Some(Place { offset, len: left, ..Place::default() })
}

/// Turns a chunk into filler, and shows the prologue of the one after it.
fn clear(recording: &Recording, Place { offset, len, next, .. }: Place) -> Option<Region> {
    let file = recording.file;
    // Both are mapped first, so that hardly an instruction lies between the two stores.
    let mut region = file.region(offset, len).ok()?;
    let switch = (next.offset > 0).then(|| file.region(next.offset, 1)).transpose().ok()?;
    file.patch(&mut region, filler(len));
    if let Some(mut switch) = switch {
        file.patch(&mut switch, [next.value]);
    }
    Some(region)
}
