//! Memory straight from the kernel. Every function here can fail, and none aborts.
//!
//! Rust's global allocator may itself annotate, and may hold a lock while it does. The C library's
//! reserves 64 MiB of address space for each thread that calls it.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::cell::UnsafeCell;
use std::fmt::{self, Arguments, Write};
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::free_list::{FreeList, Link};
use crate::mapping::{map, unmap};
use crate::once::OnceRef;
use crate::slabs::PLAIN;
use crate::text::{Buffer, CText};

/// A type that fresh pages hold a value of. Such pages take no memory until they are written.
///
/// # Safety
///
/// All zero bytes must be a valid value.
pub unsafe trait Zeroed {}

// SAFETY: an integer can hold any bytes.
unsafe impl Zeroed for u8 {}
// SAFETY: an integer can hold any bytes.
unsafe impl Zeroed for u64 {}
// SAFETY: all zeroes is the empty text.
unsafe impl<const N: usize> Zeroed for Buffer<N> {}
// SAFETY: it may hold any bytes.
unsafe impl<T> Zeroed for MaybeUninit<T> {}
// SAFETY: an array is only its elements.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}

const BLOCK_BYTES: usize = 64 << 10;

/// Memory that is handed out piece by piece, and never taken back.
#[repr(C, align(16))]
struct Block {
    bytes: UnsafeCell<[MaybeUninit<u8>; BLOCK_BYTES - 16]>,
    used: AtomicUsize,
}

// SAFETY: `used` gives each piece to one caller.
unsafe impl Sync for Block {}

/// Zeroed memory for the rest of the process.
fn allocate(layout: Layout) -> Option<NonNull<u8>> {
    /// It is part of the program, so start-up works even with no memory left.
    static FIRST: Block = Block {
        bytes: UnsafeCell::new([MaybeUninit::new(0); BLOCK_BYTES - 16]),
        used: AtomicUsize::new(0),
    };
    static LATEST: OnceRef<Block> = OnceRef::new();

    let size = layout.size().next_multiple_of(16);
    if size > BLOCK_BYTES / 4 || layout.align() > 16 {
        return PLAIN.take(size);
    }
    loop {
        let block = LATEST.get().unwrap_or(&FIRST);
        let take = |used: usize| Some(used + size).filter(|&end| end <= BLOCK_BYTES - 16);
        if let Ok(start) = block.used.fetch_update(Relaxed, Relaxed, take) {
            return NonNull::new(block.bytes.get().cast::<u8>().wrapping_add(start));
        }
        // SAFETY: fresh pages are an empty block, and are never unmapped.
        LATEST.replace(unsafe { PLAIN.take(BLOCK_BYTES)?.cast().as_ref() });
    }
}

/// Keeps `value` for the rest of the process.
pub fn keep<T>(value: T) -> Option<&'static T> {
    // SAFETY: the memory is ours alone, laid out for a `T`, and never freed.
    let place = unsafe { allocate(Layout::new::<T>())?.cast::<MaybeUninit<T>>().as_mut() };
    Some(place.write(value))
}

/// `len` zeroes for the rest of the process.
fn keep_zeroes(len: usize) -> Option<&'static mut [u8]> {
    let place = allocate(Layout::array::<u8>(len).ok()?)?;
    // SAFETY: the memory is zeroed, ours alone, this long, and never freed.
    Some(unsafe { NonNull::slice_from_raw_parts(place, len).as_mut() })
}

/// Keeps a copy of `bytes` for the rest of the process.
pub fn keep_bytes(bytes: &[u8]) -> Option<&'static [u8]> {
    let copy = keep_zeroes(bytes.len())?;
    copy.copy_from_slice(bytes);
    Some(copy)
}

/// Keeps a copy of `text` for the rest of the process.
pub fn keep_text(text: CText<'_>) -> Option<CText<'static>> {
    std::str::from_utf8(keep_bytes(text.with_nul.as_bytes())?)
        .ok()
        .map(|with_nul| CText { with_nul })
}

/// Keeps the text of `arguments` for the rest of the process. It is measured first, and so needs no
/// buffer on the stack.
pub fn keep_formatted(arguments: Arguments<'_>) -> Option<&'static str> {
    struct Length(usize);
    impl Write for Length {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.len();
            Ok(())
        }
    }
    arguments.as_str().or_else(|| {
        let mut length = Length(0);
        length.write_fmt(arguments).ok()?;
        let text = keep_zeroes(length.0)?;
        std::io::Write::write_fmt(&mut &mut *text, arguments).ok()?;
        std::str::from_utf8(text).ok()
    })
}

/// A zeroed `T` for the rest of the process. Unlike `keep`, it needs no room on the stack.
pub fn keep_zeroed<T: Zeroed>() -> Option<&'static mut T> {
    // SAFETY: the memory is zeroed, ours alone, laid out for a `T`, and never freed.
    Some(unsafe { allocate(Layout::new::<T>())?.cast().as_mut() })
}

