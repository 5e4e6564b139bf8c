//! A lock-free stack of the free items of a pool, slab or arena: a Treiber stack.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Holds items by their numbers, which are not zero and have at most `BITS` bits. Each item has a
/// [`Link`], which must stay in memory even while the item is in use.
///
/// The word has the first item's number in its low bits. The others count the changes, which guards
/// against the ABA problem: without them, a thread in [`pop`](Self::pop) could miss that the first
/// item was taken and given back since it looked, and so install a stale link.
#[derive(Debug, Default)]
pub struct FreeList<const BITS: u32>(AtomicU64);

/// While an item is free, this holds the number of the next free one. All zeroes is a valid link.
#[derive(Debug, Default)]
pub struct Link(AtomicU64);

impl Link {
    /// A link for a new item.
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }
}

impl<const BITS: u32> FreeList<BITS> {
    const NUMBER: u64 = (1 << BITS) - 1;

    /// An empty list.
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// Adds the item `number`. Whoever pops it sees all that was written to it before.
    pub fn push(&self, number: u64, link: &Link) {
        let _ = self.0.fetch_update(Release, Relaxed, |head| {
            link.0.store(head & Self::NUMBER, Relaxed);
            Some(Self::with_first(head, number))
        });
    }

    /// Takes the item that was pushed last. `link_of` finds the link of an item by its number.
    pub fn pop<'a>(&self, link_of: impl Fn(u64) -> Option<&'a Link>) -> Option<u64> {
        let without_first = |head: u64| {
            let first = Some(head & Self::NUMBER).filter(|&first| first != 0)?;
            Some(Self::with_first(head, link_of(first)?.0.load(Relaxed)))
        };
        self.0.fetch_update(Acquire, Acquire, without_first).ok().map(|head| head & Self::NUMBER)
    }

    /// The word that follows `head`: it has one more change, and starts at the item `first`.
    fn with_first(head: u64, first: u64) -> u64 {
        (head | Self::NUMBER).wrapping_add(1) | first
    }
}
