//! Keeps the slowest single ranges, with all that the trace says about each.

use std::cmp::Reverse;

use serde_json::Value;

use crate::model::{Location, Single};
use crate::trace::{self, Details, Event};

impl Single {
    /// What must be kept of a `begin` until it is known how slow the range is.
    pub(crate) fn begin(begin: &Event, summed: &[String]) -> Box<Self> {
        let mut single = Box::new(Self {
            name: begin.name().unwrap_or_default().to_owned(),
            domain: begin.domain().to_owned(),
            location: begin.location().map(|it| Location { file: it.file.clone(), line: it.line }),
            payload: begin.payload().map(Value::from),
            thread: begin.thread,
            ..Self::default()
        });
        single.add_fields(begin, summed);
        single
    }

    /// Takes in the fields of `event`, of which those that are `summed` also go into its sums.
    pub(crate) fn add_fields(&mut self, event: &Event, summed: &[String]) {
        super::fields::update(&mut self.sums, summed, event);
        self.set_fields(event.fields());
    }

    /// A field that is given again has the later value.
    pub(crate) fn set_fields<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a str, trace::Value<'a>)>,
    ) {
        for (key, value) in fields {
            match self.fields.iter_mut().find(|(known, _)| known == key) {
                Some((_, known)) => *known = value.into(),
                None => self.fields.push((key.to_owned(), value.into())),
            }
        }
    }

    pub(crate) fn offer_child(&mut self, name: &str, duration: u64) {
        if self.slowest_child.as_ref().is_none_or(|(_, known)| duration > *known) {
            self.slowest_child = Some((name.to_owned(), duration));
        }
    }
}

/// The slowest ranges of one process so far.
#[derive(Debug)]
pub(crate) struct Slowest {
    wanted: usize,
    found: Vec<Single>,
    /// As many as are wanted are known to be at least this slow.
    bar: Option<u64>,
}

impl Slowest {
    pub(crate) fn new(wanted: usize) -> Self {
        Self { wanted, found: Vec::new(), bar: None }
    }

    pub(crate) fn wants(&self, duration: u64) -> bool {
        self.wanted > 0 && Some(duration) > self.bar
    }

    pub(crate) fn add(&mut self, single: Single) {
        self.found.push(single);
        if self.found.len() / 2 >= self.wanted {
            keep(&mut self.found, self.wanted);
            self.bar = self.found.last().map(|single| single.duration);
        }
    }

    pub(crate) fn finish(self) -> Vec<Single> {
        self.found
    }
}

/// Gives a process's `singles` their threads, and adds `shift` to their starts.
pub(crate) fn place(singles: &mut [Single], details: &Details, shift: i128) {
    for single in singles {
        let thread = &details.threads[single.thread];
        (single.tid, single.thread_name) = (thread.tid, thread.name.text.clone());
        single.start = (i128::from(single.start) + shift).try_into().unwrap_or(0);
    }
}

/// Leaves the `count` slowest, slowest first.
pub(crate) fn keep(singles: &mut Vec<Single>, count: usize) {
    singles.sort_by_key(|single| Reverse(single.duration));
    singles.truncate(count);
}
