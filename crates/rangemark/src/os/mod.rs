//! The services of the operating system, in forms that an annotation may use: they never call the
//! C or Rust allocator, never wait without a limit, and keep working in a forked child. The
//! exceptions are `loader::files` and `Library::named`, which allocate.
//!
//! What differs between platforms is in `unix/` and `windows/`, which offer the same names.

#[macro_use]
mod supported;

pub(crate) mod lock;
pub(crate) mod memory;
pub(crate) mod once;
pub(crate) mod show;
pub(crate) mod table;

cfg_if! {
    if #[cfg(has("__engine"))] {
        pub(crate) mod blocks;
        pub(crate) mod cpu;
        pub(crate) mod pool;
        pub(crate) mod write_behind;
        #[cfg(unix)]
        mod unix;
        #[cfg(unix)]
        pub use unix::*;
        #[cfg(windows)]
        mod windows;
        #[cfg(windows)]
        pub(crate) use windows::*;
    } else {
        mod unsupported;
        pub(crate) use unsupported::*;
    }
}

/// Tells the compiler that the branch which calls this is rarely taken.
#[cold]
#[inline]
pub(crate) fn cold_path() {}

/// Gives `value` back, and tells the compiler that there nearly always is one.
#[inline(always)]
pub(crate) fn usually<T>(value: Option<T>) -> Option<T> {
    let Some(value) = value else {
        cold_path();
        return None;
    };
    Some(value)
}
