//! Each thread's stacks of ranges, for hosts whose pop does not say which range it closes.
//!
//! They hold guards, so a host's pop can close nothing but that host's own push.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use rangemark::__private::foreign::{self, Fault};
use rangemark::{Interval, Range};

const MAX_DEPTH: usize = 16384;

/// Which of a thread's stacks is meant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Key {
    KokkosRegions,
    KokkosCopies,
    /// By the domain's handle.
    Nvtx(usize),
}

/// The two kinds are kept apart because the first is small, and the commoner.
struct Stack {
    key: Key,
    /// It counts the pushes that were too deep to keep, too.
    depth: usize,
    ranges: Vec<ManuallyDrop<Range>>,
    intervals: Vec<ManuallyDrop<Interval>>,
}

thread_local! {
    /// It has no destructor, so it works in exit handlers too. While it is borrowed, calls that
    /// come back from a backend or an allocator are dropped.
    static STACKS: RefCell<ManuallyDrop<Vec<Stack>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Adds the range that `open` gives, and says how many are below it.
#[inline(always)]
pub(crate) fn push_range(key: Key, open: impl FnOnce() -> Range) -> Option<usize> {
    push(key, |stack| &mut stack.ranges, open)
}

/// The same, for a stack whose ranges may cross those of the others.
#[inline(always)]
pub(crate) fn push_interval(key: Key, open: impl FnOnce() -> Interval) -> Option<usize> {
    push(key, |stack| &mut stack.intervals, open)
}

#[inline(always)]
fn push<T>(
    key: Key,
    guards: impl FnOnce(&mut Stack) -> &mut Vec<ManuallyDrop<T>>,
    open: impl FnOnce() -> T,
) -> Option<usize> {
    with(key, |stack| {
        let level = stack.depth;
        stack.depth += 1;
        let guards = guards(stack);
        if level >= MAX_DEPTH {
            foreign::report(Fault::TooDeep, "dropped; is a pop missing?");
        } else {
            if guards.len() == guards.capacity() {
                foreign::keeping_errno(|| guards.reserve(16));
            }
            guards.push(ManuallyDrop::new(open()));
        }
        Some(level)
    })
}

/// Closes the innermost range, and says how many were below it.
#[inline(always)]
pub(crate) fn pop(key: Key) -> Option<usize> {
    with(key, |stack| {
        let Some(level) = stack.depth.checked_sub(1) else {
            foreign::report(Fault::SurplusPop, "ignored");
            return None;
        };
        stack.depth = level;
        if level < MAX_DEPTH {
            match stack.ranges.pop() {
                Some(range) => foreign::close(foreign::into_token(ManuallyDrop::into_inner(range))),
                None => drop(stack.intervals.pop().map(ManuallyDrop::into_inner)),
            }
        }
        Some(level)
    })
}

/// Closes every range, innermost first.
pub(crate) fn clear(key: Key) {
    for _ in 0..with(key, |stack| Some(stack.depth)).unwrap_or(0) {
        pop(key);
    }
}

#[inline(always)]
fn with(key: Key, work: impl FnOnce(&mut Stack) -> Option<usize>) -> Option<usize> {
    // `with` would keep all of `work` out of line.
    let stacks = STACKS.with(ptr::from_ref);
    // SAFETY: it lives as long as this thread.
    let mut stacks = unsafe { &*stacks }.try_borrow_mut().ok()?;
    let index = stacks.iter().position(|stack| stack.key == key);
    let index = index.unwrap_or_else(|| add(&mut stacks, key));
    work(stacks.get_mut(index)?)
}

#[cold]
fn add(stacks: &mut Vec<Stack>, key: Key) -> usize {
    foreign::keeping_errno(|| {
        stacks.push(Stack { key, depth: 0, ranges: Vec::new(), intervals: Vec::new() });
        watch_exit(1);
    });
    stacks.len() - 1
}

/// Has `on_exit` run when this thread ends, and tells it which `round` that is, from 1.
fn watch_exit(round: usize) {
    const NONE: u32 = u32::MAX;
    static KEY: AtomicU32 = AtomicU32::new(NONE);
    let mut ours = NONE;
    if KEY.load(Ordering::Acquire) == NONE
        // SAFETY: `ours` is writable, and this library is never unloaded.
        && unsafe { libc::pthread_key_create(&mut ours, Some(on_exit)) } == 0
        && KEY.compare_exchange(NONE, ours, Ordering::AcqRel, Ordering::Acquire).is_err()
    {
        // SAFETY: another thread won the race, so nobody has seen this key.
        unsafe { libc::pthread_key_delete(ours) };
    }
    let key = KEY.load(Ordering::Acquire);
    if key != NONE {
        // SAFETY: the key exists, and its value is only a number.
        unsafe { libc::pthread_setspecific(key, ptr::without_provenance(round)) };
    }
}

/// Frees the stacks. Ranges that the thread left open stay unfinished.
extern "C" fn on_exit(round: *mut c_void) {
    STACKS.with(|stacks| {
        let Ok(mut stacks) = stacks.try_borrow_mut() else { return };
        // Another key's destructor may yet close what is open, and POSIX runs at least four rounds.
        if round.addr() < 3 && stacks.iter().any(|stack| stack.depth > 0) {
            return watch_exit(round.addr() + 1);
        }
        drop(mem::take(&mut **stacks));
    });
}
