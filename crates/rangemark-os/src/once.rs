//! Once-cells that never wait without a limit.
//!
//! `OnceLock::get_or_init` waits for the thread that got there first. In a forked child that thread
//! is gone, and in a library's constructor it may need the loader's lock, which the waiter holds.
#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

/// A reference that is set once. If threads race to set it, the first wins.
#[derive(Debug)]
pub struct OnceRef<T: 'static>(AtomicPtr<T>, PhantomData<fn() -> &'static T>);

impl<T> OnceRef<T> {
    /// An empty cell.
    #[allow(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }
}

impl<T: Sync> OnceRef<T> {
    /// The value, if it is set.
    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or came from a `&'static T`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Sets the value, whether or not it has one.
    pub fn replace(&self, value: &'static T) {
        self.0.store(ptr::from_ref(value).cast_mut(), Release);
    }

    /// Sets the value unless it has one, and gives the one that it then has.
    #[cfg(target_has_atomic = "ptr")]
    pub fn set(&self, value: &'static T) -> &'static T {
        let ours = ptr::from_ref(value).cast_mut();
        let _ = self.0.compare_exchange(ptr::null_mut(), ours, Release, Acquire);
        self.get().unwrap_or(value)
    }

    /// The value, which comes from `make` if there is none. Several threads may run `make`.
    #[cfg(target_has_atomic = "ptr")]
    #[inline]
    pub fn get_or_try(&self, make: impl FnOnce() -> Option<&'static T>) -> Option<&'static T> {
        self.get().or_else(|| out_of_line(move || make().map(|value| self.set(value))))
    }
}

/// A word that is set once, such as a tool's handle for a name. The module `lock` adds the methods
/// that set it, since a tool must be asked for each handle only once.
#[derive(Debug)]
pub struct OnceWord(pub(crate) AtomicUsize);

impl OnceWord {
    /// Tools hand out null, small numbers, pointers and -1, but not this.
    pub(crate) const UNSET: usize = 0usize.wrapping_sub(0x7531);

    /// An empty cell.
    #[allow(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self(AtomicUsize::new(Self::UNSET))
    }

    /// The value, if it is set.
    #[inline]
    pub fn get(&self) -> Option<usize> {
        Some(self.0.load(Acquire)).filter(|&value| value != Self::UNSET)
    }

    /// Sets the value unless it has one, and gives the one that it then has. It never waits.
    #[cfg(target_has_atomic = "ptr")]
    pub fn set(&self, value: usize) -> usize {
        self.0.compare_exchange(Self::UNSET, value, Release, Acquire).err().unwrap_or(value)
    }
}

/// Runs the code that fills a cell, and keeps it out of the caller, which mostly finds it filled.
#[cfg(target_has_atomic = "ptr")]
#[cold]
#[inline(never)]
pub(crate) fn out_of_line<T>(fill: impl FnOnce() -> T) -> T {
    fill()
}
