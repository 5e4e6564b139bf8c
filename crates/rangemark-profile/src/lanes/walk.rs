//! Goes through the events of one process, and makes a slice of each call as it ends.

use std::ops::Range;
use std::sync::Arc;

use rangemark_format::Role;
use rangemark_format::calls::{self, Handle};
use rustc_hash::FxHashMap;

use super::canvas::{Canvas, Key};
use super::parts::{Note, Shape, Slice};
use super::rows::{Index, Rows};
use crate::model::{MOST_NAMES, NodeId, Query, Single};
use crate::small::grown;
use crate::text::short_name;
use crate::trace::{Event, Kind, Link, Place, Step, Value, Work};

const MOST_FIELDS: usize = 16;
const LONGEST_TEXT: usize = 200;

/// What a call passes on to those inside it.
#[derive(Clone, Copy, Debug, Default)]
struct Parent {
    row: Option<NodeId>,
    /// Whether it is the range that the query looks under, or inside that.
    is_wanted: bool,
}

/// A call or a poll that has begun.
#[derive(Debug)]
struct Open {
    own: Parent,
    thread: usize,
    lane: Key,
    level: usize,
    slice: Slice,
    /// For an async call, the time in its polls so far.
    busy: Option<u64>,
}

/// What a thread is in.
#[derive(Debug)]
struct Frame {
    place: Place,
    own: Parent,
    /// `None` for a parent that the thread has entered.
    open: Option<Open>,
    /// The serial of the async call that it is a poll of.
    call: Option<u64>,
}

