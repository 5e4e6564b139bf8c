//! The gate: one atomic word that says who gets events now.
//!
//! The listeners share the word with the counts of pauses and claims, so a change is one
//! compare-and-swap. That needs no lock for a fork or a signal to interrupt.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::backend::BUILTINS;
use crate::backend::set::{AtomicSet, Set};
use crate::os::cold_path;

/// The low half is the listeners. Above it are the pauses and then the claims, 16 bits each.
/// The top bit of the claims is [`STANDBY`].
static WORD: AtomicU64 = AtomicU64::new(Set::UNSTARTED.0 as u64);

/// Some listener is on standby, and must be asked whether it wants each event. It is kept among
/// the claims so that the usual case has nothing more to test.
pub(super) const STANDBY: u16 = 1 << 15;

/// The backends that stand down for a claim, and those that are given fields. A backend is added
/// to these before it is added to the listeners, so whoever sees it there sees it here.
pub(super) static YIELDING: AtomicSet = AtomicSet::new();
pub(super) static SHOWING_FIELDS: AtomicSet = AtomicSet::new();

#[derive(Clone, Copy, Debug)]
pub(super) struct Gate {
    /// It includes `Set::UNSTARTED` until start-up is done.
    pub(super) listeners: Set,
    pub(super) pauses: u16,
    pub(super) claims: u16,
}

impl Gate {
    /// Acquire, to see what start-up wrote for the listeners.
    #[inline(always)]
    pub(super) fn load() -> Self {
        Self::unpack(WORD.load(Ordering::Acquire))
    }

    /// Applies `change`, unless it gives `None`, and says whether it did.
    pub(super) fn update(change: impl Fn(Self) -> Option<Self>) -> bool {
        let apply = |word| change(Self::unpack(word)).map(Self::pack);
        WORD.fetch_update(Ordering::AcqRel, Ordering::Acquire, apply).is_ok()
    }

    #[inline(always)]
    pub(super) fn is_started(self) -> bool {
        !self.listeners.overlaps(Set::UNSTARTED)
    }

    /// Whether it is started, and neither paused, claimed nor on standby. The bits of all those are
    /// above the listeners', so it takes one comparison.
    #[inline(always)]
    pub(super) fn is_plain(self) -> bool {
        self.pack() < Set::UNSTARTED.0.into()
    }

    /// The listeners that no claim has silenced.
    #[inline(always)]
    pub(super) fn unclaimed(self) -> Set {
        if self.claims & !STANDBY > 0 {
            cold_path();
            return self.listeners - YIELDING.get();
        }
        self.listeners
    }

    /// The backends that get events. Before start-up, it includes `Set::UNSTARTED`.
    #[inline(always)]
    pub(super) fn recipients(self) -> Set {
        if self.pack() >> 32 == 0 {
            return self.listeners;
        }
        cold_path();
        self.narrowed()
    }

    /// The same with no shortcut, for a caller that expects standby.
    #[inline(always)]
    pub(super) fn narrowed(self) -> Set {
        if self.pauses > 0 {
            cold_path();
            return self.listeners & Set::UNSTARTED;
        }
        self.unclaimed() & self.awake()
    }

    /// The listeners, but for those on standby that want no events now.
    #[inline(always)]
    pub(super) fn awake(self) -> Set {
        let mut awake = self.listeners;
        for (index, builtin) in BUILTINS.iter().enumerate() {
            if self.claims & STANDBY != 0 && (builtin.is_asleep)() {
                awake = awake - Set::only(index);
            }
        }
        awake
    }

    /// With one more claim, if the count has room.
    pub(super) fn claimed(self) -> Option<Self> {
        (self.claims | STANDBY < u16::MAX).then(|| Self { claims: self.claims + 1, ..self })
    }

    #[inline(always)]
    pub(super) fn pack(self) -> u64 {
        (u64::from(self.claims) << 48)
            | (u64::from(self.pauses) << 32)
            | u64::from(self.listeners.0)
    }

    #[inline(always)]
    fn unpack(word: u64) -> Self {
        Self {
            listeners: Set(word as u32),
            pauses: (word >> 32) as u16,
            claims: (word >> 48) as u16,
        }
    }
}

/// The idle check: true once start-up has found no listener. It is relaxed because whoever finds
/// it false loads the word again.
#[inline(always)]
pub(crate) fn is_idle() -> bool {
    WORD.load(Ordering::Relaxed) as u32 == 0
}
