//! Thread-locals for the MinGW target.
//!
//! There, std allocates each one, aborts if it cannot, frees it while the thread may still annotate,
//! and clears the last error on each use. These are the loader's own, as on every other target: it
//! gives each thread a copy of the section `.tls`.

use std::cell::UnsafeCell;

/// The original, of which each thread has a copy.
#[derive(Debug)]
#[repr(transparent)]
pub struct PerThread<T>(UnsafeCell<T>);

// SAFETY: each thread reaches only its own copy.
unsafe impl<T> Sync for PerThread<T> {}

unsafe extern "C" {
    /// Which of a thread's copies is that of this program or DLL.
    safe static _tls_index: u32;
    /// `IMAGE_TLS_DIRECTORY`, which begins with the address of the section.
    safe static _tls_used: usize;
}

impl<T> PerThread<T> {
    /// Wraps the value that each thread starts with.
    ///
    /// # Safety
    ///
    /// The result must be a static in the section.
    pub const unsafe fn new(value: T) -> Self {
        assert!(align_of::<T>() <= 16 && !std::mem::needs_drop::<T>());
        Self(UnsafeCell::new(value))
    }

    /// Lends this thread's copy to `use_it`.
    #[inline]
    pub fn with<R>(&'static self, use_it: impl FnOnce(&T) -> R) -> R {
        let copy: *const u8;
        // SAFETY: the thread's block holds the address of its copies there, and the index is valid.
        unsafe {
            std::arch::asm!(
                "mov {copy}, gs:[0x58]",
                "mov {copy}, [{copy} + 8 * {index}]",
                copy = out(reg) copy,
                index = in(reg) _tls_index as usize,
                options(nostack, pure, readonly, preserves_flags),
            );
        }
        // SAFETY: the copy has the section's layout, and lasts as long as the thread.
        use_it(unsafe { &*copy.wrapping_add(self.0.get().addr() - _tls_used).cast() })
    }
}

/// `thread_local!`, for constants with no destructor.
#[doc(hidden)]
#[macro_export]
macro_rules! in_tls_section {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = const $value:block;)+) => {$(
        $(#[$doc])*
        #[allow(unsafe_code)]
        #[unsafe(link_section = ".tls$")]
        static $name: $crate::mingw::PerThread<$type> = {
            let value = $value;
            // SAFETY: it is in the section.
            unsafe { $crate::mingw::PerThread::new(value) }
        };
    )+};
}

// A macro that is exported from inside `cfg_if!` has no path in its own crate, but for one like this.
pub use in_tls_section as per_thread;
