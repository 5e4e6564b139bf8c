//! The built-in backends. A new one is a type in `model/builtins.rs`, a module, and a line in
//! the list of `builtin.rs`.

pub(crate) mod builtin;
pub(crate) mod caliper_claim;
pub(crate) mod copies;
#[cfg(all(any(feature = "caliper", feature = "roctx"), target_os = "linux"))]
mod nesting;
pub(crate) mod selection;
pub(crate) mod set;
#[cfg(all(any(feature = "caliper", feature = "kokkos", feature = "roctx"), target_os = "linux"))]
mod tools;
#[cfg(any(feature = "nvtx", feature = "recorder"))]
mod translation;

use cfg_if::cfg_if;

pub(crate) use self::builtin::BUILTINS;

cfg_if! {
    if #[cfg(all(feature = "caliper", target_os = "linux"))] {
        mod caliper;
    } else {
        builtin::absent!(Caliper);
    }
}
cfg_if! {
    if #[cfg(all(feature = "itt", not(target_os = "macos")))] {
        mod itt;
    } else {
        builtin::absent!(Itt);
    }
}
cfg_if! {
    if #[cfg(all(feature = "kokkos", target_os = "linux"))] {
        mod kokkos;
    } else {
        builtin::absent!(Kokkos);
    }
}
cfg_if! {
    if #[cfg(all(feature = "nvtx", not(target_os = "macos")))] {
        mod nvtx;
    } else {
        builtin::absent!(Nvtx);
    }
}
cfg_if! {
    if #[cfg(feature = "recorder")] {
        pub(crate) mod recorder;
    } else {
        builtin::absent!(Recorder);
    }
}
cfg_if! {
    if #[cfg(all(feature = "roctx", target_os = "linux"))] {
        mod roctx;
    } else {
        builtin::absent!(Roctx);
    }
}
