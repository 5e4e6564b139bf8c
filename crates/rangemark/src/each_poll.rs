//! A range for each poll of an annotated `async fn`.

use std::future::poll_fn;
use std::pin::Pin;

use crate::__private::Callsite;
use crate::annotation::{Annotation, Name};
use crate::{Category, Color, Domain, Payload, Range, engine};

/// With no backend this is zero, so that the future does not grow.
const ROOM: usize = engine::COMPILED as usize;

/// An annotation that can be sent again and again.
#[derive(Debug)]
pub struct EachPoll([Option<Kept>; ROOM]);

/// Unlike an `Annotation` it is `Send`, and owns its name, since the function's body may move the
/// parameters that the name was made from.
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
        EachPoll(std::array::from_fn(|_| {
            let (literal, formatted) = match name {
                Name::Literal(callsite, text) => (Some((callsite, text)), String::new()),
                Name::Format(name) if engine::may_be_shown(domain) => (None, engine::format(&name)),
                _ => return None,
            };
            Some(Kept { literal, formatted, domain, category, color, payload })
        }))
    }
}

impl EachPoll {
    /// Opens nothing.
    pub const NONE: Self = Self([const { None }; ROOM]);

    /// Runs `future`, with the range around each poll. An `async fn` that took it by value would
    /// hold it twice, and so double the size at each level.
    #[inline(always)]
    pub fn run<F: Future>(&self, mut future: Pin<&mut F>) -> impl Future<Output = F::Output> {
        poll_fn(move |context| {
            let kept = self.0.first().and_then(Option::as_ref);
            let _range = kept.filter(|_| engine::awake()).map(Kept::open);
            future.as_mut().poll(context)
        })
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
