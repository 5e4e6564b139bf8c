//! Each thread's stacks of ranges, for hosts whose pop does not say which range it closes.
//!
//! They hold guards, so a host's pop can close nothing but that host's own push.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ptr;

use rangemark::source::Annotation;
use rangemark::source::{self, Misuse};
use rangemark::{Interval, Range};
use rangemark_os::hooks::ThreadExit;
use rangemark_os::memory::Pages;
use rangemark_os::memory::Zeroed;

const MAX_DEPTH: usize = 16384;

/// Which of a thread's stacks is meant.
#[derive(Clone, Copy, PartialEq)]
#[repr(usize)] // So that zeroes are the first variant.
pub(crate) enum Key {
    /// A stack that is not in use.
    Free,
    KokkosRegions,
    KokkosCopies,
    /// By the domain's handle.
    Nvtx(usize),
}

/// A stack holds one kind only. They are kept apart because the first is small, and the commoner.
struct Stack {
    key: Key,
    /// It counts the pushes that there was no room for, too. Those are the innermost.
    depth: usize,
    ranges: Pages<MaybeUninit<Range>>,
    intervals: Pages<MaybeUninit<Interval>>,
}

// SAFETY: all zeroes is a valid `Stack`: a free one with no pages.
unsafe impl Zeroed for Stack {}

thread_local! {
    /// It has no destructor, so it works in exit handlers too. It is never borrowed during a call
    /// of the facade, which a signal handler could jump out of.
    static STACKS: RefCell<Pages<Stack>> = const { RefCell::new(Pages::EMPTY) };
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
    guards: impl Fn(&mut Stack) -> &mut Pages<MaybeUninit<T>>,
    open: impl FnOnce() -> T,
) -> Option<usize> {
    let place = with(key, |stack| {
        let level = stack.depth;
        let guards = guards(stack);
        let has_room = level < MAX_DEPTH && level <= guards.len() && guards.reserve(level + 1);
        stack.depth += usize::from(!has_room);
        Some((level, has_room))
    });
    match place {
        Some((level, true)) => {
            let guard = open();
            return with(key, |stack| {
                guards(stack).get_mut(level)?.write(guard);
                stack.depth = level + 1;
                Some(level)
            });
        }
        Some((MAX_DEPTH.., _)) => {
            source::report(Misuse::TooDeep, format_args!("dropped; is a pop missing?"));
            Annotation::new("").lost(Misuse::TooDeep);
        }
        _ => source::report_dropped(Misuse::NoMemory, 1),
    }
    place.map(|(level, _)| level)
}

/// Closes the innermost range, and says how many were below it.
#[inline]
pub(crate) fn pop(key: Key) -> Option<usize> {
    pop_after(key, |_, _| ())
}

/// Like [`pop`]. First `last` sees the range, which is of one kind or the other.
#[inline(always)]
pub(crate) fn pop_after(
    key: Key,
    last: impl FnOnce(Option<&Range>, Option<&Interval>),
) -> Option<usize> {
    /// # Safety
    ///
    /// If there is a place at `level`, it must hold a guard, which is then no longer there.
    unsafe fn take<T>(guards: &[MaybeUninit<T>], level: usize) -> Option<T> {
        // SAFETY: the caller vouches for it.
        guards.get(level).map(|guard| unsafe { guard.assume_init_read() })
    }
    let popped = with(key, |stack| {
        let Some(level) = stack.depth.checked_sub(1) else { return Some(None) };
        stack.depth = level;
        // SAFETY: each push that had a place wrote it, and this one is now above the depth.
        let range = unsafe { take(&stack.ranges, level) };
        // SAFETY: each push that had a place wrote it, and this one is now above the depth.
        Some(Some((level, range, unsafe { take(&stack.intervals, level) })))
    })?;
    if popped.is_none() {
        source::report(Misuse::SurplusPop, format_args!("ignored"));
    }
    let (level, range, interval) = popped?;
    last(range.as_ref(), interval.as_ref());
    Some(level)
}

/// Closes every range, innermost first.
pub(crate) fn clear(key: Key) {
    for _ in 0..with(key, |stack| Some(stack.depth)).unwrap_or(0) {
        pop(key);
    }
}

#[inline(always)]
fn with<T>(key: Key, work: impl FnOnce(&mut Stack) -> Option<T>) -> Option<T> {
    // `with` would keep all of `work` out of line.
    let stacks = STACKS.with(ptr::from_ref);
    // SAFETY: it lives as long as this thread.
    let mut stacks = unsafe { &*stacks }.try_borrow_mut().ok()?;
    let index = stacks.iter().position(|stack| stack.key == key);
    let index = index.or_else(|| add(&mut stacks, key))?;
    work(stacks.get_mut(index)?)
}

#[cold]
fn add(stacks: &mut Pages<Stack>, key: Key) -> Option<usize> {
    static EXIT: ThreadExit = ThreadExit::new(has_open_ranges, free);
    EXIT.watch();
    let index = stacks.iter().take_while(|stack| stack.key != Key::Free).count();
    stacks.reserve(index + 1).then(|| stacks[index].key = key)?;
    Some(index)
}

fn has_open_ranges() -> bool {
    STACKS
        .with(|stacks| stacks.try_borrow().is_ok_and(|all| all.iter().any(|stack| stack.depth > 0)))
}

/// Ranges that the thread left open stay unfinished.
fn free() {
    STACKS.with(|stacks| {
        let Ok(mut stacks) = stacks.try_borrow_mut() else { return };
        for stack in stacks.iter_mut() {
            stack.ranges.free();
            stack.intervals.free();
        }
        stacks.free();
    });
}
