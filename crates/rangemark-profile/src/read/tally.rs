//! Pairs the begins and ends in one process's timeline, and finds the parent of each range.

use std::ops::Range;

use rangemark_format::Role;
use rangemark_format::calls::{self, Handle};
use rustc_hash::FxHashMap;

use super::calls::{Beginning, CallId, Calls, End};
use super::gpu::{Owner, Tracker};
use super::series::Followed;
use super::stack::{Frame, Parent, Stack, What};
use super::sums::Sums;
use super::workers::{Causes, Evidence};
use crate::model::{Grouping, Label, Values};
use crate::small::grown;
use crate::trace::{Details, Event, Kind, Launch, Link, Place, Process, Step};

#[derive(Debug, Default)]
struct Thread {
    /// When its first and last event were.
    span: Option<(u64, u64)>,
    /// How many of its events are in the window.
    events: u64,
}

pub(crate) struct Tally<'a> {
    calls: Calls<'a>,
    /// These two are by [`Event::thread`].
    threads: Vec<Thread>,
    stacks: Vec<Stack>,
    /// The open start/end ranges, by track.
    started: FxHashMap<u64, CallId>,
    /// What an earlier reading has inferred, and what this one finds.
    causes: &'a Causes,
    evidence: Evidence,
    /// Absent until the process is known to use a GPU.
    gpu: Option<Box<Tracker>>,
}

impl<'a> Tally<'a> {
    pub(crate) fn new(sums: Sums<'a>, window: Range<u64>, causes: &'a Causes) -> Self {
        let (threads, stacks, started, evidence, gpu) = Default::default();
        Self { calls: Calls::new(sums, window), threads, stacks, started, causes, evidence, gpu }
    }

    #[inline(always)]
    pub(crate) fn step(&mut self, step: Step) {
        match step {
            Step::Event(event) => self.add(event),
            _ => self.rare_step(step),
        }
    }

    /// [`step`](Self::step) out of line, so that rare callers do not each inline its code.
    #[inline(never)]
    pub(crate) fn step_aside(&mut self, step: Step) {
        self.step(step);
    }

    #[inline(never)]
    fn rare_step(&mut self, step: Step) {
        match step {
            Step::Event(_) => unreachable!("events are not rare"),
            Step::Link(link) => {
                self.link(&link);
                self.tell_gpu(link.thread, link.time);
            }
            Step::Fields(gained) => self.add_fields(gained),
            Step::Launch(made) => self.launch(&made),
            Step::Work(work) => {
                let (gpu, sums) = self.gpu();
                gpu.work(work.clone(), sums);
            }
            Step::UsesGpu => _ = self.gpu(),
        }
    }

    /// Tells the GPUs' tracker which range `thread` is in from this `time` on.
    #[inline(always)]
    fn tell_gpu(&mut self, thread: usize, time: u64) {
        if let Some(gpu) = &mut self.gpu {
            gpu.moved(time, thread, self.stacks[thread].launcher().map(|frame| frame.own.node));
        }
    }

    fn gpu(&mut self) -> (&mut Tracker, &mut Sums<'a>) {
        let Calls { sums, window, .. } = &mut self.calls;
        let gpu = self.gpu.get_or_insert_with(|| {
            let mut gpu = Box::new(Tracker::new(window.clone(), sums.query, self.causes.masters()));
            let now = self.threads.iter().filter_map(|thread| Some(thread.span?.1)).max();
            for (index, stack) in self.stacks.iter().enumerate() {
                gpu.moved(now.unwrap_or(0), index, stack.launcher().map(|frame| frame.own.node));
            }
            gpu
        });
        (gpu, sums)
    }

    fn launch(&mut self, made: &Launch) {
        self.note(made.thread, made.time);
        let owner = match self.stacks[made.thread].launcher() {
            Some(frame) => Owner::new(frame.own.node, made.thread, false),
            None => {
                self.evidence.launch(made.thread, made.time, &self.stacks);
                match self.causes.parent(made.thread, &self.stacks) {
                    Some((thread, frame)) => Owner::new(frame.own.node, thread, true),
                    None => Owner::in_no_range(made.thread, &mut self.calls.sums),
                }
            }
        };
        let (gpu, sums) = self.gpu();
        gpu.launch(made, owner, sums);
    }

