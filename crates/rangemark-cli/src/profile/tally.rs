//! Pairs one process's begins and ends, and adds the ranges to a profile.

use rustc_hash::FxHashMap;

use super::stats::{add, add_payload};
use super::{Grouping, Label, NodeId, ProcessSummary, Profile, ThreadSummary, Times};
use crate::trace::{Details, Event, Kind, Place, Process};

/// A range that has begun.
#[derive(Debug)]
struct Open {
    node: NodeId,
    start: u64,
    /// The time of the ranges that have ended directly inside it.
    inner: u64,
    payload: Option<u64>,
    /// Whether the range around it has the same node.
    recursive: bool,
}

#[derive(Debug)]
struct Thread {
    group: usize,
    stack: Vec<Open>,
    domain_stacks: FxHashMap<u64, Vec<Open>>,
    last_time: u64,
}

pub(super) struct Tally<'a> {
    sums: Sums<'a>,
    grouping: Grouping,
    /// By [`Event::thread`]. A thread that was only named has none.
    threads: Vec<Option<Thread>>,
    /// The open start/end ranges and their threads, by track.
    started: FxHashMap<u64, (Open, usize)>,
    span: Option<(u64, u64)>,
    events: u64,
}

struct Sums<'a> {
    profile: &'a mut Profile,
    /// This process's share of each name, to compare ranks by.
    by_name: FxHashMap<Label, Times>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(profile: &'a mut Profile, grouping: Grouping) -> Self {
        Self {
            sums: Sums { profile, by_name: FxHashMap::default() },
            grouping,
            threads: Vec::new(),
            started: FxHashMap::default(),
            span: None,
            events: 0,
        }
    }

    #[inline]
    pub(super) fn add(&mut self, event: &Event) {
        let (profile, time) = (&mut *self.sums.profile, event.time);
        self.events += 1;
        self.span.get_or_insert((time, time)).1 = time;
        if self.threads.len() <= event.thread {
            self.threads.resize_with(event.thread + 1, || None);
        }
        let thread = self.threads[event.thread].get_or_insert_with(|| Thread {
            group: if self.grouping == Grouping::ByThread { profile.add_group() } else { 0 },
            stack: Vec::new(),
            domain_stacks: FxHashMap::default(),
            last_time: 0,
        });
        thread.last_time = time;
        let group = &mut profile.groups[thread.group];
        let open = |node, recursive| Open {
            node,
            start: time,
            inner: 0,
            payload: event.payload,
            recursive,
        };
        match event.kind {
            Kind::Begin(Place::Own(track)) => {
                let node = profile.tree.child(group.overlapping, profile.labels.of(event));
                self.started.insert(track, (open(node, false), event.thread));
            }
            Kind::End(Place::Own(track)) => {
                if let Some((range, _)) = self.started.remove(&track) {
                    self.sums.close(&range, time, true);
                }
            }
            Kind::Begin(place) => {
                let stack = thread.stack(place);
                let parent = stack.last().map_or(group.nested, |range| range.node);
                let node = profile.tree.child(parent, profile.labels.of(event));
                stack.push(open(node, node == parent));
            }
            Kind::End(place) => self.sums.pop(thread.stack(place), time, true),
            Kind::Mark => *group.marks.entry(profile.labels.of(event)).or_default() += 1,
            Kind::Counter(value) => {
                group.counters.entry(profile.labels.of(event)).or_default().record(time, value);
            }
        }
    }

    /// Closes what is still open, and adds the process to the profile.
    pub(super) fn finish(mut self, process: &Process, details: Details, cut_off: bool) {
        // An open range lasted at least until the process's last event, unless its end was lost.
        let lossy = cut_off || process.dropped_events() > 0;
        let last_time = self.span.map_or(0, |(_, last)| last);
        let end_of = |thread: &Thread| if lossy { thread.last_time } else { last_time };
        for (range, thread) in self.started.values() {
            self.sums.close(range, self.threads[*thread].as_ref().map_or(0, end_of), false);
        }
        for (thread, described) in self.threads.iter_mut().zip(&details.threads) {
            let Some(thread) = thread else { continue };
            let end = end_of(thread);
            for stack in thread.domain_stacks.values_mut().chain([&mut thread.stack]) {
                while !stack.is_empty() {
                    self.sums.pop(stack, end, false);
                }
            }
            if self.grouping == Grouping::ByThread {
                let profile = &mut *self.sums.profile;
                profile.groups[thread.group].thread = Some(ThreadSummary {
                    process: profile.processes.len(),
                    tid: described.tid,
                    name: described.name.text.clone(),
                });
            }
        }

        let (profile, header, rank) = (self.sums.profile, process.header(), details.rank());
        if let Some(rank) = rank {
            for (label, times) in &self.sums.by_name {
                profile.spreads.entry(*label).or_default().record(rank, times);
            }
        }
        let system_time = |time| i128::from(time) + process.system_offset();
        profile.processes.push(ProcessSummary {
            name: details.name.text,
            program: header.program.clone(),
            pid: header.pid,
            host: header.host.clone(),
            rank,
            threads: self.threads.iter().flatten().count() as u64,
            events: self.events,
            dropped_events: process.dropped_events(),
            drop_cause: details.drop_cause,
            metadata: details.metadata,
            span: self.span.map(|(first, last)| (system_time(first), system_time(last))),
        });
    }
}

impl Thread {
    fn stack(&mut self, place: Place) -> &mut Vec<Open> {
        match place {
            Place::Stack(track) => self.domain_stacks.entry(track).or_default(),
            _ => &mut self.stack,
        }
    }
}

impl Sums<'_> {
    fn pop(&mut self, stack: &mut Vec<Open>, end: u64, finished: bool) {
        let Some(range) = stack.pop() else { return };
        let duration = self.close(&range, end, finished);
        if let Some(parent) = stack.last_mut() {
            add(&mut parent.inner, duration);
        }
    }

    /// Counts `range`, and returns its duration.
    fn close(&mut self, range: &Open, end: u64, finished: bool) -> u64 {
        let duration = end.saturating_sub(range.start);
        let own = duration.saturating_sub(range.inner);
        let once = if range.recursive { 0 } else { duration };
        let node = &mut self.profile.tree[range.node];
        let times = &mut node.times;
        times.count += 1;
        add(&mut times.total, once);
        add(&mut times.self_time, own);
        add_payload(&mut times.payload, range.payload);
        if finished {
            times.finished.record(duration);
        } else {
            times.unfinished += 1;
            add(&mut times.unfinished_total, once);
        }

        let named = self.by_name.entry(node.label).or_default();
        named.count += 1;
        add(&mut named.total, if node.outermost { once } else { 0 });
        add(&mut named.self_time, own);
        add_payload(&mut named.payload, range.payload);
        duration
    }
}
