//! The names of the built-in backends, and where each caches what its tool calls things.

use rangemark_os::once::OnceWord;

/// How many built-in backends there can be.
pub(crate) const MAX_BUILTINS: usize = 8;

/// A built-in backend, whether or not it is compiled in.
pub(crate) trait Builtin {
    /// Its feature, which is also its name in `RANGEMARK` and in the status.
    const NAME: &str;
    /// Its place in the order in which the backends connect and are called.
    const INDEX: usize;
}

macro_rules! declare {
    ($($(#[$doc:meta])* $type:ident = $name:literal at $index:literal,)+) => {$(
        $(#[$doc])*
        ///
        #[doc = concat!("It needs the `", $name, "` feature.")]
        /// Only the facade can make a value of this type, so nothing can reach the profiler
        /// unbalanced.
        #[cfg_attr(docsrs, doc(cfg(feature = $name)))]
        #[derive(Debug)]
        pub struct $type(pub(crate) ());

        impl Builtin for $type {
            const NAME: &str = $name;
            const INDEX: usize = $index;
        }
    )+};
}

// Caliper comes before the vendors, since it may forward to them. NVTX and Kokkos are last because
// their tool may turn out to be another copy of rangemark, which is of use only if nothing before
// them listens.
declare! {
    /// The backend that writes a Perfetto trace into the directory `RANGEMARK_TRACE`.
    Recorder = "recorder" at 0,
    /// The backend that turns ranges into Caliper regions while Caliper is profiling.
    Caliper = "caliper" at 1,
    /// The backend for AMD's rocprof. It is on under an AMD profiler, or if `libroctx64` is found.
    Roctx = "roctx" at 2,
    /// The backend for Intel's VTune. It is on when `INTEL_LIBITTNOTIFY64` names a collector.
    Itt = "itt" at 3,
    /// The backend for NVIDIA's Nsight Systems and Nsight Compute, and other NVTX tools.
    Nvtx = "nvtx" at 4,
    /// The backend that drives the Kokkos tool named in `KOKKOS_TOOLS_LIBS`.
    Kokkos = "kokkos" at 5,
}

/// A word for each built-in backend, in which it keeps its tool's handle for a name.
#[derive(Debug)]
pub(crate) struct Handles([OnceWord; MAX_BUILTINS]);

impl Handles {
    pub(crate) const fn new() -> Self {
        Self([const { OnceWord::new() }; MAX_BUILTINS])
    }

    pub(crate) fn of<B: Builtin>(&self) -> &OnceWord {
        &self.0[B::INDEX]
    }
}