    /// Counts an event of a thread.
    #[inline]
    fn note(&mut self, thread: usize, time: u64) {
        grown(&mut self.stacks, thread);
        let thread = grown(&mut self.threads, thread);
        thread.span.get_or_insert((time, time)).1 = time;
        thread.events += u64::from(self.calls.window.contains(&time));
    }

    #[inline(always)]
    fn add(&mut self, event: &Event) {
        let (thread, time) = (event.thread, event.time);
        self.note(thread, time);
        if !matches!(event.kind, Kind::End(_)) {
            if self.calls.sums.profile.is_crowded() {
                self.tidy();
            }
            if self.calls.window.contains(&time) {
                self.calls.sums.overhead.see(event);
            }
        }
        match event.kind {
            Kind::Begin(place @ (Place::Thread | Place::Stack(_))) => self.push(event, place),
            Kind::End(place @ (Place::Thread | Place::Stack(_))) => {
                // A flight recorder may have lost the end of the thread's work for another.
                while self.pop(thread, place, time, event) == Some(What::Entered) {}
            }
            _ => self.add_loose(event),
        }
        self.tell_gpu(thread, time);
    }

    /// Adds an event that is on no stack: a mark, a counter's value, or an edge of a start/end range.
    #[inline(never)]
    fn add_loose(&mut self, event: &Event) {
        let (calls, stack, time) = (&mut self.calls, &self.stacks[event.thread], event.time);
        if let Kind::Mark = event.kind {
            let first = self.threads[event.thread].span.map_or(time, |span| span.0);
            calls.sums.repeats.mark(event.thread, event.named(), (first, time), calls.sums.query);
        }
        let is_wanted = || {
            calls.sums.query.under.is_none() || stack.frames.iter().any(|it| it.own.node.is_some())
        };
        match event.kind {
            Kind::Begin(Place::Own(track)) => {
                let counts = time < calls.window.end
                    && (is_wanted() || calls.sums.query.admits(event.named()));
                let node =
                    counts.then(|| calls.sums.enter_overlapping(event.thread, event.named()));
                let beginning = Beginning { node, is_start_end: true, ..Beginning::default() };
                calls.sums.profile.tree.may_overlap |= !self.started.is_empty();
                self.started.insert(track, calls.open(event, beginning));
            }
            Kind::End(Place::Own(track)) => {
                calls.close_aside(self.started.remove(&track), time, End::Event(event));
            }
            _ if !(calls.window.contains(&time) && is_wanted()) => {}
            Kind::Mark => {
                calls.sums.add_marks(event.thread, event.named(), 1);
                if event.role == Some(Role::Communication) {
                    let around = stack.innermost_of(Place::Thread).and_then(|it| it.own.call);
                    calls.add_message(event, around);
                }
            }
            Kind::Counter(value) => {
                calls.sums.add_values(event.thread, event.named(), &Values::one(time, value));
            }
            Kind::Begin(_) | Kind::End(_) => {}
        }
    }

    /// Gives an open range the fields that it has `gained`.
    fn add_fields(&mut self, gained: &Event) {
        let call = match gained.kind {
            Kind::End(Place::Own(track)) => self.started.get(&track).copied(),
            _ => {
                let frames = &grown(&mut self.stacks, gained.thread).frames;
                frames.iter().rfind(|it| it.start == gained.time).and_then(|it| it.own.call)
            }
        };
        self.calls.add_fields(call, gained);
    }

    /// The call that `handle` stands for, as the parent of ranges on `thread`.
    fn stated(&mut self, thread: usize, handle: Handle) -> Parent {
        let (call, node) = self.calls.find(handle);
        self.calls.sums.profile.tree.may_overlap = true;
        Parent { call, node: node.map(|node| self.calls.sums.row_of(thread, node)) }
    }

