//! Keeps the slowest single ranges, with all that the trace says about each.

use std::cmp::Reverse;

use serde_json::Value;

use crate::model::{Location, Single};
use crate::trace::{Details, Event};

impl Single {
    /// A field that is given again has the later value.
    pub(crate) fn add_fields(&mut self, event: &Event) {
        for (key, value) in event.fields() {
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

    /// What must be kept of a `begin` until it is known how slow the range is.
    #[inline]
    pub(crate) fn candidate(&self, begin: &Event) -> Option<Box<Single>> {
        (self.wanted > 0).then(|| {
            let mut single = Box::new(Single {
                name: begin.name.unwrap_or_default().to_owned(),
                domain: begin.domain.to_owned(),
                location: begin
                    .location()
                    .map(|it| Location { file: it.file.clone(), line: it.line }),
                payload: begin.payload().map(Value::from),
                thread: begin.thread,
                ..Single::default()
            });
            single.add_fields(begin);
            single
        })
    }

    pub(crate) fn wants(&self, duration: u64) -> bool {
        Some(duration) > self.bar
    }

    pub(crate) fn add(&mut self, single: Single) {
        self.found.push(single);
        if self.found.len() / 2 >= self.wanted {
            keep(&mut self.found, self.wanted);
            self.bar = self.found.last().map(|single| single.duration);
        }
    }

    /// The ranges, with `shift` added to their starts.
    pub(crate) fn finish(mut self, details: &Details, shift: i128) -> Vec<Single> {
        keep(&mut self.found, self.wanted);
        for single in &mut self.found {
            let thread = &details.threads[single.thread];
            (single.tid, single.thread_name) = (thread.tid, thread.name.text.clone());
            single.start = (i128::from(single.start) + shift).try_into().unwrap_or(0);
        }
        self.found
    }
}

/// Leaves the `count` slowest, slowest first.
pub(crate) fn keep(singles: &mut Vec<Single>, count: usize) {
    singles.sort_by_key(|single| Reverse(single.duration));
    singles.truncate(count);
}
