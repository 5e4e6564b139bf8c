//! Start-up, at the first annotation: read the variables, connect the backends, open the gate.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use super::builtin::{Connection, Listed};
use super::caliper;
use super::config::{Config, Mode};
use super::dispatch::{BUILTINS, YIELDING};
use super::gate::{self, Gate};
use super::set::Set;
use super::snapshot::Snapshot;
use super::sync::{Lock, Slot};
use super::thread::Thread;
use super::{memory, sys};
use crate::Caliper;

/// What each built-in backend found.
pub(super) static CONNECTIONS: [Slot<Connection>; BUILTINS.len()] =
    [const { Slot::new() }; BUILTINS.len()];

/// Why the environment holds a claim, if it does.
pub(super) static CLAIMED_BY: Slot<&'static str> = Slot::new();

/// Starts up if need be, and says whether any backend has a listener.
#[inline]
pub(crate) fn has_listener() -> bool {
    gate::has_listener().unwrap_or_else(start_unless_busy)
}

/// Whether the backend `B` has found a listener.
pub(crate) fn is_connected<B: Listed>() -> bool {
    CONNECTIONS[B::INDEX].get().is_some_and(|connection| connection.is_on)
}

#[cold]
fn start_unless_busy() -> bool {
    if let Some(_busy) = Thread::current().enter() {
        start();
    }
    !Gate::load().listeners.is_empty()
}

/// Runs start-up, or waits a while for the thread that does. The caller has marked its thread
/// busy, so annotations made by a tool's initialiser or an allocator do not come back here.
#[cold]
pub(super) fn start() {
    static LOCK: Lock = Lock::new();
    let _errno = sys::KeepErrno::new();
    let Some(_held) = LOCK.acquire() else { return };
    if Gate::load().is_started {
        return;
    }

    let config = Config::get();
    let listeners = connect(config) | Gate::load().listeners;
    let yields = listeners.overlaps(YIELDING) && !config.ignores_claims();
    let claim = if yields { claim_from_environment() } else { None };
    Gate::update(|gate| {
        let gate = claim.and(gate.claimed()).unwrap_or(gate);
        let (listeners, ignores_claims) = (gate.listeners | listeners, config.ignores_claims());
        Some(Gate { listeners, ignores_claims, is_started: true, ..gate })
    });

    if let Some(why) = claim.filter(|_| (listeners - YIELDING).is_empty()) {
        sys::warn(format_args!(
            "{why}, so NVTX and ROCTX stand down and the ranges go nowhere. Set RANGEMARK=on to \
             send them anyway, or use the `caliper` feature with Caliper loaded"
        ));
    }
    if config.log {
        sys::print(format_args!("{}", Snapshot::now()));
    }
}

/// Connects the built-in backends, and gives those that found a listener.
fn connect(config: &Config) -> Set {
    // A child that was forked in the middle of this carries on from where its parent was.
    static BEGUN: AtomicU16 = AtomicU16::new(0);

    let mut listeners = Set::EMPTY;
    for (index, builtin) in BUILTINS.iter().enumerate() {
        let only = Set::only(index);
        if !config.selected().overlaps(only) {
            continue;
        }
        if matches!(config.mode, Mode::List(_)) && !builtin.is_compiled {
            let name = builtin.name;
            sys::warn(format_args!("RANGEMARK names {name}, but the `{name}` feature is off"));
        }
        let connection = CONNECTIONS[index].get_or_set(|| {
            memory::keep(if Set(BEGUN.fetch_or(only.0, Relaxed)).overlaps(only) {
                // The tool may be half set up, with locks held by a thread that is gone.
                Connection::off(format_args!("a fork interrupted its start-up"))
            } else if only.overlaps(YIELDING)
                && is_connected::<Caliper>()
                && caliper::forwards_to(builtin.name)
            {
                Connection::off(format_args!("Caliper gets the ranges, and forwards them there"))
            } else {
                (builtin.connect)(listeners.is_empty())
            })
        });
        if connection.is_on {
            listeners = listeners | only;
        }
    }
    listeners
}

fn claim_from_environment() -> Option<&'static str> {
    if let Err(value) = caliper::raja_caliper() {
        sys::warn(format_args!(
            "RAJA_CALIPER={value:?} is not understood, so 0 applies. Use 1 or 0"
        ));
    }
    let why = caliper::why_profiling()?;
    Some(CLAIMED_BY.get_or_set(|| memory::keep(why)))
}
