//! Start-up, at the first annotation: read the variables, connect the backends, open the gate.

use std::fmt::Arguments;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use rangemark_os::errno::SyscallGuard;
use rangemark_os::lock::{self, Lock};
use rangemark_os::once::OnceRef;
use rangemark_os::{hooks, loader, memory, stderr, text, variables};

use super::filter::Filter;
use super::gate::Gate;
use super::listeners::{self, BACKENDS, ON_STANDBY, SHOWING_FIELDS, YIELDING, each};
use super::status::{CONNECTIONS, Snapshot};
use super::thread::{self, Busy, Thread};
use crate::backend::builtin::{self, Connection};
use crate::backend::selection::Selection;
use crate::backend::set::{AtomicSet, Set};
use crate::backend::{BUILTINS, caliper_claim, copies};
use crate::model::{Annotator, Misuse, Site};

/// Starts up if need be, and says whether any backend has a listener.
#[inline]
pub(crate) fn enabled() -> bool {
    let gate = Gate::load();
    if gate.is_started() { !gate.listeners.is_empty() } else { start() }
}

/// Starts up if need be, and marks the thread busy, unless it is already or nobody listens.
pub(super) fn enter_if_enabled() -> Option<Busy> {
    enabled().then(|| Thread::current().enter())?
}

/// Runs start-up, or waits a while for the thread that does, and says whether anyone listens.
#[cold]
fn start() -> bool {
    static LOCK: Lock = Lock::new();
    let _guard = SyscallGuard::new();
    // The thread is busy meanwhile, so what a tool's initialiser annotates does not come back here.
    let held = Thread::current().enter().and_then(|busy| Some((LOCK.acquire()?, busy)));
    if held.is_some() && !Gate::load().is_started() {
        connect();
        drop(held);
        wake();
    }
    let gate = Gate::load();
    gate.is_started() && !gate.listeners.is_empty()
}

fn connect() {
    let selection = Selection::get();
    Filter::get();
    let logs = variables::switch(c"RANGEMARK_LOG", false);

    let found = connect_builtins(selection);
    for index in found.indices() {
        BACKENDS[index].replace(&BUILTINS[index].annotator);
        enrol(index, BUILTINS[index].annotator);
        let standby =
            BUILTINS[index].backend.standby().map(|is_awake| (Set::only(index), is_awake));
        standby.and_then(memory::keep).inspect(|standby| ON_STANDBY.replace(standby));
    }
    let listeners = (found | Gate::load().listeners) - Set::UNSTARTED;
    let yielding = listeners & YIELDING.get();
    let is_claimed = !yielding.is_empty() && caliper_claim::hold(listeners == yielding);
    Gate::update(|gate| {
        let gate = gate.claimed().filter(|_| is_claimed).unwrap_or(gate);
        let listeners = (gate.listeners | found) - Set::UNSTARTED;
        Some(Gate { listeners, has_standby: ON_STANDBY.get().is_some(), ..gate })
    });
    if logs {
        stderr::print(format_args!("{}", Snapshot::now()));
    }
}

/// Connects the backends that are selected, in order, and gives those that found a listener.
fn connect_builtins(selection: Selection) -> Set {
    // A child that was forked in the middle of this carries on from where its parent was.
    static BEGUN: AtomicSet = AtomicSet::new();

    let mut connected = Set::EMPTY;
    for index in (selection.allowed() & Set::first(BUILTINS.len())).indices() {
        let (builtin, backend) = (&BUILTINS[index], Set::only(index));
        if matches!(selection, Selection::List(_)) && !builtin.has_feature {
            let (name, why) = (builtin.name, builtin::missing(builtin.name));
            stderr::warn(format_args!("RANGEMARK names {name}, which is {why}"));
        }
        let connection = CONNECTIONS[index].get_or_try(|| {
            memory::keep(match BEGUN.add(backend).overlaps(backend) {
                // The tool may be half set up, with locks held by a thread that is gone.
                true => Connection::off(format_args!("a fork interrupted its start-up")),
                false => builtin.backend.connect(connected),
            })
        });
        if connection.is_some_and(|connection| connection.is_on) {
            connected = connected | backend;
        }
    }
    connected
}

