//! The built-in backends. A new one is a module and an entry in the list below.

pub mod nvtx_abi;

cfg_if! {
    if #[cfg(has("__engine"))] {
        pub(crate) mod builtin;
        pub(crate) mod peers;
        pub(crate) mod selection;
        pub(crate) mod set;

        cfg_if! { if #[cfg(has("caliper"))] { mod caliper; } }
        cfg_if! { if #[cfg(has("itt"))] { mod itt; } }
        cfg_if! { if #[cfg(has("kokkos"))] { mod kokkos; } }
        #[cfg(any(feature = "caliper", feature = "roctx"))]
        mod nesting;
        cfg_if! { if #[cfg(has("nvtx"))] { mod nvtx; } }
        cfg_if! { if #[cfg(has("recorder"))] { mod recorder; } }
        cfg_if! { if #[cfg(has("roctx"))] { mod roctx; } }

        macro_rules! list {
            ($($(#[$doc:meta])* $type:ident = $feature:tt,)+) => {
                use self::builtin::{Builtin, Entry};

                pub(crate) const BUILTINS: [Entry; [$($feature),+].len()] = [$(Entry {
                    name: $feature,
                    annotator: &$type(()),
                    dropped: $type::dropped,
                    get_ahead: $type::get_ahead,
                    windows_changed: $type::windows_changed,
                    has_standby: $type::has_standby,
                    is_asleep: $type::is_asleep,
                    is_compiled: cfg!(feature = $feature),
                    connect: $type::connect,
                }),+];
                const _: () = assert!(BUILTINS.len() <= crate::model::handles::MAX_BUILTINS);

                $(cfg_if! {
                    if #[cfg(has($feature))] {} else {
                        ignore_everything!($type);
                        impl Builtin for $type {
                            fn connect(_: set::Set) -> builtin::Connection {
                                let why: &dyn std::fmt::Display = match cfg!(feature = $feature) {
                                    true => &"not available on this platform",
                                    false => &builtin::missing($feature),
                                };
                                builtin::Connection::off(format_args!("{why}"))
                            }
                        }
                    }
                })+
            };
        }
    } else {
        macro_rules! list {
            ($($(#[$doc:meta])* $type:ident = $feature:literal,)+) => {
                $(ignore_everything!($type);)+
            };
        }
    }
}

use crate::model::handles::Listed;
use crate::model::{Annotator, Domain, Event};

/// Hands the list of backends to the macro `$then`.
///
/// They connect in this order. Caliper comes before the vendors, since it may forward to them.
/// NVTX and Kokkos are last because their tool may turn out to be another copy of rangemark, which
/// is of use only if nothing before them listens.
macro_rules! with_builtins {
    ($then:ident) => {
        $then! {
            /// The backend that writes a Perfetto trace into the directory `RANGEMARK_TRACE`.
            Recorder = "recorder",
            /// The backend that turns ranges into Caliper regions while Caliper is profiling.
            Caliper = "caliper",
            /// The backend for AMD's rocprof. It is on under an AMD profiler, or if `libroctx64` is found.
            Roctx = "roctx",
            /// The backend for Intel's VTune. It is on when `INTEL_LIBITTNOTIFY64` names a collector.
            Itt = "itt",
            /// The backend for NVIDIA's Nsight Systems and Nsight Compute, and other NVTX tools.
            Nvtx = "nvtx",
            /// The backend that drives the Kokkos tool named in `KOKKOS_TOOLS_LIBS`.
            Kokkos = "kokkos",
        }
    };
}
pub(crate) use with_builtins;

macro_rules! declare {
    ($($(#[$doc:meta])* $type:ident = $feature:literal,)+) => {
        enum Index {
            $($type),+
        }

        $(
            $(#[$doc])*
            ///
            #[doc = concat!("It needs the `", $feature, "` feature.")]
            /// Only the facade can make a value of this type, so nothing can reach the profiler
            /// unbalanced.
            #[derive(Debug)]
            pub struct $type(pub(crate) ());

            impl Listed for $type {
                const INDEX: usize = Index::$type as usize;
            }
        )+
    };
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
with_builtins!(list);

/// The backend that does nothing. A build with no backend feature does not even call it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Noop;

ignore_everything!(Noop);
