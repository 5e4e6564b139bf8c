//! A thread's ranges as Caliper's regions.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::ptr;

use super::caller::{Caller, with_same_caller};
use super::library::Functions;
use crate::backend::nesting::{Nesting, Stack};

thread_local! {
    static NESTING: RefCell<Nesting> = const { RefCell::new(Nesting::EMPTY) };
}

pub(super) fn with_nesting<T: Default>(work: impl FnOnce(&mut Nesting) -> T) -> T {
    NESTING.with(|all| all.try_borrow_mut().map(|mut all| work(&mut all)).unwrap_or_default())
}

/// Caliper hashes a name's last byte, and for an empty name that is the byte before it. So that one
/// must be readable, and the same at the region's end.
fn pointer(name: &CStr) -> *const c_char {
    static EMPTY: [c_char; 2] = [0; 2];
    if name.is_empty() { EMPTY.as_ptr().wrapping_add(1) } else { name.as_ptr() }
}

impl Stack for Caller {
    fn begin(&self, name: &CStr) -> bool {
        // SAFETY: the name is a C string.
        self.call(|caliper| unsafe { (caliper.begin)(pointer(name)) }).is_some()
    }

    fn end(&self, name: &CStr) {
        // SAFETY: the name is a C string.
        self.call(|caliper| unsafe { (caliper.end)(pointer(name)) });
    }
}

pub(super) fn pop() {
    with_same_caller(|caller| with_nesting(|nesting| nesting.pop(caller)));
}

pub(super) fn end(id: u64) {
    with_same_caller(|caller| with_nesting(|nesting| nesting.end(id, caller)));
}

/// Closes what this thread has left open, since Caliper reports no region that has not ended.
pub(super) fn close_all(caller: &Caller) {
    /// The program may have left a region of its own open inside ours, and then ours cannot end.
    struct IfInnermost<'a>(&'a Caller);

    impl Stack for IfInnermost<'_> {
        fn begin(&self, _: &CStr) -> bool {
            false
        }

        fn end(&self, name: &CStr) {
            let is_innermost = |caliper: &Functions| {
                // SAFETY: it takes any pointer, and gives that back if no region is open.
                let current = unsafe { (caliper.current_region?)(ptr::null()) };
                // SAFETY: a region's name is a C string, which lasts as long as Caliper.
                Some(!current.is_null() && unsafe { CStr::from_ptr(current) } == name)
            };
            if self.0.call(is_innermost).flatten() != Some(false) {
                self.0.end(name);
            }
        }
    }
    with_nesting(|nesting| nesting.close_early(&IfInnermost(caller)));
}

pub(super) fn free() {
    with_nesting(Nesting::free);
}
