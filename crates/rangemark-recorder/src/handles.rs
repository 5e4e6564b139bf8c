//! Makes the [`Handle`]s of calls, and finds the path that one stands for.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rangemark_format::calls::Handle;

/// Writers take this many serial numbers at a time.
const BLOCK: u64 = 1 << 12;
/// How many places are tried for a path's number.
const TRIES: u16 = 256;

/// What the writers of a process share.
#[repr(C)]
pub(crate) struct Handles {
    blocks: AtomicU64,
    /// A hash table of the ids of paths. A path's number is its place here, and is never zero.
    paths: [AtomicU64; 1 << 16],
}

impl Handles {
    pub(crate) const fn new() -> Self {
        Self { blocks: AtomicU64::new(0), paths: [const { AtomicU64::new(0) }; 1 << 16] }
    }

    /// A new serial number, for a writer whose `last` one is kept there, and is zero at first.
    #[inline]
    pub(crate) fn serial(&self, last: &mut u64) -> u64 {
        if *last % BLOCK == 0 {
            *last = self.blocks.fetch_add(1, Relaxed) * BLOCK;
        }
        *last += 1;
        *last
    }

    /// The number of the path `id`, or zero if there is no room for it.
    pub(crate) fn number(&self, id: u64) -> u16 {
        let takes = |&number: &u16| {
            let place = &self.paths[usize::from(number)];
            let taken = place.fetch_update(Relaxed, Relaxed, |known| (known == 0).then_some(id));
            number != 0 && taken.err().is_none_or(|known| known == id)
        };
        (0..TRIES).map(|step| step.wrapping_add((id >> 48) as u16)).find(takes).unwrap_or(0)
    }

    /// The id of the path that `handle` stands for.
    pub(crate) fn path(&self, handle: Handle) -> Option<u64> {
        let id = self.paths[usize::from(handle.path())].load(Relaxed);
        (id != 0 && handle.path() != 0).then_some(id)
    }
}
