//! Keeps processes apart in Perfetto, which knows them by their ids alone, and settles their names.

use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::trace::proto::{Header, TrackDescriptor};
use crate::trace::{Name, Whole};

/// Linux gives out no id this high.
const FIRST_SPARE_ID: u32 = 5_000_000;

#[derive(Debug)]
pub(super) struct Identities {
    several_hosts: bool,
    /// The pids and tids that Perfetto has seen.
    taken: FxHashSet<u32>,
    next_spare: u32,
    /// What this process's ids became.
    ids: FxHashMap<u32, u32>,
    /// The names of its threads, by track.
    thread_names: FxHashMap<u64, Name>,
    process: Option<Whole<TrackDescriptor>>,
    process_name: Name,
}

impl Identities {
    pub(super) fn new(several_hosts: bool) -> Self {
        Self {
            several_hosts,
            taken: FxHashSet::default(),
            next_spare: FIRST_SPARE_ID,
            ids: FxHashMap::default(),
            thread_names: FxHashMap::default(),
            process: None,
            process_name: Name::default(),
        }
    }

    /// Ends a process, and gives its descriptor with its name. Perfetto keeps the first name that
    /// it reads for a process, so none was passed on before.
    pub(super) fn finish_process(&mut self) -> Option<Whole<TrackDescriptor>> {
        self.ids = FxHashMap::default();
        self.thread_names = FxHashMap::default();
        let (mut track, name) = (self.process.take()?, mem::take(&mut self.process_name));
        (track.process.as_mut()?.name, track.chosen) = (name.text, name.chosen);
        Some(track)
    }

    pub(super) fn adapt(&mut self, whole: &mut Whole<TrackDescriptor>, header: &Header) {
        let track = &mut whole.known;
        if let Some(process) = &mut track.process {
            process.pid = self.id(header.pid);
            process.label = (self.several_hosts || process.pid != header.pid)
                .then(|| format!("pid {} on {}", header.pid, header.host));
            self.process_name.offer(&mem::take(&mut process.name), mem::take(&mut track.chosen));
            self.process = Some(whole.clone());
        } else if let Some(thread) = &mut track.thread {
            let tid = track.real_tid.unwrap_or(thread.tid);
            (thread.pid, thread.tid) = (self.id(header.pid), self.id(tid));
            track.real_tid = Some(tid).filter(|&tid| tid != thread.tid);
            // For a thread it keeps the last name, so that must be the best so far.
            let best = self.thread_names.entry(track.uuid).or_default();
            best.offer(&thread.name, track.chosen);
            (thread.name, track.chosen) = (best.text.clone(), best.chosen);
        }
    }

    /// The real id, unless an earlier process has it.
    fn id(&mut self, real: u32) -> u32 {
        *self.ids.entry(real).or_insert_with(|| {
            let mut id = real;
            while !self.taken.insert(id) {
                id = self.next_spare;
                self.next_spare += 1;
            }
            id
        })
    }
}
