//! An annotation that outlives its arguments, so that each poll of a future can send it.

use rangemark_os::text::Text;

use super::admit::{self, interest};
use super::ranges::{self, Opened};
use super::stack::Kind;
use super::thread::Thread;
use crate::model::annotation::RawName;
use crate::model::attributes::Attributes;
use crate::model::site::Callsite;
use crate::model::{Annotation, Domain, Fields, Interest, Location};

/// Unlike an `Annotation` it is `Send`, and owns its name and fields, since a function's body may
/// move the parameters that they were made from.
#[derive(Debug)]
pub(crate) struct Saved {
    literal: Option<(&'static Callsite, &'static str)>,
    /// The name, unless it is a literal.
    formatted: String,
    fields: Option<Box<Fields>>,
    domain: &'static Domain,
    location: Option<&'static Location>,
    attributes: Attributes,
}

impl Saved {
    /// Gives `None` if the annotation has something to evaluate, and nobody wants that.
    pub(crate) fn new(annotation: &Annotation<'_>) -> Option<Self> {
        let Annotation { name, domain, location, attributes, fields: add } = *annotation;
        let literal = match name {
            RawName::Literal(callsite, text) => Some((callsite, text)),
            _ => None,
        };
        let (mut formatted, mut fields) = (String::new(), None);
        if literal.is_none() || add.is_some() {
            (interest(domain) >= Interest::Paused).then_some(())?;
            fields = (add.is_some() && admit::shows_fields()).then(Box::<Fields>::default);
            // Annotations in the user's formatting code are dropped here, as they are elsewhere.
            let _busy = Thread::current().enter();
            let mut text = Text::new();
            let name = annotation.details(None, &mut text, fields.as_deref_mut()).name.as_str();
            formatted = if literal.is_none() { name.to_owned() } else { formatted };
        }
        Some(Self { literal, formatted, fields, domain, location, attributes })
    }

    pub(crate) fn open(&self) -> Option<Opened> {
        let name = match self.literal {
            Some((callsite, text)) => RawName::Literal(callsite, text),
            None => RawName::Bytes(self.formatted.as_bytes()),
        };
        let Self { domain, location, attributes, .. } = *self;
        let annotation = Annotation { name, domain, location, attributes, fields: None };
        let add = |fields: &mut Fields| self.fields.iter().for_each(|saved| fields.add_all(saved));
        let annotation = if self.fields.is_some() { annotation.fields(&add) } else { annotation };
        annotation.send(|input| ranges::open(input, Kind::Guarded))
    }
}
