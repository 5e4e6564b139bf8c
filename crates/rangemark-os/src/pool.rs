//! Large values that any thread borrows and any thread gives back, with no lock. A pool holds as
//! many as were ever in use at once.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::AcqRel;

use crate::free_list::{FreeList, Link};
use crate::memory::Zeroed;
use crate::slabs::PLAIN;

/// An item starts a page, and is never unmapped. Its number is its address without these low bits.
const PAGE_BITS: u32 = 12;

#[repr(C)]
struct Item<T: 'static> {
    link: Link,
    /// The list of its pool. It is `None` only in fresh pages.
    free: Option<&'static FreeList<36>>,
    value: T,
}

/// Values of one type, to be kept in a `static`.
#[derive(Debug)]
pub struct Pool<T: 'static>(FreeList<36>, PhantomData<fn() -> T>);

impl<T: Zeroed> Pool<T> {
    /// An empty pool.
    #[allow(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self(FreeList::new(), PhantomData)
    }

    /// A value that is zeroed, or as its last borrower left it. `None` if no memory is left.
    pub fn borrow(&'static self) -> Option<Pooled<T>> {
        let address =
            |number: u64| ptr::with_exposed_provenance_mut::<u8>((number << PAGE_BITS) as usize);
        // SAFETY: an item stays mapped, and starts with its link, which is only used as an atomic.
        let freed = self.0.pop(|number| unsafe { address(number).cast::<Link>().as_ref() });
        let pages =
            freed.map_or_else(|| PLAIN.take(size_of::<Item<T>>()), |it| NonNull::new(address(it)));
        let item = pages?.cast::<Item<T>>();
        // SAFETY: the item is now ours alone.
        unsafe { (*item.as_ptr()).free = Some(&self.0) };
        Some(Pooled(item))
    }
}

/// A borrowed value, which goes back to its pool when dropped.
pub struct Pooled<T: 'static>(NonNull<Item<T>>);

// SAFETY: a `Pooled` is the only way to its value, as a `Box` is.
unsafe impl<T: Send> Send for Pooled<T> {}
// SAFETY: a shared `Pooled` gives only shared references to its value.
unsafe impl<T: Sync> Sync for Pooled<T> {}

impl<T> Pooled<T> {
    /// Keeps the value borrowed, for a place that has room only for a number. It is never zero.
    pub fn into_address(self) -> usize {
        ManuallyDrop::new(self).0.as_ptr().expose_provenance()
    }

    /// The value that [`into_address`](Self::into_address) gave `address` for.
    ///
    /// # Safety
    ///
    /// `address` must be zero, or come from `into_address` for this type and be used only once.
    pub unsafe fn from_address(address: usize) -> Option<Self> {
        NonNull::new(ptr::with_exposed_provenance_mut(address)).map(Self)
    }
}

impl<T> Deref for Pooled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the value is valid, and ours alone.
        unsafe { &(*self.0.as_ptr()).value }
    }
}

impl<T> DerefMut for Pooled<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the value is valid, and ours alone.
        unsafe { &mut (*self.0.as_ptr()).value }
    }
}

impl<T> Drop for Pooled<T> {
    fn drop(&mut self) {
        // SAFETY: the item is ours until it is pushed.
        let Item { link, free, .. } = unsafe { self.0.as_ref() };
        free.inspect(|free| {
            free.push(self.0.as_ptr().expose_provenance() as u64 >> PAGE_BITS, link);
        });
    }
}

impl<T> fmt::Debug for Pooled<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pooled")
    }
}

/// An `Option<Pooled<T>>` that threads can share. Dropping it does not give its value back.
#[derive(Debug)]
pub struct AtomicPooled<T: 'static>(AtomicPtr<Item<T>>);

impl<T: Send> AtomicPooled<T> {
    /// A place that holds no value.
    #[allow(clippy::new_without_default, reason = "it matches the atomics")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// Puts `value` in, and gives what was there.
    pub fn swap(&self, value: Option<Pooled<T>>) -> Option<Pooled<T>> {
        let ours = value.map_or(ptr::null_mut(), |value| ManuallyDrop::new(value).0.as_ptr());
        NonNull::new(self.0.swap(ours, AcqRel)).map(Pooled)
    }

    /// Takes the value out. With no other thread to race, that needs no atomic operation.
    #[inline]
    pub fn take(&mut self) -> Option<Pooled<T>> {
        NonNull::new(std::mem::replace(self.0.get_mut(), ptr::null_mut())).map(Pooled)
    }
}

#[cfg(test)]
mod tests {
    use super::Pool;

    #[test]
    fn no_two_threads_hold_one_value_and_values_are_reused() {
        static POOL: Pool<u64> = Pool::new();
        let count = || (0..20_000).for_each(|_| *POOL.borrow().unwrap() += 1);
        [(); 4].map(|()| std::thread::spawn(count)).into_iter().for_each(|t| t.join().unwrap());
        let all = [(); 4].map(|()| POOL.borrow().unwrap());
        assert_eq!(all.iter().map(|count| **count).sum::<u64>(), 80_000);
    }
}
