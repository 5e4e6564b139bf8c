//! The profile itself.

use std::collections::BTreeMap;

use rangemark_format::keys;

use super::wall::scaled;
use super::{
    Label, Labels, NodeId, Pair, ProcessSummary, Query, Single, Spread, ThreadSummary, Tree,
    Values, Waits, span_of,
};

/// The sums of a trace. All times are in nanoseconds.
///
/// [`rows`](Self::rows) has the ranges, [`findings`](Self::findings) the conclusions, and
/// [`caveats`](Self::caveats) what one must know to trust them.
#[derive(Debug, Default)]
pub struct Profile {
    /// What was asked for.
    pub query: Query,
    /// The names of ranges, marks and counters.
    pub labels: Labels,
    /// The call paths of all groups.
    pub tree: Tree,
    /// One for everything, or one a thread.
    pub groups: Vec<Group>,
    /// How the time of each name is spread over the ranks.
    pub spreads: BTreeMap<Label, Spread>,
    /// The pairs of ranks that exchanged the most, busiest first.
    pub pairs: Vec<Pair>,
    /// How many pairs there are in all.
    pub pair_count: usize,
    /// What the ranks wait for, if there are several of one run and the query is not brief.
    pub waits: Option<Waits>,
    /// The slowest ranges that the query asked for, slowest first.
    pub slowest: Vec<Single>,
    /// The processes, in the order of their files.
    pub processes: Vec<ProcessSummary>,
    /// Whether a file ends before it should.
    pub cut_off: bool,
    /// Whether a trace could not be read, now or when one of the files was merged.
    pub(crate) lacks_traces: bool,
    /// The system time of the run's first event, from which its times count.
    pub(crate) origin: i128,
    /// The steady steps alone, where those differ enough from the whole to be worth reading.
    pub(crate) steady: Option<Box<Profile>>,
    /// The slowest of them, if it stands out.
    pub(crate) slowest_step: Option<Box<Profile>>,
    /// Whether a part of a file could not be read.
    pub(crate) is_damaged: bool,
    /// The recorder's flags for the traces that it knows to be missing.
    pub(crate) missing: u8,
    /// Whether there were more names or call paths than get rows.
    pub(crate) has_lost_names: bool,
    /// Whether rows changed their names in a way that only reading again makes exact.
    pub(crate) needs_recount: bool,
    /// The number of labels and paths after the last [`Self::tidy`].
    pub(crate) tidy_size: (usize, usize),
}

/// The rows of one thread, or of everything.
#[derive(Debug)]
pub struct Group {
    /// Its thread, if the query keeps threads apart.
    pub thread: Option<ThreadSummary>,
    /// The root of the ranges that nest.
    pub nested: NodeId,
    /// The root of the start/end ranges, which may overlap and so have no children.
    pub overlapping: NodeId,
    /// How often each mark came.
    pub marks: BTreeMap<Label, u64>,
    /// The values of each counter.
    pub counters: BTreeMap<Label, Values>,
    /// The time in which a process, or the thread, had no nested range open.
    pub outside: u64,
    /// The time in which it had a nested range open.
    pub(crate) covered: u64,
    /// Tells the groups of a trace apart.
    pub(crate) key: u64,
}

impl Group {
    /// What a row for the time [`outside`](Self::outside) is called.
    pub const OUTSIDE: &str = "(outside these ranges)";
}

impl Profile {
    /// The index of a new group for `thread`, or of the one for everything.
    pub(crate) fn group(&mut self, thread: Option<ThreadSummary>, key: u64) -> usize {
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
    pub fn sum(&self, count: impl Fn(&ProcessSummary) -> u64) -> u64 {
        self.processes.iter().map(count).fold(0, u64::saturating_add)
    }

    /// The time from the first event to the last, or to the end of what was still open.
    pub fn wall_time(&self) -> u64 {
        let whole = span_of(&self.processes);
        whole.map_or(0, |(first, last)| u64::try_from(last - first).unwrap_or(u64::MAX))
    }

    /// The wall time in which a group had a nested range open, and in which it had none.
    pub(crate) fn inside_and_outside(&self, group: &Group) -> [u64; 2] {
        let length = |span: (i128, i128)| u64::try_from(span.1 - span.0).unwrap_or(u64::MAX);
        let (wall, spans) = match group.thread {
            Some(_) => (0, 0),
            None => (self.wall_time(), self.sum(|it| it.span.map_or(0, length))),
        };
        let [inside, outside] = [group.covered, group.outside].map(|it| scaled(it, wall, spans));
        // A row that only some processes have is no part of the mean of all.
        let rows =
            self.tree[group.nested].children.iter().filter_map(|&row| self.tree[row].times.wall());
        let longest = rows.max().unwrap_or(0);
        [inside.max(longest), outside.saturating_sub(longest.saturating_sub(inside))]
    }

    /// What the shares of a group's nested ranges are of.
    pub fn whole(&self, group: &Group) -> Whole {
        let [inside, wall] = self.inside_and_outside(group);
        let is_noticeable = group.covered > 0 && group.outside > group.covered / 200;
        Whole { inside, outside: is_noticeable.then_some(wall) }
    }

    /// Whether any row has calls from other threads whose parent is inferred.
    pub fn has_inferred(&self) -> bool {
        self.tree.all().any(|node| self.tree[node].times.inferred > 0)
    }

    /// Whether any row has work on a GPU.
    pub fn has_gpu_work(&self) -> bool {
        self.tree.all().any(|node| self.tree[node].times.gpu.is_some())
    }

    /// The processes that have a rank, in order of that.
    pub fn rank_times(&self) -> impl Iterator<Item = (u32, &ProcessSummary)> {
        let ranks = self.processes.iter().filter_map(|process| Some((process.rank?, process)));
        let mut ranks: Vec<_> = ranks.collect();
        ranks.sort_by_key(|(rank, _)| *rank);
        ranks.into_iter()
    }

    /// Says that these traces are meant to hold only `rank`, so that the others are no gap.
    pub fn expect_only_rank(&mut self, rank: u32) {
        if self.rank_times().all(|(found, _)| found == rank) {
            for process in &mut self.processes {
                process.metadata.retain(|key, _| key != keys::SIZE && key != keys::MPI_SIZE);
            }
        }
    }

    /// The time of all work on GPUs. Work on several streams at once counts for each.
    pub fn gpu_time(&self) -> u64 {
        let own = self.tree.all().filter_map(|node| self.tree[node].times.gpu);
        own.map(|gpu| gpu.self_time).fold(0, u64::saturating_add)
    }

    /// The names from the outermost range down to `node`.
    pub fn path(&self, node: NodeId) -> Vec<&str> {
        let mut path: Vec<_> =
            self.tree.lineage(node).map(|label| self.labels.name(label)).collect();
        path.reverse();
        path
    }
}

/// The wall time of a [`Group`], which its nested ranges' shares are of.
#[derive(Clone, Copy, Debug)]
pub struct Whole {
    /// The part in which any of them was open.
    pub inside: u64,
    /// The rest, if that is half a percent or more. It then has a row.
    pub outside: Option<u64>,
}

impl Whole {
    /// Both parts together.
    pub fn time(self) -> u64 {
        self.inside.saturating_add(self.outside.unwrap_or(0))
    }
}
