//! What a built-in backend has beyond `Annotator`, and the list of them.

use std::fmt::{Arguments, Display};

use rangemark_os::{memory, stderr, text};

use super::set::Set;
use crate::model::builtins::{Builtin, Caliper, Itt, Kokkos, Nvtx, Recorder, Roctx};
use crate::model::{Annotator, Misuse};

pub(crate) trait Backend: Annotator {
    /// Looks for a listener, once. `connected` is the built-in backends that have found one so far.
    fn connect(&self, connected: Set) -> Connection;

    /// If the backend wants events only at times: the function that says whether it does now.
    fn standby(&self) -> Option<fn() -> bool> {
        None
    }

    /// Whether its tool passes the events on to the profiler of `vendor`, such as `nvtx`.
    fn forwards_to(&self, _vendor: &str) -> bool {
        false
    }

    /// The facade had to drop `events`. This may interrupt any of the backend's other methods.
    fn dropped(&self, _cause: Misuse, _events: u64) {}

    /// The program has made its first mistake of this `kind`. `repair` says what was done about it.
    fn misused(&self, _kind: Misuse, _repair: Arguments<'_>) {}

    /// A capture window has opened or closed. Unlike `capture_start`, this comes with no listener
    /// too, for a profiler that waits for a window but takes no annotations.
    fn windows_changed(&self, _is_any_open: fn() -> bool) {}
}

/// A line of the list of built-in backends.
pub(crate) struct Listed {
    pub(crate) name: &'static str,
    pub(crate) has_feature: bool,
    pub(crate) backend: &'static dyn Backend,
    /// The same backend. Rust 1.85 cannot get this reference from the other.
    pub(crate) annotator: &'static dyn Annotator,
}

/// Each is at its [`Builtin::INDEX`].
pub(crate) static BUILTINS: [Listed; 6] = [
    listed(0, &Recorder(()), cfg!(feature = "recorder")),
    listed(1, &Caliper(()), cfg!(feature = "caliper")),
    listed(2, &Roctx(()), cfg!(feature = "roctx")),
    listed(3, &Itt(()), cfg!(feature = "itt")),
    listed(4, &Nvtx(()), cfg!(feature = "nvtx")),
    listed(5, &Kokkos(()), cfg!(feature = "kokkos")),
];

const fn listed<B: Backend + Builtin>(
    index: usize,
    backend: &'static B,
    has_feature: bool,
) -> Listed {
    assert!(index == B::INDEX);
    Listed { name: B::NAME, has_feature, backend, annotator: backend }
}

/// Stands in for a backend that this build lacks, by its features or by its platform.
#[allow(unused_macros, reason = "a build may have every backend")]
macro_rules! absent {
    ($type:ident) => {
        crate::model::annotator::ignore_everything!(crate::model::builtins::$type);

        impl builtin::Backend for crate::model::builtins::$type {
            fn connect(&self, _: set::Set) -> builtin::Connection {
                builtin::Connection::absent::<Self>()
            }
        }
    };
}
#[allow(unused_imports, reason = "a build may have every backend")]
pub(super) use absent;

/// Whether a backend found a listener, and the words for it in `status()`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Connection {
    pub(crate) is_on: bool,
    pub(crate) reason: &'static str,
}

impl Connection {
    pub(super) fn on(reason: Arguments<'_>) -> Self {
        Self { is_on: true, ..Self::off(reason) }
    }

    pub(crate) fn off(reason: Arguments<'_>) -> Self {
        Self { is_on: false, reason: memory::keep_formatted(reason).unwrap_or("no memory left") }
    }

    /// Off although the user asked for it, which is worth a warning.
    pub(super) fn failed(reason: Arguments<'_>) -> Self {
        stderr::warn(reason);
        Self::off(reason)
    }

    /// Off because this build lacks the backend `B`.
    #[allow(dead_code, reason = "a build may have every backend")]
    pub(super) fn absent<B: Builtin>() -> Self {
        match BUILTINS[B::INDEX].has_feature {
            true => Self::off(format_args!("not available on this platform")),
            false => Self::off(format_args!("{}", missing(B::NAME))),
        }
    }
}

/// The reason for the backend of `vendor` to stay off, if one that is `connected` would send its
/// profiler the same ranges. Only Caliper does that.
pub(super) fn fed_by_another(connected: Set, vendor: &str) -> Option<Connection> {
    let is_fed = connected.indices().any(|index| BUILTINS[index].backend.forwards_to(vendor));
    is_fed
        .then(|| Connection::off(format_args!("Caliper gets the ranges, and forwards them there")))
}

/// Why the backend of `feature` is not there, and what the user can do about it.
pub(crate) fn missing(feature: &str) -> impl Display + '_ {
    text::from_fn(move |f| match feature {
        _ if !cfg!(feature = "__library") => {
            write!(f, "not compiled in; enable the `{feature}` feature")
        }
        "kokkos" => f.write_str(
            "only for Rust programs; to record a Kokkos program, use `rangemark run --kokkos`",
        ),
        _ => f.write_str("only for Rust programs"),
    })
}
