//! Pairs the begins and ends in one process's timeline, and hands the ranges to [`Sums`].

use std::ops::Range;

use rangemark_format::{Role, launch};
use rustc_hash::FxHashMap;

use super::gpu::{Inside, Tracker};
use super::messages::{Call, Traffic};
use super::slowest::Slowest;
use super::sums::Sums;
use crate::model::stats::{add, add_bytes};
use crate::model::{NodeId, Share, Single, Values};
use crate::trace::{Details, Event, Kind, Place, Process, Step};

/// A range that has begun.
#[derive(Debug)]
struct Open {
    /// `None` if the query leaves it out.
    node: Option<NodeId>,
    start: u64,
    /// The time of the ranges that have ended directly inside it.
    inner: u64,
    /// Whether it is a wait for a GPU, which owns no launch.
    is_wait: bool,
    /// What is known of its messages, if it is an MPI call.
    call: Option<Call>,
    /// Its name and fields, kept only if the slowest ranges were asked for.
    single: Option<Box<Single>>,
}

#[derive(Debug, Default)]
struct Thread {
    stack: Vec<Open>,
    domain_stacks: FxHashMap<u64, Vec<Open>>,
    /// When its first and last event were.
    span: Option<(u64, u64)>,
    /// How many of its events are in the window.
    events: u64,
    /// How many of its nested ranges are open and count.
    depth: usize,
}

pub(crate) struct Tally<'a> {
    closer: Closer<'a>,
    /// By [`Event::thread`].
    threads: Vec<Thread>,
    /// The open start/end ranges and their threads, by track.
    started: FxHashMap<u64, (Open, usize)>,
    /// Absent until the process is known to use a GPU.
    gpu: Option<Box<Tracker>>,
}

/// What is done with a range once its length is known.
struct Closer<'a> {
    sums: Sums<'a>,
    /// Ranges are cut to this stretch.
    window: Range<u64>,
    traffic: Traffic,
    slowest: Slowest,
    /// For each group: how many of its threads are in a nested range, and since when any has been.
    busy: Vec<(usize, u64)>,
}

impl<'a> Tally<'a> {
    pub(crate) fn new(sums: Sums<'a>, window: Range<u64>) -> Self {
        let slowest = Slowest::new(sums.query.slowest);
        let closer =
            Closer { sums, window, traffic: Traffic::default(), slowest, busy: Vec::new() };
        Self { closer, threads: Vec::new(), started: FxHashMap::default(), gpu: None }
    }

    #[inline]
    pub(crate) fn step(&mut self, step: Step) {
        match step {
            Step::Event(event) => {
                self.add(event);
                if let Some(gpu) = &mut self.gpu {
                    gpu.moved(event.time, event.thread, self.threads[event.thread].inside());
                }
            }
            Step::Launch(made) => {
                let (gpu, sums) = self.gpu();
                gpu.launch(&made, sums);
                self.note(made.thread, made.time);
            }
            Step::Work(work) => {
                let (gpu, sums) = self.gpu();
                gpu.work(work, sums);
            }
            Step::UsesGpu => _ = self.gpu(),
        }
    }

    fn gpu(&mut self) -> (&mut Tracker, &mut Sums<'a>) {
        let Closer { sums, window, .. } = &mut self.closer;
        let gpu = self.gpu.get_or_insert_with(|| {
            let mut gpu = Box::new(Tracker::new(window.clone(), sums.query.under.is_some()));
            let now = self.threads.iter().filter_map(|thread| Some(thread.span?.1)).max();
            for (index, thread) in self.threads.iter().enumerate() {
                gpu.moved(now.unwrap_or(0), index, thread.inside());
            }
            gpu
        });
        (gpu, sums)
    }

    /// Counts an event of a thread.
    #[inline]
    fn note(&mut self, thread: usize, time: u64) {
        if self.threads.len() <= thread {
            self.threads.resize_with(thread + 1, Thread::default);
        }
        self.threads[thread].span.get_or_insert((time, time)).1 = time;
        self.threads[thread].events += u64::from(self.closer.window.contains(&time));
    }

