//! Names of threads, processes and devices, and metadata.
//!
//! These describe the run and are not events, so a pause does not hold them back.

use super::gate::{self, Gate};
use super::library::Library;
use super::memory::OwnedText;
use super::set::Set;
use super::text::Text;
use super::thread::Thread;
use super::{dispatch, sys};
use crate::Annotator;

/// Tells `backends` this thread's name, if it has one, ahead of its first event for them.
#[cold]
pub(super) fn introduce(thread: &Thread, backends: Set) {
    if backends.is_empty() {
        return;
    }
    let _errno = sys::KeepErrno::new();
    thread.map_stack();
    thread.introduced.update(|introduced| introduced | backends);
    let send = |name: &str| dispatch::each(backends, |backend| backend.name_thread(name));
    if let Some(name) = thread.name.take() {
        send(name.as_str());
        thread.name.set(Some(name));
    } else if !thread.is_exiting()
        // This panics in the last moments of a thread.
        && let Ok(current) = std::panic::catch_unwind(std::thread::current)
        && let Some(name) = current.name()
        && !(name == "main" && has_mpi_interposer())
    {
        send(Text::new().cleaned(name.as_bytes()));
    }
}

/// It names the main thread after its rank, and a profiler shows only the latest name.
fn has_mpi_interposer() -> bool {
    Library::defining(c"rangemark_names_main_thread").is_some()
}

pub(crate) fn name_thread(name: &str) {
    let thread = Thread::current();
    let Some(_busy) = thread.enter_if_heard() else { return };
    if let Some(old) = thread.name.replace(Some(OwnedText::new(name.as_bytes()))) {
        old.free();
    }
    thread.watch_exit();
    // A backend that is silenced now hears of it with its next event.
    thread.introduced.set(Set::EMPTY);
    introduce(thread, Gate::load().unclaimed());
}

pub(crate) fn name_other_thread(tid: u32, name: &str) {
    if tid == sys::thread_id() {
        return name_thread(name);
    }
    describe(name, "", |backend, name, _| backend.name_other_thread(tid, name));
}

/// Calls `tell` for each backend, with clean copies of two texts.
#[inline]
pub(crate) fn describe(first: &str, second: &str, tell: impl Fn(&dyn Annotator, &str, &str)) {
    #[inline(never)]
    fn to_each(first: &str, second: &str, tell: &dyn Fn(&dyn Annotator, &str, &str)) {
        let thread = Thread::current();
        let Some(_busy) = thread.enter_if_heard() else { return };
        thread.watch_exit();
        let (mut one, mut two) = (Text::new(), Text::new());
        let (first, second) = (one.cleaned(first.as_bytes()), two.cleaned(second.as_bytes()));
        dispatch::each(Gate::load().unclaimed(), |backend| tell(backend, first, second));
    }
    if gate::awake() {
        to_each(first, second, &tell);
    }
}
