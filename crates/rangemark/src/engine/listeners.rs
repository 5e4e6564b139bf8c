//! The backends that listen, what each wants, and calling a set of them.

use std::fmt::Arguments;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rangemark_os::once::OnceRef;
use rangemark_os::text::Text;

use super::gate::Gate;
use crate::backend::BUILTINS;
use crate::backend::set::{AtomicSet, Set};
use crate::model::{Annotator, Misuse};

// A backend is entered in these three before it is added to the gate's listeners, so whoever sees
// it there sees it here.

/// Each backend, at its index in a [`Set`]: the built-in ones, and then the installed ones.
/// There is a place for each bit of a set, so that an index needs no check.
pub(super) static BACKENDS: [OnceRef<&dyn Annotator>; u32::BITS as usize] =
    [const { OnceRef::new() }; u32::BITS as usize];
/// The backends that stand down for a claim.
pub(super) static YIELDING: AtomicSet = AtomicSet::new();
/// The backends that are given fields.
pub(super) static SHOWING_FIELDS: AtomicSet = AtomicSet::new();

/// The one backend that can be on standby, and how to ask whether it wants events now.
pub(super) static ON_STANDBY: OnceRef<(Set, fn() -> bool)> = OnceRef::new();

/// Whether a backend on standby wants events now.
#[inline]
pub(super) fn is_awake() -> bool {
    ON_STANDBY.get().is_none_or(|standby| standby.1())
}

/// Calls each backend in `to`.
pub(super) fn each(to: Set, call: impl FnMut(&'static dyn Annotator)) {
    to.indices().filter_map(backend).for_each(call);
}

#[inline]
pub(super) fn backend(index: usize) -> Option<&'static dyn Annotator> {
    BACKENDS[index].get().copied()
}

impl Gate {
    /// The listeners that no claim has silenced.
    pub(super) fn unclaimed(self) -> Set {
        if self.claims > 0 { self.listeners - YIELDING.get() } else { self.listeners }
    }

    /// The listener that is on standby, if any.
    pub(super) fn on_standby(self) -> Set {
        ON_STANDBY.get().filter(|_| self.has_standby).map_or(Set::EMPTY, |standby| standby.0)
    }

    /// The listeners, but for one on standby that wants no events now.
    pub(super) fn awake(self) -> Set {
        if self.has_standby && !is_awake() {
            self.listeners - self.on_standby()
        } else {
            self.listeners
        }
    }

    /// The backends that get events.
    pub(super) fn recipients(self) -> Set {
        if self.pauses > 0 || !self.is_started() {
            Set::EMPTY
        } else {
            self.unclaimed() & self.awake()
        }
    }
}

/// Counts a mistake. The first of its kind gets a warning, which the trace has too. `repair` says what
/// was done about it. The thread must be busy, and in no backend.
#[cold]
pub(super) fn report(kind: Misuse, repair: Arguments<'_>) {
    let is_first = kind.count() == 0;
    kind.report(repair);
    for index in
        (Gate::load().listeners & Set::first(BUILTINS.len())).indices().filter(|_| is_first)
    {
        BUILTINS[index].backend.misused(kind, repair);
    }
}

/// Counts `events` that the facade had to drop, in the status and in the backends.
#[cold]
pub(super) fn count_dropped(cause: Misuse, events: usize) {
    cause.report_many(events, format_args!("annotations are dropped"));
    tell_of_loss(cause, events);
}

/// Tells the backends that `events` were dropped before they got them.
#[cold]
pub(crate) fn tell_of_loss(cause: Misuse, events: usize) {
    BUILTINS.iter().for_each(|builtin| builtin.backend.dropped(cause, events as u64));
}

/// Room for the names of the first few claims, which `status()` shows. Each has a flag for being
/// in use.
static CLAIM_NAMES: [(AtomicBool, Mutex<Text>); 4] =
    [const { (AtomicBool::new(false), Mutex::new(Text::new())) }; 4];

/// A claim that the program holds.
#[derive(Debug)]
pub(crate) struct Claim {
    is_counted: bool,
    /// Its place in [`CLAIM_NAMES`].
    name: Option<usize>,
}

impl Claim {
    pub(crate) fn new(name: &str) -> Self {
        let index = CLAIM_NAMES.iter().position(|(taken, _)| !taken.swap(true, Ordering::Acquire));
        // This never waits, since after a fork the mutex's holder may be gone.
        if let Some(mut text) = index.and_then(|index| CLAIM_NAMES[index].1.try_lock().ok()) {
            text.clean(name.as_bytes());
        }
        Self { is_counted: Gate::update(Gate::claimed), name: index }
    }

    /// Calls `show` with the name of one claim that is held, if any is known.
    pub(super) fn with_holder<T>(show: impl FnOnce(Option<&str>) -> T) -> T {
        let mut held = CLAIM_NAMES.iter().filter(|(taken, _)| taken.load(Ordering::Acquire));
        show(held.find_map(|(_, name)| name.try_lock().ok()).as_deref().map(Text::as_str))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.is_counted {
            Gate::update(|gate| Some(Gate { claims: gate.claims.checked_sub(1)?, ..gate }));
        }
        if let Some(index) = self.name {
            CLAIM_NAMES[index].0.store(false, Ordering::Release);
        }
    }
}
