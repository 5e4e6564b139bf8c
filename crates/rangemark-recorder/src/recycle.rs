//! How a writer in a flight recorder gets its next chunk: a new one while the file can grow, and then
//! the oldest one of the [`ring`](crate::ring).

use std::sync::atomic::{Ordering::Release, fence};

use crate::chunk::Switch;
use crate::encoder::filler;
use crate::file::Region;
use crate::recording::Recording;
use crate::ring::{Place, SMALLEST_CHUNK};
use crate::room::ALIGNMENT;

/// The last two chunks of a writer. Nobody else overwrites them, so a thread that falls silent
/// keeps its final stretch. All zeroes is none.
pub(crate) struct Held {
    current: Option<&'static Place>,
    previous: Option<&'static Place>,
}

impl Held {
    /// The room for the next chunk, of at least `needed` bytes, and whether the chunk before it is
    /// still there. The current one must be finished.
    pub(crate) fn next(&mut self, recording: &Recording, needed: usize) -> Option<(Region, bool)> {
        let ring = &recording.ring;
        // Most threads record little.
        let size = (4 * self.current.map_or(0, Place::len)).clamp(SMALLEST_CHUNK, ring.chunk_size);
        let needed = needed.next_multiple_of(ALIGNMENT).max(SMALLEST_CHUNK);
        self.previous.take().inspect(|previous| ring.release(previous, false));
        let (place, region) = match recording.grow_timeline(needed.max(size / 2), size.max(needed))
        {
            Some(region) => (ring.add(region.offset(), region.len())?, region),
            None => self.reuse(recording, needed)?,
        };
        self.previous = self.current.replace(place);
        Some((region, self.previous.is_some()))
    }

    /// Clears the oldest chunks until one has `needed` bytes. The writer's own is the last resort.
    fn reuse(&mut self, recording: &Recording, needed: usize) -> Option<(&'static Place, Region)> {
        let (ring, is_first) = (&recording.ring, self.current.is_none());
        loop {
            let place = ring.take(needed).or_else(|| self.current.take())?;
            let Some(region) = clear(recording, place) else {
                ring.release(place, false);
                recording.check_file();
                return None;
            };
            if place.len() < needed || place.is_blocked() {
                ring.release(place, true);
                continue;
            }
            // A new thread may record next to nothing and then hold its chunk for good.
            return match is_first.then(|| split(recording, place, needed)).flatten() {
                Some(()) => Some((place, recording.file.region(place.offset, needed).ok()?)),
                None => Some((place, region)),
            };
        }
    }

    /// The current chunk's prologue is hidden until `switch` is thrown.
    pub(crate) fn hide_prologue(&mut self, switch: Switch) {
        self.previous.zip(self.current).inspect(|(previous, it)| previous.precede(it, switch));
    }
}

/// Cuts a cleared chunk after `len` bytes, and gives the rest to the ring, unless it would be too small.
fn split(recording: &Recording, whole: &Place, len: usize) -> Option<()> {
    let left = whole.len().checked_sub(len).filter(|&left| left >= SMALLEST_CHUNK)?;
    let (file, offset) = (recording.file, whole.offset + len as u64);
    let (mut first, mut second) =
        (file.region(whole.offset, 4).ok()?, file.region(offset, 4).ok()?);
    let rest = recording.ring.add(offset, left)?;
    // The second filler lies hidden in the first until that is shortened.
    file.patch(&mut second, filler(left));
    fence(Release);
    file.patch(&mut first, filler(len));
    whole.shorten(len);
    recording.ring.release(rest, true);
    Some(())
}

/// Turns a chunk into filler, and shows the prologue of the one after it.
fn clear(recording: &Recording, place: &Place) -> Option<Region> {
    let (file, next) = (recording.file, place.switch());
    // Both are mapped first, so that hardly an instruction lies between the two stores.
    let mut region = file.region(place.offset, place.len()).ok()?;
    let switch = next.map(|next| file.region(next.offset, 1)).transpose().ok()?;
    file.patch(&mut region, filler(place.len()));
    if let Some((mut switch, next)) = switch.zip(next) {
        file.patch(&mut switch, [next.value]);
    }
    place.note_cleared();
    Some(region)
}