    #[inline]
    fn add(&mut self, event: &Event) {
        if self.closer.sums.profile.is_crowded() {
            self.tidy();
        }
        self.note(event.thread, event.time);
        let (closer, thread, time) =
            (&mut self.closer, &mut self.threads[event.thread], event.time);
        let is_in_window = closer.window.contains(&time);
        let is_wanted = closer.sums.query.under.is_none() || thread.depth > 0;
        let may_count = time < closer.window.end;
        match event.kind {
            Kind::Begin(Place::Own(track)) => {
                let counts = may_count && (is_wanted || closer.sums.query.admits(event.named()));
                let node =
                    counts.then(|| closer.sums.enter_overlapping(event.thread, event.named()));
                self.started.insert(track, (closer.open(event, node), event.thread));
            }
            Kind::End(Place::Own(track)) => {
                if let Some((range, owner)) = self.started.remove(&track) {
                    closer.close(owner, range, &mut [], time, Some(event));
                }
            }
            Kind::Begin(place) => {
                let stack = thread.stack(place);
                let parent = stack.last().and_then(|range| range.node);
                let enter = || closer.sums.enter(event.thread, parent, event.named());
                let node = may_count.then(enter).flatten();
                stack.push(closer.open(event, node));
                thread.depth += usize::from(node.is_some());
                if node.is_some() && thread.depth == 1 {
                    closer.set_busy(event.thread, true, time);
                }
            }
            Kind::End(place) => closer.pop(event.thread, thread, place, time, Some(event)),
            _ if !(is_in_window && is_wanted) => {}
            Kind::Mark => {
                closer.sums.add_marks(event.thread, event.named(), 1);
                if event.role == Some(Role::Communication) {
                    let around = thread.stack.last_mut().and_then(|range| range.call.as_mut());
                    closer.traffic.add_mark(event, around);
                }
            }
            Kind::Counter(value) => {
                closer.sums.add_values(event.thread, event.named(), &Values::one(time, value));
            }
        }
    }

    #[cold]
    fn tidy(&mut self) {
        let stacks = self.threads.iter_mut().flat_map(|thread| {
            thread.domain_stacks.values_mut().chain([&mut thread.stack]).flatten()
        });
        let ranges = stacks.chain(self.started.values_mut().map(|(range, _)| range));
        let mut open: Vec<_> = ranges.filter_map(|range| range.node.as_mut()).collect();
        match &mut self.gpu {
            Some(gpu) => gpu.tidy(&mut self.closer.sums, open),
            None => self.closer.sums.tidy(&mut open),
        }
    }

    /// Closes what is still open, in a run that began at the system time `start`.
    pub(crate) fn finish(self, process: &Process, details: &Details, start: i128) -> Sums<'a> {
        let Self { mut closer, mut threads, started, gpu } = self;
        let is_whole = closer.sums.has_whole_timeline;
        let last_work = gpu.as_ref().and_then(|gpu| gpu.last_work);
        let last_event =
            threads.iter().filter_map(|thread| Some(thread.span?.1)).chain(last_work).max();
        let known_end = process.end().filter(|_| is_whole);
        let ending = &mut closer.sums.ending;
        ending.last_event = last_event.map(|time| i128::from(time) + process.system_offset());
        ending.is_known = known_end.is_some();
        let was_in_job = ending.is_in_job;
        // An open range lasted as long as the process did, unless its end was lost.
        let end_of = |thread: &Thread| {
            let end = if is_whole { last_event.max(known_end) } else { thread.span.map(|s| s.1) };
            end.unwrap_or(0)
        };

        let mut ends = vec![None; threads.len()];
        for (range, owner) in started.into_values() {
            closer.close(owner, range, &mut [], *ends[owner].insert(end_of(&threads[owner])), None);
        }
        // In order of time, which the sum of the time in any range relies on.
        let mut order: Vec<_> = (0..threads.len()).collect();
        order.sort_by_key(|&index| end_of(&threads[index]));
        for index in order {
            let (end, thread) = (end_of(&threads[index]), &mut threads[index]);
            let stacks = thread.domain_stacks.keys().map(|&track| Place::Stack(track));
            for place in stacks.chain([Place::Thread]).collect::<Vec<_>>() {
                while !thread.stack(place).is_empty() {
                    closer.pop(index, thread, place, *ends[index].insert(end), None);
                }
            }
        }
        // A rank that never finalized was there until the end, even with no range open.
        let first =
            threads.iter().enumerate().filter_map(|(at, thread)| Some((thread.span?, at))).min();
        if let Some((_, first)) = first.filter(|_| was_in_job) {
            ends[first] = ends[first].max(known_end);
        }
        // So was a process whose GPU was still at work.
        if let Some(((_, last), first)) = first.filter(|_| last_work.is_some()) {
            ends[first] = ends[first].max(last_work).max(Some(last));
        }
        for (index, (thread, end)) in threads.iter().zip(ends).enumerate() {
            let span =
                thread.span.and_then(|(first, last)| closer.clip(first, end.unwrap_or(last)));
            span.inspect(|&span| closer.sums.saw(index, span, thread.events));
        }

