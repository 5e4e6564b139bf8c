//! Linux, with glibc or musl, and macOS. What differs between the two is in a file for each.
#![allow(unsafe_code)]

pub(crate) mod clock;
pub(crate) mod environment;
pub(crate) mod files;
pub(crate) mod hooks;
pub mod loader;
pub(crate) mod mapping;
pub(crate) mod process;
pub(crate) mod shared_file;
pub(crate) mod stderr;
pub(crate) mod tool_abi;
mod unnoticed;

pub(crate) use unnoticed::KeepErrno;
pub use unnoticed::Unnoticed;

::cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        pub(crate) mod identity;
        mod linux;
        pub(crate) mod threads;
        use linux as system;
    } else {
        mod macos;
        use macos as system;
        pub(crate) use macos::identity;
    }
}

::cfg_if::cfg_if! {
    if #[cfg(all(feature = "__library", target_os = "linux", target_env = "gnu", target_arch = "x86_64"))] {
        pub(crate) mod quick_locals;
        pub(crate) use quick_locals::per_thread;
    } else {
        pub(crate) use std::thread_local as per_thread;
    }
}
