//! Pages for the rest of the process, cut from large mappings.
//!
//! Linux allows a process some 65,000 mappings, and each thread's stack takes two. Mappings of our
//! own for each thread would leave the program fewer threads than it has without us.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::mapping;

const PAGE: usize = 4096;
/// The bits of [`Slabs::rest`] that count pages.
const COUNT_BITS: u32 = 16;
const LARGEST_SLAB: usize = 64 << 20;

/// A supply of zeroed pages, which take memory only once they are touched.
#[derive(Debug)]
pub struct Slabs {
    /// The number of the latest slab's first unused page, and under it how many follow.
    rest: AtomicU64,
    /// The bytes of all slabs.
    size: AtomicUsize,
    is_growing: AtomicBool,
    map: fn(usize) -> Option<NonNull<u8>>,
}

/// Ordinary pages.
pub(crate) static PLAIN: Slabs = Slabs::new(mapping::map);
/// Pages that a forked child finds zeroed again, if the kernel can do that.
pub static WIPED_ON_FORK: Slabs = Slabs::new(mapping::map_wiped_on_fork);

impl Slabs {
    const fn new(map: fn(usize) -> Option<NonNull<u8>>) -> Self {
        Self {
            rest: AtomicU64::new(0),
            size: AtomicUsize::new(0),
            is_growing: AtomicBool::new(false),
            map,
        }
    }

    /// At least `bytes`, from a multiple of 4096 on. It gives `None` if no memory is left.
    pub fn take(&self, bytes: usize) -> Option<NonNull<u8>> {
        let (bytes, pages) = (bytes.next_multiple_of(PAGE), bytes.div_ceil(PAGE) as u64);
        let cut = |rest: u64| {
            (rest % (1 << COUNT_BITS) >= pages).then(|| rest + (pages << COUNT_BITS) - pages)
        };
        if let Ok(rest) = self.rest.fetch_update(Relaxed, Relaxed, cut) {
            let address = (rest >> COUNT_BITS) as usize * PAGE;
            return NonNull::new(ptr::with_exposed_provenance_mut(address));
        }
        // Of several threads that each made a slab, all but one would waste theirs.
        if self.is_growing.swap(true, Relaxed) {
            return (self.map)(bytes);
        }
        let slab = self.grow(bytes);
        self.is_growing.store(false, Relaxed);
        slab.or_else(|| (self.map)(bytes))
    }

    /// Makes a new slab, and gives its first `bytes`.
    fn grow(&self, bytes: usize) -> Option<NonNull<u8>> {
        // Growing by an eighth keeps both the number of slabs and the unused addresses small.
        let spare = (self.size.load(Relaxed) / 8).min(LARGEST_SLAB) / PAGE * PAGE;
        let slab = (self.map)(bytes + spare)?;
        self.size.fetch_add(bytes + spare, Relaxed);
        let first = (slab.as_ptr().expose_provenance() + bytes) / PAGE;
        self.rest.store(((first as u64) << COUNT_BITS) | (spare / PAGE) as u64, Relaxed);
        Some(slab)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_never_overlap_and_come_from_few_mappings() {
        static MAPPINGS: AtomicUsize = AtomicUsize::new(0);
        let slabs = Slabs::new(|bytes| {
            MAPPINGS.fetch_add(1, Relaxed);
            mapping::map(bytes)
        });
        let take = |size| (slabs.take(size).unwrap().addr().get(), size);
        let mut pieces: Vec<_> = (0..20_000).map(|number| take(1 + number % 9000)).collect();
        pieces.sort_unstable();
        assert!(pieces.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0));
        assert!(MAPPINGS.load(Relaxed) < 100);
    }
}
