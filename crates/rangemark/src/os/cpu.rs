//! What differs between processors.
#![allow(unsafe_code)]

use std::cell::Cell;

/// Stores how far the stack reaches in the function that this is inlined into. That address falls
/// with each call, and is never zero.
#[inline(always)]
pub(crate) fn note_stack_address(place: &Cell<usize>) {
    ::cfg_if::cfg_if! {
        if #[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))] {
            // SAFETY: the place is writable. Unlike a local's address, this needs no stack slot.
            unsafe {
                std::arch::asm!("mov [{}], rsp", in(reg) place.as_ptr(), options(nostack, preserves_flags));
            }
        } else {
            place.set(std::mem::MaybeUninit::<u8>::uninit().as_ptr().addr());
        }
    }
}

/// Starts to bring the memory at `address` into the cache. It need not be mapped.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    ::cfg_if::cfg_if! {
        if #[cfg(target_arch = "x86_64")] {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 processor has the instruction, and it never faults.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
        } else {
            let _ = address;
        }
    }
}

/// Whether [`ticks`] is the system's clock itself, for want of a counter that we know.
pub(crate) const TICKS_ARE_BOOT_TIME: bool =
    !cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

/// The processor's counter. It may be read a few instructions early or late.
#[inline(always)]
pub(crate) fn ticks() -> u64 {
    ::cfg_if::cfg_if! {
        if #[cfg(target_arch = "x86_64")] {
            // SAFETY: every x86-64 processor has the instruction.
            unsafe { std::arch::x86_64::_rdtsc() }
        } else if #[cfg(target_arch = "aarch64")] {
            let ticks;
            // SAFETY: each of our systems lets programs read it.
            unsafe {
                std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags));
            }
            ticks
        } else {
            super::clock::boot_time()
        }
    }
}

/// Whether the processor promises that [`ticks`] runs evenly and agrees between cores.
pub(crate) fn has_steady_counter() -> bool {
    ::cfg_if::cfg_if! {
        if #[cfg(target_arch = "x86_64")] {
            const POWER_MANAGEMENT: u32 = 0x8000_0007;
            const INVARIANT_TSC: u32 = 1 << 8;
            #[allow(unused_unsafe, reason = "newer compilers call it safe")]
            // SAFETY: every x86-64 processor has the instruction.
            let ask = |leaf| unsafe { std::arch::x86_64::__cpuid(leaf) };
            ask(0x8000_0000).eax >= POWER_MANAGEMENT && ask(POWER_MANAGEMENT).edx & INVARIANT_TSC != 0
        } else {
            // Arm's architecture demands it.
            !TICKS_ARE_BOOT_TIME
        }
    }
}