    #[inline(always)]
    fn push(&mut self, event: &Event, place: Place) {
        let (thread, named) = (
            event.thread,
            #[inline(always)]
            || event.named(),
        );
        let stated = (event.parent != Handle::NONE).then(|| self.stated(thread, event.parent));
        let (sums, stack) = (&mut self.calls.sums, &self.stacks[thread]);
        let label = sums.profile.labels.of_event(event);
        let family = sums.profile.labels.family(label);
        let below = (place != Place::Thread).then(|| stack.innermost_of(place));
        let is_crossed = below.flatten().is_some_and(|below| below.is_crossed);
        let is_apart = below.is_some_and(|below| {
            below.is_some_and(|below| below.is_apart) || self.causes.crossing.contains(&family)
        });
        let around = if is_apart { below.flatten() } else { stack.parent() };
        let is_root = stated.is_none() && !event.is_poll && stack.frames.is_empty();
        let may_infer = is_root && !is_apart && sums.query.grouping == Grouping::Together;
        let inferred = may_infer.then(|| self.causes.parent(thread, &self.stacks)).flatten();
        let parent =
            stated.or(around.or(inferred.map(|it| it.1)).map(|it| it.own)).unwrap_or_default();
        let may_count = event.time < self.calls.window.end;
        let node =
            may_count.then(|| sums.enter_labelled(thread, parent.node, named, label)).flatten();
        sums.profile.tree.may_overlap |= event.is_poll || is_apart;

        let followed = match event.is_poll || stated.is_some() {
            true => Followed::No,
            false => sums.repeats.begin(
                thread,
                around.map(|it| it.followed),
                (named, event.role, family),
                sums.query,
            ),
        };
        let holds = |outer: &Frame| {
            outer.what == What::Call && outer.place == Place::Thread && outer.own.node.is_some()
        };
        let is_covered = place == Place::Thread && !event.is_poll && around.is_some_and(holds);
        let is_repeat = node.is_some() && node == parent.node;
        let is_inferred = inferred.is_some() && parent.node.is_some();
        let beginning = Beginning {
            node,
            parent: parent.call,
            is_repeat,
            is_inferred,
            is_start_end: false,
            is_covered,
        };
        let own = Parent { call: Some(self.calls.open(event, beginning)), node };
        let (what, start, role) =
            (if event.is_poll { What::Poll } else { What::Call }, event.time, event.role);
        let frame = Frame {
            what,
            place,
            start,
            own,
            stated: event.parent,
            label,
            family,
            role,
            followed,
            is_repeat,
            is_apart,
            is_crossed,
        };
        self.stacks[thread].frames.push(frame);
        self.evidence.began(thread, &self.stacks[thread], is_root);
        if event.handle != Handle::NONE {
            self.note_names(thread, event.handle, false);
        }
    }

    /// Ends the innermost frame of the stack `place` at `time`, and says what that was.
    #[inline(always)]
    fn pop(&mut self, thread: usize, place: Place, time: u64, end: &Event) -> Option<What> {
        let frame = self.remove(thread, place, time)?;
        let (Parent { call, node }, sums) = (frame.own, &mut self.calls.sums);
        sums.repeats.end(frame.followed, 1, (time, time.saturating_sub(frame.start)), sums.query);
        match frame.what {
            What::Call => self.calls.close(call, time, End::Event(end)),
            What::Poll => {
                self.calls.end_poll((call, node, frame.is_repeat), frame.start..time, Some(end));
            }
            What::Entered => {}
        }
        Some(frame.what)
    }

    /// Takes the innermost frame of the stack `place` off, and adds it to the evidence of workers.
    #[inline(always)]
    fn remove(&mut self, thread: usize, place: Place, time: u64) -> Option<Frame> {
        let crosses = |family| _ = self.evidence.crossing.insert(family);
        let frame = self.stacks[thread].remove(place, crosses)?;
        self.evidence.ended(thread, &frame, time, &self.stacks);
        Some(frame)
    }

    fn link(&mut self, &Link { time, thread, kind, handle, ago }: &Link) {
        let around =
            grown(&mut self.stacks, thread).parent().map(|frame| frame.own).unwrap_or_default();
        match kind {
            calls::Link::Current => {
                let innermost = self.stacks[thread].launcher().map_or(around, |frame| frame.own);
                self.calls.name(handle, innermost.call, innermost.node);
                self.note_names(thread, handle, true);
            }
            calls::Link::Enter => {
                let own = if handle == Handle::NONE { around } else { self.stated(thread, handle) };
                let (role, is_repeat, is_apart, is_crossed) = Default::default();
                let (what, place, label) = (What::Entered, Place::Thread, Label::OTHER);
                let frame = Frame {
                    what,
                    place,
                    start: time,
                    own,
                    stated: handle,
                    label,
                    family: 0,
                    role,
                    followed: Followed::No,
                    is_repeat,
                    is_apart,
                    is_crossed,
                };
                self.stacks[thread].frames.push(frame);
            }
            calls::Link::Leave => {
                let innermost = self.stacks[thread].innermost_of(Place::Thread);
                if innermost.is_some_and(|frame| frame.what == What::Entered) {
                    self.remove(thread, Place::Thread, time);
                }
            }
            calls::Link::Finish | calls::Link::FinishAfterDrop => {
                let has_drop = kind == calls::Link::FinishAfterDrop;
                let end = End::Finish { time: time.saturating_sub(ago), has_drop };
                self.calls.finish(handle, time, end);
                // A future that is cancelled ends after its last poll.
                let span = grown(&mut self.threads, thread).span.get_or_insert((time, time));
                span.1 = span.1.max(time.saturating_sub(ago));
            }
            _ => {}
        }
    }

