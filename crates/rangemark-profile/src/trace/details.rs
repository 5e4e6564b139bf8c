//! What a process's trace says apart from its events.

use std::collections::BTreeMap;

use rangemark_format::calls::ASYNC;
use rangemark_format::keys;
use rustc_hash::{FxHashMap, FxHashSet};

use super::proto::TrackDescriptor;
use super::{Cause, Name};

/// More counters than this, or metadata keys, are made-up names without end.
pub(super) const MOST_NAMES: usize = 10_000;

/// What a process says about itself.
#[derive(Debug, Default)]
pub(crate) struct Details {
    pub(crate) name: Name,
    pub(crate) threads: Vec<Thread>,
    pub(crate) metadata: BTreeMap<String, String>,
    /// Why the recorder dropped events.
    pub(crate) drop_cause: Option<Cause>,
    /// When it said so.
    pub(crate) drop_time: Option<u64>,
    /// The time since which a flight recorder has every thread's events, unless it has them all.
    pub(crate) kept_since: Option<u64>,
    /// The origins whose ranges are polls. The notes that say so are read before any event.
    pub(super) async_origins: FxHashSet<u32>,
    pub(super) uses_gpu: bool,
    thread_places: FxHashMap<u64, usize>,
    /// By track, the numbers of a counter's name and domain.
    pub(super) counters: FxHashMap<u64, [u32; 2]>,
}

#[derive(Debug, Default)]
pub(crate) struct Thread {
    pub(crate) tid: u32,
    pub(crate) name: Name,
}

impl Details {
    pub(crate) fn rank(&self) -> Option<u32> {
        self.metadata.get(keys::MPI_RANK).or(self.metadata.get(keys::RANK))?.parse().ok()
    }

    /// Whether the ranges of `origin` are the polls of async calls.
    #[inline]
    pub(crate) fn is_async(&self, origin: u32) -> bool {
        origin == ASYNC || (origin != 0 && self.async_origins.contains(&origin))
    }

    /// The index of the thread `tid` of the totals. Zero stands for those that share their rows.
    pub(crate) fn thread_with(&mut self, tid: u32) -> usize {
        let known = self.threads.iter().position(|thread| thread.tid == tid && tid != 0);
        known.unwrap_or_else(|| {
            // No track has a uuid as small as this.
            let place = self.thread_place(tid.into());
            self.threads[place].tid = tid;
            self.threads[place].name.offer(if tid == 0 { "(other threads)" } else { "" }, false);
            place
        })
    }

    pub(super) fn thread_place(&mut self, uuid: u64) -> usize {
        *self.thread_places.entry(uuid).or_insert_with(|| {
            self.threads.push(Thread::default());
            self.threads.len() - 1
        })
    }

    pub(super) fn describe(&mut self, track: TrackDescriptor, mut intern: impl FnMut(&str) -> u32) {
        if let Some(process) = track.process {
            self.name.offer(&process.name, track.chosen);
        } else if let Some(described) = track.thread {
            let place = self.thread_place(track.uuid);
            let thread = &mut self.threads[place];
            thread.tid = track.real_tid.unwrap_or(described.tid);
            thread.name.offer(&described.name, track.chosen);
        } else if let Some(counter) = track.counter.filter(|_| self.counters.len() < MOST_NAMES) {
            let names =
                [track.name, counter.known.domain].map(|text| intern(&text.unwrap_or_default()));
            self.counters.insert(track.uuid, names);
        }
    }
}