/// Asks a backend what it wants, before it is added to the listeners.
pub(super) fn enrol(index: usize, annotator: &dyn Annotator) {
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    static FIELDS_ARE_ON: AtomicBool = AtomicBool::new(true);
    if IS_FIRST.swap(false, SeqCst) {
        FIELDS_ARE_ON.store(variables::switch(c"RANGEMARK_FIELDS", true), SeqCst);
        loader::pin_self();
        hooks::after_fork(thread::on_fork);
        hooks::last_at_exit(&(at_exit as fn()));
    }
    if annotator.yields_to_claims() && !Selection::get().ignores_claims() {
        YIELDING.add(Set::only(index));
    }
    if annotator.shows_fields() && FIELDS_ARE_ON.load(SeqCst) {
        SHOWING_FIELDS.add(Set::only(index));
    }
}

fn at_exit() {
    let _guard = SyscallGuard::new();
    match Thread::current().enter() {
        None => Thread::current().count_refused(),
        Some(_) if thread::IS_SILENT_CHILD.load(SeqCst) => {}
        Some(_busy) => {
            each(Gate::load().listeners - Set::UNSTARTED, |backend| backend.flush());
            Filter::get().warn_if_unused(copies::filter_is_settled_elsewhere);
        }
    }
}

/// A source that stays switched off until someone listens.
struct Waiter {
    callback: fn(),
    is_waiting: AtomicBool,
    next: OnceRef<Waiter>,
}

static WAITERS: OnceRef<Waiter> = OnceRef::new();

pub(crate) fn when_enabled(callback: fn()) {
    // A profiler can take seconds to start on another thread. Waiting a while for it lets the
    // callback run here, before the caller goes on, and not in that thread's first annotation.
    let is_busy = Thread::current().enter().is_none();
    lock::wait_for(Duration::from_secs(4), || is_busy || enabled() || Gate::load().is_started());

    let waiter = Waiter { callback, is_waiting: AtomicBool::new(true), next: OnceRef::new() };
    let Some(ours) = memory::keep(waiter) else {
        // With no memory to wait in, it is now or never.
        return enabled().then(callback).unwrap_or(());
    };
    let mut last = WAITERS.set(ours);
    while !std::ptr::eq(last, ours) {
        last = last.next.set(ours);
    }
    wake();
}

/// Calls the waiters, if someone listens by now.
pub(super) fn wake() {
    // Of a thread that adds a waiter and one that adds a listener, one must see what the other did.
    std::sync::atomic::fence(SeqCst);
    if Gate::load().is_started() && enabled() {
        let waiters = std::iter::successors(WAITERS.get(), |waiter| waiter.next.get());
        waiters.filter(|w| w.is_waiting.swap(false, SeqCst)).for_each(|w| (w.callback)());
    }
}

/// Counts a mistake, if anyone listens. `repair` says what was done about it.
#[cold]
pub(crate) fn report(kind: Misuse, repair: Arguments<'_>) {
    if !enabled() {
        return;
    }
    let Some(thread) = Thread::current().enter() else { return kind.report(repair) };
    // The last range's name is the best clue to where a surplus pop is.
    let in_scratch = || Some(thread.scratch.first()?.range_name.as_str());
    let last = thread.last_site.map(Site::name).or_else(in_scratch);
    match last.filter(|name| kind == Misuse::SurplusPop && !name.is_empty()) {
        Some(name) => listeners::report(
            kind,
            format_args!("{repair}; the last range on this thread was {:?}", text::cut(name, 200)),
        ),
        None => listeners::report(kind, repair),
    }
}

/// Counts `events` that a source had to drop, if anyone listens.
#[cold]
pub(crate) fn report_dropped(cause: Misuse, events: usize) {
    if enabled() {
        listeners::count_dropped(cause, events);
    }
}
