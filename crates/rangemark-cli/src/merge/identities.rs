//! Keeps processes apart in Perfetto, which knows them by their ids alone, and settles their names.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::trace::Name;
use crate::trace::proto::{Header, TrackDescriptor};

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
    /// The names of this process and its threads, by track.
    names: FxHashMap<u64, Name>,
}

impl Identities {
    pub(super) fn new(several_hosts: bool) -> Self {
        Self {
            several_hosts,
            taken: FxHashSet::default(),
            next_spare: FIRST_SPARE_ID,
            ids: FxHashMap::default(),
            names: FxHashMap::default(),
        }
    }

    pub(super) fn next_process(&mut self) {
        self.ids = FxHashMap::default();
        self.names = FxHashMap::default();
    }

    pub(super) fn adapt(&mut self, track: &mut TrackDescriptor, header: &Header) {
        let name = if let Some(process) = &mut track.process {
            process.pid = self.id(header.pid);
            process.label = (self.several_hosts || process.pid != header.pid)
                .then(|| format!("pid {} on {}", header.pid, header.host));
            &mut process.name
        } else if let Some(thread) = &mut track.thread {
            let tid = track.real_tid.unwrap_or(thread.tid);
            (thread.pid, thread.tid) = (self.id(header.pid), self.id(tid));
            track.real_tid = Some(tid).filter(|&tid| tid != thread.tid);
            &mut thread.name
        } else {
            return;
        };
        // Perfetto shows the last name it reads, so that must be the best so far.
        let best = self.names.entry(track.uuid).or_default();
        best.offer(name, track.chosen);
        name.clone_from(&best.text);
        track.chosen = best.chosen;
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
