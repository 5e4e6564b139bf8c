//! Pushes and pops. Stacked ranges go as those too, since rocprof nests no other kind.
//!
//! Pushed ranges may then have to be closed and opened again, so their names are kept while a stacked
//! range is open beneath them. Most programs have no stacked range and must not pay for that. So
//! calls go straight to the library, until the first one puts this module's functions in between.
//!
//! The first pause does that too. A paused rocprofv3 skips pushes but obeys pops, which would then close
//! ranges of the window. So both ends of a range that begins in a pause are held back.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use rangemark_os::text::CText;

use super::library::{Functions, Pop, Push};
use super::listener::LISTENER;
use crate::backend::nesting::{Nesting, Stack};

static PUSH: AtomicPtr<()> = AtomicPtr::new(push_nested as Push as *mut ());
static POP: AtomicPtr<()> = AtomicPtr::new(pop_nested as Pop as *mut ());
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// How many ranges are open that came through here, and a bit for each that was held back.
    static HELD: Cell<(u32, u128)> = const { Cell::new((0, 0)) };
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
        let (depth, held) = HELD.get();
        let bit = u128::from(IS_PAUSED.load(Relaxed)).checked_shl(depth).unwrap_or(0);
        HELD.set((depth + 1, held | bit));
        if bit == 0 {
            // SAFETY: the name is a C string.
            unsafe { (self.push)(name.as_ptr()) };
        }
        true
    }

    fn end(&self, _: &CStr) {
        let (depth, held) = HELD.get();
        let depth = depth.saturating_sub(1);
        let bit = held & 1_u128.checked_shl(depth).unwrap_or(0);
        HELD.set((depth, held ^ bit));
        if bit == 0 {
            (self.pop)();
        }
    }
}

/// Says that the profiler is about to be paused, or has been resumed.
pub(super) fn set_paused(is_paused: bool) {
    route_to(push_nested, pop_nested);
    IS_PAUSED.store(is_paused, Relaxed);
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
            nesting.beneath(roctx, || roctx.end(c""));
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
