//! A range for each poll of an annotated `async fn`.

use core::future::poll_fn;
use core::pin::Pin;

use super::guard::Range;
use crate::engine::{self, Saved};
use crate::model::Annotation;

/// An annotation that can be sent again and again. With no backend it has no size, so that the
/// future does not grow.
#[derive(Debug)]
pub struct EachPoll(Option<Saved>);

impl Annotation<'_> {
    #[doc(hidden)]
    pub fn __each_poll(self) -> EachPoll {
        EachPoll(Saved::new(&self))
    }
}

impl EachPoll {
    /// Opens nothing.
    pub const NONE: Self = Self(None);

    /// Runs `future`, with the range around each poll. An `async fn` that took it by value would
    /// hold it twice, and so double the size at each level.
    #[inline]
    pub fn run<F: Future>(&self, mut future: Pin<&mut F>) -> impl Future<Output = F::Output> {
        poll_fn(move |context| {
            let saved = self.0.as_ref().filter(|_| !engine::is_idle());
            let _range = Range::new(saved.and_then(Saved::open));
            future.as_mut().poll(context)
        })
    }
}