/// By their number of pages, the small pieces that [`Pages`] have given back. Every thread has a
/// few, so they are cut from [slabs](crate::slabs), and cannot be unmapped.
static FREE_PIECES: [FreeList<36>; 17] = [const { FreeList::new() }; 17];

/// The link of the piece that starts at the page `number`. It has a page to itself before the piece,
/// since a thread that has lost a race may still read it.
fn link_of(number: u64) -> Option<&'static Link> {
    // SAFETY: a piece's link stays mapped, and is only used as an atomic.
    unsafe { ptr::with_exposed_provenance::<Link>((number as usize - 1) << 12).as_ref() }
}

/// Zeroed pages.
fn take_pages(bytes: usize) -> Option<NonNull<u8>> {
    let Some(free) = FREE_PIECES.get(bytes.div_ceil(4096)) else { return map(bytes) };
    let Some(number) = free.pop(link_of) else {
        return NonNull::new(PLAIN.take(4096 + bytes)?.as_ptr().wrapping_add(4096));
    };
    let piece = ptr::with_exposed_provenance_mut::<u8>((number as usize) << 12);
    // SAFETY: the piece has that many bytes, and is now ours alone.
    unsafe { piece.write_bytes(0, bytes) };
    NonNull::new(piece)
}

/// # Safety
///
/// These must be the result and the argument of [`take_pages`], and no longer be used.
unsafe fn give_back(pages: NonNull<u8>, bytes: usize) {
    let number = (pages.as_ptr().expose_provenance() >> 12) as u64;
    match FREE_PIECES.get(bytes.div_ceil(4096)) {
        Some(free) => _ = link_of(number).map(|link| free.push(number, link)),
        // SAFETY: a large piece is a mapping of its own.
        None => unsafe { unmap(pages, bytes) },
    }
}

/// A slice that can grow. It has no destructor, so that a thread-local which holds it can be used
/// at any point of its thread's life.
#[derive(Debug)]
pub struct Pages<T> {
    /// `None` while `len` is zero.
    start: Option<NonNull<T>>,
    len: usize,
}

// SAFETY: all zeroes is the empty slice.
unsafe impl<T> Zeroed for Pages<T> {}

impl<T: Zeroed> Pages<T> {
    /// Takes no memory.
    pub const EMPTY: Self = Self { start: None, len: 0 };

    /// Adds zeroed elements until there are at least `len`, and says whether that worked. It
    /// doubles its pages when it grows.
    #[inline]
    pub fn reserve(&mut self, len: usize) -> bool {
        len <= self.len || self.grow(len).is_some()
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Option<()> {
        let len = len.next_power_of_two().max(4096 / size_of::<T>());
        let start = take_pages(len * size_of::<T>())?.cast::<T>();
        // SAFETY: the new pages are larger than the old ones, which are then forgotten.
        unsafe { start.as_ptr().copy_from_nonoverlapping(self.as_ptr(), self.len) };
        self.free();
        *self = Self { start: Some(start), len };
        Some(())
    }

    /// Gives the pages back. The elements are not dropped.
    pub fn free(&mut self) {
        let Self { start, len } = std::mem::replace(self, Self::EMPTY);
        if let Some(start) = start {
            // SAFETY: these are the pages of `grow`, and nothing refers to them any more.
            unsafe { give_back(start.cast(), len * size_of::<T>()) };
        }
    }
}

impl<T> Pages<T> {
    #[inline]
    fn slice(&self) -> NonNull<[T]> {
        let start = match self.len {
            0 => NonNull::dangling(),
            // SAFETY: only an empty slice has no start.
            _ => unsafe { self.start.unwrap_unchecked() },
        };
        NonNull::slice_from_raw_parts(start, self.len)
    }
}

impl<T> Deref for Pages<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the elements are valid from the start, and are ours alone.
        unsafe { self.slice().as_ref() }
    }
}

impl<T> DerefMut for Pages<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the elements are valid from the start, and are ours alone.
        unsafe { self.slice().as_mut() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_values_outlast_their_block() {
        let kept: Vec<_> = (0..20_000u64).map(|number| keep([number; 3]).unwrap()).collect();
        assert!((0..).zip(kept).all(|(number, kept)| *kept == [number; 3]));
        assert_eq!(keep_bytes(&[7; 100_000]).unwrap(), [7; 100_000]);
    }

    #[test]
    fn pages_keep_their_elements_as_they_grow() {
        let mut pages = Pages::<u64>::EMPTY;
        for index in 0..5000 {
            assert!(pages.reserve(index + 1));
            assert_eq!(std::mem::replace(&mut pages[index], index as u64), 0);
        }
        assert!(pages[..5000].iter().copied().eq(0..5000));
        pages.free();
        assert!(pages.is_empty());
        assert!(pages.reserve(1000) && pages.iter().all(|&word| word == 0));
    }
}
