//! The calls that are open in one process, and what is added up as each ends.

use std::num::NonZeroU32;
use std::ops::Range;

use rangemark_format::Role;
use rangemark_format::calls::Handle;
use rustc_hash::FxHashMap;

use super::messages::{self, Traffic};
use super::slowest::Slowest;
use super::sums::Sums;
use super::union::Union;
use crate::model::{MOST_LEVELS, Moves, NodeId, Profile, Share, Single};
use crate::small::{add, add_bytes, grown};
use crate::trace::Event;

/// Finds a call while it is open, and nothing afterwards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CallId {
    index: u32,
    /// Tells it from the other calls that have had its place.
    round: NonZeroU32,
}

/// Where a call begins.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Beginning {
    /// Its row, unless the query leaves it out.
    pub(crate) node: Option<NodeId>,
    pub(crate) parent: Option<CallId>,
    /// Whether its row is also that of its parent.
    pub(crate) is_repeat: bool,
    pub(crate) is_inferred: bool,
    /// Whether it is a start/end range, and so outside the tree of nested ones.
    pub(crate) is_start_end: bool,
    /// Whether it lies wholly inside a call of its thread that counts.
    pub(crate) is_covered: bool,
}

/// How a call ends.
#[derive(Clone, Copy)]
pub(crate) enum End<'a> {
    Event(&'a Event<'a>),
    /// It is async, and ended at this time, which may be past.
    Finish {
        time: u64,
        has_drop: bool,
    },
    /// It is still open at the end of the trace.
    Never,
}

/// The place of a call. It stays filled after the call has ended, which spares a copy.
#[derive(Debug, Default)]
struct Call {
    /// The round of its [`CallId`] while the call is open, and `None` once the place is free.
    round: Option<NonZeroU32>,
    beginning: Beginning,
    start: u64,
    thread: usize,
    /// That of its handle, or zero.
    serial: u64,
    /// The row under which its children go. For an async call, it is that of its latest poll.
    node_of_children: Option<NodeId>,
    /// How many children are open, since when any has been, and for how long any was before that.
    children: (u32, u64, u64),
    /// For an async call: the time in its polls, and that of its children by the end of the last.
    polls: Option<(u64, u64)>,
    /// What is known of its messages, if it is an MPI call.
    message: Option<messages::Call>,
    /// Its name and fields, kept only if the query asks about those.
    single: Option<Box<Single>>,
}

impl Call {
    /// The time up to `now` in which any child was open.
    fn inner(&self, now: u64) -> u64 {
        let (open, since, before) = self.children;
        before.saturating_add(if open > 0 { now.saturating_sub(since) } else { 0 })
    }
}

pub(crate) struct Calls<'a> {
    pub(crate) sums: Sums<'a>,
    /// Calls are cut to this stretch.
    pub(crate) window: Range<u64>,
    pub(crate) traffic: Traffic,
    pub(crate) slowest: Slowest,
    /// Whether the query asks about single calls, or their fields.
    keeps_singles: bool,
    places: Vec<Call>,
    /// The ids that the next calls get.
    free: Vec<CallId>,
    by_serial: FxHashMap<u64, CallId>,
    /// By the number of a handle's path: the row of the latest call that had it.
    by_path: Vec<Option<NodeId>>,
    /// The wall time of each row that is yet to be added to it, and that of each group's nested ranges.
    walls: Vec<Union>,
    covers: Vec<Union>,
}

impl<'a> Calls<'a> {
    pub(crate) fn new(sums: Sums<'a>, window: Range<u64>) -> Self {
        let (traffic, slowest) = (Traffic::default(), Slowest::new(sums.query.slowest));
        let (places, free, by_serial, by_path, walls, covers) = Default::default();
        let keeps_singles = sums.query.slowest > 0 || !sums.query.sums.is_empty();
        Self {
            sums,
            window,
            traffic,
            slowest,
            keeps_singles,
            places,
            free,
            by_serial,
            by_path,
            walls,
            covers,
        }
    }

