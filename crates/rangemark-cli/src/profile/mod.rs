//! Adds events up. Memory follows the number of call paths, and that has a limit.

mod labels;
mod ranks;
mod stats;
mod tally;
mod tree;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

pub(crate) use self::labels::{Label, Labels, MOST_NAMES};
pub(crate) use self::ranks::{RankSet, Spread};
pub(crate) use self::stats::{Times, Values};
use self::tally::Tally;
pub(crate) use self::tree::{MOST_LEVELS, MOST_PATHS, NodeId, Tree};
use crate::output;
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Grouping {
    Together,
    ByThread,
}

/// The sums of a trace.
#[derive(Debug, Default)]
pub(crate) struct Profile {
    pub(crate) labels: Labels,
    pub(crate) tree: Tree,
    /// One for everything, or one a thread.
    pub(crate) groups: Vec<Group>,
    pub(crate) spreads: BTreeMap<Label, Spread>,
    pub(crate) processes: Vec<ProcessSummary>,
    pub(crate) cut_off: bool,
}

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) thread: Option<ThreadSummary>,
    /// The root of the ranges that nest.
    pub(crate) nested: NodeId,
    /// The root of the start/end ranges, which may overlap and so have no children.
    pub(crate) overlapping: NodeId,
    pub(crate) marks: BTreeMap<Label, u64>,
    pub(crate) counters: BTreeMap<Label, Values>,
}

#[derive(Debug)]
pub(crate) struct ThreadSummary {
    /// An index into [`Profile::processes`].
    pub(crate) process: usize,
    pub(crate) tid: u32,
    pub(crate) name: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct ProcessSummary {
    pub(crate) name: String,
    pub(crate) program: String,
    pub(crate) pid: u32,
    pub(crate) host: String,
    pub(crate) rank: Option<u32>,
    /// The threads that recorded events.
    pub(crate) threads: u64,
    pub(crate) events: u64,
    pub(crate) dropped_events: u64,
    pub(crate) drop_cause: Option<String>,
    pub(crate) metadata: BTreeMap<String, String>,
    /// The system time of the first and last event.
    #[serde(skip)]
    pub(crate) span: Option<(i128, i128)>,
}

impl Profile {
    pub(crate) fn read(trace: &Trace, grouping: Grouping) -> Result<Self> {
        let mut profile = Self { cut_off: trace.cut_off, ..Self::default() };
        if grouping == Grouping::Together {
            profile.add_group();
        }
        let progress = output::progress("Reading", trace.size());
        for process in &trace.processes {
            let mut tally = Tally::new(&mut profile, grouping);
            let details = process.read(&progress, |event| tally.add(event))?;
            tally.finish(process, details, trace.cut_off);
        }
        Ok(profile)
    }

    fn add_group(&mut self) -> usize {
        self.groups.push(Group {
            thread: None,
            nested: self.tree.add_root(),
            overlapping: self.tree.add_root(),
            marks: BTreeMap::new(),
            counters: BTreeMap::new(),
        });
        self.groups.len() - 1
    }

    /// The sum of `count` over the processes.
    pub(crate) fn sum(&self, count: impl Fn(&ProcessSummary) -> u64) -> u64 {
        self.processes.iter().map(count).fold(0, u64::saturating_add)
    }

    /// The time from the first event to the last.
    pub(crate) fn wall_time(&self) -> u64 {
        let spans = self.processes.iter().filter_map(|process| process.span);
        let whole = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        whole.map_or(0, |(first, last)| u64::try_from(last - first).unwrap_or(u64::MAX))
    }
}
