//! The built-in backends. A new one is a module and an entry in the list below.

pub mod nvtx_abi;

#[cfg(all(feature = "caliper", target_os = "linux"))]
mod caliper;
#[cfg(all(feature = "kokkos", target_os = "linux"))]
mod kokkos;
#[cfg(all(feature = "nvtx", target_os = "linux"))]
mod nvtx;
#[cfg(all(feature = "recorder", target_os = "linux"))]
mod recorder;
#[cfg(all(feature = "roctx", target_os = "linux"))]
mod roctx;

use crate::{Annotator, Domain, Event};

/// Hands the list of backends to the macro `$then`.
///
/// They connect in this order. Caliper comes before ROCTX and NVTX, since it may forward to them.
/// NVTX and Kokkos are last because their tool may turn out to be another copy of rangemark, which
/// is of use only if nothing before them listens.
macro_rules! with_builtins {
    ($then:ident) => {
        $then! {
            /// The backend that writes a Perfetto trace into the directory `RANGEMARK_TRACE`.
            Recorder = "recorder",
            /// The backend that turns ranges into Caliper regions while Caliper is profiling.
            Caliper = "caliper",
            /// The backend for AMD's rocprof. It is on whenever a ROCTX library is found.
            Roctx = "roctx",
            /// The backend for NVIDIA's Nsight Systems and Nsight Compute, and other NVTX tools.
            Nvtx = "nvtx",
            /// The backend that drives the Kokkos tool named in `KOKKOS_TOOLS_LIBS`.
            Kokkos = "kokkos",
        }
    };
}
#[allow(unused_imports, reason = "only the engine uses it")]
pub(crate) use with_builtins;

macro_rules! declare {
    ($($(#[$doc:meta])* $type:ident = $feature:literal,)+) => {$(
        $(#[$doc])*
        ///
        #[doc = concat!("It needs the `", $feature, "` feature.")]
        /// Only the facade can make a value of this type, so nothing can reach the profiler
        /// unbalanced.
        #[derive(Debug)]
        pub struct $type(pub(crate) ());

        #[cfg(not(all(feature = $feature, target_os = "linux")))]
        ignore_everything!($type);
    )+};
}

macro_rules! ignore_everything {
    ($type:ident) => {
        impl Annotator for $type {
            fn push(&self, _: &Event<'_>) {}
            fn pop(&self, _: &Domain) {}
            fn mark(&self, _: &Event<'_>) {}
            fn name_thread(&self, _: &str) {}
        }
    };
}

with_builtins!(declare);

/// The backend that does nothing. A build with no backend feature does not even call it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Noop;

ignore_everything!(Noop);
