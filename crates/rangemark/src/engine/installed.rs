//! The annotators that the program installed.

use super::config::Config;
use super::dispatch::BUILTINS;
use super::gate::Gate;
use super::set::Set;
use super::sync::Slot;
use super::{memory, misuse, sys, waiting};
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
    waiting::wake();
    Ok(())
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
