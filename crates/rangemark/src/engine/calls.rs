//! Parents on other threads, and async calls. Only the recorder can show those. To every other backend
//! a poll is a plain range, and the rest is nothing. A build with no recorder has `no_calls.rs` here.

use rangemark_format::calls::Handle;
use rangemark_recorder as recorder;
pub(crate) use rangemark_recorder::{Call, Origin};

use super::admit::Admitted;
use super::gate::Gate;
use super::ranges::{self, Opened};
use super::stack::Kind;
use super::thread::Thread;
use crate::backend::recorder::with_record;
use crate::backend::set::Set;
use crate::model::Input;
use crate::model::builtins::{Builtin, Recorder};
use crate::model::domain::DEFAULT_DOMAIN;

const RECORDER: Set = Set::only(Recorder::INDEX);

/// A handle of the recorder's, or zero.
pub(crate) type Parent = u64;

/// Whether the recorder listens, even if it is paused.
#[inline]
pub(crate) fn are_followed() -> bool {
    Gate::load().listeners.overlaps(RECORDER)
}

/// Marks the thread busy, if the recorder gets events now.
#[inline]
fn admit() -> Option<Admitted> {
    let is_wanted = super::startup::enabled() && Gate::load().recipients().overlaps(RECORDER);
    is_wanted.then(|| Admitted::new(&DEFAULT_DOMAIN, RECORDER))?.filter(|it| it.to == RECORDER)
}

pub(crate) fn current() -> Parent {
    admit().map_or(0, |_busy| recorder::current().0)
}

/// Adds a frame for `parent`, unless that changes nothing.
pub(crate) fn enter(parent: Parent, kind: Kind) -> Option<Opened> {
    let Admitted { mut thread, .. } = (parent != 0).then(admit)??;
    (thread.stack.has_room() || ranges::make_room(&mut thread, Kind::Guarded, false))
        .then_some(())?;
    let opened = ranges::add_frame(&mut thread, kind, RECORDER, &DEFAULT_DOMAIN)?;
    recorder::enter(Handle(parent));
    Some(opened)
}

/// Opens the range of a poll of `call`. With no call, the recorder only enters the parent.
pub(crate) fn poll(input: Input<'_>, call: Option<&mut Call>, parent: Parent) -> Option<Opened> {
    let usual = input.admit_at_once().filter(|admitted| admitted.thread.stack.has_room());
    let mut admitted @ Admitted { domain, to, .. } =
        usual.or_else(|| ranges::prepare(input, Kind::Guarded))?;
    let opened = ranges::add_frame(&mut admitted.thread, Kind::Guarded, to, domain)?;
    admitted.with_event(input, true, |event| {
        match call {
            _ if !to.overlaps(RECORDER) => {}
            Some(call) => with_record(event, |record| recorder::poll(record, call, Handle(parent))),
            None => recorder::enter(Handle(parent)),
        }
        super::listeners::each(to - RECORDER, |backend| backend.push(event));
    });
    Some(opened)
}

#[inline]
pub(crate) fn suspend(call: &mut Call) {
    if let Some(_busy) = Thread::current().enter() {
        recorder::suspend(call);
    }
}

/// Ends `call`, also in a pause. With an `input`, Perfetto shows it whole.
pub(crate) fn finish(input: Option<Input<'_>>, call: &Call, ended: Option<u64>, has_drop: bool) {
    // Most spans end here, which spares them the way into the recorder.
    if call.is_single() {
        return;
    }
    let domain = input.and_then(|input| input.domain().interned.get()).unwrap_or(&DEFAULT_DOMAIN);
    let Some(mut admitted) = Admitted::new(domain, RECORDER) else { return };
    let drawn = input.and_then(|input| {
        admitted.with_event(input, false, |event| {
            with_record(event, |record| recorder::finish(Some(record), call, ended, has_drop));
        })
    });
    drawn.unwrap_or_else(|| recorder::finish(None, call, ended, has_drop));
}

pub(crate) fn set_async(place: u16, is_async: bool) {
    if let Some(_busy) = Thread::current().enter() {
        recorder::set_async(place, is_async);
    }
}

#[inline]
pub(crate) fn new(origin: Origin) -> Call {
    Call::new(origin)
}

/// The handle of `call`, and when its latest poll began and ended.
#[inline]
pub(crate) fn state(call: &Call) -> (Parent, u64, u64) {
    (call.handle.0, call.resumed, call.suspended)
}

#[inline]
pub(crate) fn from_number(number: u64) -> Parent {
    number
}

#[inline]
pub(crate) fn number(parent: Parent) -> u64 {
    parent
}
