//! One event, as a reader of the stream sees it.

use std::ops::{Deref, Range};

use rangemark_format::Role;

use super::batch::{Batch, Field, Queued, Stored, Tables};
use super::gpu::{Launch, Work};
use super::head::{Head, Kind, Link, Text};
use super::proto::Location;
use super::value::Value;

/// What comes next in a process.
#[derive(Debug)]
pub(crate) enum Step<'a> {
    Event(&'a Event<'a>),
    Link(Link),
    /// The fields that an open range has gained. The event is like its end, but has the time of its begin.
    Fields(&'a Event<'a>),
    Launch(Launch),
    Work(&'a Work),
    /// Comes as soon as the process is known to have work on a GPU, which is usually first of all.
    UsesGpu,
}

/// One event. Its texts are looked up only if they are asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event<'a> {
    head: &'a Head,
    batch: &'a Batch,
    tables: &'a Tables,
    /// What takes the place of its own name.
    renamed: Option<&'a str>,
}

impl Deref for Event<'_> {
    type Target = Head;

    #[inline]
    fn deref(&self) -> &Head {
        self.head
    }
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

impl<'a> Event<'a> {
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
            _ if self.is_literal && self.renamed.is_none() => Sort::Literal,
            Kind::Mark => Sort::RunTimeMark,
            _ => Sort::RunTimeRange,
        };
        Named { name: self.name(), domain: self.domain(), role: self.role, sort }
    }

    /// If its name is interned: numbers that stand for that and for its domain throughout a reading.
    #[inline]
    pub(crate) fn interned(&self) -> Option<(usize, u32)> {
        match (self.head.name, self.renamed) {
            (Text::Interned(name @ 1..), None) => Some((name as usize, self.head.domain)),
            _ => None,
        }
    }

    /// The [`family`](super::family) of its name, unless that is interned or not its own.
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

impl Batch {
    #[inline(never)]
    pub(super) fn give(&self, tables: &Tables, visit: &mut impl FnMut(Step)) {
        for step in &self.steps {
            let event;
            visit(match step {
                Queued::Event(head) => {
                    event = Event { head, batch: self, tables, renamed: None };
                    if head.is_gained { Step::Fields(&event) } else { Step::Event(&event) }
                }
                Queued::Link(link) => Step::Link(*link),
                Queued::Launch(launch) => Step::Launch(*launch),
                Queued::Work(index) => Step::Work(&self.works[*index]),
                Queued::UsesGpu => Step::UsesGpu,
            });
        }
    }
}
