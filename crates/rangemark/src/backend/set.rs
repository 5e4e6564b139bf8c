//! A set of backends, small enough to share a word with the rest of the gate.

use std::num::NonZeroU32;
use std::ops::{BitAnd, BitOr, Sub};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::model::annotator::MAX_INSTALLED;
use crate::model::builtins::{Builtin, MAX_BUILTINS};

/// How many backends there can be. The built-in ones have the first bits.
pub(crate) const MAX_BACKENDS: usize = MAX_BUILTINS + MAX_INSTALLED;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Set(pub(crate) u32);

impl Set {
    pub(crate) const EMPTY: Self = Self(0);
    pub(crate) const ALL: Self = Self::first(MAX_BACKENDS);
    pub(crate) const INSTALLED: Self = Self(Self::ALL.0 & !Self::first(MAX_BUILTINS).0);
    /// Stands in for the listeners until start-up has found them.
    pub(crate) const UNSTARTED: Self = Self::only(MAX_BACKENDS);

    pub(crate) const fn only(index: usize) -> Self {
        Self(1 << index)
    }

    /// The backends whose index is below `count`.
    pub(crate) const fn first(count: usize) -> Self {
        Self((1 << count) - 1)
    }

    pub(crate) fn has<B: Builtin>(self) -> bool {
        self.overlaps(Self::only(B::INDEX))
    }

    /// The index of each backend, in the order in which they are called.
    pub(crate) fn indices(self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let index = NonZeroU32::new(rest)?.trailing_zeros();
            rest &= rest - 1;
            Some(index as usize)
        })
    }

    /// The index of its backend, if it has exactly one.
    #[inline]
    pub(crate) fn sole_index(self) -> Option<usize> {
        self.0.is_power_of_two().then(|| self.0.trailing_zeros() as usize)
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// A set that threads share, and that only grows. It orders no other memory.
pub(crate) struct AtomicSet(AtomicU32);

impl AtomicSet {
    pub(crate) const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline]
    pub(crate) fn get(&self) -> Set {
        Set(self.0.load(Relaxed))
    }

    /// Adds `backends`, and gives the set as it was.
    pub(crate) fn add(&self, backends: Set) -> Set {
        Set(self.0.fetch_or(backends.0, Relaxed))
    }
}

impl BitAnd for Set {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Set {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
