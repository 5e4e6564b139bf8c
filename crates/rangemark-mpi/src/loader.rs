//! Finding symbols in what the process has loaded. Nothing new is ever loaded.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(crate) type Address = NonNull<c_void>;

/// An address that has been looked up. Threads that race find the same one.
pub(crate) struct Slot(AtomicPtr<c_void>);

impl Slot {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<Address> {
        NonNull::new(self.0.load(Acquire))
    }

    pub(crate) fn set(&self, address: Option<Address>) {
        if let Some(address) = address {
            self.0.store(address.as_ptr(), Release);
        }
    }
}

/// A loaded library, with those that it depends on.
pub(crate) struct Library(Address);

impl Library {
    fn loaded(path: &CStr) -> Option<Self> {
        // SAFETY: the path is a C string, and nothing is loaded, so no initialiser runs.
        quietly(|| unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })
            .map(Self)
    }

    /// The library whose file name begins with `start`.
    pub(crate) fn named(start: &str) -> Option<Self> {
        let is_it = |path: &&CString| {
            let name = path.to_bytes().rsplit(|&byte| byte == b'/').next();
            name.is_some_and(|name| name.starts_with(start.as_bytes()))
        };
        Self::loaded(paths().iter().find(is_it)?)
    }

    /// The library that has the next definition of `symbol`.
    pub(crate) fn defining(symbol: &CStr) -> Option<Self> {
        Self::loaded(&path_of(next(symbol)?)?)
    }

    pub(crate) fn address(&self, symbol: &CStr) -> Option<Address> {
        find(self.0.as_ptr(), symbol)
    }

    /// The address of a variable as the library itself sees it. A program that uses the variable
    /// may hold a copy, and then the original is dead.
    pub(crate) fn variable(&self, symbol: &CStr) -> Option<Address> {
        self.address(symbol).map(|original| find(libc::RTLD_DEFAULT, symbol).unwrap_or(original))
    }

    /// # Safety
    ///
    /// `F` must be the function pointer type that the library gives `symbol`.
    pub(crate) unsafe fn function<F: Copy>(&self, symbol: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<Address>()) };
        // SAFETY: the caller vouches for the type.
        self.address(symbol).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// Keeps it loaded for good, because addresses in it are kept.
    pub(crate) fn pin(self) {
        std::mem::forget(self);
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}

/// The definition of `symbol` that a call would reach if we were not there.
pub(crate) fn next(symbol: &CStr) -> Option<Address> {
    let address = find(libc::RTLD_NEXT, symbol).or_else(|| {
        // MPI is out of the global scope if it came with a plug-in, such as mpi4py. Libraries
        // before ours are passed over, since a tool among them would call us again.
        let ours = path_of(NonNull::new(next as *mut c_void)?)?;
        let later = paths().into_iter().skip_while(|path| *path != ours).skip(1);
        later
            .filter_map(|path| Library::loaded(&path)?.address(symbol))
            .find(|&address| path_of(address).as_ref() != Some(&ours))
    })?;
    if let Some(library) = path_of(address).and_then(|path| Library::loaded(&path)) {
        library.pin();
    }
    Some(address)
}

fn find(scope: *mut c_void, symbol: &CStr) -> Option<Address> {
    // SAFETY: the scope is an open handle or one of the loader's own, and the name is a C string.
    quietly(|| unsafe { libc::dlsym(scope, symbol.as_ptr()) })
}

/// Asks the loader, and leaves no error behind that the program could take for its own.
fn quietly(ask: impl FnOnce() -> *mut c_void) -> Option<Address> {
    // SAFETY: this call has no precondition.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: the place is this thread's own.
    let before = unsafe { *errno };
    let answer = NonNull::new(ask());
    // SAFETY: this call has no precondition.
    unsafe { libc::dlerror() };
    // SAFETY: the place is this thread's own.
    unsafe { *errno = before };
    answer
}

/// The file that `address` was loaded from.
fn path_of(address: Address) -> Option<CString> {
    // SAFETY: the struct is pointers, which may be null.
    let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: any address may be asked about, and `info` is writable.
    let is_known = unsafe { libc::dladdr(address.as_ptr(), &mut info) } != 0;
    // SAFETY: a name that is not null is a C string.
    (is_known && !info.dli_fname.is_null())
        .then(|| unsafe { CStr::from_ptr(info.dli_fname) }.into())
}

/// The loaded files, in order. They are copied out, since the callback must not use the loader.
fn paths() -> Vec<CString> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record.
        let name = unsafe { (*info).dlpi_name };
        // SAFETY: this is the vector below.
        let paths = unsafe { &mut *paths.cast::<Vec<CString>>() };
        // SAFETY: a name that is not null is a C string.
        paths.extend((!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.into()));
        0
    }
    let mut paths = Vec::new();
    // SAFETY: `add` gets the vector that it expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}
