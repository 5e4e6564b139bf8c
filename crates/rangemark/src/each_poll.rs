//! A range for each poll of an annotated `async fn`.

use std::future::poll_fn;
use std::pin::pin;

use crate::__private::Callsite;
use crate::annotation::{Annotation, Name};
use crate::{Category, Color, Domain, Payload, Range, engine};

/// An annotation that can be sent again and again, on any thread. It owns its name, since the
/// function's body may move the parameters that the name was made from.
#[derive(Debug)]
pub struct EachPoll(Option<Kept>);

#[derive(Debug)]
struct Kept {
    literal: Option<(&'static Callsite, &'static str)>,
    formatted: String,
    domain: &'static Domain,
    category: Option<&'static Category>,
    color: Option<Color>,
    payload: Option<Payload>,
}

impl Annotation<'_> {
    #[doc(hidden)]
    pub fn __each_poll(self) -> EachPoll {
        let Self { name, domain, category, color, payload, .. } = self;
        let (literal, formatted) = match name {
            Name::Literal(callsite, text) => (Some((callsite, text)), String::new()),
            Name::Format(name) if domain.is_enabled() => (None, engine::format(&name)),
            _ => return EachPoll::NONE,
        };
        EachPoll(Some(Kept { literal, formatted, domain, category, color, payload }))
    }
}

impl EachPoll {
    /// Opens nothing.
    pub const NONE: Self = Self(None);

    /// Runs `future`, with the range around each poll.
    #[inline(always)]
    pub async fn run<F: Future>(self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|context| {
            let is_awake = engine::COMPILED && engine::awake();
            let _range = self.0.as_ref().filter(|_| is_awake).map(Kept::open);
            future.as_mut().poll(context)
        })
        .await
    }
}

impl Kept {
    fn open(&self) -> Range {
        let name = match self.literal {
            Some((callsite, text)) => Name::Literal(callsite, text),
            None => Name::Bytes(self.formatted.as_bytes()),
        };
        let Self { domain, category, color, payload, .. } = *self;
        Annotation { name, domain, category, color, payload, stacked: false }.range()
    }
}
