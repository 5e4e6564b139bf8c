//! Profiling annotations that can stay in shipped code.
//!
//! Annotate once, and see the ranges in whichever profiler is attached: NVIDIA Nsight, AMD rocprof,
//! Intel VTune, Caliper, a Kokkos tool, or the built-in recorder, which writes a Perfetto trace. With
//! nobody listening, an annotation is one load and a branch.
//!
//! ```
//! use rangemark::{Color, Domain, counter, mark, range, start};
//!
//! static FFT: Domain = Domain::new("dtFFT");
//!
//! let request = start!("request"); // May overlap others and move between threads.
//! for layer in 0..3 {
//!     let _layer = range!("layer {layer}"); // Formatted only if someone listens.
//!     let _step = range!(domain: FFT, color: Color::RED, payload: 4096, "transpose");
//!     counter!("queue depth", 3 - layer);
//! }
//! mark!("checkpoint");
//! drop(request);
//! ```
//!
//! No ranges in the profiler? Run with `RANGEMARK_LOG=1`, or print [`status()`].
//!
//! # Features
//!
//! A library depends on `rangemark` with no features, and the final program chooses. Features only
//! add, and backends are picked at run time, so one binary can serve every machine. Linux has them
//! all. 64-bit Windows has `nvtx`, `itt`, `recorder` and `custom`, and macOS the last two. Anywhere
//! else, annotations compile to nothing.
//!
//! | feature | what it compiles in |
//! |---|---|
//! | `noop` (default) | nothing: annotations are type-checked and leave no code |
//! | `nvtx` | [`Nvtx`], for Nsight; needs no CUDA toolkit or C compiler |
//! | `nvtx-sdk` | the same backend on NVIDIA's `nvtx` crate, which needs libclang |
//! | `roctx` | [`Roctx`], for rocprof; builds and runs without ROCm |
//! | `recorder` | [`Recorder`], which writes a Perfetto trace |
//! | `caliper` | [`Caliper`] regions |
//! | `kokkos` | regions for any [`Kokkos`] tool |
//! | `itt` | [`Itt`], for Intel's VTune |
//! | `custom` | [`install`], for an [`Annotator`] of your own |
//! | `macros` | the `#[annotate]` attribute |
//! | `testing` | `testing::events`, for a library's tests of its own annotations |
//! | `std` (default) | `String`, `Path` and the like as values of fields |
//!
//! With no backend the crate is `no_std`, and needs no allocator. It links `std` only for that last
//! feature, and never on a bare-metal target.
//!
//! # Environment
//!
//! The variables are read once, at the first annotation.
//!
//! | variable | meaning |
//! |---|---|
//! | `RANGEMARK` | `auto` (default), `off`, `on` (ignore [claims](claim)), or a list such as `nvtx,roctx` |
//! | `RANGEMARK_FILTER` | domains to keep (`dtFFT,default`) or to drop (`-MPI`) |
//! | `RANGEMARK_FIELDS` | `off`: no field is evaluated or sent |
//! | `RANGEMARK_TRACE` | a directory: turns the recorder on |
//! | `RANGEMARK_TRACE_LIMIT` | most bytes of trace per process; 2 GiB by default |
//! | `RANGEMARK_TRACE_KEEP` | which events to keep at that limit: `first` (default), `last`, or only `totals` |
//! | `RANGEMARK_STANDBY` | `1`: the recorder takes events only in a [`capture`] window |
//! | `RANGEMARK_ROCTX_LIBRARY` | the ROCTX library to use, in place of the search |
//! | `RANGEMARK_LOG` | `1` prints [`status()`] at start-up |
//!
//! # Guarantees
//!
//! - An annotation never panics or deadlocks. It is safe in a destructor, an exit handler, a forked
//!   child and an allocator.
//! - A backend gets a pop exactly when it got that push. Misuse is repaired, counted in
//!   [`status()`] and reported once.
//! - Memory is bounded. Names are cut at 4096 bytes, NUL and invalid UTF-8 become U+FFFD, and
//!   ranges deeper than 16384 are dropped.
#![cfg_attr(not(any(feature = "__engine", test)), no_std)]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(
    not(all(
        feature = "caliper",
        feature = "itt",
        feature = "kokkos",
        feature = "macros",
        feature = "nvtx",
        feature = "recorder",
        feature = "roctx",
        target_os = "linux"
    )),
    allow(
        dead_code,
        unused_imports,
        reason = "each backend uses its own part of the lower layers"
    )
)]

// With no backend, this serves only to take std's strings and pointers as fields.
#[cfg(all(feature = "std", not(target_os = "none")))]
extern crate std;

/// Defines functions that do nothing but give a constant, for a part that this build lacks.
#[allow(unused_macros, reason = "a build may have every part")]
macro_rules! inert {
    ($($name:ident($($type:ty),*) $(-> $result:ty = $value:expr)?;)+) => {$(
        #[inline(always)]
        pub(crate) fn $name($(_: $type),*) $(-> $result)? {
            $($value)?
        }
    )+};
}

// Imports point down this list and never up: macros and __private, api, engine, backend, model.
#[doc(hidden)]
pub mod __private;
mod api;
mod macros;

cfg_if::cfg_if! {
    if #[cfg(all(
        feature = "__engine",
        any(target_os = "linux", target_os = "macos", all(windows, target_pointer_width = "64"))
    ))] {
        mod engine;
        mod backend;
    } else {
        #[path = "engine/hollow.rs"]
        mod engine;
    }
}

mod model;

pub use api::calls::{mark, name_device, name_thread, pop, push};
pub use api::control::{
    Capture, Claim, Status, capture, claim, flush, install, pause, resume, status,
};
pub use api::guard::{Interval, Range};
pub use api::parent::{Entered, Parent, current};
pub use api::source;
#[cfg(feature = "testing")]
#[cfg_attr(docsrs, doc(cfg(feature = "testing")))]
pub use api::testing;
pub use model::annotator::{Annotator, InstallError, Noop};
pub use model::attributes::{Category, Payload};
pub use model::builtins::{Caliper, Itt, Kokkos, Nvtx, Recorder, Roctx};
pub use model::color::{Color, ParseColorError};
pub use model::domain::{Domain, Interest};
pub use model::event::Event;
pub use model::fields::{FieldValue, Fields, Value};
#[cfg(feature = "macros")]
#[cfg_attr(docsrs, doc(cfg(feature = "macros")))]
pub use rangemark_macros::annotate;
