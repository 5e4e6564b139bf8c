//! Gathers what a reader finds in a file: its events, and the facts about its processes and threads.

use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;

use anyhow::{Context, Result, ensure};
use extsort::{ExternalSorter, PushExternalSorter};
use rustc_hash::FxHashMap;

use super::event::{Event, cut};
use crate::small::hash;
use crate::trace::signature::no_room;

/// So many events are sorted in memory at a time, and the rest on disk.
const BATCH: usize = 1 << 17;
/// The most processes and threads in one file, together.
const MOST_THREADS: usize = 1 << 17;
/// The most metadata, and kinds of skipped things.
const MOST_FACTS: usize = 64;
const LONGEST_FACT: usize = 256;

/// How a stream has ended.
#[derive(Default)]
pub(in crate::trace) struct Ending {
    pub(in crate::trace) is_cut_off: Cell<bool>,
    /// The message, if it is damaged.
    pub(in crate::trace) damage: Cell<Option<String>>,
}

/// A process or a thread.
#[derive(Debug)]
pub(super) struct Named {
    /// Its id in the file, or a made-up one if that is no number.
    pub(super) id: u32,
    pub(super) name: String,
}

#[derive(Debug, Default)]
pub(super) struct Facts {
    /// What messages call the file.
    pub(super) name: String,
    pub(super) processes: Vec<Named>,
    pub(super) threads: Vec<Named>,
    /// The process that has launched the GPUs' work.
    pub(super) launcher: Option<u32>,
    pub(super) host: String,
    pub(super) metadata: BTreeMap<String, String>,
    /// The system time from which the events' times count.
    pub(super) base: i64,
    pub(super) earliest: i64,
    /// Tells this file from others.
    pub(super) digest: u64,
    /// How many things of each kind were not read.
    pub(super) skipped: BTreeMap<String, u64>,
}

impl Facts {
    pub(super) fn skip(&mut self, what: &str) {
        let is_listed = self.skipped.len() < MOST_FACTS || self.skipped.contains_key(what);
        *self
            .skipped
            .entry(if is_listed { cut(what, LONGEST_FACT) } else { "others".into() })
            .or_default() += 1;
    }

    pub(super) fn note(&mut self, key: String, value: &str) {
        if self.metadata.len() < MOST_FACTS {
            self.metadata.insert(key, cut(value, LONGEST_FACT));
        }
    }
}

type Order = fn(&Event, &Event) -> Ordering;

pub(super) struct Collector<'a> {
    pub(super) facts: Facts,
    ending: &'a Ending,
    sorter: PushExternalSorter<Event, Order>,
    count: u64,
    /// By the hash of an id, and for a thread by its process.
    places: FxHashMap<(u64, Option<u32>), u32>,
}

impl<'a> Collector<'a> {
    pub(super) fn new(name: &str, ending: &'a Ending) -> Self {
        let order: Order = |one, other| one.key().cmp(&other.key());
        let sorter = ExternalSorter::new().with_segment_size(BATCH).pushed_by(order);
        let facts = Facts { name: name.to_owned(), ..Facts::default() };
        Self { facts, ending, sorter, count: 0, places: FxHashMap::default() }
    }

    /// The index of the process that the file calls `id`.
    pub(super) fn process(&mut self, id: &str) -> Result<u32> {
        self.place(None, id, |facts| &mut facts.processes)
    }

    /// The index of its thread `id`.
    pub(super) fn thread(&mut self, process: u32, id: &str) -> Result<u32> {
        self.place(Some(process), id, |facts| &mut facts.threads)
    }

    fn place(
        &mut self,
        process: Option<u32>,
        id: &str,
        list: fn(&mut Facts) -> &mut Vec<Named>,
    ) -> Result<u32> {
        let key = (hash(id), process);
        if let Some(&place) = self.places.get(&key) {
            return Ok(place);
        }
        let name = &self.facts.name;
        ensure!(
            self.places.len() < MOST_THREADS,
            "{name} has over {MOST_THREADS} threads, which is past the limit"
        );
        let list = list(&mut self.facts);
        let place = list.len() as u32;
        list.push(match id.parse() {
            Ok(id) => Named { id, name: String::new() },
            // Linux gives out no id this high.
            Err(_) => Named { id: (1 << 30) + place, name: cut(id, LONGEST_FACT) },
        });
        self.places.insert(key, place);
        Ok(place)
    }

    pub(super) fn name_process(&mut self, process: u32, name: &str) {
        self.facts.processes[process as usize].name = cut(name, LONGEST_FACT);
    }

    pub(super) fn name_thread(&mut self, thread: u32, name: &str) {
        self.facts.threads[thread as usize].name = cut(name.trim(), LONGEST_FACT);
    }

    pub(super) fn add(&mut self, event: Event) -> Result<()> {
        let facts = &mut self.facts;
        facts.earliest = facts.earliest.min(event.time);
        facts.digest = hash((facts.digest, event.time, event.duration));
        self.count += 1;
        self.sorter.push(Event { order: self.count, ..event }).with_context(|| no_room(&facts.name))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Notes that the file ends before it should.
    pub(super) fn cut_off(&self) {
        self.ending.is_cut_off.set(true);
    }

    /// Notes that nothing from the byte at `offset` on can be read.
    pub(super) fn damaged(&self, offset: u64, why: impl Display) {
        let message = || format!("{} is damaged at byte {offset}: {why}", self.facts.name);
        self.ending.damage.set(self.ending.damage.take().or_else(|| Some(message())));
    }

    /// The events of one process after another, each in the order of time.
    pub(super) fn finish(self) -> Result<(impl Iterator<Item = io::Result<Event>> + use<>, Facts)> {
        Ok((self.sorter.done().with_context(|| no_room(&self.facts.name))?, self.facts))
    }
}
