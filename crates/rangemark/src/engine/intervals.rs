//! Start/end ranges, which may overlap and change threads, and so need no stack.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::num::NonZeroU32;

use rangemark_os::pool::{AtomicPooled, Pool, Pooled};

use super::admit::{Admitted, for_each_input};
use super::listeners::{self, SHOWING_FIELDS, backend};
use super::naming;
use super::thread::Thread;
use crate::backend::set::{MAX_BACKENDS, Set};
use crate::model::builtins::{Builtin, Recorder};
use crate::model::{Annotator, Domain, Event, Fields, Input, Misuse, misuse};

/// The ids that the backends gave a range, by their index.
type Ids = [u64; MAX_BACKENDS];

static IDS: Pool<Ids> = Pool::new();
static LATE_FIELDS: Pool<Fields> = Pool::new();

/// A start/end range.
#[derive(Debug)]
pub(crate) struct Started {
    /// The source's own domain, which has been interned.
    domain: &'static Domain,
    sent: Sent,
    late: AtomicPooled<Fields>,
}

/// The backends that got a start, as a [`Set`], and the id that the only one gave it. If there are
/// several, it is the address of their pooled [`Ids`]. Two words go back to the caller in registers.
#[derive(Clone, Copy, Debug)]
struct Sent(NonZeroU32, u64);

impl Sent {
    fn to(self) -> Set {
        Set(self.0.get())
    }

    /// The ids of several backends. They go back to their pool only when the range ends.
    fn ids(self) -> Option<ManuallyDrop<Pooled<Ids>>> {
        self.to().sole_index().is_none().then_some(())?;
        // SAFETY: `prepare_and_start` made the address, and only `end` lets the ids be dropped.
        unsafe { Pooled::from_address(self.1 as usize) }.map(ManuallyDrop::new)
    }

    /// The id that the backend with this `index` gave, if it got the start.
    fn id(self, index: usize) -> Option<u64> {
        let id = self.ids().map_or(Some(self.1), |ids| ids.get(index).copied());
        id.filter(|_| self.to().overlaps(Set::only(index)))
    }
}

/// Starts a range, which may be part of a `parent`.
#[inline(always)]
pub(crate) fn start(input: Input<'_>, parent: Option<&Started>) -> Option<Started> {
    let sent = send_start(input, parent)?;
    Some(Started { domain: input.domain(), sent, late: AtomicPooled::new() })
}

for_each_input! {
    fn send_start(input, parent: Option<&Started>) -> Option<Sent> {
        let Some(mut admitted @ Admitted { to, .. }) = input.admit_at_once() else {
            return prepare_and_start(input, parent);
        };
        let (backend, recipients) = (admitted.thread.route().backend, NonZeroU32::new(to.0)?);
        let parent = parent.and_then(|parent| parent.sent.id(to.sole_index()?));
        let id = admitted.with_event(input, is_stacked(input), |event| start_on(backend, event, parent))?;
        Some(Sent(recipients, id))
    }
}

#[inline(never)]
fn prepare_and_start(input: Input<'_>, parent: Option<&Started>) -> Option<Sent> {
    let mut admitted @ Admitted { to, .. } = input.admit()?;
    let (recipients, mut id, mut ids) = (NonZeroU32::new(to.0)?, 0, None);
    if to.sole_index().is_none() {
        ids = Some(IDS.borrow().ok_or_else(|| listeners::count_dropped(Misuse::NoMemory, 1)).ok()?);
    }
    admitted.with_event(input, is_stacked(input), |event| {
        for (index, backend) in to.indices().filter_map(|index| Some((index, backend(index)?))) {
            id = start_on(backend, event, parent.and_then(|parent| parent.sent.id(index)));
            ids.iter_mut().for_each(|ids| ids[index] = id);
        }
    })?;
    Some(Sent(recipients, ids.map_or(id, |ids| ids.into_address() as u64)))
}

fn is_stacked(input: Input<'_>) -> bool {
    matches!(input, Input::Any(annotation) if annotation.attributes.is_stacked)
}

fn start_on(backend: &dyn Annotator, event: &Event<'_>, parent: Option<u64>) -> u64 {
    match parent {
        Some(parent) => backend.start_within(event, parent),
        None => backend.start(event),
    }
}

/// Ends a range. It must be called only once for each.
#[inline]
pub(crate) fn end(started: &mut Started) {
    send_end(started.domain, started.sent, started.late.take());
}

fn send_end(domain: &'static Domain, sent: Sent, late: Option<Pooled<Fields>>) {
    #[inline(never)]
    fn in_any_case(domain: &'static Domain, sent: Sent, late: Option<Pooled<Fields>>) {
        let _ids = sent.ids().map(ManuallyDrop::into_inner);
        let Some(mut thread) = Thread::current().enter_for_event() else { return };
        // Even if this fails, the backends are owed the end.
        naming::introduce(&mut thread, sent.to());
        for (backend, id) in
            sent.to().indices().filter_map(|index| backend(index).zip(sent.id(index)))
        {
            match &late {
                Some(fields) => backend.end_with(domain, id, fields),
                None => backend.end(domain, id),
            }
        }
    }
    let domain = domain.interned.get().unwrap_or(domain);
    match Thread::current().enter().filter(|it| it.route().to == sent.to() && late.is_none()) {
        Some(thread) => thread.route().backend.end(domain, sent.1),
        None => in_any_case(domain, sent, late),
    }
}

/// Keeps fields for the range until it ends. `add` runs only if they will be shown.
pub(crate) fn record_started(started: &Started, add: &dyn Fn(&mut Fields)) {
    if !started.sent.to().overlaps(SHOWING_FIELDS.get()) {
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
    started.sent.id(Recorder::INDEX).inspect(|&id| super::late::note_started_fields(id, &fields));
    // If another thread put its own in meanwhile, the two sets are joined.
    while let Some(mut theirs) = started.late.swap(Some(fields)) {
        started.late.swap(None).inspect(|ours| theirs.add_all(ours));
        fields = theirs;
    }
}
