//! One event, as a reader of the stream sees it.

use std::sync::Arc;

use rangemark_format::Role;
use rangemark_format::calls::{self, Handle};

use super::proto::{Annotation, FIRST_FIELD, Location, PAYLOAD};

/// One event. A name is `None` if it was not kept.
#[derive(Debug)]
pub(crate) struct Event<'a> {
    pub(crate) time: u64,
    /// An index into [`Details::threads`](super::Details::threads).
    pub(crate) thread: usize,
    pub(crate) kind: Kind,
    pub(crate) name: Option<&'a str>,
    pub(crate) domain: &'a str,
    pub(crate) role: Option<Role>,
    /// What other events call the range that begins here, if they may refer to it.
    pub(crate) handle: Handle,
    /// Its parent, if that is not the range below it on its stack.
    pub(crate) parent: Handle,
    /// Whether the range is a poll of the async call with this handle.
    pub(crate) is_poll: bool,
    /// Numbers that stand for its name and its domain throughout a reading. The first is zero unless
    /// the name is a literal.
    pub(crate) literal: [u32; 2],
    pub(super) annotations: &'a [Annotation],
    pub(super) location: Option<&'a Location>,
    pub(super) texts: &'a [Arc<str>],
}

/// What a thread says about the call with this `handle`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub(crate) time: u64,
    pub(crate) thread: usize,
    pub(crate) kind: calls::Link,
    pub(crate) handle: Handle,
    /// How long before `time` the call ended, if it did.
    pub(crate) ago: u64,
}

impl Link {
    pub(crate) fn ends_call(&self) -> bool {
        matches!(self.kind, calls::Link::Finish | calls::Link::FinishAfterDrop)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Begin(Place),
    End(Place),
    Mark,
    Counter(f64),
}

/// The track that a range is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    /// The thread's own stack.
    Thread,
    /// The thread's stack for one domain.
    Stack(u64),
    /// A track that the range has to itself.
    Own(u64),
}

/// What a row is called. The name is `None` if it was not kept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Named<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) domain: &'a str,
    pub(crate) role: Option<Role>,
    pub(crate) sort: Sort,
}

/// Each sort of name has a limit of its own, so that a flood of one cannot crowd the others out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sort {
    /// A literal in the program, of which there are only so many.
    Literal,
    RunTimeRange,
    RunTimeMark,
    Counter,
}

/// The value of a field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Flag(bool),
    Text(&'a str),
}

impl<'a> Event<'a> {
    #[inline]
    pub(crate) fn named(&self) -> Named<'a> {
        let sort = match self.kind {
            Kind::Counter(_) => Sort::Counter,
            _ if self.is_literal() => Sort::Literal,
            Kind::Mark => Sort::RunTimeMark,
            _ => Sort::RunTimeRange,
        };
        Named { name: self.name, domain: self.domain, role: self.role, sort }
    }

    #[inline]
    pub(crate) fn is_literal(&self) -> bool {
        self.literal[0] != 0
    }

    pub(crate) fn payload(&self) -> Option<Value<'a>> {
        Value::of(self.annotations.iter().find(|annotation| annotation.name == PAYLOAD)?)
    }

    /// The fields. Those of an end were recorded while the range was open.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        let texts = self.texts;
        let field = move |annotation: &'a Annotation| {
            let name = annotation
                .key
                .as_deref()
                .or_else(|| Some(texts.get(annotation.name.checked_sub(FIRST_FIELD)? as usize)?));
            name.zip(Value::of(annotation))
        };
        self.annotations.iter().filter_map(field)
    }

    /// The value of the field called `name`.
    pub(crate) fn field(&self, name: &str) -> Option<Value<'a>> {
        self.fields().find(|field| field.0 == name).map(|field| field.1)
    }

    /// The same event under another name.
    pub(crate) fn renamed<'b>(&self, name: &'b str) -> Event<'b>
    where
        'a: 'b,
    {
        Event { name: Some(name), literal: [0; 2], ..*self }
    }

    pub(crate) fn location(&self) -> Option<&'a Location> {
        self.location
    }
}

impl<'a> Value<'a> {
    pub(crate) fn of(annotation: &'a Annotation) -> Option<Self> {
        (annotation.unsigned.map(Self::Unsigned))
            .or(annotation.signed.map(Self::Signed))
            .or(annotation.float.map(Self::Float))
            .or(annotation.flag.map(Self::Flag))
            .or(annotation.text.as_deref().map(Self::Text))
    }

    /// The value, if it is a whole number and not negative.
    pub(crate) fn whole(self) -> Option<u64> {
        match self {
            Self::Unsigned(value) => Some(value),
            Self::Signed(value) => value.try_into().ok(),
            _ => None,
        }
    }
}

impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unsigned(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Flag(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

impl From<Value<'_>> for serde_json::Value {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Unsigned(value) => value.into(),
            Value::Signed(value) => value.into(),
            Value::Float(value) if value.is_finite() => value.into(),
            // JSON has no number for these.
            Value::Float(value) => value.to_string().into(),
            Value::Flag(value) => value.into(),
            Value::Text(value) => value.into(),
        }
    }
}
