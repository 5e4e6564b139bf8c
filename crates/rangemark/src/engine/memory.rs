//! Memory that does not come from the global allocator, which may itself annotate, and may hold a
//! lock while it does.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::fmt::Arguments;
use std::ptr::{self, NonNull};

use super::text::Text;

fn allocate(layout: Layout) -> NonNull<u8> {
    assert!(layout.size() > 0);
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { System.alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}

fn store<T>(value: T) -> NonNull<T> {
    let place = allocate(Layout::new::<T>()).cast::<T>();
    // SAFETY: the memory is fresh, and laid out for a `T`.
    unsafe { place.write(value) };
    place
}

/// Keeps `value` for the rest of the process.
pub(crate) fn keep<T>(value: T) -> &'static T {
    // SAFETY: it is initialised, and never freed.
    unsafe { store(value).as_ref() }
}

/// Keeps a clean copy of `bytes` for the rest of the process. A NUL follows it.
pub(crate) fn keep_text(bytes: &[u8]) -> &'static str {
    // SAFETY: it is never freed.
    unsafe { OwnedText::new(bytes).0.as_ref() }
}

pub(crate) fn keep_formatted(arguments: Arguments<'_>) -> &'static str {
    keep_text(Text::new().formatted(&arguments).as_bytes())
}

/// Clean text with a NUL after it. It has no destructor, so that a thread-local can hold it.
pub(crate) struct OwnedText(NonNull<str>);

impl OwnedText {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let mut buffer = Text::new();
        let text = buffer.cleaned(bytes);
        let place = allocate(Self::layout(text.len()));
        // SAFETY: the destination is fresh, and has room for the text and one more byte.
        unsafe { place.as_ptr().copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        // SAFETY: this is that byte.
        unsafe { place.as_ptr().wrapping_add(text.len()).write(0) };
        let text = NonNull::slice_from_raw_parts(place, text.len()).as_ptr() as *mut str;
        // SAFETY: it came from a `NonNull`.
        Self(unsafe { NonNull::new_unchecked(text) })
    }

    pub(crate) fn as_str(&self) -> &str {
        // SAFETY: it holds UTF-8 until `free` takes it.
        unsafe { self.0.as_ref() }
    }

    pub(crate) fn free(self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { System.dealloc(self.0.as_ptr().cast(), Self::layout(self.as_str().len())) };
    }

    fn layout(len: usize) -> Layout {
        Layout::array::<u8>(len + 1).expect("clean text is short")
    }
}

/// A `Box` that does not use the global allocator.
#[derive(Debug)]
pub(crate) struct Owned<T: Copy>(NonNull<T>);

// SAFETY: it is the only way to its value, as a `Box` is.
unsafe impl<T: Copy + Send> Send for Owned<T> {}
// SAFETY: likewise.
unsafe impl<T: Copy + Sync> Sync for Owned<T> {}

impl<T: Copy> Owned<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(store(value))
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        // SAFETY: it is initialised, and `self` is borrowed uniquely.
        unsafe { self.0.as_mut() }
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `store` allocated it with this layout.
        unsafe { System.dealloc(self.0.as_ptr().cast(), Layout::new::<T>()) };
    }
}

/// Maps private zeroed pages, which take memory only once they are touched.
pub(crate) fn map(bytes: usize) -> Option<NonNull<u8>> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping disturbs nothing.
    let pages = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
    NonNull::new(pages.cast()).filter(|_| pages != libc::MAP_FAILED)
}
