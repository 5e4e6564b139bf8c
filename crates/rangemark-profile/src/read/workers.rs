//! Infers which threads work for which ranges, where the program does not say.
//!
//! A *worker's* outermost calls, or its launches, begin and end inside the calls of a range on another
//! thread, its *master*, while that thread waits or does the same work. A background thread pays no
//! heed to where the master's ranges begin and end. One reading of a process gathers the [`Evidence`],
//! and the next applies the [`Causes`] that follow from it. Names count by their families.

use rangemark_format::Role;
use rustc_hash::{FxHashMap, FxHashSet};

use super::stack::{Frame, Stack, What};
use crate::small::grown;

/// How many threads are weighed as the master of one.
const MOST_MASTERS: usize = 4;
/// How many names are kept in each table of a thread.
const MOST_NAMES: usize = 256;
/// One call in this many may cross its parent's edge, as a straggler does.
const CALLS_A_CROSSING: u64 = 20;
/// While the master does other work, it takes this many calls of a parent to rule chance out.
const REPEATS: u64 = 3;
/// A worker is busy for at least one part in this many of its parent's time. A heartbeat is not.
const LEAST_PART: u64 = 10;

/// What is inferred of one process.
#[derive(Debug, Default)]
pub(crate) struct Causes {
    /// For each worker: its master, and the names there that it works for.
    workers: FxHashMap<usize, (usize, FxHashSet<u64>)>,
    /// The threads that have shown that they work for no other.
    pub(crate) background: FxHashSet<usize>,
    /// The stacked ranges that cross those of other stacks.
    pub(crate) crossing: FxHashSet<u64>,
}

impl Causes {
    /// Whether applying them gives the same rows as applying the `other` ones.
    pub(crate) fn act_like(&self, other: &Self) -> bool {
        (&self.workers, &self.crossing) == (&other.workers, &other.crossing)
    }

    pub(crate) fn masters(&self) -> FxHashMap<usize, usize> {
        self.workers.iter().map(|(&worker, &(master, _))| (worker, master)).collect()
    }

