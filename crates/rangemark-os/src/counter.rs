//! The processor's counter, which is much quicker to read than the system's clock.
#![allow(unsafe_code)]

/// Whether [`ticks`] is the system's clock itself, for want of a counter that we know.
pub const TICKS_ARE_BOOT_TIME: bool = !cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

/// The processor's counter. It may be read a few instructions early or late.
#[inline]
pub fn ticks() -> u64 {
    cfg_if::cfg_if! {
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
            crate::clock::boot_time()
        }
    }
}

/// Whether the processor promises that [`ticks`] runs evenly and agrees between cores.
pub(crate) fn is_steady() -> bool {
    cfg_if::cfg_if! {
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
