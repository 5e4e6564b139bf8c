//! Memory for spans. It may run out, and the program's allocator may make spans of its own.

use std::cell::Cell;

use rangemark::source;

thread_local! {
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, unless this thread is inside such work already.
///
/// It goes around all that calls the program's code: its allocator and its `Debug` impls. If those
/// are instrumented, they come back here, and would otherwise recurse without end.
#[inline(always)]
pub(crate) fn unless_busy<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    if IS_BUSY.replace(true) {
        return None;
    }
    let result = work();
    IS_BUSY.set(false);
    result
}

/// Whether this thread is inside such work. The spans and events that it makes are not shown, since
/// they would not exist without profiling.
#[inline]
pub(crate) fn is_busy() -> bool {
    IS_BUSY.get()
}

/// Counts the loss, if `result` is one.
#[inline]
pub(crate) fn or_count<T, E>(result: Result<T, E>) -> Option<T> {
    result.map_err(|_| source::report_dropped(source::Misuse::NoMemory, 1)).ok()
}

/// A vector that has room for exactly `len` items.
pub(crate) fn room_for<T>(len: usize) -> Option<Vec<T>> {
    let mut room = Vec::new();
    or_count(room.try_reserve_exact(len))?;
    Some(room)
}

/// Keeps `value` for the rest of the process.
pub(crate) fn keep<T>(value: T) -> Option<&'static T> {
    let mut room = room_for(1)?;
    room.push(value);
    room.leak().first()
}
