//! Adds each of a thread's annotations to its timeline and to its totals.

use super::encoder::Encoder;
use super::event::domain_number;
use super::lanes::{Lane, Lanes, Started};
use super::prologue::Turns;
use super::recording::Recording;
use super::schema::kind;
use super::timeline::Timeline;
use super::totals::{self, Kind, Path, Totals};
use super::tracks::{self, Track};
use crate::model::device::DeviceWork;
use crate::model::fields::Value;
use crate::model::name::{Buffer, Text};
use crate::model::{Event, Fields, Site};
use crate::os::{identity, process, show};

/// All zeroes is a writer that has yet to [`begin`](Self::begin).
#[repr(C)] // As for `Sequence`.
pub(super) struct Writer {
    pub(super) timeline: Timeline,
    pub(super) totals: Totals,
    pub(super) lanes: Lanes,
    pub(super) turns: Turns,
    pub(super) thread: Thread,
}

/// The thread that has a writer.
pub(super) struct Thread {
    pub(super) tid: u32,
    /// Its totals are its own, so its name must last as long as they do.
    has_root: bool,
    /// Else each chunk of a flight recorder repeats it, and whether the program chose it.
    pub(super) name: Buffer<256>,
    pub(super) is_named: bool,
}

impl Writer {
    pub(super) fn begin(&mut self, recording: &'static Recording) {
        self.timeline.sequence.begin(recording);
    }

