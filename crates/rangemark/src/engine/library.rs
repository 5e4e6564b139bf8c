//! Shared libraries, found at run time. None is ever closed, since tools keep state until exit.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::ptr::NonNull;

use super::{memory, sys};

#[derive(Clone, Copy)]
pub(crate) struct Library(NonNull<c_void>);

impl Library {
    /// Loads a library, or gives the loader's message. Every symbol is bound at once, since a
    /// missing one would otherwise end the program at the first call that needs it.
    pub(crate) fn open(path: &CStr) -> Result<Self, &'static str> {
        Self::open_or_explain(path, libc::RTLD_NOW)
    }

    /// Like `open`, for an NVTX tool: NVIDIA's headers bind lazily, so a tool may rely on that.
    pub(crate) fn open_lazily(path: &CStr) -> Result<Self, &'static str> {
        Self::open_or_explain(path, libc::RTLD_LAZY)
    }

    fn open_or_explain(path: &CStr, flags: c_int) -> Result<Self, &'static str> {
        Self::open_with(path, flags).ok_or_else(|| {
            // SAFETY: this call has no precondition.
            let message = NonNull::new(unsafe { libc::dlerror() });
            // SAFETY: a message is a C string, until this thread's next call into the loader.
            let message =
                message.map_or(c"", |message| unsafe { CStr::from_ptr(message.as_ptr()) });
            memory::keep_formatted(format_args!("{}", sys::lossy(message.to_bytes())))
        })
    }

    /// Loads the library whose path is `parts` joined, if it is there.
    pub(crate) fn open_parts(parts: &[&[u8]]) -> Option<Self> {
        let mut path = [0; libc::PATH_MAX as usize];
        let mut room = path.iter_mut();
        for &byte in parts.iter().copied().flatten() {
            *room.next()? = byte;
        }
        quietly(Self::open_with(CStr::from_bytes_until_nul(&path).ok()?, libc::RTLD_NOW))
    }

    /// A library that the process has loaded already.
    pub(crate) fn loaded(name: &CStr) -> Option<Self> {
        quietly(Self::open_with(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD))
    }

    /// The library, or the program, that a linked call of `symbol` would reach.
    pub(crate) fn defining(symbol: &CStr) -> Option<Self> {
        // SAFETY: the name is a C string.
        let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr()) };
        let address = quietly(NonNull::new(address))?;
        // The program itself cannot be opened by its name.
        file_of(address.as_ptr()).and_then(Self::loaded).or_else(|| {
            // SAFETY: a null path means the program.
            NonNull::new(unsafe { libc::dlopen(std::ptr::null(), libc::RTLD_LAZY) }).map(Self)
        })
    }

    fn open_with(path: &CStr, flags: c_int) -> Option<Self> {
        // SAFETY: the path is a C string. Running a profiler's initialisers is what the user wants.
        NonNull::new(unsafe { libc::dlopen(path.as_ptr(), flags) }).map(Self)
    }

    fn address(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open, and the name is a C string.
        quietly(NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) }))
    }

    /// # Safety
    ///
    /// `F` must be the function pointer type that the library gives `name`.
    pub(crate) unsafe fn function<F: Copy>(self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        // SAFETY: the caller vouches for the type.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
}

/// Clears the loader's error after a failure, lest the program take it for its own.
fn quietly<T>(result: Option<T>) -> Option<T> {
    if result.is_none() {
        // SAFETY: this call has no precondition.
        unsafe { libc::dlerror() };
    }
    result
}

/// The file that `address` was loaded from.
pub(crate) fn file_of(address: *const c_void) -> Option<&'static CStr> {
    // SAFETY: the struct is pointers, which may be null.
    let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: any address may be asked about, and `info` is writable.
    let is_known = unsafe { libc::dladdr(address, &mut info) } != 0 && !info.dli_fname.is_null();
    // SAFETY: the name is a C string that lives as long as its library.
    is_known.then(|| unsafe { CStr::from_ptr(info.dli_fname) })
}

/// The file that holds this copy of rangemark.
fn own_file() -> Option<&'static CStr> {
    file_of(own_file as *const c_void)
}

/// Keeps this code in memory even if it is part of a plug-in that the program closes, since the
/// system and the tools hold pointers into it.
pub(crate) fn pin_self() {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    quietly(own_file().and_then(|file| Library::open_with(file, flags)));
}

/// Whether `address` is in the program itself, and not in a shared library.
pub(crate) fn is_in_program(address: *const c_void) -> bool {
    // SAFETY: this only reads a number.
    file_of(address) == file_of(unsafe { libc::getauxval(libc::AT_PHDR) } as *const c_void)
}

/// What librangemark is known by.
const OUR_SYMBOL: &CStr = c"rangemark_push";

pub(crate) fn is_rangemark(tool: Library) -> bool {
    tool.address(OUR_SYMBOL).is_some()
}

/// Whether `tool` is librangemark, and sending it events would loop or repeat them: it is this very
/// copy, or this copy is not `alone`, and so reaches the tool's listeners by itself.
pub(crate) fn would_double(tool: Library, alone: bool) -> bool {
    tool.address(OUR_SYMBOL)
        .is_some_and(|address| !alone || file_of(address.as_ptr()) == own_file())
}
