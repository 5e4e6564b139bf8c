//! DLLs, found at run time. Nothing here leaves an error behind.

use std::ffi::{CStr, c_void};
use std::io::{self, Write};
use std::ptr::{self, NonNull};

use super::errno::ErrnoGuard;
use super::{api, wide};
use crate::{memory, text};

/// Whether a tool's function that takes text has two forms, with an `A` in the name of the narrow one.
pub const HAS_WIDE_TWINS: bool = true;

/// Where a symbol is.
pub type Address = NonNull<c_void>;

/// A library, which stays loaded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Library(Address);

// How `GetModuleHandleExW` looks, and whether it keeps the library loaded.
const FOR_EVER: u32 = 1;
const ONLY_LOOK: u32 = 2;
const BY_ADDRESS: u32 = 4;

impl Library {
    /// Loads a library, or says why it cannot. Windows binds every symbol at once all the same.
    pub fn open_lazily(path: &CStr) -> Result<Self, &'static [u8]> {
        const NO_DIALOGS: u32 = 0x8001;
        let (_errno, mut mode) = (ErrnoGuard::new(), 0);
        api::SetThreadErrorMode(NO_DIALOGS, &mut mode);
        // SAFETY: the path is a wide C string. Running a profiler's initialisers is what the user wants.
        let loaded = wide::with_path(path, |path| unsafe { api::LoadLibraryW(path) })
            .and_then(|module| NonNull::new(module).ok_or_else(io::Error::last_os_error));
        api::SetThreadErrorMode(mode, &mut 0);
        loaded.map(Self).map_err(|error| {
            let (mut message, path) =
                (io::Cursor::new([0; 1024]), path.to_str().unwrap_or_default());
            let _ = write!(message, "{}: {}", text::cut(path, 700), wide::explain(&error));
            memory::keep_bytes(&message.get_ref()[..message.position() as usize])
                .unwrap_or_default()
        })
    }

    /// Loads the library whose path is `parts` joined, if it is there.
    pub fn open_parts(parts: &[&[u8]]) -> Option<Self> {
        let mut path = [0; wide::ROOM];
        let mut room = &mut path[..];
        parts.iter().try_for_each(|part| room.write_all(part)).ok()?;
        Self::open_lazily(CStr::from_bytes_until_nul(&path).ok()?).ok()
    }

    /// A library that the process has loaded already.
    pub fn loaded(name: &CStr) -> Option<Self> {
        wide::with_path(name, |name| Self::find(FOR_EVER, name.cast())).ok()?
    }

    /// Windows has no scope in which to look for a symbol of any library.
    pub fn defining(_symbol: &CStr) -> Option<Self> {
        None
    }

    fn find(how: u32, name_or_address: *const c_void) -> Option<Self> {
        let (_errno, mut module) = (ErrnoGuard::new(), ptr::null_mut());
        // SAFETY: a name is a wide C string or null for the program, and any address may be given.
        unsafe { api::GetModuleHandleExW(how, name_or_address.cast(), &mut module) };
        NonNull::new(module).map(Self)
    }

    /// Where its `symbol` is.
    pub fn address(self, symbol: &CStr) -> Option<Address> {
        let _errno = ErrnoGuard::new();
        // SAFETY: the library is loaded, and the name is a C string.
        NonNull::new(unsafe { api::GetProcAddress(self.handle(), symbol.as_ptr()) })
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
}

/// As `Library::defining`.
pub fn first(_symbol: &CStr) -> Option<Address> {
    None
}

/// The file that `address` was loaded from, or for null the program's. The name is never freed.
pub fn file_of(address: *const c_void) -> Option<&'static CStr> {
    let how = if address.is_null() { ONLY_LOOK } else { ONLY_LOOK | BY_ADDRESS };
    let (_errno, module, mut buffer) = (ErrnoGuard::new(), Library::find(how, address)?, [0; 4096]);
    // SAFETY: the place has that room.
    let path = wide::fetch(&mut buffer, |place, room| unsafe {
        api::GetModuleFileNameW(module.handle(), place, room)
    });
    CStr::from_bytes_with_nul(memory::keep_bytes(path.to_bytes_with_nul())?).ok()
}

/// The file that holds this copy of rangemark.
pub fn own_file() -> Option<&'static CStr> {
    file_of(own_file as *const c_void)
}

/// Keeps this code in memory even if it is part of a plug-in that the program frees, since the
/// tools hold pointers into it.
pub fn pin_self() {
    Library::find(FOR_EVER | BY_ADDRESS, pin_self as *const c_void);
}

/// Whether `address` is in the program itself, and not in a DLL.
pub fn is_in_program(address: *const c_void) -> bool {
    Library::find(ONLY_LOOK | BY_ADDRESS, address) == Library::find(ONLY_LOOK, ptr::null())
}
