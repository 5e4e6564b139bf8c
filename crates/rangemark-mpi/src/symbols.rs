//! Finding MPI's symbols in what the process has loaded. Nothing new is ever loaded.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use rangemark_os::loader::{self, Address, Library};

/// A function of `library`, for a field that has the type that MPI specifies. If there is none, the
/// caller returns `None`.
macro_rules! function {
    ($library:ident, $name:literal) => {
        // SAFETY: the field that this goes into has the function's type.
        unsafe { $library.function($name) }?
    };
}

/// An address that has been looked up. Threads that race find the same one.
pub(crate) struct Found(AtomicPtr<c_void>);

impl Found {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<Address> {
        NonNull::new(self.0.load(Acquire))
    }

    pub(crate) fn set(&self, address: Option<Address>) {
        if let Some(address) = address {
            self.0.store(address.as_ptr(), Release);
        }
    }
}

/// The definition of `symbol` that a call would reach if we were not there. Its library stays
/// loaded for good, because the address is kept.
pub(crate) fn next(symbol: &CStr) -> Option<Address> {
    let address = loader::next(symbol).or_else(|| {
        // MPI is out of the global scope if it came with a plug-in, such as mpi4py. Libraries
        // before ours are passed over, since a tool among them would call us again.
        let ours = loader::own_file()?;
        let later =
            rangemark_os::libraries::files().into_iter().skip_while(|file| **file != *ours).skip(1);
        later
            .filter_map(|file| defined_in(&file, symbol))
            .find(|address| loader::file_of(address.as_ptr()) != Some(ours))
    })?;
    Library::holding(address);
    Some(address)
}

fn defined_in(file: &CStr, symbol: &CStr) -> Option<Address> {
    let library = Library::loaded(file)?;
    let address = library.address(symbol);
    // SAFETY: it is not used again.
    unsafe { library.close() };
    address
}

/// The address of a variable as `library` itself sees it. A program that uses the variable may hold
/// a copy, and then the original is dead.
pub(crate) fn variable(library: Library, symbol: &CStr) -> Option<Address> {
    library.address(symbol).map(|original| loader::first(symbol).unwrap_or(original))
}
