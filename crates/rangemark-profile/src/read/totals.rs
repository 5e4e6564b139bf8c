//! Hands a process's totals to [`Sums`], where its timeline has only a part of the run.

use rangemark_format::Role;
use rangemark_format::totals::Kind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::gpu;
use super::sums::Sums;
use crate::model::stats::{add, add_bytes};
use crate::model::{NodeId, Share, Values};
use crate::trace::{Details, Node, Process};

struct Walk<'a, 'b> {
    sums: &'a mut Sums<'b>,
    children: FxHashMap<u64, Vec<&'a Node>>,
    /// The thread of each path that has been walked, and its row.
    places: FxHashMap<u64, (usize, Option<NodeId>)>,
    /// Until when the ranges that are open lasted.
    end: u64,
}

/// What is known of a thread once its tree has been walked.
#[derive(Default)]
struct Seen {
    events: u64,
    /// The time of its latest event, or the end of what it has open.
    last: u64,
    /// The time in its outermost ranges.
    covered: u64,
}

pub(crate) fn add_totals(
    sums: &mut Sums,
    process: &Process,
    nodes: &[Node],
    details: &mut Details,
) {
    let last_event = nodes.iter().filter(|node| is_event(node)).map(|node| node.time).max();
    let ending = &mut sums.ending;
    ending.last_event = last_event.map(|time| i128::from(time) + process.system_offset());
    ending.is_known = process.end().is_some();
    ending.has_open_ranges = nodes.iter().any(|node| is_range(node) && node.unfinished() > 0);
    let calls = || nodes.iter().filter(|node| node.role == Some(Role::Communication));
    let called = |name| calls().any(|node| node.name.starts_with(name));
    ending.is_in_job = (called("MPI_Init") && !called("MPI_Finalize"))
        || calls().any(|node| is_range(node) && node.unfinished() > 0);

    let mut children = FxHashMap::<_, Vec<_>>::default();
    nodes.iter().for_each(|node| children.entry(node.parent).or_default().push(node));
    let mut roots = FxHashMap::<u64, (u32, u64)>::default();
    for root in nodes.iter().filter(|node| node.kind == Kind::Thread) {
        let (_, first) = roots.entry(root.id).or_insert((root.extra as u32, root.time));
        *first = root.time.min(*first);
    }
    // These are in no range, or in one of another copy whose file is not among those given.
    let ids: FxHashSet<_> = nodes.iter().filter(|node| !node.is_repeat()).map(|it| it.id).collect();
    for orphan in nodes.iter().filter(|node| node.parent != 0 && !ids.contains(&node.parent)) {
        roots.entry(orphan.parent).or_insert((0, process.header().start_ns));
    }
    let mut roots: Vec<_> = roots.into_iter().collect();
    roots.sort_by_key(|&(id, (_, first))| (first, id));

    let end = last_event.max(process.end()).unwrap_or(0);
    let mut walk = Walk { sums, children, places: FxHashMap::default(), end };
    let mut covered = FxHashMap::<usize, (usize, u64)>::default();
    for (root, (tid, first)) in roots {
        let thread = details.thread_with(tid);
        let seen = walk.tree(root, thread);
        if seen.events > 0 {
            let last = if walk.sums.ending.is_in_job { seen.last.max(end) } else { seen.last };
            walk.sums.saw(thread, (first.min(last), last), seen.events);
            // How far the threads' ranges overlap is not known, so the busiest stands for all.
            let most = covered.entry(walk.sums.group_of(thread)).or_insert((thread, 0));
            most.1 = most.1.max(seen.covered);
        }
    }
    covered.into_values().for_each(|(thread, time)| walk.sums.cover(thread, time));
    walk.add_works(nodes);
}

fn is_range(node: &Node) -> bool {
    matches!(node.kind, Kind::Range | Kind::Stacked | Kind::Interval)
}

fn is_event(node: &Node) -> bool {
    is_range(node) || matches!(node.kind, Kind::Mark | Kind::Counter)
}

fn is_work(node: &Node) -> bool {
    matches!(node.kind, Kind::DeviceWork | Kind::InferredWork)
}