pub(super) struct Walk<'a> {
    pub(super) canvas: Canvas,
    pub(super) rows: Rows<'a>,
    query: &'a Query,
    /// What to add to an event's time to count it from the start of the run.
    shift: i128,
    /// The part of the run that the process's rows are of.
    window: Range<u64>,
    /// The time of the latest event.
    pub(super) now: u64,
    stacks: Vec<Vec<Frame>>,
    /// The open start/end ranges by track, and the open async calls by serial.
    started: FxHashMap<u64, Open>,
    awaited: FxHashMap<u64, Open>,
    /// By the number of a handle's path: the latest call that had it.
    by_path: Vec<Parent>,
    work_names: FxHashMap<Box<str>, Arc<str>>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(index: &'a Index, canvas: Canvas, shift: i128, window: Range<u64>) -> Self {
        let (rows, query) = (Rows::new(index), &index.profile.query);
        let (now, stacks, started, awaited, by_path, work_names) = Default::default();
        Self {
            canvas,
            rows,
            query,
            shift,
            window,
            now,
            stacks,
            started,
            awaited,
            by_path,
            work_names,
        }
    }

    #[inline]
    fn time(&self, own_time: u64) -> u64 {
        (i128::from(own_time) + self.shift).clamp(0, i64::MAX.into()) as u64
    }

    #[inline]
    pub(super) fn step(&mut self, step: Step) {
        match step {
            Step::Event(event) => self.event(event),
            Step::Link(link) => self.link(&link),
            Step::Fields(gained) => self.gain(gained),
            Step::Work(work) => self.work(work),
            _ => {}
        }
    }

    #[inline]
    fn event(&mut self, event: &Event) {
        self.now = self.time(event.time);
        grown(&mut self.stacks, event.thread);
        match event.kind {
            Kind::Begin(Place::Own(track)) => self.start(event, track),
            Kind::End(Place::Own(track)) => {
                if let Some(mut open) = self.started.remove(&track) {
                    add_fields(&mut open.slice, event);
                    self.close(open, self.now);
                }
            }
            Kind::Begin(place) => self.push(event, place),
            Kind::End(place) => self.pop(event, place),
            // MPI's marks only describe the messages of the call around them.
            Kind::Mark if event.role == Some(Role::Communication) => {}
            _ if !self.is_wanted(event.thread) => {}
            Kind::Mark => {
                let name = self.rows.label(event).1;
                self.canvas.add(&Key::Marks(event.thread), 0, self.slice(event, name));
            }
            Kind::Counter(value) => {
                let name = self.rows.label(event).1;
                let slice = Slice::new(self.now..self.now, name, Shape::Values([value; 3]));
                self.canvas.add(&Key::Counter(Arc::clone(&slice.name)), 0, slice);
            }
        }
    }

    fn is_wanted(&self, thread: usize) -> bool {
        self.query.under.is_none() || self.stacks[thread].iter().any(|frame| frame.own.is_wanted)
    }

    /// What `event` begins, whose row is called `name`.
    #[inline]
    fn slice(&self, event: &Event, name: Arc<str>) -> Slice {
        let own_name = event.name().filter(|own| **own != *name).map(cut);
        let mut slice = Slice::new(self.now..self.now, name, Shape::Plain);
        slice.note = own_name.map(|name| Box::new(Note { name: Some(name), fields: Vec::new() }));
        add_fields(&mut slice, event);
        slice
    }

    fn start(&mut self, event: &Event, track: u64) {
        let (label, name) = self.rows.label(event);
        let is_wanted = self.is_wanted(event.thread) || self.query.admits(event.named());
        let own = Parent { row: self.rows.start_end(label).filter(|_| is_wanted), is_wanted };
        let open = self.overlapping(event, own, Key::StartEnd, self.slice(event, name));
        self.started.insert(track, open);
    }

    /// Opens a call on a `lane` whose calls may overlap.
    fn overlapping(&mut self, event: &Event, own: Parent, lane: Key, slice: Slice) -> Open {
        own.row.inspect(|&row| self.rows.open(row, event));
        let level = self.canvas.take_level(&lane, self.now);
        Open { own, thread: event.thread, lane, level, slice, busy: None }
    }

    /// The call that `handle` stands for.
    fn stated(&self, handle: Handle) -> Parent {
        let latest = || self.by_path.get(usize::from(handle.path())).copied();
        self.awaited.get(&handle.serial()).map(|call| call.own).or_else(latest).unwrap_or_default()
    }

    #[inline]
    fn push(&mut self, event: &Event, place: Place) {
        let (thread, (label, name)) = (event.thread, self.rows.label(event));
        let stack = &self.stacks[thread];
        let stated = (event.parent != Handle::NONE).then(|| self.stated(event.parent));
        let parent = stated.or(stack.last().map(|frame| frame.own)).unwrap_or_default();
        let row = match parent {
            Parent { row: Some(row), .. } => self.rows.inside(row, label).or_else(|| {
                // Ranges that cross those of another stack lie only under those of their own.
                stack.last().filter(|top| stated.is_none() && top.place != place)?;
                match stack.iter().rfind(|frame| frame.place == place) {
                    Some(frame) => self.rows.inside(frame.own.row?, label),
                    None => self.rows.outermost(label),
                }
            }),
            Parent { is_wanted: true, .. } => None,
            _ => self.rows.outermost(label),
        };
        let is_wanted = parent.is_wanted || row.is_some() || self.query.admits(event.named());
        let own = Parent { row, is_wanted };
        let is_above = |it: &&Frame| it.place == place && it.open.is_some() && it.own.is_wanted;
        let level = stack.iter().filter(is_above).count();
        let lane = match place {
            Place::Thread => Key::Thread(thread),
            _ => Key::Stack(thread, event.domain().into()),
        };

        let (mut slice, call) =
            (self.slice(event, name), event.is_poll.then(|| event.handle.serial()));
        if let Some(serial) = call {
            match self.awaited.get_mut(&serial) {
                Some(call) => add_fields(&mut call.slice, event),
                None => {
                    let call = self.overlapping(event, own, Key::Async, slice.clone());
                    let busy = (event.role != Some(Role::Unwatched)).then_some(0);
                    self.awaited.insert(serial, Open { busy, ..call });
                }
            }
            (slice.shape, slice.note) = (Shape::Poll, None);
        } else if let Some(row) = row {
            self.rows.open(row, event);
        }
        if event.handle != Handle::NONE {
            *grown(&mut self.by_path, event.handle.path().into()) = own;
        }
        // A poll is no call, so it counts for no row.
        let counted = Parent { row: row.filter(|_| call.is_none()), is_wanted };
        let open = Some(Open { own: counted, thread, lane, level, slice, busy: None });
        self.stacks[thread].push(Frame { place, own, open, call });
    }

    #[inline]
    fn pop(&mut self, end: &Event, place: Place) {
        // An entered parent that is still there has lost its end, and goes with the range around it.
        while let Some(index) = self.stacks[end.thread].iter().rposition(|it| it.place == place) {
            let Frame { open: Some(mut open), call, .. } = self.stacks[end.thread].remove(index)
            else {
                continue;
            };
            match call.and_then(|serial| self.awaited.get_mut(&serial)) {
                Some(call) => {
                    add_fields(&mut call.slice, end);
                    let poll = self.now.saturating_sub(open.slice.start);
                    call.busy = call.busy.map(|busy| busy.saturating_add(poll));
                }
                None => add_fields(&mut open.slice, end),
            }
            return self.close(open, self.now);
        }
    }

    fn link(&mut self, link: &Link) {
        let stack = grown(&mut self.stacks, link.thread);
        let around = stack.last().map(|frame| frame.own).unwrap_or_default();
        match link.kind {
            calls::Link::Current => *grown(&mut self.by_path, link.handle.path().into()) = around,
            calls::Link::Enter => {
                let own =
                    if link.handle == Handle::NONE { around } else { self.stated(link.handle) };
                let frame = Frame { place: Place::Thread, own, open: None, call: None };
                self.stacks[link.thread].push(frame);
            }
            calls::Link::Leave => {
                let innermost = stack.iter().rposition(|frame| frame.place == Place::Thread);
                innermost.filter(|&at| stack[at].open.is_none()).map(|at| stack.remove(at));
            }
            _ if link.ends_call() => {
                if let Some(call) = self.awaited.remove(&link.handle.serial()) {
                    self.close(call, self.time(link.time.saturating_sub(link.ago)));
                }
            }
            _ => {}
        }
    }

    /// Gives an open call the fields that it has `gained`.
    fn gain(&mut self, gained: &Event) {
        let start = self.time(gained.time);
        let open = match gained.kind {
            Kind::End(Place::Own(track)) => self.started.get_mut(&track),
            _ => {
                let is_it =
                    |it: &&mut Frame| it.open.as_ref().is_some_and(|it| it.slice.start == start);
                let frame = grown(&mut self.stacks, gained.thread).iter_mut().rfind(is_it);
                frame.and_then(|frame| match frame.call {
                    Some(serial) => self.awaited.get_mut(&serial),
                    None => frame.open.as_mut(),
                })
            }
        };
        open.into_iter().for_each(|open| add_fields(&mut open.slice, gained));
    }

    fn work(&mut self, work: &Work) {
        let name = self.work_names.get(&*work.name).cloned().unwrap_or_else(|| {
            if self.work_names.len() == MOST_NAMES {
                self.work_names.clear();
            }
            let name = Arc::<str>::from(cut(&short_name(&work.name)));
            self.work_names.insert((*work.name).into(), Arc::clone(&name));
            name
        });
        let mut slice = Slice::new(self.time(work.start)..self.time(work.end), name, Shape::Plain);
        let bytes = work.bytes.map(|bytes| vec![(crate::keys::BYTES.to_owned(), bytes.into())]);
        slice.note = bytes.map(|fields| Box::new(Note { name: None, fields }));
        // The nodes of a graph may run at once, though they have one stream.
        let lane = Key::Stream(work.device, work.stream);
        let level = self.canvas.take_level(&lane, slice.start);
        self.canvas.release(&lane, level, slice.end);
        self.canvas.add(&lane, level, slice);
    }

    #[inline]
    fn close(&mut self, Open { own, thread, lane, level, slice, busy }: Open, end: u64) {
        let Slice { start, name, shape, note, .. } = slice;
        let slice = Slice { note, ..Slice::new(start..end, name, shape) };
        if let Some(row) = own.row {
            let Range { start: from, end: to } = self.window;
            let (first, last) = (start.max(from), slice.end.min(to));
            let duration = last.checked_sub(first).filter(|&time| time > 0 || slice.busy == 0);
            self.rows.close(row, duration, || {
                let Note { name, fields } = slice.note.as_deref().cloned().unwrap_or_default();
                Single {
                    name: name.unwrap_or_else(|| slice.name.to_string()),
                    start: first,
                    duration: last - first,
                    is_unfinished: shape == Shape::Unfinished,
                    is_cut: last - first < slice.busy,
                    busy: busy.filter(|_| last - first == slice.busy),
                    fields,
                    thread,
                    ..Single::default()
                }
            });
        }
        if matches!(lane, Key::Async | Key::StartEnd) {
            self.canvas.release(&lane, level, slice.end);
        }
        if own.is_wanted {
            self.canvas.add(&lane, level, slice);
        }
    }

    /// Closes what is still open, at `end`.
    pub(super) fn finish(&mut self, end: u64) {
        let frames = std::mem::take(&mut self.stacks).into_iter().flatten();
        let others = self.started.drain().chain(self.awaited.drain()).map(|(_, open)| open);
        let mut all = Vec::from_iter(frames.filter_map(|frame| frame.open).chain(others));
        all.sort_by_key(|open| (open.slice.start, open.thread, open.level));
        for mut open in all {
            open.slice.shape = Shape::Unfinished;
            self.close(open, end);
        }
    }
}

/// A field that is given again has the later value.
#[inline]
fn add_fields(slice: &mut Slice, event: &Event) {
    let payload = event.payload().map(|value| ("payload", value));
    for (key, value) in event.fields().chain(payload) {
        let fields = &mut slice.note.get_or_insert_default().fields;
        let value = if let Value::Text(text) = value { cut(text).into() } else { value.into() };
        match fields.iter().position(|(known, _)| known == key) {
            Some(place) => fields[place].1 = value,
            None if fields.len() < MOST_FIELDS => fields.push((cut(key), value)),
            None => {}
        }
    }
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