        let Closer { mut sums, traffic, slowest, .. } = closer;
        if let Some(gpu) = gpu {
            let end = last_event.max(known_end).unwrap_or(0);
            sums.gpu = gpu.finish(end, &mut sums, details, process.system_offset());
        }
        sums.profile.pairs = traffic.into_pairs();
        sums.profile.slowest = slowest.finish(details, process.system_offset() - start);
        sums
    }
}

impl Thread {
    /// The program's ranges that it is in, if there are any.
    fn inside(&self) -> Option<Inside> {
        let innermost = |stack: &Vec<Open>| {
            stack.iter().rfind(|range| !range.is_wait).map(|range| (range.start, range.node))
        };
        let [latest, next] = launch::latest_two(self.domain_stacks.values().filter_map(innermost));
        let inside = launch::inside(innermost(&self.stack), latest, next.map(|range| range.1))?;
        Some(inside.map(Option::flatten))
    }

    #[inline]
    fn stack(&mut self, place: Place) -> &mut Vec<Open> {
        match place {
            Place::Stack(track) => self.domain_stacks.entry(track).or_default(),
            _ => &mut self.stack,
        }
    }
}

impl Closer<'_> {
    #[inline]
    fn open(&mut self, event: &Event, node: Option<NodeId>) -> Open {
        let call = (event.role == Some(Role::Communication))
            .then(|| Call::new(event, &mut self.sums.ending));
        let single = node.and_then(|_| self.slowest.candidate(event));
        Open {
            node,
            start: event.time,
            inner: 0,
            is_wait: event.role == Some(Role::DeviceWait),
            call,
            single,
        }
    }

    /// The part of a stretch that is in the window.
    #[inline]
    fn clip(&self, start: u64, end: u64) -> Option<(u64, u64)> {
        let Range { start: from, end: to } = self.window;
        let clipped = (start.max(from), end.min(to));
        (start < to && (end > from || start >= from))
            .then_some((clipped.0, clipped.1.max(clipped.0)))
    }

    /// Notes that a thread has entered its outermost range, or left it.
    #[inline]
    fn set_busy(&mut self, thread: usize, is_busy: bool, time: u64) {
        let group = self.sums.group_of(thread);
        if self.busy.len() <= group {
            self.busy.resize(group + 1, (0, 0));
        }
        let (threads, since) = self.busy[group];
        self.busy[group] = match (is_busy, threads) {
            (true, 0) => (1, time),
            (true, _) => (threads + 1, since),
            (false, _) => (threads - 1, since),
        };
        if let (false, 1, Some((start, end))) = (is_busy, threads, self.clip(since, time)) {
            self.sums.cover(thread, end - start);
        }
    }

    #[inline]
    fn pop(
        &mut self,
        index: usize,
        thread: &mut Thread,
        place: Place,
        time: u64,
        end: Option<&Event>,
    ) {
        let stack = thread.stack(place);
        let Some(range) = stack.pop() else { return };
        let counts = range.node.is_some();
        self.close(index, range, stack, time, end);
        thread.depth -= usize::from(counts);
        if counts && thread.depth == 0 {
            self.set_busy(index, false, time);
        }
    }

    /// Counts `range`, which lasted until `time` and is unfinished if it has no `end`.
    #[inline]
    fn close(
        &mut self,
        thread: usize,
        range: Open,
        around: &mut [Open],
        time: u64,
        end: Option<&Event>,
    ) {
        if end.is_none() {
            self.sums.ending.has_open_ranges = true;
            self.sums.ending.is_in_job |= range.call.is_some();
        }
        let Some((node, (first, last))) = range.node.zip(self.clip(range.start, time)) else {
            return;
        };
        let (duration, is_cut) = (last - first, first > range.start || last < time);
        let mut total = duration;
        if let Some(parent) = around.last_mut() {
            add(&mut parent.inner, duration);
            total = if parent.node == range.node { 0 } else { duration };
        }
        let own = duration.saturating_sub(range.inner);
        let times = self.sums.add(thread, node, 1, Share { total, own });
        match end {
            Some(_) if is_cut => {}
            Some(_) => times.finished.record(duration),
            None => {
                times.unfinished += 1;
                add(&mut times.unfinished_total, total);
            }
        }
        if let Some((call, end)) = range.call.zip(end) {
            add_bytes(&mut times.bytes, self.traffic.add_call(call, end));
        }
        if let Some(single) = range.single.filter(|_| self.slowest.wants(duration)) {
            let path = around.iter().rev().map_while(|range| range.single.as_deref());
            self.slowest.add(*single, (first, last), is_cut, path, end);
        }
    }
}