    #[inline]
    fn get(&mut self, id: Option<CallId>) -> Option<&mut Call> {
        let CallId { index, round } = id?;
        self.places.get_mut(index as usize).filter(|call| call.round == Some(round))
    }

    #[inline]
    fn clamp(&self, time: u64) -> u64 {
        time.max(self.window.start).min(self.window.end)
    }

    /// The part of a stretch that is in the window.
    #[inline]
    pub(crate) fn clip(&self, start: u64, end: u64) -> Option<(u64, u64)> {
        let Range { start: from, end: to } = self.window;
        let clipped = (start.max(from), end.min(to));
        (start < to && (end > from || start >= from))
            .then_some((clipped.0, clipped.1.max(clipped.0)))
    }

    /// The call that `handle` stands for, if it is open, and the row of its children.
    pub(crate) fn find(&mut self, handle: Handle) -> (Option<CallId>, Option<NodeId>) {
        let id = self.by_serial.get(&handle.serial()).copied();
        match self.get(id) {
            Some(call) => (id, call.node_of_children),
            None => (None, self.by_path.get(usize::from(handle.path())).copied().flatten()),
        }
    }

    /// Has `handle` stand for the call `id`, whose children go under `node`.
    pub(crate) fn name(&mut self, handle: Handle, id: Option<CallId>, node: Option<NodeId>) {
        *grown(&mut self.by_path, handle.path().into()) = node;
        if let Some(call) = self.get(id).filter(|call| call.serial == 0) {
            call.serial = handle.serial();
            self.by_serial.extend(id.map(|id| (handle.serial(), id)));
        }
    }

    /// Opens the call that `event` begins. If that is a further poll of a call, it gives that one.
    #[inline(always)]
    pub(crate) fn open(&mut self, event: &Event, beginning: Beginning) -> CallId {
        let known =
            event.is_poll.then(|| self.by_serial.get(&event.handle.serial()).copied()).flatten();
        let id = known.unwrap_or_else(|| self.add(event, beginning));
        if let Some(call) = self.get(known) {
            call.node_of_children = beginning.node;
            self.add_fields(known, event);
        }
        if event.handle != Handle::NONE {
            self.name(event.handle, Some(id), beginning.node);
        }
        id
    }

    #[inline(always)]
    fn add(&mut self, event: &Event, beginning: Beginning) -> CallId {
        let (Beginning { node, parent, .. }, now) = (beginning, self.clamp(event.time));
        if let Some(node) = node {
            grown(&mut self.walls, node.index()).open();
            if !beginning.is_start_end && !beginning.is_covered {
                grown(&mut self.covers, self.sums.group_of(event.thread)).open();
            }
        }
        if let Some(Call { children: (open, since, _), .. }) = self.get(parent) {
            *since = if *open == 0 { now } else { *since };
            *open += 1;
        }
        let unused = || CallId { index: self.places.len() as u32, round: NonZeroU32::MIN };
        let id = self.free.pop().unwrap_or_else(unused);
        let call = grown(&mut self.places, id.index as usize);
        (call.round, call.beginning, call.node_of_children) = (Some(id.round), beginning, node);
        (call.start, call.thread, call.serial) = (event.time, event.thread, 0);
        (call.children, call.polls, call.message) =
            ((0, 0, 0), event.is_poll.then_some((0, 0)), None);
        if event.role == Some(Role::Communication) {
            call.message = Some(messages::Call::new(event, &mut self.sums.ending));
        }
        if self.keeps_singles {
            call.single = node.map(|_| Single::begin(event, &self.sums.query.sums));
        }
        id
    }

    /// Gives the call `id` the fields of `event`.
    pub(crate) fn add_fields(&mut self, id: Option<CallId>, event: &Event) {
        let wanted = &self.sums.query.sums;
        if let Some(Call { single: Some(single), .. }) = self.get(id) {
            single.add_fields(event, wanted);
        }
    }

