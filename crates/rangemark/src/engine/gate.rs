//! The gate: one atomic word that says who gets events now.
//!
//! The listeners share the word with the counts of pauses and claims, so a change is one
//! compare-and-swap. That needs no lock for a fork or a signal to interrupt.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::backend::set::Set;

/// The low half is the listeners. Above it are 16 bits of pauses, 11 of claims, 4 of the epoch, and
/// one for standby.
static WORD: AtomicU64 = AtomicU64::new(Set::UNSTARTED.0 as u64);

const MOST_CLAIMS: u16 = u16::MAX >> 5;
const EPOCH: u64 = 0xf << 59;

#[derive(Clone, Copy, Debug)]
pub(super) struct Gate {
    /// It includes `Set::UNSTARTED` until start-up is done.
    pub(super) listeners: Set,
    pub(super) pauses: u16,
    pub(super) claims: u16,
    /// A listener is on standby, and must be asked whether it wants each event.
    pub(super) has_standby: bool,
    /// A change of this has each thread's next annotation take the general way.
    pub(super) epoch: u8,
}

impl Gate {
    /// Acquire, to see what start-up wrote for the listeners.
    #[inline]
    pub(super) fn load() -> Self {
        Self::unpack(WORD.load(Ordering::Acquire))
    }

    /// The listeners, if each of them gets every event, as is usual: start-up is done, and there is
    /// no pause, claim or standby. The bits of all those lie above the listeners', so one
    /// comparison tells.
    #[inline]
    pub(super) fn if_open() -> Option<Set> {
        let word = WORD.load(Ordering::Acquire) & !EPOCH;
        (word < Set::UNSTARTED.0.into()).then_some(Set(word as u32))
    }

    /// Applies `change`, unless it gives `None`, and says whether it did.
    pub(super) fn update(change: impl Fn(Self) -> Option<Self>) -> bool {
        let apply = |word| change(Self::unpack(word)).map(Self::pack);
        WORD.fetch_update(Ordering::AcqRel, Ordering::Acquire, apply).is_ok()
    }

    #[inline]
    pub(super) fn is_started(self) -> bool {
        !self.listeners.overlaps(Set::UNSTARTED)
    }

    /// With one more claim, if the count has room.
    pub(super) fn claimed(self) -> Option<Self> {
        (self.claims < MOST_CLAIMS).then(|| Self { claims: self.claims + 1, ..self })
    }

    /// The gate as one word, with the ordering of [`load`](Self::load).
    #[inline]
    pub(super) fn word() -> u64 {
        WORD.load(Ordering::Acquire)
    }

    pub(super) fn pack(self) -> u64 {
        let counts = (u64::from(self.claims) << 16) | u64::from(self.pauses);
        let top = (u64::from(self.has_standby) << 63) | ((u64::from(self.epoch) << 59) & EPOCH);
        top | (counts << 32) | u64::from(self.listeners.0)
    }

    #[inline]
    pub(super) fn unpack(word: u64) -> Self {
        Self {
            listeners: Set(word as u32),
            pauses: (word >> 32) as u16,
            claims: (word >> 48) as u16 & MOST_CLAIMS,
            has_standby: word >> 63 != 0,
            epoch: ((word & EPOCH) >> 59) as u8,
        }
    }
}

/// The idle check: true once start-up has found no listener. It is relaxed because whoever finds
/// it false loads the word again.
#[inline(always)]
pub(crate) fn is_idle() -> bool {
    WORD.load(Ordering::Relaxed) as u32 == 0
}
