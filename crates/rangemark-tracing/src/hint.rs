//! Tells the compiler which way is the usual one, which it then lays out with no jumps.
//!
//! The facade has the same two, but this crate may use only its public API.

/// The branch which calls this is rarely taken.
#[cold]
#[inline]
pub(crate) fn cold_path() {}

/// Gives `value` back. There nearly always is one.
#[inline(always)]
pub(crate) fn usually<T>(value: Option<T>) -> Option<T> {
    let Some(value) = value else {
        cold_path();
        return None;
    };
    Some(value)
}
