//! Pushes and pops. Stacked ranges go as those too, since rocprof nests no other kind.
//!
//! Pushed ranges may then have to be closed and opened again, so their names are kept while a stacked
//! range is open beneath them. Most programs have no stacked range and must not pay for that. So
//! calls go straight to the library, until the first one puts this module's functions in between.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rangemark_os::text::CText;

use super::library::{Functions, Pop, Push};
use super::listener::LISTENER;
use crate::backend::nesting::{Nesting, Stack};

static PUSH: AtomicPtr<()> = AtomicPtr::new(push_nested as Push as *mut ());
static POP: AtomicPtr<()> = AtomicPtr::new(pop_nested as Pop as *mut ());

thread_local! {
    static NESTING: RefCell<Nesting> = const { RefCell::new(Nesting::EMPTY) };
}

/// A thread with no stacked range may use either pair of functions, so other threads need not see
/// a change at once.
pub(super) fn route_to(push: Push, pop: Pop) {
    PUSH.store(push as *mut (), Release);
    POP.store(pop as *mut (), Release);
}

#[inline(always)]
pub(super) fn push(name: CText<'_>) {
    // SAFETY: it always holds a function of this type.
    let push = unsafe { transmute::<*mut (), Push>(PUSH.load(Acquire)) };
    // SAFETY: the name is a C string.
    unsafe { push(name.as_ptr()) };
}

#[inline(always)]
pub(super) fn pop() {
    // SAFETY: it always holds a function of this type.
    let pop = unsafe { transmute::<*mut (), Pop>(POP.load(Acquire)) };
    pop();
}

impl Stack for Functions {
    fn begin(&self, name: &CStr) -> bool {
        // SAFETY: the name is a C string.
        unsafe { (self.push)(name.as_ptr()) };
        true
    }

    fn end(&self, _: &CStr) {
        (self.pop)();
    }
}

fn with_nesting<T: Default>(work: impl FnOnce(&mut Nesting, &Functions) -> T) -> T {
    let run = |nesting: &RefCell<Nesting>| {
        Some(work(&mut *nesting.try_borrow_mut().ok()?, &LISTENER.get()?.roctx))
    };
    NESTING.with(run).unwrap_or_default()
}

/// # Safety
///
/// `name` must be a C string.
unsafe extern "C" fn push_nested(name: *const c_char) -> c_int {
    // SAFETY: the caller vouches for it.
    let name = unsafe { CStr::from_ptr(name) };
    with_nesting(|nesting, roctx| match nesting.is_empty() {
        true => _ = roctx.begin(name),
        false => nesting.push(name, roctx),
    });
    0
}

extern "C" fn pop_nested() -> c_int {
    with_nesting(|nesting, roctx| {
        if !nesting.pop(roctx) {
            nesting.beneath(roctx, || _ = (roctx.pop)());
        }
    });
    0
}

#[inline(never)]
pub(super) fn start_stacked(name: CText<'_>) -> u64 {
    // Writing each time would make threads fight over the cache line.
    if POP.load(Relaxed) != pop_nested as Pop as *mut ()
        || PUSH.load(Relaxed) != push_nested as Push as *mut ()
    {
        route_to(push_nested, pop_nested);
    }
    with_nesting(|nesting, roctx| nesting.start(name.as_c_str(), roctx))
}

#[inline(never)]
pub(super) fn end_stacked(id: u64) {
    with_nesting(|nesting, roctx| nesting.end(id, roctx));
}

pub(super) fn free() {
    with_nesting(|nesting, _| nesting.free());
}
