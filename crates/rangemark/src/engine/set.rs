//! A set of backends, small enough to share a word with the rest of the gate.

use std::ops::{BitAnd, BitOr, Sub};

use super::dispatch::BUILTINS;
use crate::annotator::MAX_INSTALLED;

/// How many backends there can be. The built-in ones have the first indices.
pub(super) const BACKENDS: usize = BUILTINS.len() + MAX_INSTALLED;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Set(pub(super) u16);

impl Set {
    pub(super) const EMPTY: Self = Self(0);
    pub(super) const ALL: Self = Self((1 << BACKENDS) - 1);
    pub(super) const INSTALLED: Self = Self(Self::ALL.0 >> BUILTINS.len() << BUILTINS.len());
    /// Stands in for the backends until start-up has found them.
    pub(super) const UNSTARTED: Self = Self::only(BACKENDS);

    pub(super) const fn only(index: usize) -> Self {
        Self(1 << index)
    }

    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub(super) fn overlaps(self, other: Self) -> bool {
        !(self & other).is_empty()
    }
}

impl BitAnd for Set {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Set {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Set {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
