//! Builds the profile of one process, from single ranges or from rows that come ready summed.
//!
//! Either way: say with [`Sums::saw`] that a thread was active, walk down its call paths with
//! [`Sums::enter`], and [`Sums::add`] to them. Then [`Sums::finish`].

use rangemark_format::{Loss, Role};
use rustc_hash::FxHashMap;

use super::series::Repeats;
use super::{slowest, steps};
use crate::model::{
    Ending, GpuUse, Group, Grouping, Label, Moves, NodeId, Overhead, ProcessSummary, Profile,
    Query, RankTime, Share, Spread, ThreadSummary, Timeline, Times, Values,
};
use crate::small::{add, grown, hash};
use crate::trace::{Cause, Details, Named, Process};

/// Why a capture has lost events. The recorder gave no cause, since it only went round.
const OVERFULL: &str = "the window did not fit in RANGEMARK_TRACE_LIMIT";

pub(crate) struct Sums<'a> {
    pub(crate) profile: Profile,
    pub(crate) query: &'a Query,
    /// Whether the rows count every event. By default they do if the timeline has them all.
    pub(crate) has_whole_totals: bool,
    pub(crate) has_whole_timeline: bool,
    /// The events that the rows are known to lack.
    pub(crate) uncounted_events: u64,
    pub(crate) may_lack_parents: bool,
    pub(crate) ending: Ending,
    pub(crate) gpu: GpuUse,
    pub(super) repeats: Repeats,
    pub(crate) overhead: Overhead,
    /// By the index into [`Details::threads`].
    threads: Vec<Thread>,
    process_key: u64,
}

#[derive(Debug, Default)]
struct Thread {
    group: Option<usize>,
    events: u64,
    span: Option<(u64, u64)>,
    /// Its part of each row.
    shares: FxHashMap<NodeId, Share>,
}

impl<'a> Sums<'a> {
    pub(crate) fn new(mut profile: Profile, query: &'a Query, process: &Process) -> Self {
        if query.grouping == Grouping::Together {
            profile.group(None, 0);
        }
        let is_whole = process.has_whole_timeline();
        Self {
            profile,
            query,
            has_whole_totals: is_whole,
            has_whole_timeline: is_whole,
            uncounted_events: process.dropped_events(),
            may_lack_parents: false,
            ending: Ending { was_running: process.was_running(), ..Ending::default() },
            gpu: GpuUse::default(),
            repeats: Repeats::default(),
            overhead: Overhead::default(),
            threads: Vec::new(),
            process_key: hash(process.header().key()),
        }
    }

    #[inline]
    fn thread(&mut self, thread: usize) -> &mut Thread {
        grown(&mut self.threads, thread)
    }

    /// The index of the group that has the thread's rows.
    #[inline]
    pub(crate) fn group_of(&mut self, thread: usize) -> usize {
        if self.query.grouping == Grouping::Together {
            return 0;
        }
        self.thread(thread).group.unwrap_or_else(|| {
            let unnamed = ThreadSummary { process: 0, tid: 0, name: String::new() };
            let group = self.profile.group(Some(unnamed), hash((self.process_key, thread)));
            *self.threads[thread].group.insert(group)
        })
    }

    #[inline]
    fn group(&mut self, thread: usize) -> &mut Group {
        let group = self.group_of(thread);
        &mut self.profile.groups[group]
    }

    /// Notes that the thread was there from `first` to `last`, and made this many events.
    #[inline]
    pub(crate) fn saw(&mut self, thread: usize, (first, last): (u64, u64), events: u64) {
        let thread = self.thread(thread);
        add(&mut thread.events, events);
        thread.span = Some(join(thread.span.unwrap_or((first, last)), (first, last)));
    }

    /// How many events the threads have made.
    pub(crate) fn events(&self) -> u64 {
        self.threads.iter().map(|thread| thread.events).fold(0, u64::saturating_add)
    }

    /// Notes time in which the thread's group had a nested range open. The rest is outside.
    #[inline]
    pub(crate) fn cover(&mut self, thread: usize, time: u64) {
        add(&mut self.group(thread).covered, time);
    }