    /// Counts a mark of MPI's, which describes a message of the call `around` it.
    pub(crate) fn add_message(&mut self, mark: &Event, around: Option<CallId>) {
        let mut traffic = std::mem::take(&mut self.traffic);
        traffic.add_mark(mark, self.get(around).and_then(|call| call.message.as_mut()));
        self.traffic = traffic;
    }

    /// Counts a poll on the row `node`, which lasted for `times` and may have an `end`.
    pub(crate) fn end_poll(
        &mut self,
        (id, node, is_repeat): (Option<CallId>, Option<NodeId>, bool),
        times: Range<u64>,
        end: Option<&Event>,
    ) {
        let (busy, now) =
            (self.clip(times.start, times.end).map(|it| it.1 - it.0), self.clamp(times.end));
        if let Some((node, busy)) = node.zip(busy) {
            self.sums.profile.tree[node].times.add_polls(1, if is_repeat { 0 } else { busy });
        }
        if let Some(call) = self.get(id) {
            let before = call.polls.unwrap_or_default().0;
            call.polls = Some((before.saturating_add(busy.unwrap_or(0)), call.inner(now)));
        }
        end.inspect(|end| self.add_fields(id, end));
    }

    /// [`close`](Self::close) out of line, so that rare callers do not each inline its code.
    #[inline(never)]
    pub(crate) fn close_aside(&mut self, id: Option<CallId>, now: u64, end: End) {
        self.close(id, now, end);
    }

    /// Ends the async call with this `handle`, if there is one.
    pub(crate) fn finish(&mut self, handle: Handle, now: u64, end: End) {
        let id = self.by_serial.get(&handle.serial()).copied();
        if self.get(id).is_some_and(|call| call.polls.is_some()) {
            self.close_aside(id, now, end);
        }
    }

    /// The calls that are open, each with its thread, the latest first.
    pub(crate) fn left_open(&self) -> Vec<(CallId, usize)> {
        let open = (0..).zip(&self.places).filter_map(|(index, call)| {
            Some((call.start, CallId { index, round: call.round? }, call.thread))
        });
        let mut open: Vec<_> = open.collect();
        open.sort_by_key(|&(start, ..)| std::cmp::Reverse(start));
        open.into_iter().map(|(_, id, thread)| (id, thread)).collect()
    }

    /// Counts a call, whose `end` is read at the time `now`.
    #[inline(always)]
    pub(crate) fn close(&mut self, id: Option<CallId>, now: u64, end: End) {
        let (Some(id), Some(call)) = (id, self.get(id)) else { return };
        call.round = None;
        let Call { beginning, start, thread, serial, .. } = *call;
        let Beginning { node, parent, is_repeat, is_inferred, .. } = beginning;
        self.free.push(CallId { round: id.round.checked_add(1).unwrap_or(NonZeroU32::MIN), ..id });
        if serial != 0 && self.by_serial.get(&serial) == Some(&id) {
            self.by_serial.remove(&serial);
        }
        let time = if let End::Finish { time, .. } = end { time.max(start) } else { now };
        let (span, last) = (self.clip(start, time), self.clamp(time));
        if let Some(parent) = self.get(parent) {
            let inner = parent.inner(last);
            parent.children.0 -= 1;
            parent.children.2 = if parent.children.0 == 0 { inner } else { parent.children.2 };
        }
        let call = &self.places[id.index as usize];
        if let End::Never = end {
            self.sums.ending.has_open_ranges = true;
            self.sums.ending.is_in_job |= call.message.is_some();
        }
        let Some(node) = node else { return };
        let wall = self.walls[node.index()].close(span);
        if !beginning.is_start_end && !beginning.is_covered {
            let covered = self.covers[self.sums.group_of(thread)].close(span);
            self.sums.cover(thread, covered);
        }
        let Some(span) = span else {
            return add(&mut self.sums.profile.tree[node].times.wall.sum, wall);
        };

        let inner = call.polls.filter(|_| time < now).map_or_else(|| call.inner(last), |it| it.1);
        let (duration, is_cut) = (span.1 - span.0, span.0 > start || span.1 < time);
        let total = if is_repeat { 0 } else { duration };
        let times =
            self.sums.add(thread, node, 1, Share { total, own: duration.saturating_sub(inner) });
        add(&mut times.wall.sum, wall);
        times.inferred += u64::from(is_inferred);
        match end {
            End::Never => {
                times.unfinished += 1;
                add(&mut times.unfinished_total, total);
            }
            _ if is_cut => {}
            _ => times.finished.record(duration),
        }
        match (end, &call.message, &mut times.polls) {
            (End::Event(end), Some(message), _) => {
                add_bytes(&mut times.bytes, self.traffic.add_call(*message, end));
            }
            (End::Finish { has_drop: true, .. }, _, Some(polls)) if span.1 == time => {
                polls.count = polls.count.saturating_sub(1);
            }
            _ => {}
        }
        if self.keeps_singles {
            self.close_single(id, node, span, is_cut, end);
        }
    }

