//! Opening a region. That starts Caliper, and leaves out the MPI calls that it wraps by itself.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::caller::{Caller, is_running};
use super::library::Functions;
use super::lifetime::with_caller;
use super::regions::with_nesting;
use crate::backend::nesting::Stack;
use crate::model::{Event, Role};

/// Whether Caliper's configuration has it make regions of MPI calls.
pub(super) static WRAPS_MPI: AtomicBool = AtomicBool::new(false);

/// Takes a range that Caliper is not to get.
struct Nowhere;

impl Stack for Nowhere {
    fn begin(&self, _: &CStr) -> bool {
        false
    }

    fn end(&self, _: &CStr) {}
}

pub(super) fn push(event: &Event<'_>) {
    static HAS_COMMUNICATED: AtomicBool = AtomicBool::new(false);
    let is_mpi = event.role() == Some(Role::Communication);
    // A process's first call of that kind is the one that joins its job. If Caliper started inside
    // that call, it would miss it, and never learn the rank.
    let is_too_early = || {
        !HAS_COMMUNICATED.load(Relaxed) && !HAS_COMMUNICATED.swap(true, Relaxed) && !is_running()
    };
    if is_mpi && (WRAPS_MPI.load(Relaxed) || is_too_early()) {
        return with_nesting(|nesting| nesting.push(event.name_c_str(), &Nowhere));
    }
    with_caller(|caller| {
        with_nesting(|nesting| match is_mpi && is_in_calipers_wrapper(caller) {
            true => nesting.push(event.name_c_str(), &Nowhere),
            false => nesting.push(event.name_c_str(), caller),
        });
    });
}

/// A program may have Caliper wrap MPI by a setting in its code, which shows only in this way.
fn is_in_calipers_wrapper(caller: &Caller) -> bool {
    let has_value = |caliper: &Functions| {
        Some((caliper.get?)(caliper.attribute(c"mpi.function")?).type_and_size != 0)
    };
    caller.call(has_value).flatten() == Some(true)
}

pub(super) fn start(event: &Event<'_>) -> u64 {
    with_caller(|caller| with_nesting(|nesting| nesting.start(event.name_c_str(), caller)))
}