    /// The row of a nested range inside `parent`, or `None` if the query leaves it out. `parent`
    /// is `None` for an outermost range, and inside one that was left out.
    ///
    /// The row is `parent` itself for a range directly inside another of its name, and past the
    /// depth limit. Its time is then in the row's total already, and must not be added again.
    #[inline]
    pub(crate) fn enter(
        &mut self,
        thread: usize,
        parent: Option<NodeId>,
        named: Named,
    ) -> Option<NodeId> {
        let label = self.profile.labels.of(named);
        self.enter_labelled(thread, parent, || named, label)
    }

    /// Like [`enter`](Self::enter), for a name whose `label` is known.
    #[inline(always)]
    pub(crate) fn enter_labelled<'n>(
        &mut self,
        thread: usize,
        parent: Option<NodeId>,
        named: impl FnOnce() -> Named<'n>,
        label: Label,
    ) -> Option<NodeId> {
        let parent =
            parent.or_else(|| self.query.admits(named()).then(|| self.group(thread).nested))?;
        Some(self.profile.tree.child(parent, label, &self.profile.labels))
    }

    /// The row that has the path of `node` among the rows of `thread`.
    pub(crate) fn row_of(&mut self, thread: usize, node: NodeId) -> NodeId {
        if self.query.grouping == Grouping::Together {
            return node;
        }
        let root = self.group(thread).nested;
        let Profile { tree, labels, .. } = &mut self.profile;
        let path: Vec<_> = tree.lineage(node).collect();
        path.into_iter().rfold(root, |parent, label| tree.child(parent, label, labels))
    }

    /// The row of a start/end range.
    pub(crate) fn enter_overlapping(&mut self, thread: usize, named: Named) -> NodeId {
        let root = self.group(thread).overlapping;
        let label = self.profile.labels.of(named);
        self.profile.tree.child(root, label, &self.profile.labels)
    }

    /// Adds `count` ranges of a thread to a row, and gives the row for their durations and bytes.
    #[inline]
    pub(crate) fn add(
        &mut self,
        thread: usize,
        node: NodeId,
        count: u64,
        time: Share,
    ) -> &mut Times {
        self.thread(thread).shares.entry(node).or_default().add(time);
        let times = &mut self.profile.tree[node].times;
        add(&mut times.count, count);
        add(&mut times.total, time.total);
        add(&mut times.self_time, time.own);
        times
    }

    pub(crate) fn add_marks(&mut self, thread: usize, named: Named, count: u64) {
        let label = self.profile.labels.of(named);
        add(self.group(thread).marks.entry(label).or_default(), count);
    }

    pub(crate) fn add_values(&mut self, thread: usize, named: Named, values: &Values) {
        let label = self.profile.labels.of(named);
        self.group(thread).counters.entry(label).or_default().merge(values);
    }

    /// Gets back within the limits. Of the nodes given out so far, only `open` stay valid.
    pub(crate) fn tidy(&mut self, open: &mut [&mut NodeId]) -> Moves {
        let moves = self.profile.tidy(self.query.fold, open);
        for thread in &mut self.threads {
            for (node, share) in std::mem::take(&mut thread.shares) {
                if let Some(node) = moves.nodes[node.index()] {
                    thread.shares.entry(node).or_default().add(share);
                }
            }
        }
        moves
    }

    fn forget_estimated_polls(&mut self) {
        let Profile { tree, labels, .. } = &mut self.profile;
        for node in tree.all() {
            let is_estimate = labels.role(tree[node].label) == Some(Role::Unwatched);
            tree[node].times.polls.take_if(|_| is_estimate);
        }
    }

    /// Tells each row how its time is spread over the threads, and gives each thread's part of each name.
    fn spread_over_threads(&mut self) -> Vec<FxHashMap<Label, Share>> {
        let by_name = |thread: &Thread| {
            let mut names = FxHashMap::<Label, Share>::default();
            for (&node, &share) in &thread.shares {
                let node = &mut self.profile.tree[node];
                let (count, busiest) = node.times.threads;
                node.times.threads = (count + u64::from(share.total > 0), busiest.max(share.total));
                let total = if node.outermost { share.total } else { 0 };
                names.entry(node.label).or_default().add(Share { total, ..share });
            }
            names
        };
        self.threads.iter().map(by_name).collect()
    }

    /// The profile, of a run whose times count from the system time `origin`.
    pub(crate) fn finish(mut self, process: &Process, details: Details, origin: i128) -> Profile {
        self.tidy(&mut []);
        self.forget_estimated_polls();
        let (shares, events) = (self.spread_over_threads(), self.events());
        let Self { mut profile, threads, query, .. } = self;
        let span = threads.iter().filter_map(|thread| thread.span).reduce(join);
        let length = |span: Option<(u64, u64)>| span.map_or(0, |(first, last)| last - first);
        // Under a name, all that there is to look at is the time inside it.
        let find_outside = |group: &mut Group, span| match query.under {
            Some(_) => {}
            None => group.outside = length(span).saturating_sub(group.covered),
        };
        if query.grouping == Grouping::Together {
            find_outside(&mut profile.groups[0], span);
        }
        for (thread, described) in threads.iter().zip(&details.threads) {
            let Some(group) = thread.group.map(|group| &mut profile.groups[group]) else {
                continue;
            };
            let name = described.name.text.clone();
            group.thread = Some(ThreadSummary { process: 0, tid: described.tid, name });
            find_outside(group, thread.span);
        }

        let (header, rank) = (process.header(), details.rank().filter(|_| !process.is_helper));
        let shares: Vec<_> = shares.iter().collect();
        let covered = profile.groups.iter().map(|group| group.covered).max().unwrap_or(0);
        let wall = if query.under.is_some() { covered } else { length(span) };
        let time = RankTime::new(wall, &shares, &profile.labels);
        if let Some(rank) = rank {
            let roots = profile.groups.iter().flat_map(|group| [group.nested, group.overlapping]);
            profile.spreads = Spread::of_rank(rank, profile.tree.by_name(roots), &shares);
            profile.pairs.iter_mut().for_each(|pair| pair.from = rank);
        } else {
            profile.pairs.clear();
        }
        let system_time = |time| i128::from(time) + process.system_offset();
        slowest::keep(&mut profile.slowest, query.slowest);
        slowest::place(&mut profile.slowest, &details, process.system_offset() - origin);
        let steps = steps::find(
            &self.repeats.finish(query),
            span.unwrap_or_default(),
            profile.has_gpu_work(),
        );
        let timeline = Timeline::of(process, &details);
        let is_overfull = header.excerpt.is_some() && process.dropped_events() > 0;
        profile.processes.push(ProcessSummary {
            name: details.name.text,
            program: header.program.clone(),
            pid: header.pid,
            host: header.host.clone(),
            file: process.sources[0].file.path.clone(),
            given_path: process.sources[0].file.given.to_path_buf(),
            rank,
            threads: threads.iter().filter(|thread| thread.span.is_some()).count() as u64,
            events,
            dropped_events: process.dropped_events(),
            uncounted_events: self.uncounted_events,
            timeline,
            drop_cause: details.drop_cause.or_else(|| {
                is_overfull
                    .then(|| Cause { loss: Loss::SizeLimit, detail: Some(OVERFULL.to_owned()) })
            }),
            metadata: details.metadata,
            has_whole_totals: self.has_whole_totals,
            has_whole_timeline: self.has_whole_timeline,
            may_lack_parents: self.may_lack_parents,
            was_on_standby: header.is_on_standby,
            ending: self.ending,
            start: process.start(),
            span: span.map(|(first, last)| (system_time(first), system_time(last))),
            time,
            gpu: self.gpu,
            steps,
            overhead: if header.is_imported { Overhead::default() } else { self.overhead },
            system_offset: process.system_offset(),
        });
        profile
    }
}

/// The shortest stretch that holds both.
#[inline]
fn join(one: (u64, u64), other: (u64, u64)) -> (u64, u64) {
    (one.0.min(other.0), one.1.max(other.1))
}
