//! Hands a process's totals to [`Sums`], where its timeline has only a part of the run.
//!
//! The totals have a node for each path and thread. They do not say when calls overlapped, so a row
//! whose calls or children may have done so gets no wall time or no self time.

use rangemark_format::Role;
use rangemark_format::calls::captured;
use rangemark_format::totals::{Kind, MOST_LEVELS, Naming};
use rustc_hash::{FxHashMap, FxHashSet};

use super::gpu::{self, Owner};
use super::sums::Sums;
use super::workers::Causes;
use crate::model::{NodeId, Overhead, Share, Single, Times, Values};
use crate::small::{add, add_bytes};
use crate::trace::{Details, Node, Process, Value, family};

struct Walk<'a, 'b> {
    sums: &'a mut Sums<'b>,
    details: &'a mut Details,
    /// A node of each path, but for those that repeat their parent.
    paths: FxHashMap<u64, &'a Node>,
    /// The families of the stacked ranges that cross those of other stacks.
    crossing: FxHashSet<u64>,
    /// The index of each thread, by its id.
    threads: FxHashMap<u32, usize>,
    /// The time of each thread in each row, and in the rows directly under that.
    times: FxHashMap<(usize, NodeId), (u64, u64)>,
    /// The time of each thread in its outermost ranges.
    covered: FxHashMap<usize, u64>,
    /// Until when the ranges that are open lasted.
    end: u64,
}

pub(crate) fn add_totals(
    sums: &mut Sums,
    process: &Process,
    nodes: &[Node],
    details: &mut Details,
    causes: &Causes,
) {
    // A thread gives the first few names of a family rows of their own, and another thread gives them
    // to others. Such a row would have only some of its calls.
    for node in nodes.iter().filter(|node| node.naming == Naming::Folded) {
        sums.profile.labels.folds.add_family(&node.name, &node.domain);
    }
    let is_call = |node: &Node| match node.kind {
        Kind::Poll => !details.is_async(node.origin),
        Kind::Call => details.is_async(node.origin),
        kind => matches!(kind, Kind::Range | Kind::Stacked | Kind::Interval),
    };
    let is_open = |node: &Node| is_call(node) && node.unfinished() > 0;
    let last_event =
        nodes.iter().filter(|node| is_event(node) || is_call(node)).map(|it| it.time).max();
    let ending = &mut sums.ending;
    ending.last_event = last_event.map(|time| i128::from(time) + process.system_offset());
    ending.is_known = process.end().is_some();
    ending.has_open_ranges = nodes.iter().any(is_open);
    let calls = || nodes.iter().filter(|node| node.role == Some(Role::Communication));
    let called = |name| calls().any(|node| node.name.starts_with(name));
    ending.is_in_job = (called("MPI_Init") && !called("MPI_Finalize")) || calls().any(is_open);
    let end = last_event.max(process.end()).unwrap_or(0);

    // For each thread: the times of its first and last events, and how many it had.
    let mut seen = FxHashMap::<u32, (u64, u64, u64)>::default();
    for node in nodes {
        let (first, last, events) = seen.entry(node.tid).or_insert((u64::MAX, 0, 0));
        *first = if node.kind == Kind::Thread { node.time.min(*first) } else { *first };
        add(events, if is_event(node) { node.begun.saturating_add(node.finished) } else { 0 });
        if is_event(node) || is_call(node) {
            *last = (*last).max(if is_open(node) || ending.is_in_job { end } else { node.time });
        }
    }
    let mut seen: Vec<_> = seen.into_iter().collect();
    seen.sort_by_key(|&(tid, (first, ..))| (first, tid));
    let mut threads = FxHashMap::default();
    for (tid, (first, last, events)) in seen {
        let thread = *threads.entry(tid).or_insert(details.thread_with(tid));
        let first = if first == u64::MAX { process.header().start_ns } else { first };
        if events > 0 {
            sums.saw(thread, (first.min(last), last), events);
        }
    }

    let has_path =
        |node: &&Node| !node.is_repeat() && (is_range(node) || node.kind == Kind::Captured);
    let paths = nodes.iter().filter(has_path).map(|node| (node.id, node)).collect();
    let crossing =
        nodes.iter().filter(|it| it.has_crossed).map(|it| family(&it.name, &it.domain)).collect();
    let (times, covered) = Default::default();
    let mut walk = Walk { sums, details, paths, crossing, threads, times, covered, end };
    // The drops of async calls are taken from their polls, so those come first.
    for are_calls in [false, true] {
        let chosen = nodes.iter().filter(|node| (node.kind == Kind::Call) == are_calls);
        chosen.for_each(|node| walk.add(node, causes));
    }
    let length = end.saturating_sub(process.header().start_ns);
    walk.follow_steps(nodes);
    walk.finish(nodes, length);
}

