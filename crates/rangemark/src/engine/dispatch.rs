//! Calls a set of backends: the built-in ones directly, then the installed ones.

use std::sync::OnceLock;

use super::gate::Gate;
use crate::backend::set::Set;
use crate::backend::{Nvtx, Recorder, Roctx, builtin, with_builtins};
use crate::model::Annotator;
use crate::model::annotator::MAX_INSTALLED;
use crate::model::handles::MAX_BUILTINS;
use crate::model::misuse::{self, Misuse};
use crate::os::{KeepErrno, cold_path};

/// Each is set by one thread only, so none of them ever waits.
pub(super) static INSTALLED: [OnceLock<Box<dyn Annotator>>; MAX_INSTALLED] =
    [const { OnceLock::new() }; MAX_INSTALLED];

macro_rules! define_each {
    ($($(#[$doc:meta])* $type:ident = $feature:literal,)+) => {
        /// `each!(to, |backend| backend.mark(&event))` makes that call for each backend in `to`.
        ///
        /// It is a macro so that each built-in backend's call has that backend's type, and is inlined.
        macro_rules! __each {
            ($to:expr, |$backend:ident| $call:expr) => {{
                let to: crate::backend::set::Set = $to;
                if to.overlaps(crate::backend::set::Set::BUILTIN) {
                    $(if cfg!(feature = $feature) && to.has::<crate::backend::$type>() {
                        let $backend = &crate::backend::$type(());
                        $call;
                    })+
                }
                crate::engine::dispatch::each_installed(to, #[inline(always)] |$backend| $call);
            }};
        }
        pub(super) use __each as each;
    };
}

with_builtins!(define_each);

/// Unlike the built-in backends, these may panic or change `errno`.
#[inline(always)]
pub(super) fn each_installed(to: Set, mut call: impl FnMut(&dyn Annotator)) {
    let mut rest = to.0 >> MAX_BUILTINS;
    if !cfg!(feature = "custom") || rest == 0 {
        return;
    }
    let _errno = KeepErrno::new();
    while rest != 0 {
        let annotator = INSTALLED.get(rest.trailing_zeros() as usize).and_then(OnceLock::get);
        if let Some(annotator) = annotator {
            misuse::contain(|| call(&**annotator));
        }
        rest &= rest - 1;
    }
}

/// Runs `operation` for the recipients of the gate as it is now.
#[inline(always)]
pub(super) fn for_recipients<T>(operation: impl FnOnce(Set) -> T) -> T {
    let gate = Gate::load();
    // One comparison of the whole word finds the commonest case.
    if cfg!(feature = "nvtx") && gate.pack() == Set::of::<Nvtx>().0.into() {
        return operation(Set::of::<Nvtx>());
    }
    cold_path();
    for_others(gate.recipients(), operation)
}

/// Runs `operation(to)`.
///
/// Usually one backend listens. For the fastest four, `to` is passed as a constant, so the compiler
/// makes a copy of the operation that has no trace of the other backends. NVTX's copy is in line,
/// since a taken branch is much of the cost there.
#[inline(always)]
pub(super) fn for_set<T>(to: Set, operation: impl FnOnce(Set) -> T) -> T {
    if cfg!(feature = "nvtx") && to == Set::of::<Nvtx>() {
        return operation(Set::of::<Nvtx>());
    }
    for_others(to, operation)
}

/// Like [`for_set`], with the recorder's copy in line. It is for events that may have fields: with
/// those, no other backend is so quick that a call would matter.
#[inline(always)]
pub(super) fn for_set_with_fields<T>(to: Set, operation: impl FnOnce(Set) -> T) -> T {
    #[inline(never)]
    fn call<T>(operation: impl FnOnce(Set) -> T, to: Set) -> T {
        for_set(to, operation)
    }
    if cfg!(feature = "recorder") && to == Set::of::<Recorder>() {
        return operation(Set::of::<Recorder>());
    }
    cold_path();
    call(operation, to)
}

#[inline(always)]
fn for_others<T>(to: Set, operation: impl FnOnce(Set) -> T) -> T {
    #[inline(never)]
    fn only<const TO: u32, T>(operation: impl FnOnce(Set) -> T) -> T {
        operation(Set(TO))
    }
    #[inline(never)]
    fn any<T>(operation: impl FnOnce(Set) -> T, to: Set) -> T {
        operation(to)
    }
    cold_path();
    // Testing a bit first keeps the compiler from moving these comparisons ahead of NVTX's.
    if cfg!(feature = "recorder") && to.has::<Recorder>() {
        if to == Set::of::<Recorder>() {
            return only::<{ Set::of::<Recorder>().0 }, T>(operation);
        }
        cold_path();
        return any(operation, to);
    }
    cold_path();
    if cfg!(feature = "roctx") && to.has::<Roctx>() && (to - Set::of::<Roctx>()).is_empty() {
        return only::<{ Set::of::<Roctx>().0 }, T>(operation);
    } else if !to.overlaps(Set::ALL | Set::UNSTARTED) {
        return only::<0, T>(operation);
    } else if cfg!(feature = "custom") && to == Set::installed(0) {
        return only::<{ Set::installed(0).0 }, T>(operation);
    }
    any(operation, to)
}

/// Counts `events` that the facade had to drop, and has the backends own up to them too.
#[cold]
pub(super) fn count_dropped(cause: Misuse, events: usize) {
    cause.report_many(events, format_args!("annotations are dropped"));
    builtin::own_up(cause, events as u64);
}
