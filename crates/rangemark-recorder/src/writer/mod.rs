//! Adds each of a thread's records to its timeline and to its totals.

mod names;

use rangemark_format::Loss;
use rangemark_format::calls::{Handle, Link};
use rangemark_format::totals::Kind;
use rangemark_os::text::Buffer;
use rangemark_os::{identity, thread};

use crate::call::{Call, Origin};
use crate::fields;
use crate::flight::Flight;
use crate::lanes::{Lane, Lanes, Started};
use crate::record::{About, Field, Heading, Record, Value, Work};
use crate::recording::Recording;
use crate::schema::kind;
use crate::timeline::{Links, Thread, Timeline, domain_number};
use crate::totals::{self, Description, Ended, Path, Reason, Totals};
use crate::tracks::{self, Track};

/// All zeroes is a writer that has yet to [`begin`](Self::begin).
#[repr(C)] // What every event needs comes first, and shares cache lines.
pub(crate) struct Writer {
    timeline: Timeline,
    totals: Totals,
    lanes: Lanes,
    flight: Flight,
    /// Whether the thread's totals are its own, so that its name must last as long as they do.
    has_own_totals: bool,
}

impl Writer {
    pub(crate) fn begin(&mut self, recording: &'static Recording) {
        self.timeline.sequence.begin(recording);
    }

