//! 64-bit Windows. Paths and variables are UTF-8 above this directory, and UTF-16 below it.
#![allow(unsafe_code)]

#[cfg_attr(not(feature = "threads"), allow(dead_code, reason = "it serves every feature"))]
mod api;
pub mod environment;
pub mod errno;
pub mod hooks;
pub mod loader;
pub(crate) mod mapping;
pub mod stderr;
pub mod thread;
mod wide;

cfg_if::cfg_if! {
    if #[cfg(feature = "files")] {
        pub mod clock;
        pub mod faults;
        pub mod files;
        pub mod identity;
        pub mod process;
        pub mod shared_file;
    }
}

#[cfg(feature = "threads")]
pub mod threads;

cfg_if::cfg_if! {
    if #[cfg(all(target_env = "gnu", target_abi = ""))] {
        pub mod mingw;
        pub use mingw::per_thread;
    } else {
        pub use std::thread_local as per_thread;
    }
}
