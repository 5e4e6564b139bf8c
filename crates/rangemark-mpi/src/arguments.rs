//! Reading a call's arguments, from C or Fortran.
//!
//! The table says which word has which type, and a test holds the table against `mpi.h`. The
//! methods here trust it, so give each only words of its type that count in this call.
#![allow(unsafe_code)]

use std::ffi::c_int;

use crate::Word;
use crate::binding::{Binding, element};
use crate::mpi::{Comm, Kind, Mpi};

/// The arguments of a call that is about to be made.
pub(crate) struct Arguments<'a> {
    pub(crate) words: &'a [Word],
    /// The call's name.
    pub(crate) name: &'static str,
    pub(crate) mpi: &'a Mpi,
    pub(crate) binding: Binding,
}

impl<'a> Arguments<'a> {
    /// # Safety
    ///
    /// `words` must be the arguments of the call `name` in `binding`.
    #[inline]
    pub(crate) unsafe fn new(
        mpi: &'a Mpi,
        name: &'static str,
        binding: Binding,
        words: &'a [Word],
    ) -> Self {
        Self { words, name, mpi, binding }
    }

    #[inline]
    pub(crate) fn read<T>(&self, array: Word, index: usize) -> Option<T> {
        // SAFETY: MPI is about to read the same element, or has just written it.
        unsafe { element(array, index) }
    }

    #[inline]
    pub(crate) fn int(&self, word: Word) -> Option<c_int> {
        if self.binding.is_fortran() { self.read(word, 0) } else { Some(word as c_int) }
    }

    #[inline]
    pub(crate) fn count(&self, word: Word) -> Option<i64> {
        match self.binding {
            Binding::C => Some((word as c_int).into()),
            Binding::LargeC => Some(word as i64),
            Binding::Fortran | Binding::F08 | Binding::LargeF08 => self.count_at(word, 0),
        }
    }

    pub(crate) fn count_at(&self, counts: Word, index: usize) -> Option<i64> {
        match self.binding.is_large() {
            true => self.read(counts, index),
            false => self.read::<c_int>(counts, index).map(Into::into),
        }
    }

    /// The bytes in one element of a datatype.
    #[inline]
    pub(crate) fn size(&self, datatype: Word) -> Option<u64> {
        if self.binding.is_fortran() { self.size_at(datatype, 0) } else { self.size_of(datatype) }
    }

    pub(crate) fn size_at(&self, datatypes: Word, index: usize) -> Option<u64> {
        self.size_of(self.handle_at(Kind::Datatype, datatypes, index)?)
    }

    /// An element of an array of handles, in the caller's language.
    #[inline]
    pub(crate) fn raw_handle_at(&self, handles: Word, index: usize) -> Option<Word> {
        match self.binding.is_fortran() || self.mpi.has_int_handles() {
            true => self.read::<u32>(handles, index).map(|handle| handle as Word),
            false => self.read(handles, index),
        }
    }

    /// The same as a C handle.
    #[inline]
    pub(crate) fn handle_at(&self, kind: Kind, handles: Word, index: usize) -> Option<Word> {
        let handle = self.raw_handle_at(handles, index)?;
        Some(if self.binding.is_fortran() { self.mpi.to_c(kind, handle) } else { handle })
    }

    #[inline]
    fn size_of(&self, handle: Word) -> Option<u64> {
        // SAFETY: it comes from a datatype argument that counts.
        unsafe { self.mpi.size_of(handle) }
    }

    #[inline]
    pub(crate) fn comm(&self, word: Word) -> Option<Comm<'a>> {
        let handle = match self.binding.is_fortran() {
            true => self.handle_at(Kind::Comm, word, 0)?,
            false => word,
        };
        self.c_comm(handle)
    }

    /// The communicator with this C handle.
    #[inline]
    pub(crate) fn c_comm(&self, handle: Word) -> Option<Comm<'a>> {
        // SAFETY: it comes from a communicator argument.
        unsafe { self.mpi.comm(handle) }
    }

    /// How many ranks this collective receives from, and sends to.
    pub(crate) fn partners(&self, comm: Word) -> Option<(usize, usize)> {
        let comm = self.comm(comm)?;
        let name = self.name;
        match name.starts_with("MPI_Neighbor") || name.starts_with("MPI_Ineighbor") {
            true => comm.neighbors(),
            false => comm.peers().map(|peers| (peers, peers)),
        }
    }
}
