//! The values that close a range when they are dropped.

use std::marker::PhantomData;

use crate::engine;

/// An open range on this thread's stack, from [`range!`](crate::range). Dropping it closes the
/// range, and anything that is still open inside it.
///
/// It cannot leave its thread, so a spawned future cannot hold it across an `await`. There, use
/// [`start!`](crate::start), or `#[annotate]` for a range per poll.
///
/// ```compile_fail,E0277
/// let range = rangemark::range!("step");
/// std::thread::spawn(move || drop(range));
/// ```
#[derive(Debug)]
#[must_use = "the range closes when this is dropped: bind it, as in `let _range = ..`"]
pub struct Range {
    pub(crate) token: engine::Token,
    not_send: PhantomData<*const ()>,
}

impl Range {
    #[inline(always)]
    pub(crate) fn new(token: engine::Token) -> Self {
        Self { token, not_send: PhantomData }
    }
}

impl Drop for Range {
    #[inline(always)]
    fn drop(&mut self) {
        if self.token != engine::Token::NONE {
            engine::close(self.token);
        }
    }
}

/// A range from [`start!`](crate::start), which may overlap others. Dropping it, on any thread,
/// ends the range. The default value stands for no range.
#[derive(Debug, Default)]
#[must_use = "the range ends when this is dropped: bind it, as in `let _request = ..`"]
pub struct Interval(Option<engine::Started>);

impl Interval {
    #[inline(always)]
    pub(crate) fn new(started: Option<engine::Started>) -> Self {
        Self(started)
    }
}

impl Drop for Interval {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(started) = self.0.take() {
            engine::end(started);
        }
    }
}
