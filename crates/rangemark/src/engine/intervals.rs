//! Start/end ranges, which may overlap and change threads, and so need no stack.

use rangemark_os::pool::{AtomicPooled, Pool, Pooled};

use super::admit::Admitted;
use super::listeners::{self, SHOWING_FIELDS, each};
use super::naming;
use super::thread::Thread;
use crate::backend::set::{MAX_BACKENDS, Set};
use crate::model::{Domain, Fields, Input, Misuse, misuse};

/// How many backends' ids a start/end range holds by itself. Room for all would make it slow to
/// move, even when idle.
const INLINE_IDS: usize = 4;

static MORE_IDS: Pool<[u64; MAX_BACKENDS]> = Pool::new();
static LATE_FIELDS: Pool<Fields> = Pool::new();

/// A start/end range: who got the start, and the ids that they gave it, in their order.
#[derive(Debug)]
pub(crate) struct Started {
    domain: &'static Domain,
    to: Set,
    ids: [u64; INLINE_IDS],
    /// If this is set, it holds all the ids.
    more_ids: Option<Pooled<[u64; MAX_BACKENDS]>>,
    late: AtomicPooled<Fields>,
}

impl Started {
    /// The index of each backend that got the start, with the id that it gave.
    fn ids(&self) -> impl Iterator<Item = (usize, u64)> {
        let ids = self.more_ids.as_deref().map_or(&self.ids[..], |all| all);
        self.to.indices().zip(ids.iter().copied())
    }
}

/// Starts a range, which may be part of a `parent`.
pub(crate) fn start(input: Input<'_>, parent: Option<&Started>) -> Option<Started> {
    let mut admitted @ Admitted { domain, to, .. } = input.admit()?;
    let (mut ids, mut more_ids) = ([0; INLINE_IDS], None);
    if to.indices().nth(INLINE_IDS).is_some() {
        more_ids = MORE_IDS.borrow();
        if more_ids.is_none() {
            listeners::count_dropped(Misuse::NoMemory, 1);
            return None;
        }
    }
    let is_stacked = matches!(input, Input::Any(annotation) if annotation.attributes.is_stacked);
    admitted.with_event(input, is_stacked, |event| {
        let places = more_ids.as_deref_mut().map_or(&mut ids[..], |all| all);
        for (index, id) in to.indices().zip(places) {
            let parent = parent.and_then(|parent| parent.ids().find(|known| known.0 == index));
            each(Set::only(index), |backend| {
                *id = match parent {
                    Some((_, parent)) => backend.start_within(event, parent),
                    None => backend.start(event),
                };
            });
        }
    })?;
    Some(Started { domain, to, ids, more_ids, late: AtomicPooled::new() })
}

pub(crate) fn end(started: &mut Started) {
    let late = started.late.take();
    let Some(mut thread) = Thread::current().enter_for_event() else { return };
    if !thread.unintroduced(started.to).is_empty() {
        // Even if this fails, the backends are owed the end.
        naming::introduce(&mut thread, started.to);
    }
    for (index, id) in started.ids() {
        each(Set::only(index), |backend| match &late {
            Some(fields) => backend.end_with(started.domain, id, fields),
            None => backend.end(started.domain, id),
        });
    }
}

/// Keeps fields for the range until it ends. `add` runs only if they will be shown.
pub(crate) fn record_started(started: &Started, add: &dyn Fn(&mut Fields)) {
    if !started.to.overlaps(SHOWING_FIELDS.get()) {
        return;
    }
    let Some(_busy) = Thread::current().enter_for_event() else { return };
    let fresh = || {
        let mut fields = LATE_FIELDS.borrow()?;
        fields.clear();
        Some(fields)
    };
    // The fields are taken out while they change, so threads that share the range need no lock.
    let Some(mut fields) = started.late.swap(None).or_else(fresh) else {
        return Misuse::NoMemory.report(format_args!("a field is left out"));
    };
    misuse::contain(|| add(&mut fields));
    // If another thread put its own in meanwhile, the two sets are joined.
    while let Some(mut theirs) = started.late.swap(Some(fields)) {
        started.late.swap(None).inspect(|ours| theirs.add_all(ours));
        fields = theirs;
    }
}