impl Walk<'_, '_> {
    /// Adds all that is under `root`, which is that of `thread`.
    fn tree(&mut self, root: u64, thread: usize) -> Seen {
        let mut seen = Seen::default();
        // Each path with its row, and the time in it. Several writers may have a node for it.
        let mut paths = vec![(root, None::<NodeId>, 0_u64)];
        while let Some((path, row, mut own)) = paths.pop() {
            self.places.insert(path, (thread, row));
            let mut inside = FxHashMap::<u64, (Option<NodeId>, u64)>::default();
            for node in self.children.remove(&path).unwrap_or_default() {
                if is_event(node) {
                    add(&mut seen.events, node.begun.saturating_add(node.finished));
                    let is_open = is_range(node) && node.unfinished() > 0;
                    seen.last = seen.last.max(if is_open { self.end } else { node.time });
                }
                if let Some((child, time)) = self.add(node, row, thread) {
                    add(&mut inside.entry(node.id).or_insert((child, 0)).1, time);
                    own = own.saturating_sub(time);
                    add(&mut seen.covered, if row.is_none() && child.is_some() { time } else { 0 });
                }
            }
            row.inspect(|&row| _ = self.sums.add(thread, row, 0, Share { total: 0, own }));
            paths.extend(inside.into_iter().map(|(path, (row, time))| (path, row, time)));
        }
        seen
    }

    /// Adds `node`, whose parent has `row`. If ranges may be inside it, this gives its own row and
    /// its time, of which the caller then finds the part that is in none of those.
    fn add(
        &mut self,
        node: &Node,
        row: Option<NodeId>,
        thread: usize,
    ) -> Option<(Option<NodeId>, u64)> {
        // The totals do not say which range a mark or a counter was in.
        let is_wanted = self.sums.query.under.is_none();
        match node.kind {
            Kind::Range | Kind::Stacked if node.is_repeat() => {
                self.add_ranges(node, row?, thread, Share::default());
            }
            Kind::Range | Kind::Stacked => {
                let (own_row, time) = (self.sums.enter(thread, row, node.named()), self.time(node));
                let total = if own_row == row { 0 } else { time };
                own_row.inspect(|&own| self.add_ranges(node, own, thread, Share { total, own: 0 }));
                return Some((own_row, time));
            }
            Kind::Interval if self.sums.query.admits(node.named()) => {
                let (row, total) =
                    (self.sums.enter_overlapping(thread, node.named()), self.time(node));
                self.add_ranges(node, row, thread, Share { total, own: total });
            }
            Kind::Mark if is_wanted => self.sums.add_marks(thread, node.named(), node.begun),
            Kind::Counter if is_wanted => {
                let [sum, min, max, last] =
                    [node.sum, node.min, node.max, node.extra].map(f64::from_bits);
                let values =
                    Values { count: node.begun, min, max, last, last_time: node.time, sum };
                self.sums.add_values(thread, node.named(), &values);
            }
            _ => {}
        }
        None
    }

    /// Adds the GPU's work. That comes last, since it may count for ranges of several stacks.
    fn add_works(&mut self, nodes: &[Node]) {
        let links = nodes.iter().filter(|node| node.kind == Kind::AlsoInside);
        let links: FxHashMap<_, _> = links.map(|link| (link.id, link)).collect();
        for work in nodes.iter().filter(|node| is_work(node)) {
            // Each link on the way up adds a path. A launch has at most three, the first at the top.
            let mut paths = vec![work.parent];
            while let Some(link) = links.get(&paths[0]).filter(|_| paths.len() < 3) {
                paths.splice(..1, [link.parent, link.extra]);
            }
            let Some(&(thread, _)) = self.places.get(&paths[0]) else { continue };
            let rows: Vec<_> = paths.iter().filter_map(|path| self.places.get(path)?.1).collect();
            gpu::add_summed(self.sums, thread, &rows, work);
        }
    }

    /// The time in a node's ranges, with the open ones until the end.
    fn time(&self, node: &Node) -> u64 {
        let open =
            if node.kind == Kind::Range { node.unfinished().min(1) } else { node.unfinished() };
        let time = open.wrapping_mul(self.end).wrapping_sub(node.extra);
        // A kill between two stores can leave one start too many in the sum, or one too few.
        let is_sound = open > 0 && time / open < self.end;
        node.sum.saturating_add(if is_sound { time } else { 0 })
    }

    fn add_ranges(&mut self, node: &Node, row: NodeId, thread: usize, share: Share) {
        let times = self.sums.add(thread, row, node.begun.max(node.finished), share);
        add(&mut times.unfinished, node.unfinished());
        add(&mut times.unfinished_total, share.total.saturating_sub(node.sum));
        add_bytes(&mut times.bytes, node.amount.filter(|_| node.role == Some(Role::Communication)));
        if node.finished > 0 {
            times.finished.include(node.finished, node.sum, node.min, node.max);
        }
    }
}