/// How many events `nodes` have counted.
pub(crate) fn events(nodes: &[Node]) -> u64 {
    let counts = nodes.iter().filter(|node| is_event(node)).flat_map(|it| [it.begun, it.finished]);
    counts.fold(0, u64::saturating_add)
}

/// Whether it counts ranges, as a timeline has them.
fn is_range(node: &Node) -> bool {
    matches!(node.kind, Kind::Range | Kind::Poll | Kind::Stacked | Kind::Interval)
}

fn is_event(node: &Node) -> bool {
    is_range(node) || matches!(node.kind, Kind::Mark | Kind::Counter)
}

impl<'a> Walk<'a, '_> {
    /// The ranges of the path `id`, from the outside in. It starts at the root, or below a range of
    /// another copy whose file is not among those given.
    fn lineage(&self, id: u64) -> Vec<&'a Node> {
        let above = |node: &&'a Node| self.paths.get(&node.parent).copied();
        let path = std::iter::successors(self.paths.get(&id).copied(), above);
        let mut path: Vec<_> = path.take(2 * MOST_LEVELS).collect();
        path.reverse();
        path
    }

    /// The same without any wait for the GPU. That is a range too, but no work is for it.
    fn launching(&self, id: u64) -> Vec<&'a Node> {
        let mut path = self.lineage(id);
        path.retain(|range| range.role != Some(Role::DeviceWait));
        path
    }

    /// The row of the last range of `path` among those of `thread`, and that of its parent. Stacked
    /// ranges that cross others lie apart, with those of their own domain, as in the timeline.
    fn rows(&mut self, path: &[&Node], thread: usize) -> (Option<NodeId>, Option<NodeId>) {
        let (mut parent, mut rows) = (None, (None, None));
        let mut stacks = FxHashMap::<&str, (Option<NodeId>, bool)>::default();
        for node in path {
            let below = (node.kind == Kind::Stacked).then(|| stacks.get(&*node.domain).copied());
            let is_apart = below.is_some_and(|below| {
                below.is_some_and(|it| it.1)
                    || self.crossing.contains(&family(&node.name, &node.domain))
            });
            let above = if is_apart { below.flatten().and_then(|it| it.0) } else { parent };
            rows = (self.sums.enter(thread, above, node.named()), above);
            parent = if is_apart { parent } else { rows.0 };
            if below.is_some() {
                stacks.insert(&node.domain, (rows.0, is_apart));
            }
        }
        rows
    }

    fn add(&mut self, node: &'a Node, causes: &Causes) {
        let (thread, is_async) = (self.threads[&node.tid], self.details.is_async(node.origin));
        // The totals do not say which range a mark or a counter was in.
        let is_wanted = self.sums.query.under.is_none();
        if is_event(node) {
            let time = node.begun.saturating_mul(Overhead::RANGE_NS);
            self.sums.overhead.add(thread, (&node.name, &node.domain, None), time);
        }
        match node.kind {
            Kind::Call if !is_async => {}
            Kind::Range | Kind::Stacked | Kind::Poll | Kind::Call => {
                self.add_nested(node, thread, is_async);
            }
            Kind::Interval if self.sums.query.admits(node.named()) => {
                let row = self.sums.enter_overlapping(thread, node.named());
                let time = self.time(node);
                let times = self.add_calls(node, row, thread, time);
                times.wall.is_estimate |= times.count > 1;
                add(&mut self.times.entry((thread, row)).or_default().0, time);
            }
            Kind::Mark if is_wanted => self.sums.add_marks(thread, node.named(), node.begun),
            Kind::Counter if is_wanted => {
                let [sum, min, max, last] =
                    [node.sum, node.min, node.max, node.extra].map(f64::from_bits);
                let values =
                    Values { count: node.begun, min, max, last, last_time: node.time, sum };
                self.sums.add_values(thread, node.named(), &values);
            }
            Kind::DeviceWork | Kind::InferredWork => self.add_work(node, thread, causes),
            _ => {}
        }
    }

    fn add_nested(&mut self, node: &'a Node, thread: usize, is_async: bool) {
        let path = [self.lineage(node.parent), vec![node]].concat();
        let (Some(row), above) = self.rows(&path, thread) else { return };
        let time = self.time(node);
        let total = if above == Some(row) { 0 } else { time };
        if node.kind == Kind::Poll && is_async {
            return self.sums.profile.tree[row].times.add_polls(node.begun, total);
        }
        let times = self.add_calls(node, row, thread, total);
        // Threads that share their nodes may have run at once.
        times.wall.is_estimate |= (is_async || node.tid == 0) && times.count > 1;
        if is_async {
            let polls = times.polls.get_or_insert_default();
            polls.count = polls.count.saturating_sub(node.amount.unwrap_or(0));
            above.inspect(|&above| self.sums.profile.tree[above].times.lacks_self = true);
        }
        add(&mut self.times.entry((thread, row)).or_default().0, time);
        match above {
            Some(above) => add(&mut self.times.entry((thread, above)).or_default().1, time),
            None => add(self.covered.entry(thread).or_default(), time),
        }
    }

    fn add_work(&mut self, node: &Node, mut thread: usize, causes: &Causes) {
        let mut path = self.launching(node.parent);
        let graph = path.pop_if(|last| last.kind == Kind::Captured);
        let mut is_inferred = node.kind == Kind::InferredWork;
        let launcher = is_inferred.then(|| self.details.thread_with(node.origin));
        if let Some(launcher) = launcher.filter(|launcher| causes.background.contains(launcher)) {
            (path, thread, is_inferred) = (Vec::new(), launcher, false);
        }
        self.sums.may_lack_parents |= is_inferred;
        let mut row = match path.is_empty() {
            true => Owner::outside(graph.unwrap_or(node).parent, thread, self.sums).node,
            false => self.rows(&path, thread).0,
        };
        if let Some(graph) = graph {
            let [open, around] =
                [graph.extra, graph.amount.unwrap_or(0)].map(|id| self.launching(id));
            let is_inside = |it: &&Node| {
                path.iter().any(|own| (&own.name, &own.domain) == (&it.name, &it.domain))
            };
            for range in captured(&open, around.len(), is_inside) {
                row = self.sums.enter(thread, row, range.named());
            }
        }
        row.inspect(|&row| gpu::add_summed(self.sums, row, node, is_inferred));
    }

    /// Works out the self time and the wall time of each row, in a process that ran for `length`.
    fn finish(mut self, nodes: &[Node], length: u64) {
        let mut threads_of_row = FxHashMap::<NodeId, usize>::default();
        let mut rest = FxHashMap::<NodeId, (u64, u64)>::default();
        for (&(thread, row), &(time, inner)) in &self.times {
            let times =
                self.sums.add(thread, row, 0, Share { total: 0, own: time.saturating_sub(inner) });
            let threads = threads_of_row.entry(row).or_default();
            *threads += usize::from(time > 0);
            times.wall.is_estimate |= *threads > 1;
            times.wall.sum =
                times.total.min(if times.wall.is_estimate { length } else { u64::MAX });
            let sums = rest.entry(row).or_default();
            *sums = (sums.0.saturating_add(time), sums.1.saturating_add(inner));
        }
        // An async call's children may be on any thread.
        for (row, (time, inner)) in rest {
            self.sums.profile.tree[row].times.self_time = time.saturating_sub(inner);
        }
        for entered in nodes.iter().filter(|node| node.kind == Kind::Entered) {
            let path = self.lineage(entered.parent);
            for thread in Vec::from_iter(self.threads.values().copied()) {
                let row = self.rows(&path, thread).0;
                row.inspect(|&row| self.sums.profile.tree[row].times.lacks_self = true);
            }
        }
        let tree = &mut self.sums.profile.tree;
        tree.may_overlap |=
            self.covered.len() > 1 || tree.all().any(|row| tree[row].times.lacks_self);

        let is_root =
            |it: &&Node| !self.paths.contains_key(&it.parent) && it.role != Some(Role::DeviceWait);
        let is_sync = |it: &&Node| {
            is_range(it) && it.kind != Kind::Interval && !self.details.is_async(it.origin)
        };
        let roots: FxHashSet<_> =
            nodes.iter().filter(is_root).filter(is_sync).map(|it| (it.tid, it.id)).collect();
        let differ = |part: fn(&(u32, u64)) -> u64| {
            roots.iter().map(part).min() != roots.iter().map(part).max()
        };
        self.sums.may_lack_parents |= differ(|root| root.0.into()) && differ(|root| root.1);

        // How far the threads' ranges overlap is not known, so the busiest stands for all.
        let mut busiest = FxHashMap::<usize, (usize, u64)>::default();
        for (thread, time) in self.covered {
            let most = busiest.entry(self.sums.group_of(thread)).or_insert((thread, 0));
            most.1 = most.1.max(time.min(length));
        }
        busiest.into_values().for_each(|(thread, time)| self.sums.cover(thread, time));
    }

    /// The time in a node's ranges, with the open ones until the end.
    fn time(&self, node: &Node) -> u64 {
        let is_pushed = matches!(node.kind, Kind::Range | Kind::Poll);
        let open = if is_pushed { node.unfinished().min(1) } else { node.unfinished() };
        let time = open.wrapping_mul(self.end).wrapping_sub(node.extra);
        // A kill between two stores can leave one start too many in the sum, or one too few.
        let is_sound = open > 0 && time / open < self.end;
        node.sum.saturating_add(if is_sound { time } else { 0 })
    }

    fn add_calls(&mut self, node: &Node, row: NodeId, thread: usize, total: u64) -> &mut Times {
        let times =
            self.sums.add(thread, row, node.begun.max(node.finished), Share { total, own: 0 });
        add(&mut times.unfinished, node.unfinished());
        add(&mut times.unfinished_total, total.saturating_sub(node.sum));
        add_bytes(&mut times.bytes, node.amount.filter(|_| node.role == Some(Role::Communication)));
        if node.finished > 0 {
            times.finished.add_node(node);
        }
        self.add_slowest(node, row, thread);
        &mut self.sums.profile.tree[row].times
    }

    /// Adds the slowest call of `node` to those of the timeline, which may have it already.
    fn add_slowest(&mut self, node: &Node, row: NodeId, thread: usize) {
        let Some((start, duration, event)) =
            node.details.slowest.as_ref().filter(|_| self.sums.query.slowest > 0)
        else {
            return;
        };
        let profile = &mut self.sums.profile;
        let known =
            profile.slowest.iter().position(|it| (it.start, it.duration) == (*start, *duration));
        let place = known.unwrap_or_else(|| {
            let name = event.name.clone().unwrap_or_else(|| node.name.clone());
            let mut path: Vec<_> = profile.path(row).into_iter().map(String::from).collect();
            path.last_mut().into_iter().for_each(|last| last.clone_from(&name));
            let (start, duration, domain) = (*start, *duration, node.domain.clone());
            let payload = event.payload().and_then(Value::of).map(Into::into);
            profile.slowest.push(Single {
                name,
                domain,
                path,
                start,
                duration,
                payload,
                thread,
                ..Single::default()
            });
            profile.slowest.len() - 1
        });
        let single = &mut profile.slowest[place];
        let timeline = std::mem::take(&mut single.fields);
        single.set_fields(
            event.annotations.iter().filter_map(|it| it.key.as_deref().zip(Value::of(it))),
        );
        // The timeline has the longer texts.
        single.fields.retain(|(key, _)| timeline.iter().all(|(known, _)| known != key));
        single.fields.extend(timeline);
    }

    /// Tells the series what is known of the calls of the ranges that may be steps.
    fn follow_steps(&mut self, nodes: &[Node]) {
        let is_call = |it: &&Node| {
            matches!(it.kind, Kind::Range | Kind::Poll) && !self.details.is_async(it.origin)
        };
        let mut ranges: Vec<_> =
            nodes.iter().filter(is_call).filter(|it| it.finished > 0 && !it.is_repeat()).collect();
        // Parents come first, and then the names of one family in the order of their calls.
        let first_end = |node: &Node| node.details.series.first().map_or(node.time, |call| call[1]);
        ranges.sort_by_cached_key(|node| (self.lineage(node.parent).len(), first_end(node)));
        for node in ranges {
            let (thread, path, query) =
                (self.threads[&node.tid], self.lineage(node.parent), self.sums.query);
            let repeats = &mut self.sums.repeats;
            let begin = |around, node: &Node| {
                Some(repeats.begin(
                    thread,
                    around,
                    (|| node.named(), node.named().role, family(&node.name, &node.domain)),
                    query,
                ))
            };
            let followed = path.into_iter().chain([node]).fold(None, begin).unwrap_or_default();
            // While a range is open, the time of its node is that of its start, which is near enough.
            let calls =
                node.details.series.iter().copied().chain([[node.finished, node.time, node.sum]]);
            let mut before = (0, 0);
            for [number, end, sum] in calls {
                if number > before.0 && sum >= before.1 {
                    self.sums.repeats.end(
                        followed,
                        number - before.0,
                        (end, sum - before.1),
                        query,
                    );
                    before = (number, sum);
                }
            }
        }
    }
}
