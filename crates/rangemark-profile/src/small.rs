//! Small helpers that every layer uses.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, MutexGuard};

use rustc_hash::FxBuildHasher;

/// Sums saturate: a damaged file can hold any number.
pub(crate) fn add(sum: &mut u64, amount: u64) {
    *sum = sum.saturating_add(amount);
}

pub(crate) fn add_bytes(sum: &mut Option<u64>, bytes: Option<u64>) {
    if let Some(bytes) = bytes {
        add(sum.get_or_insert(0), bytes);
    }
}

/// The item at `index`, for which the list is lengthened if need be.
#[inline]
pub(crate) fn grown<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    #[cold]
    #[inline(never)]
    fn lengthened<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
        list.resize_with(index + 1, T::default);
        &mut list[index]
    }
    if index < list.len() { &mut list[index] } else { lengthened(list, index) }
}

/// A hash that is the same in every run.
pub(crate) fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// Takes a lock that the reader's threads share. A panic on any of them ends the command anyway.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}
