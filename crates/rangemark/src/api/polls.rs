//! Ranges that may be the polls of one async call, for a source that keeps their annotation itself.

use core::ops;

use super::guard::Range;
use super::parent::Parent;
use crate::engine::calls::{self, Origin};
use crate::engine::{self, Kind};
use crate::model::Annotation;

/// Ties ranges together as the polls of one call. [`Task`](super::task::Task) is easier to use.
///
/// Open each range with [`Annotation::poll`], and call [`suspend`](Self::suspend) after closing it.
/// In the end, call [`finish`](Self::finish). Backends other than the recorder see only the ranges.
#[derive(Clone, Copy, Debug, Default)]
pub struct Polls(calls::Call);

impl Polls {
    /// Whether any backend shows calls and parents. If none does, plain ranges do as well.
    #[inline]
    pub fn are_followed() -> bool {
        calls::are_followed()
    }

    /// Those of an async call.
    #[inline]
    pub(super) fn of_call() -> Self {
        Self(calls::new(Origin::Async))
    }

    /// Ranges that are each a call, and need no finish. Unlike plain ones, they can be a
    /// [`parent`](Self::parent) without being asked for one on their own thread.
    #[inline]
    pub fn single() -> Self {
        Self(calls::new(Origin::Single))
    }

    /// Ranges of which it is not known yet whether they are polls, or each a call. That is settled by
    /// [`set_async`](Self::set_async) for all that have the same `place`.
    #[inline]
    pub fn at(place: u16) -> Self {
        Self(calls::new(Origin::Place(place)))
    }

    /// Says whether the ranges of `place` are polls. The last word holds for the whole run.
    #[inline]
    pub fn set_async(place: u16, is_async: bool) {
        calls::set_async(place, is_async);
    }

    /// The call as a parent. It is none until a poll has been recorded.
    #[inline]
    pub fn parent(&self) -> Parent {
        Parent(calls::state(&self.0).0)
    }

    /// Notes the end of a poll, whose range this thread has just closed, and gives its times in
    /// nanoseconds.
    #[inline]
    pub fn suspend(&mut self) -> ops::Range<u64> {
        if self.parent() != Parent::default() {
            calls::suspend(&mut self.0);
        }
        let (_, resumed, suspended) = calls::state(&self.0);
        resumed..suspended
    }

    /// Ends the call, on any thread: at a time that [`suspend`](Self::suspend) gave, or else now. If it
    /// `has_drop`, its last range was no poll, but the dropping of its future. With an `annotation`,
    /// Perfetto shows the whole call.
    #[inline]
    pub fn finish(self, annotation: Option<Annotation<'_>>, ended: Option<u64>, has_drop: bool) {
        match annotation {
            _ if self.parent() == Parent::default() => {}
            Some(it) => it.send(|input| calls::finish(Some(input), &self.0, ended, has_drop)),
            None => calls::finish(None, &self.0, ended, has_drop),
        }
    }
}

impl Annotation<'_> {
    /// Like [`range`](Self::range), for one of `polls`. It lies under `parent`, unless that is none.
    #[inline]
    pub fn poll(self, polls: &mut Polls, parent: Parent) -> Range {
        self.open_for(Some(polls), parent)
    }

    /// Like [`Parent::enter`], for the call that this annotation describes. Backends that know no
    /// parents get a range instead, so that they too show whom the thread works for.
    #[inline]
    pub fn join(self, call: Parent) -> Range {
        self.open_for(None, call)
    }

    #[inline]
    fn open_for(self, polls: Option<&mut Polls>, parent: Parent) -> Range {
        Range::new(match () {
            _ if engine::is_idle() => None,
            _ if engine::enabled() && calls::are_followed() => {
                self.send(|input| calls::poll(input, polls.map(|it| &mut it.0), parent.0))
            }
            _ => self.send(|input| engine::open(input, Kind::Guarded)),
        })
    }
}
