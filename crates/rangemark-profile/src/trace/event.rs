//! One event, as a reader of the stream sees it.

use std::ops::{Deref, Range};

use rangemark_format::Role;
use rangemark_format::calls::{self, Handle};

use super::batch::{Batch, Field, Stored, Tables, Text};
use super::proto::{Annotation, Location};

/// One event. Its texts are looked up only if they are asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event<'a> {
    head: &'a Head,
    batch: &'a Batch,
    tables: &'a Tables,
    /// What takes the place of its own name.
    renamed: Option<&'a str>,
}

/// The part of an [`Event`] that is numbers.
#[derive(Debug)]
pub(crate) struct Head {
    pub(crate) time: u64,
    /// An index into [`Details::threads`](super::Details::threads).
    pub(crate) thread: usize,
    pub(crate) kind: Kind,
    pub(crate) role: Option<Role>,
    /// What other events call the range that begins here, if they may refer to it.
    pub(crate) handle: Handle,
    /// Its parent, if that is not the range below it on its stack.
    pub(crate) parent: Handle,
    /// Whether the range is a poll of the async call with this handle.
    pub(crate) is_poll: bool,
    /// Whether it only holds the fields that an open range has gained.
    pub(super) is_gained: bool,
    pub(super) name: Text,
    /// The [`family`](super::family) of a name that is not interned, or else zero.
    pub(super) family: u64,
    /// The number of an interned text.
    pub(super) domain: u32,
    /// From 1, or zero.
    pub(super) location: u32,
    /// Places in the batch.
    pub(super) fields: Range<u32>,
}

impl Deref for Event<'_> {
    type Target = Head;

    #[inline]
    fn deref(&self) -> &Head {
        self.head
    }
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
    pub(super) fn new(head: &'a Head, batch: &'a Batch, tables: &'a Tables) -> Self {
        Self { head, batch, tables, renamed: None }
    }

    /// It is `None` if it was not kept.
    #[inline]
    pub(crate) fn name(&self) -> Option<&'a str> {
        self.renamed.or_else(|| self.batch.text(self.head.name, self.tables))
    }

    #[inline]
    pub(crate) fn domain(&self) -> &'a str {
        &self.tables.texts[self.head.domain as usize]
    }

    #[inline(never)] // Few events need it.
    pub(crate) fn named(&self) -> Named<'a> {
        let sort = match self.kind {
            Kind::Counter(_) => Sort::Counter,
            _ if self.literal().is_some() => Sort::Literal,
            Kind::Mark => Sort::RunTimeMark,
            _ => Sort::RunTimeRange,
        };
        Named { name: self.name(), domain: self.domain(), role: self.role, sort }
    }

    /// If its name is a literal: numbers that stand for that and for its domain throughout a reading.
    #[inline]
    pub(crate) fn literal(&self) -> Option<(usize, u32)> {
        match (self.head.name, self.renamed) {
            (Text::Interned(name @ 1..), None) => Some((name as usize, self.head.domain)),
            _ => None,
        }
    }

    /// The [`family`](super::family) of its name, unless that is a literal or not its own.
    #[inline]
    pub(crate) fn known_family(&self) -> Option<u64> {
        Some(self.head.family).filter(|&family| family != 0 && self.renamed.is_none())
    }

    /// The fields and the payload, which has no name.
    #[inline]
    fn values(&self) -> impl Iterator<Item = (Option<&'a str>, Value<'a>)> + use<'a> {
        let (Self { batch, tables, .. }, Range { start, end }) = (*self, self.head.fields.clone());
        batch.fields[start as usize..end as usize].iter().map(move |&Field { name, value }| {
            let value = match value {
                Stored::Plain(value) => value,
                Stored::Text(text) => Value::Text(batch.text(text, tables).unwrap_or_default()),
            };
            (batch.text(name, tables), value)
        })
    }

    pub(crate) fn payload(&self) -> Option<Value<'a>> {
        self.values().find_map(|(name, value)| name.is_none().then_some(value))
    }

    /// The fields. Those of an end were recorded while the range was open.
    #[inline]
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        self.values().filter_map(|(name, value)| Some((name?, value)))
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
        Event { renamed: Some(name), ..*self }
    }

    pub(crate) fn location(&self) -> Option<&'a Location> {
        self.tables.locations.get((self.head.location as usize).wrapping_sub(1))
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
