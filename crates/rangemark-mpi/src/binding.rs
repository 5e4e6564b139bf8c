//! How a caller's language passes arguments, and reading what they point to.
#![allow(unsafe_code)]

use crate::Word;

/// How a symbol takes its arguments. Fortran passes all by address, and large counts have 64 bits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binding {
    C,
    LargeC,
    Fortran,
    /// Fortran's module `mpi_f08`.
    F08,
    LargeF08,
}

impl Binding {
    pub(crate) fn is_fortran(self) -> bool {
        !matches!(self, Self::C | Self::LargeC)
    }

    pub(crate) fn is_f08(self) -> bool {
        matches!(self, Self::F08 | Self::LargeF08)
    }

    pub(crate) fn is_large(self) -> bool {
        matches!(self, Self::LargeC | Self::LargeF08)
    }
}

/// The address that a foreign caller passed in `word`.
pub(crate) fn pointer<T>(word: Word) -> *mut T {
    std::ptr::with_exposed_provenance_mut(word)
}

/// An element of the array at `array`, unless that is null.
///
/// # Safety
///
/// An array that is not null must have that element.
pub(crate) unsafe fn element<T>(array: Word, index: usize) -> Option<T> {
    // SAFETY: the caller vouches for the array.
    (array != 0).then(|| unsafe { pointer::<T>(array).wrapping_add(index).read_unaligned() })
}
