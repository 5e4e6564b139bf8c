//! The services of the operating system, in forms that an annotation may use: they never call the
//! C or Rust allocator, never wait without a limit, and keep working in a forked child. The
//! exceptions are the modules `cupti` and `libraries`, which allocate.
//!
//! This crate is internal to [rangemark](https://docs.rs/rangemark), and changes with any release.
//! With no feature it is `no_std`, and has only the parts that need no system. What differs between
//! platforms is in `unix/` and `windows/`, which offer the same names.
#![cfg_attr(not(any(feature = "system", feature = "cupti")), no_std)]

#[cfg(feature = "cupti")]
pub mod cupti;
#[cfg(target_has_atomic = "64")]
pub mod free_list;
pub mod once;
pub mod text;

cfg_if::cfg_if! {
    if #[cfg(all(
        feature = "system",
        any(target_os = "linux", target_os = "macos", all(windows, target_pointer_width = "64"))
    ))] {
        pub mod libraries;
        pub mod lock;
        pub mod memory;
        pub mod pool;
        pub mod slabs;
        pub mod table;
        pub mod variables;

        #[cfg(feature = "files")]
        pub mod arena;
        #[cfg(feature = "files")]
        pub mod counter;
        #[cfg(feature = "files")]
        pub mod write_behind;

        #[cfg(unix)]
        mod unix;
        #[cfg(unix)]
        pub use unix::*;
        #[cfg(windows)]
        mod windows;
        #[cfg(windows)]
        pub use windows::*;
    }
}

/// Tells the compiler that the branch which calls this is rarely taken.
#[cold]
#[inline]
pub fn cold_path() {}
