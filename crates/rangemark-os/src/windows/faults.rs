//! Windows lets nobody truncate a file that is mapped, so there are no faults to catch.
//! `unix/faults.rs` says what these names are for.
#![allow(missing_docs)]

pub fn catch() {}

pub fn unblock() {}

pub fn detach_all() {}

#[inline]
pub fn has_faulted() -> bool {
    false
}

pub fn take_fault() -> bool {
    false
}

pub fn view_count() -> usize {
    0
}
