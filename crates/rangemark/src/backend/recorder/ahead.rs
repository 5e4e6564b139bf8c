//! A busy thread's next chunk, made at a moment that its source chooses.
//!
//! A change of chunks takes some hundred microseconds in the kernel. Ranks that wait for each other
//! would each pay for the changes of all, unless they make them at the same time.

use super::chunk::{Chunk, Filler, LARGEST};
use super::file::Region;
use super::recording::Recording;

/// More than any packet needs.
const SMALLEST: usize = 32 << 10;

/// At most one of its regions is mapped. All zeroes has neither.
pub(super) struct Ahead {
    /// One filler. A reader takes a chunk's start as proof that the one before is complete.
    next: Region,
    /// The chunk that `next` took over from, which is yet to be given back.
    spent: Region,
    /// Since the last change of chunks. Each try that fails, as on a full disk, uses up some of the limit.
    has_tried: bool,
}

impl Ahead {
    /// Makes the system calls of the last change of chunks, and of the next.
    pub(super) fn prepare(&mut self, recording: &Recording) {
        if std::mem::replace(&mut self.has_tried, true) {
            return;
        }
        recording.file.finish(self.spent.take());
        if let Some(mut next) = recording.grow_timeline_early(SMALLEST, LARGEST) {
            let filler = Filler::new(next.len()).header();
            recording.file.patch(&mut next, filler);
            self.next = next;
        }
    }

    /// Ends `chunk`, and gives the region that is ready to follow it, if any has `needed` bytes.
    pub(super) fn follow(
        &mut self,
        chunk: &mut Chunk,
        needed: usize,
        recording: &Recording,
    ) -> Option<Region> {
        self.has_tried = false;
        let (ended, next) = (chunk.take_region(), self.next.take());
        if next.len() >= needed {
            self.spent = ended;
            return Some(next);
        }
        recording.file.finish(self.spent.take());
        recording.file.finish(ended);
        None
    }
}
