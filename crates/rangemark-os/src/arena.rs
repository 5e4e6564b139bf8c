//! Memory that one thread hands out to itself.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use crate::slabs::PLAIN;

/// Keeps values for the rest of the process, in pages that no other thread's values share. All
/// zeroes is a valid one.
#[derive(Debug)]
pub struct Arena<T: 'static>(Option<&'static mut [MaybeUninit<T>]>);

impl<T> Arena<T> {
    /// Gives `None` if no memory is left.
    pub fn keep(&mut self, value: T) -> Option<&'static T> {
        let spare = self.0.take().filter(|spare| !spare.is_empty()).or_else(|| {
            let places =
                NonNull::slice_from_raw_parts(PLAIN.take(4096)?.cast(), 4096 / size_of::<T>());
            // SAFETY: the page is fresh, and never unmapped.
            Some(unsafe { &mut *places.as_ptr() })
        });
        let (first, rest) = spare?.split_first_mut()?;
        self.0 = Some(rest);
        Some(first.write(value))
    }
}