    pub(crate) fn recording(&self) -> &'static Recording {
        self.timeline.sequence.recording()
    }

    /// From here on, events are this thread's. If it `is_new`, it gets the system's name for it.
    pub(crate) fn adopt_thread(&mut self, is_new: bool) {
        let (recording, (_, tid)) = (self.recording(), identity::memory_owner());
        let now = self.timeline.sequence.now();
        self.has_own_totals = self.totals.adopt_thread(recording, tid, now);
        let track = tracks::thread(recording.identity, tid);
        self.timeline.thread = Thread { tid, track, name: Buffer::new(), is_named: false };
        self.lanes.forget_stacks();
        if is_new {
            let mut name = Buffer::<64>::new();
            self.describe_thread(tid, name.clean(thread::name(&mut [0; 17])).as_str(), false);
        }
        // A flight recorder's next chunk starts with the defaults anyway.
        if self.timeline.sequence.chunk.room() > 0 || !self.timeline.sequence.is_in_ring() {
            self.make_room(0);
            self.timeline.write_defaults();
        }
    }

    /// Adopts the thread of a writer that has lost its file, and begins its open ranges again.
    pub(crate) fn take_over(&mut self, retired: &mut Self) {
        retired.totals.rewind_cursor();
        retired.leave_thread();
        self.adopt_thread(true);
        for frame in retired.totals.frames() {
            match (frame.reason, frame.path) {
                (Reason::Pushed, Some(&Path { name, domain, role, .. })) => {
                    let heading = Heading::new(About { name, domain, role, ..About::default() });
                    self.push(&Record::bare(&heading));
                }
                (Reason::Stacked, _) => {}
                // Its pop must find a frame.
                _ => self.enter(Handle::NONE),
            }
        }
    }

    pub(crate) fn leave_thread(&mut self) {
        self.totals.leave_thread();
    }

    /// The usual way of a range: it has no values, and its path and its chunk are ready. This makes
    /// no call. If it gives `None` it has done nothing, and the range must be [pushed](Self::push).
    #[inline(always)]
    pub(crate) fn push_at_once(&mut self, record: &Record<'_>) -> Option<()> {
        // The clock comes first, since the processor can find the path while it is being read.
        let start = (!record.has_values()).then(|| self.timeline.sequence.now_at_once())??;
        let (path, cursor) = self.totals.ready_for_push(record.heading)?;
        self.timeline.begin_at_once(record.heading, &*path.template.try_borrow().ok()?, start)?;
        self.totals.open(path, cursor, start);
        Some(())
    }

    /// The same for the end of a range that has no late fields.
    #[inline(always)]
    pub(crate) fn pop_at_once(&mut self) -> Option<()> {
        let end = self.timeline.sequence.now_at_once()?;
        self.totals.is_ready_for_pop().then_some(())?;
        self.timeline.end_at_once(end)?;
        // The range keeps this `end`. With a later one it could fall into another page of the
        // histogram, and the page that was missing would never be made.
        self.totals.close(end).unwrap_or_else(|| self.pop_totals(&[], end));
        Some(())
    }

    pub(crate) fn push(&mut self, record: &Record<'_>) {
        let recording = self.recording();
        let path = self.totals.path_of_range(recording, record, (Kind::Range, 0), None);
        let start = self.write(record, path, kind::BEGIN, Links::default());
        self.totals.push(recording, (path, Handle::NONE), record, start);
        if self.timeline.sequence.may_lose() {
            self.totals.describe_innermost(record);
        }
    }

    pub(crate) fn pop(&mut self, late: &[Field<'_>]) {
        let end = match self.totals.prepare_pop(self.recording()) {
            // A forked child also pops the ranges that its parent pushed.
            None => return,
            Some(Reason::Entered) => self.link(Link::Leave, Handle::NONE, None),
            Some(_) => self.write_end(Links::default(), late),
        };
        self.pop_totals(late, end);
    }

    #[inline(never)]
    fn pop_totals(&mut self, late: &[Field<'_>], end: u64) {
        self.totals.pop(self.recording(), late, end, self.timeline.sequence.may_lose());
    }

    /// Notes the `late` fields of the range that has `inside` others in it.
    pub(crate) fn note_pushed_fields(&mut self, inside: usize, late: &[Field<'_>]) {
        let mut frames = self.totals.frames().iter().filter(|it| it.reason != Reason::Stacked);
        if let Some(start) = frames.nth_back(inside).map(|frame| frame.start) {
            self.note_fields(Links::default(), start, late);
        }
    }

    pub(crate) fn note_started_fields(&mut self, range: Started, late: &[Field<'_>]) {
        if range.track.generation() == self.recording().identity.generation {
            self.note_fields(Links::on(range.track), range.time, late);
        }
    }

    fn note_fields(&mut self, links: Links, start: u64, late: &[Field<'_>]) {
        if self.make_room(fields::len_with_names(late)) {
            self.timeline.note_fields(links, start, late);
        }
    }

    pub(crate) fn current(&mut self) -> Handle {
        let (handle, is_new) = self.totals.current(self.recording());
        if is_new {
            self.link(Link::Current, handle, None);
        }
        handle
    }

    pub(crate) fn enter(&mut self, parent: Handle) {
        let is_elsewhere = self.totals.enter(self.recording(), parent);
        self.link(Link::Enter, if is_elsewhere { parent } else { Handle::NONE }, None);
    }

    pub(crate) fn poll(&mut self, record: &Record<'_>, call: &mut Call, parent: Handle) {
        let recording = self.recording();
        let (origin, generation) = (call.origin.number(recording), recording.identity.generation);
        let kind = if origin == 0 { Kind::Range } else { Kind::Poll };
        // A call that began before a fork begins again in the child.
        let is_first = origin == 0 || call.generation != generation;
        let stated = self.totals.stated(recording, parent);
        let path = self.totals.path_of_range(recording, record, (kind, origin), stated);
        let handle =
            self.totals.handle(recording, path, if is_first { Handle::NONE } else { call.handle });
        let parent = stated.map_or(Handle::NONE, |_| parent);
        let links = Links { handle, origin, parent, ..Links::default() };
        let now = self.write(record, path, kind::BEGIN, links);
        self.totals.push(recording, (path, handle), record, now);
        if self.timeline.sequence.may_lose() && call.origin != Origin::Async {
            self.totals.describe_innermost(record);
        }
        (call.handle, call.resumed) = (handle, now);
        if is_first {
            (call.generation, call.start) = (generation, now);
        }
        if let Some(path) = path.filter(|_| is_first && origin != 0) {
            call.node = self.totals.calls(recording, path, origin);
            let Some(node) = call.node else { return totals::no_room(recording) };
            node.start(now);
            node.save(recording);
        }
    }

    /// The time of the thread's last event.
    pub(crate) fn time(&self) -> u64 {
        self.timeline.sequence.time()
    }

    /// Ends `call` at the time `ended`, or else now. With a `record`, Perfetto shows it.
    pub(crate) fn finish(
        &mut self,
        record: Option<&Record<'_>>,
        call: &Call,
        ended: Option<u64>,
        has_drop: bool,
    ) {
        let recording = self.recording();
        if call.generation != recording.identity.generation || call.is_single() {
            return;
        }
        let link = if has_drop { Link::FinishAfterDrop } else { Link::Finish };
        let now = self.link(link, call.handle, ended);
        let end = ended.unwrap_or(now).min(now).max(call.start);
        if let Some(node) = call.node {
            has_drop.then(|| node.count_drop());
            let begun = self.timeline.sequence.may_lose().then(|| {
                let mut begun = Description::EMPTY;
                record.inspect(|record| begun.set(record));
                begun
            });
            let description = begun.as_ref().map(|begun| (begun, &[][..]));
            self.totals.end(recording, node, &Ended { start: call.start, end, description });
        }
        if let Some(record) = record.filter(|_| !self.timeline.sequence.skips_event()) {
            let fitting = self.fit(record);
            self.timeline.draw_call(&fitting, call.start..end.max(call.start + 1));
        }
    }

    fn link(&mut self, link: Link, handle: Handle, ended: Option<u64>) -> u64 {
        self.make_room(0);
        self.timeline.link(link, handle, ended)
    }

    pub(crate) fn mark(&mut self, record: &Record<'_>) {
        let recording = self.recording();
        let path = self.totals.path(recording, None, Kind::Mark, record);
        let now = self.write(record, path, kind::INSTANT, Links::default());
        self.totals.mark(recording, path, record, now);
    }

    pub(crate) fn counter(&mut self, record: &Record<'_>) {
        let value = match record.payload {
            Some(Value::U64(value)) => i64::try_from(value).map_err(|_| value as f64),
            Some(Value::I64(value)) => Ok(value),
            Some(Value::F64(value)) => Err(value),
            _ => Ok(0),
        };
        let (recording, fitting) = (self.recording(), self.fit(record));
        self.timeline.counter(&fitting.heading.about, value);
        if let Some(path) = self.totals.path(recording, None, Kind::Counter, record) {
            let value = value.map_or_else(|float| float, |whole| whole as f64);
            path.node.sample(self.timeline.sequence.time(), value);
            path.node.save(recording);
        }
    }

    pub(crate) fn launch(&mut self, record: &Record<'_>, id: u64) {
        let links = Links { flow: Some(self.timeline.launch_flow(id)), ..Links::default() };
        self.write(record, None, kind::INSTANT, links);
        self.totals.launch(self.recording(), id, || self.lanes.latest_stacked());
    }

    pub(crate) fn device_work(&mut self, record: &Record<'_>, work: &Work) {
        if self.totals.device_work(self.recording(), record, work) {
            let fitting = self.fit(record);
            self.timeline.device_work(&fitting, work);
        }
    }

    /// Starts a range, within the one that is on the track `parent`, and gives its id.
    pub(crate) fn start(&mut self, record: &Record<'_>, is_stacked: bool, parent: Track) -> u64 {
        // The track's description must be in the same chunk as the begin, so room is made first.
        let (recording, fitting) = (self.recording(), self.fit(record));
        let lane = self.lanes.take(self.timeline.sequence.time());
        let stack = is_stacked
            .then(|| self.lanes.stack(domain_number(record.heading.about.domain)))
            .flatten();
        let (track, kind) = match is_stacked {
            true => (self.timeline.stack_track(fitting.heading.about.domain), Kind::Stacked),
            false => (self.timeline.lane_track(lane), Kind::Interval),
        };
        // A stacked range nests among all the thread's ranges, unless the one around it has crossed one.
        let below = stack.and_then(|(_, below)| Some(below?.range.get()));
        let crossed = below.filter(|below| self.totals.find_stacked(below.time).is_none());
        let nests = stack.is_some() && crossed.is_none();
        let path = lane.and_then(|_| match nests {
            true => self.totals.path_of_range(recording, record, (kind, 0), None).or_else(|| {
                totals::no_room(recording);
                None
            }),
            false => self.totals.path(recording, crossed.and_then(|it| it.path), kind, record),
        });

        // Otherwise the parent began before a fork, or there is none.
        let has_parent = parent.generation() == recording.identity.generation;
        let links =
            Links { flow: has_parent.then(|| self.timeline.anchor(parent)), ..Links::on(track) };
        let mut time = self.timeline.sequence.now();
        if !self.append(&fitting, path, links, time) {
            time = self.prepare_and_append(&fitting, path, kind::BEGIN, links);
        }

        let Some(lane) = lane else {
            totals::no_room(recording);
            return track.0;
        };
        self.lanes.hold(lane, Started { track, time, path, stack });
        if self.timeline.sequence.may_lose() {
            lane.describe(record);
        }
        if let Some(path) = path {
            if nests {
                self.totals.push_stacked(path, time);
            }
            path.node.start(time);
            path.node.save(recording);
            if path.needs_own_name {
                lane.name.borrow_mut().clean(record.heading.about.name.as_bytes());
            }
        }
        lane.id()
    }

    pub(crate) fn end(&mut self, range: Started, lane: Option<&'static Lane>, late: &[Field<'_>]) {
        let recording = self.recording();
        // Otherwise the range began before a fork, and is the parent's.
        if range.track.generation() != recording.identity.generation {
            return;
        }
        let time = self.write_end(Links::on(range.track), late);
        if let Some(node) = range.path.map(|path| path.node) {
            let begun = lane.and_then(|lane| lane.description.get()?.try_borrow().ok());
            let begun = begun.as_deref().unwrap_or(&Description::EMPTY);
            let description = self.timeline.sequence.may_lose().then_some((begun, late));
            let (start, end) = (range.time, time.max(range.time));
            self.totals.end(recording, node, &Ended { start, end, description });
        }
        lane.inspect(|lane| self.lanes.give_back(lane, time));
        if range.stack.is_some() {
            self.totals.pop_stacked(recording, range.time);
        }
    }

    /// Adds a begin or an instant to the timeline, or counts it as dropped. It gives the time.
    #[inline(always)]
    fn write(&mut self, record: &Record<'_>, path: Option<&Path>, kind: u64, links: Links) -> u64 {
        #[inline(never)]
        fn first_or_full(
            this: &mut Writer,
            record: &Record<'_>,
            path: Option<&Path>,
            kind: u64,
            links: Links,
        ) -> u64 {
            if this.timeline.sequence.skips_event() {
                return this.timeline.sequence.time();
            }
            let fitting = this.fit(record);
            this.prepare_and_append(&fitting, path, kind, links)
        }
        let now = self.timeline.sequence.now();
        if self.append(record, path, links, now) {
            now
        } else {
            first_or_full(self, record, path, kind, links)
        }
    }

    /// Writes an event whose path has had one like it, if the chunk has room.
    #[inline(always)]
    fn append(&mut self, record: &Record<'_>, path: Option<&Path>, links: Links, now: u64) -> bool {
        let Some(Ok(template)) = path.map(|path| path.template.try_borrow()) else { return false };
        template.fits(record.heading, self.timeline.sequence.chunk_number)
            && self.timeline.append(record, &template, links, now)
    }

    /// Writes any other. It gives the time, which is read anew, so that a range does not hold
    /// the time of getting a chunk.
    fn prepare_and_append(
        &mut self,
        record: &Record<'_>,
        path: Option<&Path>,
        kind: u64,
        links: Links,
    ) -> u64 {
        let template = self.timeline.prepare(record, path, kind);
        let now = self.timeline.sequence.now();
        match self.timeline.append(record, &template, links, now) {
            true => _ = path.map(|path| path.template.replace(template)),
            false => self.timeline.sequence.count_dropped(),
        }
        now
    }

    /// Like [`write`](Self::write), for the end of a range.
    #[inline(always)]
    fn write_end(&mut self, links: Links, late: &[Field<'_>]) -> u64 {
        #[inline(never)]
        fn first_or_full(this: &mut Writer, links: Links, late: &[Field<'_>]) -> u64 {
            if this.timeline.sequence.skips_event() {
                return this.timeline.sequence.time();
            }
            let late = if this.make_room(fields::len_with_names(late)) {
                late
            } else {
                this.too_long(&[])
            };
            this.timeline.prepare_end(late);
            let now = this.timeline.sequence.now();
            if !this.timeline.append_end(links, late, now) {
                this.timeline.sequence.count_dropped();
            }
            now
        }
        let now = self.timeline.sequence.now();
        if self.timeline.append_end(links, late, now) {
            now
        } else {
            first_or_full(self, links, late)
        }
    }

    /// In a flight recorder, sees to it that the packets of an event all go into one chunk. It gives
    /// false if their texts, which take `text_len` bytes, are too long for that.
    fn make_room(&mut self, text_len: usize) -> bool {
        !self.timeline.sequence.is_in_ring()
            || self.flight.make_room(&mut self.timeline, (&self.totals, &self.lanes), text_len)
    }

    /// Makes room for `record`, and gives it, or else a stand-in if it is too long.
    fn fit<'a>(&mut self, record: &Record<'a>) -> Record<'a> {
        let about = &record.heading.about;
        let location = about.location.map_or(0, |at| at.file.text.len() + at.module.len());
        let category = about.category.map_or(0, |(_, name)| name.text.len());
        let names = about.name.len() + 2 * about.domain.map_or(0, |domain| domain.text.len());
        match self.make_room(names + category + location + fields::len_with_names(record.fields)) {
            true => *record,
            false => self.too_long(Record::bare(&Heading::TOO_LONG)),
        }
    }

    /// Counts an event that is replaced by `stand_in`.
    #[cold]
    fn too_long<T>(&mut self, stand_in: T) -> T {
        self.recording().explain(Loss::EventTooLong);
        self.timeline.sequence.count_dropped();
        stand_in
    }
}
