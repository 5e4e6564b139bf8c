//! Steps that have been decoded, so that one core can visit them while another decodes the next.
//!
//! A batch holds no pointers. Its events refer to interned texts by numbers, which mean the same in the
//! whole process, and to the rest by places in the batch.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::gpu::{Launch, Work};
use super::head::{Head, Link, Text};
use super::proto::Location;
use super::value::Value;

/// It takes some tens of microseconds to wake another core, and a batch must be worth that.
const STEPS: usize = 1 << 14;
const MOST_FIELDS: usize = 1 << 15;
const MOST_TEXT: usize = 1 << 20;

#[derive(Debug)]
pub(super) enum Queued {
    Event(Head),
    Link(Link),
    Launch(Launch),
    /// An index into [`Batch::works`].
    Work(usize),
    UsesGpu,
}

/// A field, or else the payload.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field {
    /// The payload has no name, and so has [`Text::NotKept`] here.
    pub(super) name: Text,
    pub(super) value: Stored,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Stored {
    /// Any value but a text.
    Plain(Value<'static>),
    Text(Text),
}

/// The interned texts and locations. The first text is empty.
#[derive(Debug)]
pub(super) struct Tables {
    pub(super) texts: Vec<Arc<str>>,
    pub(super) locations: Vec<Location>,
}

impl Default for Tables {
    fn default() -> Self {
        Self { texts: vec![Arc::default()], locations: Vec::new() }
    }
}

/// Gives each distinct text and location its number.
#[derive(Default)]
pub(super) struct Interner {
    pub(super) tables: Tables,
    texts: FxHashMap<Arc<str>, u32>,
    locations: FxHashMap<(String, String, u32), u32>,
}

impl Interner {
    pub(super) fn text(&mut self, text: &str) -> u32 {
        let known = self.texts.get(text).copied().or(text.is_empty().then_some(0));
        known.unwrap_or_else(|| {
            let (number, text) = (self.tables.texts.len() as u32, Arc::<str>::from(text));
            self.tables.texts.push(Arc::clone(&text));
            *self.texts.entry(text).or_insert(number)
        })
    }

    pub(super) fn location(&mut self, location: Location) -> u32 {
        let key = (location.file.clone(), location.module.clone(), location.line);
        *self.locations.entry(key).or_insert_with(|| {
            self.tables.locations.push(location);
            self.tables.locations.len() as u32
        })
    }
}

impl Tables {
    /// Adds what `newer` has gained.
    pub(super) fn catch_up(&mut self, newer: &Self) {
        self.texts.extend_from_slice(&newer.texts[self.texts.len()..]);
        self.locations.extend_from_slice(&newer.locations[self.locations.len()..]);
    }
}

#[derive(Debug, Default)]
pub(super) struct Batch {
    pub(super) steps: Vec<Queued>,
    pub(super) fields: Vec<Field>,
    pub(super) works: Vec<Work>,
    text: String,
}

impl Batch {
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.steps.len() >= STEPS
            || self.fields.len() >= MOST_FIELDS
            || self.text.len() >= MOST_TEXT
    }

    pub(super) fn clear(&mut self) {
        self.steps.clear();
        self.fields.clear();
        self.works.clear();
        self.text.clear();
    }

    #[inline]
    pub(super) fn keep(&mut self, text: &str) -> Text {
        let start = self.text.len() as u32;
        self.text += text;
        Text::InBatch(start, self.text.len() as u32)
    }

    #[inline]
    pub(super) fn add_field(&mut self, name: Text, value: Value) {
        let value = match value {
            Value::Unsigned(value) => Stored::Plain(Value::Unsigned(value)),
            Value::Signed(value) => Stored::Plain(Value::Signed(value)),
            Value::Float(value) => Stored::Plain(Value::Float(value)),
            Value::Flag(value) => Stored::Plain(Value::Flag(value)),
            Value::Text(text) => Stored::Text(self.keep(text)),
        };
        self.fields.push(Field { name, value });
    }

    pub(super) fn add_work(&mut self, work: Work) {
        self.steps.push(Queued::Work(self.works.len()));
        self.works.push(work);
    }

    #[inline]
    pub(super) fn text<'a>(&'a self, text: Text, tables: &'a Tables) -> Option<&'a str> {
        match text {
            Text::Interned(number) => Some(&tables.texts[number as usize]),
            Text::InBatch(start, end) => Some(&self.text[start as usize..end as usize]),
            Text::NotKept => None,
        }
    }
}