    #[inline(always)]
    pub(super) fn recording(&self) -> &'static Recording {
        self.timeline.sequence.recording()
    }

    /// From here on, events are this thread's. If it `is_new`, it gets the system's name for it.
    #[inline(never)] // Keeps its buffer off the stack while the file is made.
    pub(super) fn adopt_thread(&mut self, is_new: bool) {
        let (recording, (_, tid)) = (self.recording(), identity::memory_owner());
        let now = self.timeline.sequence.now();
        let has_root = self.totals.adopt_thread(recording, tid, now);
        self.thread = Thread { tid, has_root, name: Buffer::new(), is_named: false };
        self.timeline.thread_track = tracks::thread(recording.identity, tid);
        self.lanes.stacks[..std::mem::take(&mut self.lanes.stack_count)].fill(None);
        if is_new {
            let mut name = Text::new();
            self.describe_thread(
                tid,
                name.clean(process::thread_name(&mut [0; 17])).as_str(),
                false,
            );
        }
        // A flight recorder's next chunk starts with them anyway.
        if self.timeline.sequence.chunk.room() > 0 || !self.timeline.sequence.is_in_ring() {
            self.make_room(|| 0);
            self.timeline.write_defaults();
        }
    }

    pub(super) fn leave_thread(&mut self) {
        self.totals.leave_thread();
    }

    /// The hot path of `push`, for a literal with no attributes that was pushed here before.
    #[inline(always)]
    pub(super) fn push_plain(&mut self, site: &'static Site) -> bool {
        let Self { timeline, totals, .. } = self;
        let pushed = totals.push_quickly(
            &Event::plain(site),
            #[inline(always)]
            |path| path.begin.write_plain(&mut timeline.sequence),
        );
        pushed.is_some()
    }

    /// The hot path of `pop`.
    #[inline(always)]
    pub(super) fn pop_quickly(&mut self, late: Option<&Fields>) -> bool {
        let Self { timeline, totals, .. } = self;
        let popped = totals.pop_quickly(
            late,
            #[inline(always)]
            || timeline.end_quickly(late),
        );
        popped.is_some()
    }

    /// For an event that has a site, the caller has tried the quick way already.
    #[inline(always)]
    pub(super) fn push(&mut self, event: &Event<'_>) {
        if event.site.is_some() || !self.push_quickly(event) {
            self.push_in_any_case(event);
        }
    }

    /// For a short event that was pushed here before.
    #[inline(always)]
    pub(super) fn push_quickly(&mut self, event: &Event<'_>) -> bool {
        let Self { timeline, totals, .. } = self;
        let pushed = totals.push_quickly(
            event,
            #[inline(always)]
            |path| path.begin.write(&mut timeline.sequence, &timeline.field_names, event),
        );
        pushed.is_some()
    }

    #[inline(never)]
    fn push_in_any_case(&mut self, event: &Event<'_>) {
        let recording = self.recording();
        let path = self.totals.prepare_push(recording, event);
        let fitting = self.fit(event);
        let interned =
            self.timeline.write(fitting.as_ref().unwrap_or(event), kind::BEGIN, None, None);
        let sequence = &self.timeline.sequence;
        self.totals.push(recording, path, event, sequence.time());

        // A flight recorder must keep the name of an open range whose path has only a folded one.
        let may_be_folded = event.site.is_none() && !sequence.is_in_ring();
        let suits = |path: &&Path| {
            path.is_mapped && path.domain == event.domain && (may_be_folded || !path.is_folded)
        };
        if let Some(path) = path.filter(suits).filter(|_| fitting.is_none()) {
            path.begin.set(interned, sequence);
        }
    }

    pub(super) fn pop(&mut self, late: Option<&Fields>) {
        // A forked child also pops the ranges that its parent pushed.
        if self.totals.depth() > 0 {
            let fitting = self.fit_fields(late);
            self.timeline.write_end(None, fitting);
            self.totals.pop(self.recording(), late, self.timeline.sequence.time());
        }
    }

    #[inline(always)]
    pub(super) fn mark(&mut self, event: &Event<'_>) {
        let (recording, fitting) = (self.recording(), self.fit(event));
        self.timeline.write(fitting.as_ref().unwrap_or(event), kind::INSTANT, None, None);
        self.totals.mark(recording, event, self.timeline.sequence.time());
    }

    pub(super) fn counter(&mut self, event: &Event<'_>) {
        let value = match event.payload.map(Value::from) {
            Some(Value::U64(value)) => i64::try_from(value).map_err(|_| value as f64),
            Some(Value::I64(value)) => Ok(value),
            Some(Value::F64(value)) => Err(value),
            _ => Ok(0),
        };
        let (recording, fitting) = (self.recording(), self.fit(event));
        self.timeline.counter(fitting.as_ref().unwrap_or(event), value);
        if let Some(path) = self.totals.path(recording, None, Kind::Counter, event) {
            let value = value.map_or_else(|float| float, |whole| whole as f64);
            path.node.sample(self.timeline.sequence.time(), value);
            path.node.save(recording);
        }
    }

    pub(super) fn launch(&mut self, event: &Event<'_>, id: u64) {
        let fitting = self.fit(event);
        self.timeline.launch(fitting.as_ref().unwrap_or(event), id);
        let stacks = self.lanes.stacks[..self.lanes.stack_count].iter().flatten();
        let stacked = stacks.map(|lane| lane.range.get()).max_by_key(|range| range.time);
        self.totals.launch(self.recording(), stacked.and_then(|range| range.path), id);
    }

    pub(super) fn device_work(&mut self, event: &Event<'_>, work: &DeviceWork) {
        if self.totals.device_work(self.recording(), event, work) {
            let fitting = self.fit(event);
            self.timeline.device_work(fitting.as_ref().unwrap_or(event), work);
        }
    }

    /// Starts a range, within the one whose id is `parent` unless that is zero, and gives its id.
    #[inline(always)]
    pub(super) fn start(&mut self, event: &Event<'_>, parent: u64) -> u64 {
        let (recording, fitting) = (self.recording(), self.fit(event));
        let written = fitting.as_ref().unwrap_or(event);
        let lane = self.lanes.take(self.timeline.sequence.time());
        let domain = event.stacked.then(|| domain_number(event.domain));
        let stack = domain.and_then(|domain| Some((domain, *self.lanes.stacks.get(domain)?)));
        let (track, kind) = match event.stacked {
            true => (self.timeline.stack(written.domain), Kind::Stacked),
            false => (self.lane_track(lane), Kind::Interval),
        };
        let above = stack.and_then(|(_, below)| below?.range.get().path);
        let path = lane.and_then(|_| self.totals.path(recording, above, kind, event));

        // Otherwise the parent began before a fork, or there is none.
        let parent = Some(Lane::find(parent).0.track)
            .filter(|parent| parent.generation() == recording.identity.generation);
        let flow = parent.map(|parent| self.timeline.anchor(parent));
        self.timeline.write(written, kind::BEGIN, Some(track), flow);

        let Some(lane) = lane else {
            totals::no_room(recording);
            return track.0;
        };
        let time = self.timeline.sequence.time();
        lane.range.set(Started { track, time, path, stack });
        if let Some((domain, _)) = stack {
            self.lanes.stacks[domain] = Some(lane);
            self.lanes.stack_count = self.lanes.stack_count.max(domain + 1);
        }
        if let Some(path) = path {
            path.node.start(time);
            path.node.save(recording);
            if path.is_folded {
                lane.name.borrow_mut().clean(event.name().as_bytes());
            }
        }
        lane.id()
    }

    /// The lane's own track, described in this chunk.
    #[inline(always)]
    pub(super) fn lane_track(&mut self, lane: Option<&Lane>) -> Track {
        let (known, chunk) =
            (lane.and_then(|lane| lane.own_track.get()), self.timeline.sequence.chunk_number);
        let track = known.map_or_else(|| self.timeline.new_lane(), |(track, _)| track);
        if known != Some((track, chunk)) {
            self.timeline.describe_lane(track);
            lane.inspect(|lane| lane.own_track.set(Some((track, chunk))));
        }
        track
    }

    #[inline(always)]
    pub(super) fn end(&mut self, id: u64, late: Option<&Fields>) {
        let (recording, (range, lane)) = (self.recording(), Lane::find(id));
        // Otherwise the range began before a fork, and is the parent's.
        if range.track.generation() != recording.identity.generation {
            return;
        }
        let fitting = self.fit_fields(late);
        self.timeline.write_end(Some(range.track), fitting);
        let time = self.timeline.sequence.time();
        if let Some(node) = range.path.map(|path| path.node) {
            node.end(range.time, time);
            node.save(recording);
        }
        if let Some(lane) = lane {
            self.lanes.give_back(lane, time);
        }
    }

    pub(super) fn name_thread(&mut self, tid: u32, name: &str) {
        // No thread has the id zero, and its track would be the process's.
        if tid != 0 {
            self.describe_thread(tid, name, true);
        }
    }

    fn describe_thread(&mut self, tid: u32, name: &str, is_chosen: bool) {
        let identity = self.recording().identity;
        let describe =
            |fields: &mut Encoder| tracks::describe_thread(fields, identity, tid, name, is_chosen);
        if tid != self.thread.tid || self.thread.has_root {
            self.note(name.len(), describe);
            return;
        }
        self.thread.name.clean(name.as_bytes());
        self.thread.is_named = is_chosen;
        self.make_room(|| name.len());
        self.timeline.sequence.packet(name.len(), describe);
    }

    pub(super) fn name_process(&mut self, name: &str) {
        let recording = self.recording();
        let describe =
            |fields: &mut Encoder| tracks::describe_process(fields, recording.identity, name, true);
        if let Some(offset) = recording.note(name.len(), describe) {
            recording.replace_name(offset);
        } else {
            self.note(name.len(), describe);
        }
    }

    pub(super) fn metadata(&mut self, key: &str, value: &str) {
        // A key of some thousand bytes crashes Perfetto's importer.
        let key = show::cut(key, 256);
        self.note(key.len() + value.len(), |fields| tracks::describe_run(fields, key, value));
    }

    /// Writes a packet that should outlast the timeline, or failing that, into the timeline.
    fn note(&mut self, text_len: usize, fields: impl FnOnce(&mut Encoder) + Copy) {
        let recording = self.recording();
        if recording.note(text_len, fields).is_none() {
            self.make_room(|| text_len);
            if !self.timeline.sequence.packet(text_len, fields) {
                recording.add_dropped(1);
                recording.explain("there is no room for more names and metadata");
            }
        }
    }
}