    /// Takes in the name and the fields of the call that has just ended. It is cut to `span`.
    #[inline(never)]
    fn close_single(&mut self, id: CallId, node: NodeId, span: (u64, u64), is_cut: bool, end: End) {
        let call = &mut self.places[id.index as usize];
        let (beginning, polls, duration) = (call.beginning, call.polls, span.1 - span.0);
        let Some(mut single) = call.single.take() else { return };
        if let Some(Call { single: Some(parent), .. }) = self.get(beginning.parent) {
            parent.offer_child(&single.name, duration);
        }
        if let End::Event(end) = end {
            single.add_fields(end, &self.sums.query.sums);
        }
        self.sums.profile.tree[node].times.add_sums(&single.sums);
        if self.slowest.wants(duration) {
            let path = self.path(&single.name, beginning);
            let Profile { tree, labels, .. } = &self.sums.profile;
            let polls = polls.filter(|_| labels.role(tree[node].label) != Some(Role::Unwatched));
            let (busy, is_unfinished) = (polls.map(|polls| polls.0), matches!(end, End::Never));
            self.slowest.add(Single {
                path,
                start: span.0,
                duration,
                busy,
                is_cut,
                is_unfinished,
                ..*single
            });
        }
    }

    /// The names down to a call's own. Those of open calls have their numbers.
    fn path(&mut self, name: &str, mut beginning: Beginning) -> Vec<String> {
        let mut path = vec![name.to_owned()];
        while let Some(Call { single: Some(single), beginning: above, .. }) =
            self.get(beginning.parent)
            && path.len() <= MOST_LEVELS
        {
            path.push(single.name.clone());
            beginning = *above;
        }
        let ended = beginning.node.map(|node| self.sums.profile.path(node)).unwrap_or_default();
        path.extend(ended.into_iter().rev().skip(1).map(String::from));
        path.reverse();
        path
    }

    /// Lends `tidy` the sums and the rows that are kept here, and follows the moves that it gives.
    pub(crate) fn tidy(&mut self, tidy: impl FnOnce(&mut Sums<'a>, Vec<&mut NodeId>) -> Moves) {
        let calls = self.places.iter_mut().filter(|call| call.round.is_some());
        let nodes = calls.flat_map(|call| [&mut call.beginning.node, &mut call.node_of_children]);
        let moves = tidy(&mut self.sums, nodes.chain(&mut self.by_path).flatten().collect());
        for (wall, node) in std::mem::take(&mut self.walls).into_iter().zip(moves.nodes) {
            node.into_iter()
                .zip([wall])
                .for_each(|(node, wall)| grown(&mut self.walls, node.index()).merge(wall));
        }
    }
}
