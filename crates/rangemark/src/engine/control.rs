//! The program's own switches: pauses, capture windows, flushing and installing.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use rangemark_os::errno::{ErrnoGuard, SyscallGuard};
use rangemark_os::lock::Lock;

use super::gate::Gate;
use super::listeners::{BACKENDS, each};
use super::startup;
use crate::backend::BUILTINS;
use crate::backend::selection::Selection;
use crate::backend::set::Set;
use crate::model::annotator::{InstallError, MAX_INSTALLED, forward_methods};
use crate::model::builtins::MAX_BUILTINS;
use crate::model::{Annotator, DeviceWork, Domain, Event, Fields, Misuse, misuse};

pub(crate) fn pause() {
    Gate::update(|gate| Some(Gate { pauses: gate.pauses.saturating_add(1), ..gate }));
}

pub(crate) fn resume() {
    if !Gate::update(|gate| Some(Gate { pauses: gate.pauses.checked_sub(1)?, ..gate })) {
        startup::report(Misuse::SurplusResume, format_args!("ignored"));
    }
}

pub(crate) fn flush() {
    if let Some(_busy) = startup::enter_if_enabled() {
        let _guard = SyscallGuard::new();
        each(Gate::load().listeners, |backend| backend.flush());
    }
}

/// Adds a backend. If it `is_forced`, it listens whatever `RANGEMARK` says.
pub(crate) fn install(
    annotator: impl Annotator + 'static,
    is_forced: bool,
) -> Result<(), InstallError> {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let take = |count| (count < MAX_INSTALLED).then_some(count + 1);
    let count = COUNT.fetch_update(Relaxed, Relaxed, take).map_err(|_| InstallError::TooMany)?;
    let annotator: &dyn Annotator = Box::leak(Box::new(Contained(annotator)));
    let (index, annotator) = (MAX_BUILTINS + count, &*Box::leak(Box::new(annotator)));
    BACKENDS[index].replace(annotator);
    if is_forced || Selection::get().allowed().overlaps(Set::only(index)) {
        startup::enrol(index, *annotator);
        Gate::update(|gate| Some(Gate { listeners: gate.listeners | Set::only(index), ..gate }));
    }
    startup::enabled();
    startup::wake();
    Ok(())
}

/// An installed annotator. Unlike the built-in backends, it may panic or change `errno`.
struct Contained<A>(A);

macro_rules! contained {
    ($wrapper:ident, $($call:tt)+) => {{
        let _errno = ErrnoGuard::new();
        misuse::contain(|| $wrapper.0.$($call)+)
    }};
}

impl<A: Annotator> Annotator for Contained<A> {
    forward_methods!(contained);
}

/// How many capture windows are open. They nest, and the backends hear only of the outermost.
static WINDOWS: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn open_window() {
    WINDOWS.fetch_add(1, Relaxed);
    // Nsight is slow to start and stop, so the listeners' window lies inside its own.
    tell_builtins_of_windows();
    tell_backends_of_windows();
}

/// Closes a capture window, if one is open.
pub(crate) fn close_window() {
    if WINDOWS.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_err() {
        return startup::report(Misuse::SurplusStop, format_args!("ignored"));
    }
    tell_backends_of_windows();
    tell_builtins_of_windows();
}

fn tell_builtins_of_windows() {
    for (index, builtin) in BUILTINS.iter().enumerate() {
        if Selection::get().allowed().overlaps(Set::only(index)) {
            builtin.backend.windows_changed(|| WINDOWS.load(Relaxed) > 0);
        }
    }
}

/// Brings the backends into line with the count, so starts and stops alternate however threads race.
fn tell_backends_of_windows() {
    static LOCK: Lock = Lock::new();
    /// The backends that got the last start, and no stop since. The lock guards it.
    static CAPTURING: AtomicU32 = AtomicU32::new(0);

    let Some(_busy) = startup::enter_if_enabled() else { return };
    let (_guard, _held) = (SyscallGuard::new(), LOCK.acquire());
    let wanted = if WINDOWS.load(Relaxed) > 0 { Gate::load().listeners } else { Set::EMPTY };
    let before = Set(CAPTURING.swap(wanted.0, Relaxed));
    each(wanted - before, |backend| backend.capture_start());
    each(before - wanted, |backend| backend.capture_stop());
}
