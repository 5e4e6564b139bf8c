//! Steps that have been decoded, on their way from one core to another.
//!
//! A batch holds no pointers. Its events refer to interned texts by numbers, which mean the same in the
//! whole process, and to the rest by places in the batch.

use std::ops::Range;
use std::sync::Arc;

use rangemark_format::Role;
use rangemark_format::calls::Handle;
use rustc_hash::FxHashMap;

use super::gpu::{Launch, Work};
use super::proto::{Annotation, Location};
use super::{Event, Kind, Link};

/// It takes some tens of microseconds to wake another core, and a batch must be worth that.
const STEPS: usize = 1 << 14;
const MOST_FIELDS: usize = 1 << 14;
const MOST_TEXT: usize = 1 << 20;

/// What comes next in a process.
#[derive(Debug)]
pub(crate) enum Step<'a> {
    Event(&'a Event<'a>),
    Link(Link),
    /// The fields that an open range has gained. The event is like its end, but has the time of its begin.
    Fields(&'a Event<'a>),
    Launch(Launch),
    Work(Work),
    /// Comes as soon as the process is known to have work on a GPU, which is usually first of all.
    UsesGpu,
}

pub(super) enum Queued {
    Event(Head),
    Fields(Head),
    Link(Link),
    Launch(Launch),
    Work(Work),
    UsesGpu,
}

/// An [`Event`] with numbers in the place of its references.
pub(super) struct Head {
    pub(super) time: u64,
    pub(super) kind: Kind,
    pub(super) handle: Handle,
    pub(super) parent: Handle,
    pub(super) name: Name,
    pub(super) fields: Range<u32>,
    pub(super) thread: u32,
    pub(super) domain: u32,
    /// From 1, or zero.
    pub(super) location: u32,
    pub(super) role: Option<Role>,
    pub(super) is_poll: bool,
}

pub(super) enum Name {
    Interned(u32),
    InBatch(Range<u32>),
    NotKept,
}

/// The interned texts and locations. The first text is empty.
pub(super) struct Tables {
    pub(super) texts: Vec<Arc<str>>,
    locations: Vec<Location>,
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

#[derive(Default)]
pub(super) struct Batch {
    pub(super) steps: Vec<Queued>,
    text: String,
    /// The name of an interned one is `FIRST_FIELD` more than the number of its text.
    pub(super) fields: Vec<Annotation>,
}

impl Batch {
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.steps.len() >= STEPS
            || self.fields.len() >= MOST_FIELDS
            || self.text.len() >= MOST_TEXT
    }

    /// The core that has allocated the fields frees them.
    pub(super) fn clear(&mut self) {
        self.steps.clear();
        self.text.clear();
        self.fields.clear();
    }

    #[inline]
    pub(super) fn keep(&mut self, name: &str) -> Name {
        let start = self.text.len() as u32;
        self.text += name;
        Name::InBatch(start..self.text.len() as u32)
    }

    #[inline]
    pub(super) fn give(&self, tables: &Tables, visit: &mut impl FnMut(Step)) {
        for step in &self.steps {
            let event;
            visit(match step {
                Queued::Event(head) | Queued::Fields(head) => {
                    event = self.event(head, tables);
                    if let Queued::Event(_) = step {
                        Step::Event(&event)
                    } else {
                        Step::Fields(&event)
                    }
                }
                Queued::Link(link) => Step::Link(*link),
                Queued::Launch(launch) => Step::Launch(*launch),
                Queued::Work(work) => Step::Work(work.clone()),
                Queued::UsesGpu => Step::UsesGpu,
            });
        }
    }

    #[inline]
    fn event<'a>(&'a self, head: &Head, tables: &'a Tables) -> Event<'a> {
        let &Head { time, kind, handle, parent, role, is_poll, .. } = head;
        let places = |range: &Range<u32>| range.start as usize..range.end as usize;
        let (name, number) = match &head.name {
            &Name::Interned(number) => (Some(&*tables.texts[number as usize]), number),
            Name::InBatch(range) => (Some(&self.text[places(range)]), 0),
            Name::NotKept => (None, 0),
        };
        Event {
            time,
            thread: head.thread as usize,
            kind,
            name,
            domain: &tables.texts[head.domain as usize],
            role,
            handle,
            parent,
            is_poll,
            literal: [number, head.domain],
            annotations: &self.fields[places(&head.fields)],
            location: tables.locations.get((head.location as usize).wrapping_sub(1)),
            texts: &tables.texts,
        }
    }
}
