//! Thread-locals for rangemark's own shared libraries, on x86-64 Linux.
//!
//! There, std finds each one by calling `__tls_get_addr`, which takes a quarter of a C program's
//! range. Yet in a library that the program itself links or preloads, it lies at a fixed distance
//! from the thread pointer. To have the linker demand that would make `dlopen` fail in some hosts, so
//! these find out for themselves. In any other library, they make that call.

use std::ptr;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::thread::LocalKey;

/// The distance of a thread-local that no thread has used. A fixed one is negative.
const UNKNOWN: isize = 0;
const VARIES: isize = 1;

pub(crate) struct PerThread<T: 'static> {
    key: &'static LocalKey<T>,
    distance: &'static AtomicIsize,
}

impl<T> PerThread<T> {
    /// # Safety
    ///
    /// `key` must be a constant with no destructor, and `distance` a zero that nothing else uses.
    pub(crate) const unsafe fn new(
        key: &'static LocalKey<T>,
        distance: &'static AtomicIsize,
    ) -> Self {
        assert!(!std::mem::needs_drop::<T>());
        Self { key, distance }
    }

    #[inline(always)]
    pub(crate) fn with<R>(self, use_it: impl FnOnce(&T) -> R) -> R {
        let distance = self.distance.load(Relaxed);
        let place = if distance < 0 {
            ptr::with_exposed_provenance(thread_pointer().wrapping_add_signed(distance))
        } else {
            crate::os::cold_path();
            let place = self.key.with(ptr::from_ref);
            if distance == UNKNOWN {
                self.distance.store(measure(place.expose_provenance()), Relaxed);
            }
            place
        };
        // SAFETY: either way it is this thread's copy, which lasts as long as the thread.
        use_it(unsafe { &*place })
    }
}

#[inline(always)]
fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI has the thread pointer point to a copy of itself.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, pure, readonly, preserves_flags));
    }
    pointer
}

/// Just below the thread pointer is a block that is laid out alike for all threads. glibc's `errno` is
/// in it, below the variables of the libraries that were loaded before glibc. So an `address` between
/// `errno` and the thread pointer is in that block too.
#[cold]
#[inline(never)]
fn measure(address: usize) -> isize {
    // SAFETY: this call has no precondition.
    let (errno, top) = (unsafe { super::system::errno_location() }.addr(), thread_pointer());
    if (errno..top).contains(&address) { address.wrapping_sub(top) as isize } else { VARIES }
}

/// `thread_local!`, for constants with no destructor.
macro_rules! per_thread {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = const $value:block;)+) => {$(
        $(#[$doc])*
        #[allow(unsafe_code)]
        const $name: crate::os::quick_locals::PerThread<$type> = {
            thread_local!(static KEY: $type = const $value);
            static DISTANCE: std::sync::atomic::AtomicIsize = std::sync::atomic::AtomicIsize::new(0);
            // SAFETY: both are made here, for this alone.
            unsafe { crate::os::quick_locals::PerThread::new(&KEY, &DISTANCE) }
        };
    )+};
}
pub(crate) use per_thread;