    /// Keeps the names of the ranges that `handle` stands for, in case a graph is being captured there.
    fn note_names(&mut self, thread: usize, handle: Handle, is_asked_for: bool) {
        let (Some(gpu), labels) = (&mut self.gpu, &self.calls.sums.profile.labels) else { return };
        gpu.graphs.note(handle, is_asked_for, &self.stacks[thread].frames, labels);
    }

    #[cold]
    fn tidy(&mut self) {
        self.calls.sums.profile.tree.may_overlap |= self.evidence.has_overlap;
        self.calls.tidy(|sums, mut open| {
            let mut nodes: Vec<_> =
                self.stacks.iter().flat_map(|it| &it.frames).map(|it| it.own.node).collect();
            // The nodes of both lists must be lent for one lifetime.
            let open: Vec<_> = open.drain(..).chain(nodes.iter_mut().flatten()).collect();
            let moves = match &mut self.gpu {
                Some(gpu) => gpu.tidy(sums, open),
                None => sums.tidy(&mut { open }),
            };
            for (frame, node) in self.stacks.iter_mut().flat_map(|it| &mut it.frames).zip(nodes) {
                (frame.own.node, frame.label) = (node, moves.labels[frame.label.index()]);
            }
            moves
        });
    }

    /// What follows from the steps so far.
    pub(crate) fn into_causes(self) -> Causes {
        self.evidence.into_causes()
    }

    /// Closes what is still open.
    pub(crate) fn finish(mut self, process: &Process, details: &Details) -> (Sums<'a>, Causes) {
        let is_whole = self.calls.sums.has_whole_timeline;
        let last_work = self.gpu.as_ref().and_then(|gpu| gpu.last_work);
        let threads = std::mem::take(&mut self.threads);
        let last_event =
            threads.iter().filter_map(|thread| Some(thread.span?.1)).chain(last_work).max();
        let known_end = process.end().filter(|_| is_whole);
        let ending = &mut self.calls.sums.ending;
        ending.last_event = last_event.map(|time| i128::from(time) + process.system_offset());
        ending.is_known = known_end.is_some();
        let was_in_job = ending.is_in_job;
        // An open range lasted as long as the process did, unless its end was lost.
        let end_of = |thread: usize| {
            let own = threads.get(thread).and_then(|thread| thread.span).map(|span| span.1);
            if is_whole { last_event.max(known_end) } else { own }.unwrap_or(0)
        };

        let evidence = std::mem::take(&mut self.evidence);
        // Rows of threads that overlapped must be counted again if they are folded later.
        self.calls.sums.profile.tree.may_overlap |= evidence.has_overlap;
        let mut ends = vec![None; threads.len()];
        for thread in 0..self.stacks.len() {
            for frame in self.stacks[thread].frames.iter().filter(|frame| frame.what == What::Poll)
            {
                let poll = (frame.own.call, frame.own.node, frame.is_repeat);
                self.calls.end_poll(poll, frame.start..end_of(thread), None);
            }
        }
        for (call, thread) in self.calls.left_open() {
            self.calls.close_aside(Some(call), *ends[thread].insert(end_of(thread)), End::Never);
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
                thread.span.and_then(|(first, last)| self.calls.clip(first, end.unwrap_or(last)));
            span.inspect(|&span| self.calls.sums.saw(index, span, thread.events));
        }

        let Calls { mut sums, traffic, slowest, .. } = self.calls;
        if let Some(gpu) = self.gpu {
            let end = last_event.max(known_end).unwrap_or(0);
            sums.gpu = gpu.finish(end, &mut sums, details, process.system_offset());
        }
        sums.profile.pairs = traffic.into_pairs();
        sums.profile.slowest = slowest.finish();
        (sums, evidence.into_causes())
    }
}
