//! Names of threads, processes and devices, and metadata.
//!
//! These describe the run and are not events, so a pause does not hold them back.

use rangemark_os::errno::SyscallGuard;
use rangemark_os::text::{self, Text};
use rangemark_os::{loader, thread};

use super::gate::{self, Gate};
use super::listeners::{self, each};
use super::startup;
use super::thread::Busy;
use crate::backend::copies;
use crate::backend::set::Set;
use crate::model::secrets::{HIDDEN, is_secret};
use crate::model::{Annotator, Misuse};

/// Readies this thread for events to `backends`: it gets its scratch space, and they get its name.
/// If there is no memory for that, the caller's event is counted as dropped and this gives false.
#[cold]
pub(super) fn introduce(thread: &mut Busy, backends: Set) -> bool {
    let new = thread.unintroduced(backends);
    if new.is_empty() {
        return true;
    }
    let _guard = SyscallGuard::new();
    if !map_scratch(thread) {
        return false;
    }
    let introduced = Set::ALL - thread.unintroduced(Set::ALL);
    thread.set_introduced(introduced | new);
    let is_named = thread.is_named;
    let text = &mut thread.scratch[0].thread_name;
    if let Some(to) = if is_named { Some(new) } else { find_own_name(text, new) } {
        each(to, |backend| backend.name_thread(text.as_str()));
    }
    true
}

pub(super) fn map_scratch(thread: &mut Busy) -> bool {
    thread.watch_exit();
    let is_mapped = thread.scratch.reserve(1);
    if !is_mapped {
        listeners::count_dropped(Misuse::NoMemory, 1);
    }
    is_mapped
}

/// Puts the name that the thread was created with into `text`, and says which of `backends` get it.
///
/// Only std knows a name of more than 15 bytes. But on a thread that it did not start, asking std
/// allocates, and aborts if it cannot. So it is asked only where it is sure to know.
fn find_own_name(text: &mut Text, backends: Set) -> Option<Set> {
    let std_knows = thread::is_from_rust() && loader::is_in_program(introduce as *const _);
    match thread::given_name(&mut [0; 17]) {
        None if std_knows && thread::is_main() && !copies::another_copy_names_main() => {
            text.clean(b"main");
            Some(backends)
        }
        None => None,
        Some(_) if std_knows => {
            // This panics in the last moments of a thread.
            let current = std::panic::catch_unwind(std::thread::current).ok()?;
            let name = current.name()?;
            text.clean(name.as_bytes());
            (name != "main" || !copies::another_copy_names_main()).then_some(backends)
        }
        // Profilers read the kernel's name by themselves, and may have been given a better one.
        Some(name) => {
            text.clean(name);
            Some(backends & Set::INSTALLED)
        }
    }
}

pub(crate) fn name_thread(name: &str) {
    let Some(mut thread) = startup::enter_if_enabled() else { return };
    if map_scratch(&mut thread) {
        thread.scratch[0].thread_name.clean(name.as_bytes());
        thread.is_named = true;
        // A backend that is silenced now hears of it with its next event.
        thread.set_introduced(Set::EMPTY);
        introduce(&mut thread, Gate::load().unclaimed());
    }
}

pub(crate) fn name_other_thread(tid: u32, name: &str) {
    if tid == thread::id() {
        return name_thread(name);
    }
    describe(name, "", |backend, name, _| backend.name_other_thread(tid, name));
}

/// Calls `tell` for each backend, with clean copies of two texts.
#[inline]
pub(crate) fn describe(first: &str, second: &str, tell: impl Fn(&dyn Annotator, &str, &str)) {
    #[inline(never)]
    fn to_each(first: &str, second: &str, tell: &dyn Fn(&dyn Annotator, &str, &str)) {
        let Some(mut thread) = startup::enter_if_enabled() else { return };
        let (_guard, to) = (SyscallGuard::new(), Gate::load().unclaimed());
        thread.visited = thread.visited | to;
        thread.watch_exit();
        let second = if is_secret(first.as_bytes()) { HIDDEN } else { second };
        text::with_clean(first.as_bytes(), |first| {
            text::with_clean(second.as_bytes(), |second| {
                each(to, |backend| tell(backend, first.as_str(), second.as_str()));
            });
        });
    }
    if !gate::is_idle() {
        to_each(first, second, &tell);
    }
}
