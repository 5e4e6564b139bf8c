//! Numbers for things that live for ever. Unlike a pointer, a number from C can be checked.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use rangemark::__private::foreign::{self, Fault};
use rangemark::{Category, Domain};

/// Each has twice the room that the facade's cap on its kind needs.
pub(crate) static DOMAINS: Table<Domain, 2048> = Table::new();
pub(crate) static CATEGORIES: Table<Category, 8192> = Table::new();

/// A hash map that takes no lock and forgets no key. A key's handle is its place, from 1.
pub(crate) struct Table<T, const N: usize>([(AtomicU64, AtomicPtr<T>); N]);

impl<T: Sync, const N: usize> Table<T, N> {
    pub(crate) const fn new() -> Self {
        Self([const { (AtomicU64::new(0), AtomicPtr::new(ptr::null_mut())) }; N])
    }

    /// Sets the value of `key`, which is not zero, and gives its handle if there is room.
    pub(crate) fn insert(&self, key: u64, value: &'static T) -> Option<usize> {
        let index = Self::places(key).find(|&index| {
            let known = &self.0[index].0;
            known.load(Relaxed) == key
                || known.compare_exchange(0, key, Relaxed, Relaxed).err().is_none_or(|k| k == key)
        })?;
        let (place, value) = (&self.0[index].1, ptr::from_ref(value).cast_mut());
        // Threads look the same name up again and again, and should not fight over its cache line.
        if place.load(Acquire) != value {
            place.store(value, Release);
        }
        Some(index + 1)
    }

    /// The one handle of `value`, or zero if there is no room.
    pub(crate) fn handle(&self, value: &'static T) -> usize {
        self.insert(ptr::from_ref(value).addr() as u64, value).unwrap_or(0)
    }

    #[inline]
    pub(crate) fn find(&self, key: u64) -> Option<&'static T> {
        let keys = Self::places(key).map(|index| (index, self.0[index].0.load(Relaxed)));
        let (index, _) = keys.take_while(|&(_, k)| k != 0).find(|&(_, k)| k == key)?;
        self.at(index)
    }

    /// What `handle` stands for. Zero is nothing, and another unknown number counts as misuse.
    #[inline]
    pub(crate) fn get(&self, handle: usize) -> Option<&'static T> {
        let value = self.at(handle.checked_sub(1)?);
        if value.is_none() {
            foreign::report(Fault::BadHandle, "a domain or category is left out");
        }
        value
    }

    #[inline]
    fn at(&self, index: usize) -> Option<&'static T> {
        // SAFETY: the pointer is null or came from a `&'static T`.
        unsafe { self.0.get(index)?.1.load(Acquire).as_ref() }
    }

    /// Where `key` may be. The search is short even in a table that is full.
    #[inline]
    fn places(key: u64) -> impl Iterator<Item = usize> {
        let first = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize;
        (first..first + 256).map(|index| index % N)
    }
}

#[cfg(test)]
mod tests {
    use super::Table;

    #[test]
    fn a_full_table_keeps_its_keys_and_their_handles() {
        let table = Table::<u64, 8>::new();
        let handles = [1, 2, 3, 4, 5, 6, 7, 8].map(|key| table.insert(key, &10).unwrap());
        assert_eq!((table.insert(9, &10), table.find(9)), (None, None));
        assert_eq!(table.insert(3, &30), Some(handles[2]));
        assert_eq!([table.find(3), table.get(handles[2])], [Some(&30); 2]);
        assert_eq!([table.find(4), table.get(0), table.get(9)], [Some(&10), None, None]);
    }
}
