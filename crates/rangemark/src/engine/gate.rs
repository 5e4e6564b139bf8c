//! The gate: one atomic word that says who gets events now.
//!
//! The counts of pauses and claims share the word with the result that follows from them, so a
//! change is one compare-and-swap. That needs no lock for a fork or a signal to interrupt.

use std::sync::atomic::{AtomicU64, Ordering};

use super::dispatch::YIELDING;
use super::misuse::Misuse;
use super::set::Set;

/// From the lowest bits, 16 each: live backends, listeners, pauses, claims. The last bit of the
/// claims says to ignore them.
static WORD: AtomicU64 = AtomicU64::new(Set::UNSTARTED.0 as u64);

const IGNORE_CLAIMS: u16 = 1 << 15;

#[derive(Clone, Copy, Debug)]
pub(super) struct Gate {
    /// The backends that have a listener.
    pub(super) listeners: Set,
    pub(super) pauses: u16,
    pub(super) claims: u16,
    pub(super) ignores_claims: bool,
    pub(super) is_started: bool,
}

impl Gate {
    pub(super) fn load() -> Self {
        Self::unpack(WORD.load(Ordering::Acquire))
    }

    /// Applies `change`, unless it gives `None`, and says whether it did.
    pub(super) fn update(change: impl Fn(Self) -> Option<Self>) -> bool {
        let apply = |word| change(Self::unpack(word)).map(Self::pack);
        WORD.fetch_update(Ordering::AcqRel, Ordering::Acquire, apply).is_ok()
    }

    /// The listeners that no claim has silenced.
    pub(super) fn unclaimed(self) -> Set {
        match self.claims > 0 && !self.ignores_claims {
            true => self.listeners - YIELDING,
            false => self.listeners,
        }
    }

    /// The backends that get events.
    pub(super) fn live(self) -> Set {
        if self.pauses > 0 { Set::EMPTY } else { self.unclaimed() }
    }

    /// With one more claim, if the count has room.
    pub(super) fn claimed(self) -> Option<Self> {
        (self.claims < IGNORE_CLAIMS - 1).then_some(Self { claims: self.claims + 1, ..self })
    }

    fn pack(self) -> u64 {
        let live = if self.is_started { self.live() } else { Set::UNSTARTED };
        let claims = self.claims | if self.ignores_claims { IGNORE_CLAIMS } else { 0 };
        let parts = [claims, self.pauses, self.listeners.0, live.0];
        parts.into_iter().fold(0, |word, part| word << 16 | u64::from(part))
    }

    fn unpack(word: u64) -> Self {
        let [live, listeners, pauses, claims] = [0, 16, 32, 48].map(|shift| (word >> shift) as u16);
        Self {
            listeners: Set(listeners),
            pauses,
            claims: claims & !IGNORE_CLAIMS,
            ignores_claims: claims & IGNORE_CLAIMS != 0,
            is_started: Set(live) != Set::UNSTARTED,
        }
    }
}

/// The idle check: false once start-up has found no listener. It is relaxed because whoever finds
/// it true loads the word again.
#[inline(always)]
pub(crate) fn awake() -> bool {
    WORD.load(Ordering::Relaxed) as u32 != 0
}

/// Whether any backend has a listener, or `None` before start-up.
#[inline(always)]
pub(super) fn has_listener() -> Option<bool> {
    let word = WORD.load(Ordering::Acquire);
    (Set(word as u16) != Set::UNSTARTED).then_some(word as u32 != 0)
}

/// The backends that get events, or `Set::UNSTARTED`. Acquire, to see what start-up wrote for them.
#[inline(always)]
pub(super) fn live() -> Set {
    Set(WORD.load(Ordering::Acquire) as u16)
}

pub(crate) fn pause() {
    Gate::update(|gate| Some(Gate { pauses: gate.pauses.saturating_add(1), ..gate }));
}

pub(crate) fn resume() {
    let resumed = Gate::update(|gate| Some(Gate { pauses: gate.pauses.checked_sub(1)?, ..gate }));
    if !resumed && super::has_listener() {
        Misuse::SurplusResume.report(format_args!("ignored"));
    }
}
