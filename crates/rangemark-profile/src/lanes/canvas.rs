//! Gives each call of one process a lane and a level, and hands it to the stretches that it lies in.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::parts::{LaneKind, Slice};
use super::stretch::Sketch;
use crate::trace::Details;

/// The most levels of a lane.
const MOST_LEVELS: usize = 32;

/// Tells the lanes of a process apart. Threads are indices into [`Details::threads`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Thread(usize),
    /// A thread's stack for one domain.
    Stack(usize, Arc<str>),
    Marks(usize),
    Async,
    StartEnd,
    Stream(u32, u32),
    Counter(Arc<str>),
}

#[derive(Debug)]
pub(super) struct Canvas {
    pub(super) sketches: Vec<Sketch>,
    pub(super) omitted: u64,
    lanes: FxHashMap<Key, usize>,
    /// How many more lanes there may be of threads, of streams and of counters.
    room: [usize; 3],
    /// For the lanes whose calls may overlap: since when each level has been free.
    free_since: FxHashMap<Key, Vec<u64>>,
}

impl Canvas {
    /// It has room for this many `lanes` of threads, and a quarter as many each of streams and counters.
    pub(super) fn new(sketches: Vec<Sketch>, lanes: usize) -> Self {
        let (room, free_since) = ([lanes, lanes / 4, lanes / 4], FxHashMap::default());
        Self { sketches, omitted: 0, lanes: FxHashMap::default(), room, free_since }
    }

    /// Takes the first level of a lane that is free at `start`, until it is [released](Self::release).
    pub(super) fn take_level(&mut self, key: &Key, start: u64) -> usize {
        let levels = self.free_since.entry(key.clone()).or_default();
        let level = levels.iter().position(|&since| since <= start).unwrap_or(levels.len());
        if level < MOST_LEVELS {
            *crate::small::grown(levels, level) = u64::MAX;
        }
        level
    }

    pub(super) fn release(&mut self, key: &Key, level: usize, end: u64) {
        if let Some(since) = self.free_since.get_mut(key).and_then(|levels| levels.get_mut(level)) {
            *since = end;
        }
    }

    #[inline]
    pub(super) fn add(&mut self, key: &Key, level: usize, slice: Slice) {
        if !self.sketches.first().is_some_and(|whole| whole.wants(&slice)) {
            return;
        }
        let Some(lane) = self.lane(key).filter(|_| level < MOST_LEVELS) else {
            self.omitted += 1;
            return;
        };
        for sketch in self.sketches[1..].iter_mut().filter(|sketch| sketch.wants(&slice)) {
            sketch.add(lane, level, slice.clone());
        }
        self.sketches[0].add(lane, level, slice);
    }

    #[inline]
    fn lane(&mut self, key: &Key) -> Option<usize> {
        if let Some(&lane) = self.lanes.get(key) {
            return Some(lane);
        }
        let room = match key {
            Key::Async | Key::StartEnd => &mut 1,
            Key::Thread(_) | Key::Stack(..) | Key::Marks(_) => &mut self.room[0],
            Key::Stream(..) => &mut self.room[1],
            Key::Counter(_) => &mut self.room[2],
        };
        *room = room.checked_sub(1)?;
        self.lanes.insert(key.clone(), self.lanes.len());
        Some(self.lanes.len() - 1)
    }

    /// What is on each lane, and the lane's index in the sketches, in the order in which to show them.
    pub(super) fn kinds(&self, details: &Details) -> Vec<(LaneKind, usize)> {
        let of_thread = |thread: usize, has_marks, domain: Option<&Arc<str>>| {
            let (thread, domain) = (&details.threads[thread], domain.map(|it| it.to_string()));
            LaneKind::Thread { tid: thread.tid, name: thread.name.text.clone(), has_marks, domain }
        };
        let kind = |key: &Key| match key {
            Key::Thread(thread) => of_thread(*thread, false, None),
            Key::Stack(thread, domain) => of_thread(*thread, false, Some(domain)),
            Key::Marks(thread) => of_thread(*thread, true, None),
            Key::Async => LaneKind::Async,
            Key::StartEnd => LaneKind::StartEnd,
            &Key::Stream(device, number) => LaneKind::Stream { device, number },
            Key::Counter(name) => LaneKind::Counter(name.to_string()),
        };
        let mut kinds = Vec::from_iter(self.lanes.iter().map(|(key, &lane)| (kind(key), lane)));
        kinds.sort();
        kinds
    }
}
