//! The annotators that the program installed.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::config::Config;
use super::dispatch::BUILTINS;
use super::gate::Gate;
use super::set::Set;
use super::sync::Slot;
use super::thread::Thread;
use super::{memory, misuse, sys};
use crate::annotator::MAX_INSTALLED;
use crate::{Annotator, InstallError};

static INSTALLED: [Slot<&'static dyn Annotator>; MAX_INSTALLED] =
    [const { Slot::new() }; MAX_INSTALLED];

pub(crate) fn install(annotator: Box<dyn Annotator>) -> Result<(), InstallError> {
    if set() == Set::INSTALLED {
        return Err(InstallError::TooMany);
    }
    let ours = memory::keep::<&dyn Annotator>(Box::leak(annotator));
    if !INSTALLED.iter().any(|slot| std::ptr::eq(slot.get_or_set(|| ours), ours)) {
        return Err(InstallError::TooMany);
    }
    let selected = set() & Config::get().selected();
    Gate::update(|gate| Some(Gate { listeners: gate.listeners | selected, ..gate }));
    wake();
    Ok(())
}

/// Callbacks that wait for a listener. After start-up, only `install` can bring one.
static WAITING: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

pub(crate) fn when_enabled(callback: fn()) {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner).push(callback);
    // Nothing else would call it if another thread's slow start-up found a listener later.
    while Thread::current().enter().is_some() && !super::has_listener() && !Gate::load().is_started
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    wake();
}

fn wake() {
    if super::has_listener() {
        let waiting = std::mem::take(&mut *WAITING.lock().unwrap_or_else(PoisonError::into_inner));
        waiting.into_iter().for_each(|callback| callback());
    }
}

/// The places that are taken.
pub(super) fn set() -> Set {
    taken().fold(Set::EMPTY, |set, (index, _)| set | Set::only(index))
}

#[inline(never)]
pub(super) fn each(to: Set, call: &mut dyn FnMut(&dyn Annotator)) {
    let _errno = sys::KeepErrno::new();
    for (_, annotator) in taken().filter(|&(index, _)| to.overlaps(Set::only(index))) {
        misuse::contain(|| call(annotator));
    }
}

fn taken() -> impl Iterator<Item = (usize, &'static dyn Annotator)> {
    (BUILTINS.len()..).zip(INSTALLED.iter().map_while(|slot| slot.get().copied()))
}
