//! Shared libraries, found at run time. Nothing here leaves an error behind in `errno` or
//! `dlerror`, where the program could take it for its own.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{self, NonNull};

use super::errno::SyscallGuard;
use super::system;
use crate::memory;

/// Whether a tool's function that takes text has two forms, with an `A` in the name of the narrow one.
pub const HAS_WIDE_TWINS: bool = false;

/// Where a symbol is.
pub type Address = NonNull<c_void>;

/// A library, with those that it depends on. It stays loaded unless it is closed.
#[derive(Clone, Copy, Debug)]
pub struct Library(Address);

// SAFETY: the loader takes a handle on any thread.
unsafe impl Send for Library {}
// SAFETY: as for `Send`, and the handle never changes.
unsafe impl Sync for Library {}

impl Library {
    /// Loads a library, or gives the loader's message. Every symbol is bound at once, since a
    /// missing one would otherwise end the program at the first call that needs it.
    pub fn open(path: &CStr) -> Result<Self, &'static [u8]> {
        Self::open_or_explain(path, libc::RTLD_NOW)
    }

    /// Like `open`, for a tool that relies on its symbols being bound at their first call.
    pub fn open_lazily(path: &CStr) -> Result<Self, &'static [u8]> {
        Self::open_or_explain(path, libc::RTLD_LAZY)
    }

    fn open_or_explain(path: &CStr, flags: c_int) -> Result<Self, &'static [u8]> {
        let _guard = SyscallGuard::new();
        // SAFETY: the path is a C string. Running a profiler's initialisers is what the user wants.
        NonNull::new(unsafe { libc::dlopen(path.as_ptr(), flags) }).map(Self).ok_or_else(|| {
            // SAFETY: this call has no precondition.
            let message = NonNull::new(unsafe { libc::dlerror() });
            // SAFETY: a message is a C string, until this thread's next call into the loader.
            let message = message.map(|message| unsafe { CStr::from_ptr(message.as_ptr()) });
            message.and_then(|text| memory::keep_bytes(text.to_bytes())).unwrap_or_default()
        })
    }

    /// Loads the library whose path is `parts` joined, if it is there.
    pub fn open_parts(parts: &[&[u8]]) -> Option<Self> {
        let mut path = [0; libc::PATH_MAX as usize];
        let mut room = path.iter_mut();
        for &byte in parts.iter().copied().flatten() {
            *room.next()? = byte;
        }
        Self::open_with(Some(CStr::from_bytes_until_nul(&path).ok()?), libc::RTLD_NOW)
    }

    /// A library that the process has loaded already.
    pub fn loaded(name: &CStr) -> Option<Self> {
        Self::open_with(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD)
    }

    /// The library, or the program, that a linked call of `symbol` would reach.
    pub fn defining(symbol: &CStr) -> Option<Self> {
        let address = first(symbol)?;
        // The program itself cannot be opened by its name.
        Self::holding(address).or_else(|| Self::open_with(None, libc::RTLD_LAZY))
    }

    /// The library that `address` was loaded from.
    pub fn holding(address: Address) -> Option<Self> {
        Self::loaded(file_of(address.as_ptr())?)
    }

    fn open_with(path: Option<&CStr>, flags: c_int) -> Option<Self> {
        // SAFETY: the path is a C string, or null for the program.
        quietly(|| unsafe { libc::dlopen(path.map_or(ptr::null(), CStr::as_ptr), flags) }).map(Self)
    }

    /// Where its `symbol` is.
    pub fn address(self, symbol: &CStr) -> Option<Address> {
        find(self.0.as_ptr(), symbol)
    }

    /// Its function called `symbol`.
    ///
    /// # Safety
    ///
    /// `F` must be the function pointer type that the library gives `symbol`.
    pub unsafe fn function<F: Copy>(self, symbol: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<Address>()) };
        // SAFETY: the caller vouches for the type.
        self.address(symbol).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// The loader's own handle, for a tool that asks for it.
    pub fn handle(self) -> *mut c_void {
        self.0.as_ptr()
    }

    /// Lets the program unload it again.
    ///
    /// # Safety
    ///
    /// No copy of this value may be used afterwards.
    pub unsafe fn close(self) {
        // SAFETY: the handle is open.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}

/// The definition of `symbol` that a linked call would reach.
pub fn first(symbol: &CStr) -> Option<Address> {
    find(libc::RTLD_DEFAULT, symbol)
}

/// The first definition of `symbol` that comes after this library in the global scope.
pub fn next(symbol: &CStr) -> Option<Address> {
    find(libc::RTLD_NEXT, symbol)
}

fn find(scope: *mut c_void, symbol: &CStr) -> Option<Address> {
    // SAFETY: the scope is an open handle or one of the loader's own, and the name is a C string.
    quietly(|| unsafe { libc::dlsym(scope, symbol.as_ptr()) })
}

fn quietly(ask: impl FnOnce() -> *mut c_void) -> Option<Address> {
    let _guard = SyscallGuard::new();
    let answer = NonNull::new(ask());
    // SAFETY: this call has no precondition. It clears the error.
    unsafe { libc::dlerror() };
    answer
}

/// The file that `address` was loaded from. The name lasts until that file is unloaded.
#[allow(clippy::not_unsafe_ptr_arg_deref, reason = "the address is only looked up")]
pub fn file_of(address: *const c_void) -> Option<&'static CStr> {
    // SAFETY: the struct is pointers, which may be null.
    let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: any address may be asked about, and `info` is writable.
    let is_known = unsafe { libc::dladdr(address, &mut info) } != 0 && !info.dli_fname.is_null();
    // SAFETY: the name is a C string that lives as long as its library.
    is_known.then(|| unsafe { CStr::from_ptr(info.dli_fname) })
}

/// librangemark, for our libraries that are written on its C API. All sources must share one engine, so
/// it is the copy that the process has, or the one that a tool's variable will load later, or else the
/// one beside the caller's file.
pub fn librangemark() -> Option<Library> {
    const NAME: &CStr = c"librangemark.so.0";
    let as_tool = |variable| {
        let path = super::environment::path_variable(variable)?.to_bytes();
        let name = path.rsplit(|&byte| byte == b'/').next()?;
        name.starts_with(b"librangemark.so").then(|| Library::open_parts(&[path]))?
    };
    let beside = || {
        let own = own_file()?.to_bytes();
        let directory = &own[..own.iter().rposition(|&byte| byte == b'/')? + 1];
        Library::open_parts(&[directory, NAME.to_bytes()])
    };
    let tools = [c"CUDA_INJECTION64_PATH", c"NVTX_INJECTION64_PATH", c"KOKKOS_TOOLS_LIBS"];
    Library::loaded(NAME).or_else(|| tools.into_iter().find_map(as_tool)).or_else(beside)
}

/// The file that holds this copy of rangemark.
pub fn own_file() -> Option<&'static CStr> {
    file_of(own_file as *const c_void)
}

/// Keeps this code in memory even if it is part of a plug-in that the program closes, since the
/// system and the tools hold pointers into it.
pub fn pin_self() {
    if !is_in_program(pin_self as *const c_void) {
        Library::open_with(own_file(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
    }
}

/// Whether `address` is in the program itself, and not in a shared library.
pub fn is_in_program(address: *const c_void) -> bool {
    file_of(address) == file_of(system::address_in_program())
}
