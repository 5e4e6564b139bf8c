//! Adds events up. Memory follows the number of call paths, and that has a limit.
//!
//! Each process is read into a profile of its own, on any core: [`tally`] pairs its begins and
//! ends, and hands the ranges to [`sums`]. Then [`read`] adds those profiles together.

mod ends;
mod gaps;
mod gpu;
mod labels;
mod limits;
mod messages;
mod numbers;
mod query;
mod ranks;
mod read;
mod rows;
mod slowest;
mod stats;
mod sums;
mod tally;
mod timeline;
mod totals;
mod tree;
mod verdict;

use std::collections::BTreeMap;

use serde::Serialize;

pub(crate) use self::gpu::{Bound, Device, GpuUse, GpuVerdict, WorkSum, short_name};
pub(crate) use self::labels::{Label, Labels};
pub(crate) use self::limits::{MOST_NAMES, MOST_PATHS};
pub(crate) use self::messages::Pair;
pub(crate) use self::query::{Fold, Grouping, Query};
pub(crate) use self::ranks::{RankSet, RankTime, Spread};
pub(crate) use self::slowest::Single;
pub(crate) use self::stats::{Times, Values};
pub(crate) use self::timeline::Timeline;
pub(crate) use self::tree::{MOST_LEVELS, NodeId, Tree};

/// The sums of a trace.
#[derive(Debug, Default)]
pub(crate) struct Profile {
    /// What was asked for.
    pub(crate) query: Query,
    pub(crate) labels: Labels,
    pub(crate) tree: Tree,
    /// One for everything, or one a thread.
    pub(crate) groups: Vec<Group>,
    pub(crate) spreads: BTreeMap<Label, Spread>,
    /// The pairs of ranks that exchanged the most, busiest first.
    pub(crate) pairs: Vec<Pair>,
    /// How many pairs there are in all.
    pub(crate) pair_count: usize,
    /// The slowest ranges that the query asked for, slowest first.
    pub(crate) slowest: Vec<Single>,
    pub(crate) processes: Vec<ProcessSummary>,
    /// As in [`Trace`](crate::trace::Trace).
    pub(crate) cut_off: bool,
    pub(crate) lacks_traces: bool,
    /// Whether there were more names or call paths than get rows.
    has_lost_names: bool,
    /// Whether rows changed their names in a way that only reading again makes exact.
    needs_recount: bool,
    /// The number of labels and paths after the last [`Self::tidy`].
    tidy_size: (usize, usize),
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
    /// The time in which a process, or the thread, had no nested range open.
    pub(crate) outside: u64,
    /// The time in which it had a nested range open.
    covered: u64,
    /// Tells the groups of a trace apart.
    key: u64,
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
    /// The events that its rows lack. The dropped ones may be in its totals.
    pub(crate) uncounted_events: u64,
    pub(crate) timeline: Timeline,
    pub(crate) drop_cause: Option<crate::trace::Cause>,
    pub(crate) metadata: BTreeMap<String, String>,
    /// Whether its rows count every event. Without that there is no verdict, and no `diff`.
    #[serde(skip)]
    pub(crate) has_whole_totals: bool,
    /// Whether every event is in its timeline, from which come the slowest ranges and the pairs.
    #[serde(skip)]
    pub(crate) has_whole_timeline: bool,
    /// Whether it recorded only in capture windows.
    #[serde(skip)]
    pub(crate) was_on_standby: bool,
    #[serde(skip)]
    pub(crate) ending: Ending,
    /// The system time at which it began to record.
    #[serde(skip)]
    pub(crate) start: i128,
    /// The system time at which it began and ended, within the chosen stretch of the run.
    #[serde(skip)]
    pub(crate) span: Option<(i128, i128)>,
    #[serde(skip)]
    pub(crate) time: RankTime,
    #[serde(skip)]
    pub(crate) gpu: GpuUse,
}

/// The system times at which the first of `processes` began and the last ended.
pub(crate) fn span_of<'a>(
    processes: impl IntoIterator<Item = &'a ProcessSummary>,
) -> Option<(i128, i128)> {
    let spans = processes.into_iter().filter_map(|process| process.span);
    spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// How a process's trace ends, whatever the query.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ending {
    /// The system time of its last event.
    pub(crate) last_event: Option<i128>,
    /// Whether any range was open then.
    pub(crate) has_open_ranges: bool,
    /// Whether it was in an MPI call then, or between `MPI_Init` and `MPI_Finalize`.
    pub(crate) is_in_job: bool,
    /// Whether it is known how long the process went on after that.
    pub(crate) is_known: bool,
    pub(crate) was_running: bool,
    pub(crate) was_killed: bool,
}

impl Profile {
    /// The index of a new group for `thread`, or of the one for everything.
    fn group(&mut self, thread: Option<ThreadSummary>, key: u64) -> usize {
        if thread.is_some() || self.groups.is_empty() {
            self.groups.push(Group {
                thread,
                nested: self.tree.add_root(key),
                overlapping: self.tree.add_root(!key),
                marks: BTreeMap::new(),
                counters: BTreeMap::new(),
                outside: 0,
                covered: 0,
                key,
            });
        }
        self.groups.len() - 1
    }

    /// The sum of `count` over the processes.
    pub(crate) fn sum(&self, count: impl Fn(&ProcessSummary) -> u64) -> u64 {
        self.processes.iter().map(count).fold(0, u64::saturating_add)
    }

    /// The time from the first event to the last, or to the end of what was still open.
    pub(crate) fn wall_time(&self) -> u64 {
        let whole = span_of(&self.processes);
        whole.map_or(0, |(first, last)| u64::try_from(last - first).unwrap_or(u64::MAX))
    }

    /// The time outside a group's nested ranges, if it has any and that is half a percent or more.
    pub(crate) fn noticeable_outside(&self, group: &Group) -> Option<u64> {
        let inside = self.tree.total_under(group.nested);
        (inside > 0 && group.outside > inside / 200).then_some(group.outside)
    }

    pub(crate) fn has_gpu_work(&self) -> bool {
        self.tree.all().any(|node| self.tree[node].times.gpu.is_some())
    }

    /// The names from the outermost range down to `node`.
    pub(crate) fn path(&self, node: NodeId) -> Vec<&str> {
        let mut path: Vec<_> =
            self.tree.lineage(node).map(|label| self.labels.name(label)).collect();
        path.reverse();
        path
    }
}
