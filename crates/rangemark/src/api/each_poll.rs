//! A range for each poll of an annotated `async fn`.

use std::future::poll_fn;
use std::pin::Pin;

use super::guard::Range;
use crate::engine;
use crate::model::annotation::RawName;
use crate::model::site::{Callsite, Location};
use crate::model::{Annotation, Category, Color, Domain, Fields, Payload};

/// With no backend this is zero, so that the future does not grow.
const ROOM: usize = engine::COMPILED as usize;

/// An annotation that can be sent again and again.
#[derive(Debug)]
pub struct EachPoll([Option<Kept>; ROOM]);

/// Unlike an `Annotation` it is `Send`, and owns its name and fields, since the function's body may
/// move the parameters that they were made from.
#[derive(Debug)]
struct Kept {
    literal: Option<(&'static Callsite, &'static str)>,
    formatted: String,
    fields: Option<Box<Fields>>,
    domain: &'static Domain,
    location: Option<&'static Location>,
    category: Option<&'static Category>,
    color: Option<Color>,
    payload: Option<Payload>,
}

impl Annotation<'_> {
    #[doc(hidden)]
    pub fn __each_poll(self) -> EachPoll {
        let Self { name, domain, location, category, color, payload, .. } = self;
        EachPoll(std::array::from_fn(|_| {
            let literal = match name {
                RawName::Literal(callsite, text) => Some((callsite, text)),
                _ => None,
            };
            let (formatted, fields) = match literal {
                Some(_) if self.fields.is_none() => Default::default(),
                _ if engine::may_be_enabled(domain) => engine::evaluate(&self),
                _ => return None,
            };
            Some(Kept { literal, formatted, fields, domain, location, category, color, payload })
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
            let _range = kept.filter(|_| !engine::is_idle()).map(Kept::open);
            future.as_mut().poll(context)
        })
    }
}

impl Kept {
    fn open(&self) -> Range {
        let name = match self.literal {
            Some((callsite, text)) => RawName::Literal(callsite, text),
            None => RawName::Bytes(self.formatted.as_bytes()),
        };
        let Self { domain, location, category, color, payload, .. } = *self;
        // `run` has found that someone may listen.
        let named = Annotation { is_from_macro: true, ..Annotation::named(name, domain) };
        let annotation = Annotation { location, category, color, payload, ..named };
        match &self.fields {
            Some(kept) => annotation.fields(&|fields| fields.add_all(kept)).range(),
            None => annotation.range(),
        }
    }
}
