//! An async call, with a range for each of its polls.

use core::future::poll_fn;
use core::pin::Pin;

use super::guard::Range;
use super::parent::{Parent, current};
use super::polls::Polls;
use crate::engine::{self, Saved};
use crate::model::Annotation;

/// One call of an async function or a coroutine, from its first poll until this is dropped. It may
/// move between threads. `#[annotate]` makes one for each call.
///
/// ```
/// use rangemark::source::Annotation;
///
/// let mut task = Annotation::new("fetch").task(rangemark::current());
/// for _ in 0..3 {
///     let _poll = task.poll();
/// }
/// ```
///
/// With no backend it has no size, so that a future does not grow.
#[derive(Debug, Default)]
pub struct Task {
    saved: Option<Saved>,
    polls: Polls,
    parent: Parent,
}

impl Annotation<'_> {
    /// Keeps the annotation for the polls of an async call. The call lies under `parent`, or else
    /// where it is first polled. A name that is no literal, or fields, take one allocation.
    #[inline]
    pub fn task(self, parent: Parent) -> Task {
        let saved = if engine::is_idle() { None } else { Saved::new(&self) };
        Task { saved, polls: Polls::of_call(), parent }
    }

    #[doc(hidden)]
    #[inline]
    pub fn __task(self) -> Task {
        self.task(Parent::default())
    }
}

impl Task {
    #[doc(hidden)]
    #[inline]
    pub fn __within(mut self, parent: Parent) -> Self {
        self.parent = parent;
        self
    }

    /// Opens the range of a poll.
    #[inline]
    pub fn poll(&mut self) -> Range {
        let Some(saved) = &self.saved else { return Range::default() };
        if self.parent == Parent::default() && self.polls.parent() == Parent::default() {
            self.parent = current();
        }
        saved.with(|annotation| annotation.poll(&mut self.polls, self.parent))
    }

    /// Runs `future`, with a range around each poll. An `async fn` that took it by value would hold it
    /// twice, and so double the size at each level.
    #[doc(hidden)]
    #[inline]
    pub fn __run<F: Future>(&mut self, mut future: Pin<&mut F>) -> impl Future<Output = F::Output> {
        poll_fn(move |context| {
            let _range = self.poll();
            future.as_mut().poll(context)
        })
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        if let Some(saved) = &self.saved {
            saved.with(|annotation| self.polls.finish(Some(annotation), None, false));
        }
    }
}
