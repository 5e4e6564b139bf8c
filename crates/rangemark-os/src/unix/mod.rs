//! Linux, with glibc or musl, and macOS. What differs between the two is in a file for each.
#![allow(unsafe_code)]

pub mod environment;
pub mod errno;
pub mod hooks;
pub mod loader;
pub(crate) mod mapping;
pub mod stderr;
pub mod thread;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

/// `thread_local!`, for constants with no destructor. Only Windows needs a macro of its own.
pub use std::thread_local as per_thread;

cfg_if::cfg_if! {
    if #[cfg(feature = "files")] {
        pub mod clock;
        pub mod faults;
        pub mod files;
        #[cfg_attr(target_os = "linux", path = "identity/linux.rs")]
        #[cfg_attr(target_os = "macos", path = "identity/macos.rs")]
        pub mod identity;
        pub mod process;
        pub mod shared_file;
    }
}

#[cfg(all(feature = "threads", target_os = "linux"))]
pub mod threads;
