//! The program's own switches: pauses, capture windows, flushing and installing.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use super::dispatch::{INSTALLED, each};
use super::gate::Gate;
use super::startup;
use crate::backend::BUILTINS;
use crate::backend::selection::Selection;
use crate::backend::set::Set;
use crate::model::Annotator;
use crate::model::annotator::{InstallError, MAX_INSTALLED};
use crate::model::misuse::Misuse;
use crate::os::Unnoticed;
use crate::os::lock::Lock;

pub(crate) fn pause() {
    Gate::update(|gate| Some(Gate { pauses: gate.pauses.saturating_add(1), ..gate }));
}

pub(crate) fn resume() {
    if !Gate::update(|gate| Some(Gate { pauses: gate.pauses.checked_sub(1)?, ..gate })) {
        startup::report(Misuse::SurplusResume, format_args!("ignored"));
    }
}

pub(crate) fn flush() {
    if let Some(_busy) = startup::enter_if_listened_to() {
        let _unnoticed = Unnoticed::new();
        each!(Gate::load().listeners, |backend| backend.flush());
    }
}

/// Has the backends do now the slow work that this thread's next events would need. It is for a
/// source that knows a moment at which the threads that wait for this one do the same.
#[cold]
pub fn get_ahead() {
    if let Some(_busy) = startup::enter_if_listened_to() {
        let _unnoticed = Unnoticed::new();
        BUILTINS.iter().for_each(|builtin| (builtin.get_ahead)());
    }
}

pub(crate) fn install(annotator: Box<dyn Annotator>) -> Result<(), InstallError> {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let take = |count| (count < MAX_INSTALLED).then_some(count + 1);
    let index = COUNT.fetch_update(Relaxed, Relaxed, take).map_err(|_| InstallError::TooMany)?;
    let annotator = INSTALLED[index].get_or_init(|| annotator);
    let backend = Set::installed(index) & Selection::get().allowed();
    if !backend.is_empty() {
        startup::enrol(backend, annotator);
        Gate::update(|gate| Some(Gate { listeners: gate.listeners | backend, ..gate }));
    }
    startup::has_listener();
    startup::wake();
    Ok(())
}

/// A capture window. They nest, and the backends hear only of the outermost.
#[derive(Debug)]
pub(crate) struct Capture(());

static WINDOWS: AtomicUsize = AtomicUsize::new(0);

impl Capture {
    pub(crate) fn new() -> Self {
        open_window();
        Self(())
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        close_window();
    }
}

/// Opens a capture window that has no guard.
pub fn open_window() {
    WINDOWS.fetch_add(1, Relaxed);
    // Nsight is slow to start and stop, so the listeners' window lies inside its own.
    tell_builtins_of_windows();
    tell_backends_of_windows();
}

/// Closes a capture window, if one is open.
pub fn close_window() {
    if WINDOWS.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_err() {
        return startup::report(Misuse::SurplusStop, format_args!("ignored"));
    }
    tell_backends_of_windows();
    tell_builtins_of_windows();
}

fn tell_builtins_of_windows() {
    for (index, builtin) in BUILTINS.iter().enumerate() {
        if Selection::get().allowed().overlaps(Set::only(index)) {
            (builtin.windows_changed)(|| WINDOWS.load(Relaxed) > 0);
        }
    }
}

/// Brings the backends into line with the count, so starts and stops alternate however threads race.
fn tell_backends_of_windows() {
    static LOCK: Lock = Lock::new();
    /// The backends that got the last start, and no stop since. The lock guards it.
    static CAPTURING: AtomicU32 = AtomicU32::new(0);

    let Some(_busy) = startup::enter_if_listened_to() else { return };
    let (_unnoticed, _held) = (Unnoticed::new(), LOCK.acquire());
    let wanted = if WINDOWS.load(Relaxed) > 0 { Gate::load().listeners } else { Set::EMPTY };
    let before = Set(CAPTURING.swap(wanted.0, Relaxed));
    each!(wanted - before, |backend| backend.capture_start());
    each!(before - wanted, |backend| backend.capture_stop());
}