    /// The master of `thread`, and its range that `thread` works for now.
    pub(crate) fn parent<'a>(
        &self,
        thread: usize,
        stacks: &'a [Stack],
    ) -> Option<(usize, &'a Frame)> {
        let (master, names) = self.workers.get(&thread)?;
        let frames = &stacks.get(*master)?.frames;
        Some((*master, frames.iter().rfind(|frame| names.contains(&frame.family))?))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Evidence {
    threads: Vec<Thread>,
    /// The threads that are in a call of their own, in the order in which those began.
    busy: Vec<usize>,
    pub(crate) crossing: FxHashSet<u64>,
    /// Whether several threads were ever in a call at once.
    pub(crate) has_overlap: bool,
}

#[derive(Debug, Default)]
struct Thread {
    /// The names of its outermost calls.
    roots: FxHashSet<u64>,
    /// The names of its other calls. A thread that is in one of those is a peer, and no master.
    inner: FxHashSet<u64>,
    /// For each depth: the name and the end of the last call there.
    ended: Vec<(u64, u64)>,
    /// When a range of its last began or ended.
    last_edge: u64,
    /// How many calls have begun, of each name that another thread has launched in.
    calls: FxHashMap<u64, u64>,
    masters: Vec<Master>,
}

/// What speaks for one thread being the master of another.
#[derive(Debug, Default)]
struct Master {
    thread: usize,
    /// By the name of the innermost call that held a whole call of the worker's.
    parents: FxHashMap<u64, Held>,
    /// How often the worker's calls crossed an edge, by the names of that parent and of the call crossed.
    crossings: FxHashMap<(Option<u64>, u64), u64>,
    /// By the name of the innermost call at a launch.
    launches: FxHashMap<u64, Launched>,
    last_launch: Option<u64>,
    /// The pauses between launches within one call, and across an edge: how many, and the sum of their
    /// logarithms.
    pauses: [(u64, u64); 2],
}

#[derive(Debug, Default)]
struct Held {
    /// How many of the parent's calls held any of the worker's, and how many those were.
    calls: u64,
    held: u64,
    /// The start of the last of the parent's, and the end of the last of the worker's.
    last: (u64, u64),
    busy: u64,
    /// The time in those calls up to the worker's last end, and the part of it since its first start.
    elapsed: u64,
    active: u64,
}

#[derive(Debug, Default)]
struct Launched {
    /// How many calls had a launch, and the start of the last.
    hits: u64,
    last_start: u64,
    /// The master's count of these calls at the first launch, and at the last.
    counts: (u64, u64),
}

impl Evidence {
    /// `thread` has added the innermost frame of `stack`.
    #[inline]
    pub(crate) fn began(&mut self, thread: usize, stack: &Stack, is_root: bool) {
        let Some(frame) = stack.frames.last().filter(|it| it.role != Some(Role::DeviceWait)) else {
            return;
        };
        let own = grown(&mut self.threads, thread);
        own.last_edge = frame.start;
        if !own.calls.is_empty() {
            own.calls.entry(frame.family).and_modify(|count| *count += 1);
        }
        if is_root && stack.frames.len() == 1 {
            self.has_overlap |= !self.busy.is_empty();
            self.busy.push(thread);
            if self.has_overlap && own.roots.len() < MOST_NAMES {
                own.roots.insert(frame.family);
            }
        }
    }

    /// `thread` has removed `frame` at the time `now`.
    #[inline]
    pub(crate) fn ended(&mut self, thread: usize, frame: &Frame, now: u64, stacks: &[Stack]) {
        if frame.role == Some(Role::DeviceWait) {
            return;
        }
        let (own, depth) = (grown(&mut self.threads, thread), stacks[thread].frames.len());
        own.last_edge = now;
        let (before, _) = std::mem::replace(grown(&mut own.ended, depth), (frame.family, now));
        if before != frame.family && depth > 0 && self.has_overlap && own.inner.len() < MOST_NAMES {
            own.inner.insert(frame.family);
        }
        let place =
            (depth == 0).then(|| self.busy.iter().rposition(|&busy| busy == thread)).flatten();
        if let Some(place) = place {
            self.busy.remove(place);
            if self.has_overlap && frame.what == What::Call {
                self.weigh_call(thread, frame, now, stacks);
            }
        }
    }

    fn weigh_call(&mut self, worker: usize, call: &Frame, now: u64, stacks: &[Stack]) {
        let mut own = std::mem::take(&mut self.threads[worker]);
        // The master's own share of the work, and what is inside that, is no parent.
        let depth_of_parent = |thread: usize| {
            let holds = |frame: &&Frame| {
                frame.start <= call.start
                    && frame.what == What::Call
                    && frame.role != Some(Role::DeviceWait)
                    && frame.family != call.family
                    && !own.roots.contains(&frame.family)
            };
            stacks[thread].frames.iter().take_while(holds).count()
        };
        add_masters(&mut own.masters, &self.busy, |thread| depth_of_parent(thread) > 0);
        for master in &mut own.masters {
            let (frames, depth) = (&stacks[master.thread].frames, depth_of_parent(master.thread));
            let parent = depth.checked_sub(1).map(|index| &frames[index]);
            let ended = self.threads[master.thread].ended.get(depth).filter(|it| it.1 > call.start);
            let begun = frames
                .get(depth)
                .filter(|it| it.start > call.start && it.role != Some(Role::DeviceWait));
            for crossed in ended.map(|it| it.0).into_iter().chain(begun.map(|it| it.family)) {
                entry(&mut master.crossings, (parent.map(|it| it.family), crossed), |count| {
                    *count += 1;
                });
            }
            if let Some(parent) = parent {
                entry(&mut master.parents, parent.family, |held| {
                    held.add(parent.start, call.start, now);
                });
            }
        }
        self.threads[worker] = own;
    }

    /// A thread that is in no range launches work at the time `now`.
    pub(crate) fn launch(&mut self, worker: usize, now: u64, stacks: &[Stack]) {
        let mut masters = std::mem::take(&mut grown(&mut self.threads, worker).masters);
        add_masters(&mut masters, &self.busy, |thread| thread != worker);
        for master in &mut masters {
            let thread = &mut self.threads[master.thread];
            if let Some(last) = master.last_launch.replace(now) {
                let pauses = &mut master.pauses[usize::from(thread.last_edge > last)];
                *pauses =
                    (pauses.0 + 1, pauses.1 + u64::from((now.saturating_sub(last) | 1).ilog2()));
            }
            let Some(frame) = stacks[master.thread].launcher() else { continue };
            entry(&mut master.launches, frame.family, |launched| {
                let count = *thread.calls.entry(frame.family).or_default();
                launched.counts =
                    (if launched.hits == 0 { count } else { launched.counts.0 }, count);
                launched.hits +=
                    u64::from(launched.hits == 0 || launched.last_start != frame.start);
                launched.last_start = frame.start;
            });
        }
        self.threads[worker].masters = masters;
    }

    pub(crate) fn into_causes(self) -> Causes {
        let all = || {
            let threads = self.threads.iter().enumerate();
            threads.flat_map(|(index, it)| it.masters.iter().map(move |master| (index, it, master)))
        };
        // A thread of a pool may get little of the work. It is a worker if another with such calls is.
        let mut proven = FxHashSet::default();
        for (_, thread, master) in all().filter(|(_, thread, master)| master.is_heeded(thread)) {
            for (&name, held) in &master.parents {
                let has_share = thread
                    .roots
                    .iter()
                    .any(|&own| master.crossings.contains_key(&(Some(name), own)));
                if has_share || held.is_much() {
                    proven.extend(thread.roots.iter().map(|&own| (master.thread, name, own)));
                }
            }
        }
        let (mut fits, mut background) = (Vec::new(), FxHashSet::default());
        for (index, thread, master) in all() {
            if !master.is_heeded(thread) {
                background.insert(index);
                continue;
            }
            let is_proven = |&(&name, held): &(&u64, &Held)| {
                let crossed = master.crossings.iter().filter(|((_, crossed), _)| *crossed == name);
                crossed.map(|(_, count)| count).sum::<u64>() <= held.calls / CALLS_A_CROSSING
                    && !thread.inner.contains(&name)
                    && thread.roots.iter().any(|&own| proven.contains(&(master.thread, name, own)))
            };
            let parents: Vec<_> = master.parents.iter().filter(is_proven).collect();
            let mut names: FxHashSet<_> = parents.iter().map(|(name, _)| **name).collect();
            names.extend(master.launches.keys().filter(|_| master.is_launched_for()));
            // The more calls bear it out, the less likely it is chance.
            let calls = parents.iter().map(|(_, held)| held.calls).sum::<u64>();
            let weight = (
                calls + master.launches.values().map(|it| it.hits).sum::<u64>(),
                master.latest_parent(),
            );
            match names.is_empty() {
                true => _ = background.insert(index),
                false => fits.push((weight, index, master.thread, names)),
            }
        }
        // A worker is no master. Of a thread's other masters, the best comes last, and so stays.
        let is_worker: FxHashSet<_> = fits.iter().map(|&(_, worker, ..)| worker).collect();
        fits.sort_by_key(|&(weight, _, master, _)| (!is_worker.contains(&master), weight));
        let workers: FxHashMap<_, _> =
            fits.into_iter().map(|(_, worker, master, names)| (worker, (master, names))).collect();
        background.retain(|thread| !workers.contains_key(thread));
        Causes { workers, background, crossing: self.crossing }
    }
}

impl Master {
    /// When its last parent began. Of two masters with as many calls, the later is the closer fit.
    fn latest_parent(&self) -> u64 {
        self.parents.values().map(|held| held.last.0).max().unwrap_or(0)
    }

    /// Whether the calls of `worker` keep within this thread's edges.
    fn is_heeded(&self, worker: &Thread) -> bool {
        let repeats = |parent: Option<u64>| {
            parent.and_then(|name| self.parents.get(&name)).is_some_and(|it| it.calls >= REPEATS)
        };
        let unexplained = self
            .crossings
            .iter()
            .filter(|((parent, crossed), _)| !worker.roots.contains(crossed) && !repeats(*parent));
        let calls: u64 = self.parents.values().map(|held| held.calls).sum();
        unexplained.map(|(_, count)| count).sum::<u64>() <= calls / CALLS_A_CROSSING
    }

    /// Whether the worker's launches come with this thread's calls, and not at a pace of their own.
    fn is_launched_for(&self) -> bool {
        let hits: u64 = self.launches.values().map(|it| it.hits).sum();
        let calls: u64 = self.launches.values().map(|it| it.counts.1 - it.counts.0 + 1).sum();
        let [within, across] =
            self.pauses.map(|(count, sum)| (count > 0).then(|| sum as f64 / count as f64));
        2 * hits >= calls
            && match (within, across) {
                // The pauses across edges must be about three times as long.
                (Some(within), Some(across)) => across - within >= 1.5,
                (None, Some(_)) => self.launches.len() == 1,
                (_, None) => true,
            }
    }
}

impl Held {
    /// Adds a worker's call from `start` to `end`, inside a call that began at `parent`.
    fn add(&mut self, parent: u64, start: u64, end: u64) {
        let is_new = self.calls == 0 || self.last.0 != parent;
        let (since, active_since) =
            if is_new { (parent, start) } else { (self.last.1, self.last.1) };
        (self.calls, self.held, self.last) =
            (self.calls + u64::from(is_new), self.held + 1, (parent, end));
        self.busy = self.busy.saturating_add(end.saturating_sub(start));
        self.elapsed = self.elapsed.saturating_add(end.saturating_sub(since));
        self.active = self.active.saturating_add(end.saturating_sub(active_since));
    }

    /// Whether the worker was busy for much of the parent's time, or for a solid stretch of it.
    fn is_much(&self) -> bool {
        self.busy >= self.elapsed / LEAST_PART
            || (self.held >= REPEATS * self.calls && self.busy >= self.active / 2)
    }
}

/// Adds those of the threads that have been `busy` longest which `fit`, as far as there is room.
fn add_masters(masters: &mut Vec<Master>, busy: &[usize], fit: impl Fn(usize) -> bool) {
    for &thread in busy.iter().take(MOST_MASTERS) {
        if masters.len() < MOST_MASTERS
            && masters.iter().all(|it| it.thread != thread)
            && fit(thread)
        {
            masters.push(Master { thread, ..Master::default() });
        }
    }
}

/// Changes the value for `key`, unless that is new and the table is full.
fn entry<K: std::hash::Hash + Eq, V: Default>(
    table: &mut FxHashMap<K, V>,
    key: K,
    change: impl FnOnce(&mut V),
) {
    if table.len() < MOST_NAMES || table.contains_key(&key) {
        change(table.entry(key).or_default());
    }
}
