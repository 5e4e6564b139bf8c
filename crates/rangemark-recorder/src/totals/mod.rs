//! Totals: the count and times of each call path, for the whole run, whatever the timeline keeps.
//!
//! Each writer has [`node`]s of its own, so nothing is locked. A reader adds them up.

mod details;
mod launches;
mod node;
mod paths;

use std::sync::atomic::Ordering::Relaxed;

use rangemark_format::Loss;
use rangemark_format::calls::Handle;
use rangemark_format::totals::{FEW_CALLS, Kind, Naming, ROOT};
use rangemark_os::memory::{self, Pages, Zeroed};
use rangemark_os::text::Buffer;

pub(crate) use self::details::{Description, Ended};
use self::details::{Details, Store};
pub(crate) use self::node::Node;
use self::node::Sort;
pub(crate) use self::paths::Path;
use self::paths::{Parent, Paths, Worth};
use crate::copies::Cursor;
use crate::record::{self, Field, Heading, Record, Work};
use crate::recording::Recording;

/// Once a writer has had this many threads, further ones share their nodes, so that short threads
/// take no room.
const MOST_THREADS: usize = 64;

/// The start of an open range's own name, where its path has only one that stands for several.
pub(crate) type OwnName = Buffer<112>;

/// Why a frame is on the thread's stack.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub(crate) enum Reason {
    Pushed = 0,
    /// It is a range of a named domain's own stack. It stays here until it crosses another.
    Stacked,
    /// The thread works for a call that is not on its stack.
    Entered,
}

/// An open range of the thread, or a parent that it has entered.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub(crate) reason: Reason,
    /// Whether it has a description, at its own index.
    is_described: bool,
    /// `None` if there was no room for it.
    pub(crate) path: Option<&'static Path>,
    pub(crate) start: u64,
    /// What it has added to its node: its field `bytes`, or else its payload.
    amount: Option<u64>,
    /// Where the cursor goes back to.
    outer: u64,
    /// It is none until someone asks for it.
    handle: Handle,
}

#[allow(unsafe_code)]
// SAFETY: all zeroes is a pushed frame with no path.
unsafe impl Zeroed for Frame {}

impl Frame {
    #[inline]
    pub(crate) fn new(reason: Reason, path: Option<&'static Path>, start: u64) -> Self {
        Self {
            reason,
            is_described: false,
            path,
            start,
            amount: None,
            outer: 0,
            handle: Handle::NONE,
        }
    }
}

/// One writer's totals. All zeroes has no thread yet.
#[repr(C)] // What every event needs comes first.
pub(crate) struct Totals {
    cursor: Option<&'static Cursor>,
    /// The thread's id, or zero if it shares its nodes.
    tid: u32,
    /// With no memory left, there may be fewer frames than this.
    depth: usize,
    frames: Pages<Frame>,
    names: Pages<OwnName>,
    descriptions: Pages<Description>,
    /// For a thread that finds no cursor in common with other copies.
    spare_cursor: Option<&'static Cursor>,
    threads: usize,
    last_serial: u64,
    paths: Paths,
    details: Store,
}

impl Totals {
    /// From here on, events are those of the thread `tid`. Says whether it has nodes to itself.
    pub(crate) fn adopt_thread(&mut self, recording: &Recording, tid: u32, now: u64) -> bool {
        self.depth = 0;
        self.cursor = recording.common.cursor(recording.identity.pid, tid).or_else(|| {
            self.spare_cursor = self.spare_cursor.or_else(|| memory::keep(Cursor::new()));
            self.spare_cursor.inspect(|cursor| cursor.path.store(0, Relaxed))
        });
        let Some(cursor) = self.cursor else { return false };
        if cursor.path.load(Relaxed) == 0 {
            self.threads += 1;
            let is_own =
                self.threads <= MOST_THREADS && self.paths.has_room(recording, Worth::Folded);
            cursor.tid.store(if is_own { tid } else { 0 }, Relaxed);
            cursor.path.store(ROOT, Relaxed);
        }
        self.tid = cursor.tid.load(Relaxed);
        if let Some(path) = self.paths.nameless(recording, 0, self.sort(Kind::Thread), 0) {
            path.node.adopt(now);
            path.node.save(recording);
        }
        self.tid != 0
    }

    /// Puts the cursor back to where it was before the outermost frame.
    pub(crate) fn rewind_cursor(&self) {
        if let Some((cursor, frame)) = self.cursor.zip(self.frames().first()) {
            cursor.path.store(frame.outer, Relaxed);
        }
    }

    pub(crate) fn leave_thread(&mut self) {
        self.cursor.take().map(Cursor::leave);
    }

    #[inline]
    fn sort(&self, kind: Kind) -> Sort {
        Sort { kind, tid: self.tid, origin: 0 }
    }

    pub(crate) fn frames(&self) -> &[Frame] {
        &self.frames[..self.depth.min(self.frames.len())]
    }

    /// The name of the range in the frame at `index`, if its path has one that stands for several.
    pub(crate) fn own_name(&self, index: usize) -> Option<&OwnName> {
        self.names.get(index)
    }

    fn innermost(&self) -> Option<&Frame> {
        self.frames.get(self.depth.wrapping_sub(1))
    }

    /// The path of a range that is about to get a frame, unless there is no room for it. It goes
    /// under the path `stated`, or else under the innermost range.
    #[inline]
    pub(crate) fn path_of_range(
        &mut self,
        recording: &Recording,
        record: &Record<'_>,
        (kind, origin): (Kind, u32),
        stated: Option<u64>,
    ) -> Option<&'static Path> {
        self.frames.reserve(self.depth + 1).then_some(())?;
        let (id, sort) =
            (stated.unwrap_or(self.cursor?.path.load(Relaxed)), Sort { origin, ..self.sort(kind) });
        self.paths.known(id, sort, record.heading).or_else(|| {
            // The innermost range may be another copy's.
            let path = self.innermost().and_then(|frame| frame.path).filter(|path| path.id == id);
            self.paths.choose(recording, Parent { id, path }, sort, record.heading)
        })
    }

    /// The path of a range that is about to be pushed, if [`open`](Self::open) is all it needs.
    #[inline(always)]
    pub(crate) fn ready_for_push(
        &self,
        heading: &Heading<'_>,
    ) -> Option<(&'static Path, &'static Cursor)> {
        let cursor = self.cursor.filter(|_| self.depth < self.frames.len())?;
        let path = self.paths.known(cursor.path.load(Relaxed), self.sort(Kind::Range), heading)?;
        (path.node.is_mapped() && !path.needs_own_name).then_some((path, cursor))
    }

    /// Whether the innermost frame is a plain range, which needs no [`prepare_pop`](Self::prepare_pop).
    #[inline(always)]
    pub(crate) fn is_ready_for_pop(&self) -> bool {
        self.innermost().is_some_and(|frame| frame.reason == Reason::Pushed)
    }

    /// Opens a range on `path`. There must be room for its frame.
    #[inline(always)]
    pub(crate) fn open(&mut self, path: &'static Path, cursor: &Cursor, start: u64) {
        self.add_frame(Frame::new(Reason::Pushed, Some(path), start), cursor, Some(path.id));
        path.node.open(start);
    }

    /// Closes the innermost range, if it has only to be counted. If this gives `None` it has done
    /// nothing, and the range must be [popped](Self::pop).
    #[inline(always)]
    pub(crate) fn close(&mut self, end: u64) -> Option<()> {
        let &Frame { path, start, outer, .. } = self.innermost()?;
        let (path, cursor) = (path.filter(|path| path.node.is_mapped())?, self.cursor?);
        let details = path.details.get()?;
        let bucket = details.bucket(end.wrapping_sub(start))?;
        self.depth -= 1;
        cursor.path.store(outer, Relaxed);
        path.node.close(start, end);
        details.count(bucket);
        Some(())
    }

    /// Adds `frame`, and moves the cursor to the path `id` until that is removed.
    #[inline(always)]
    fn add_frame(&mut self, frame: Frame, cursor: &Cursor, id: Option<u64>) {
        if let Some(place) = self.frames.get_mut(self.depth) {
            *place = Frame { outer: cursor.path.load(Relaxed), ..frame };
            id.inspect(|&id| cursor.path.store(id, Relaxed));
        }
        self.depth += 1;
    }

    #[inline]
    pub(crate) fn push(
        &mut self,
        recording: &Recording,
        (path, handle): (Option<&'static Path>, Handle),
        record: &Record<'_>,
        start: u64,
    ) {
        let (depth, amount) = (self.depth, record.amount());
        let Some(cursor) = self.cursor else { return no_room(recording) };
        let frame = Frame { amount, handle, ..Frame::new(Reason::Pushed, path, start) };
        self.add_frame(frame, cursor, path.map(|path| path.id));
        let Some(path) = path else { return no_room(recording) };
        path.node.open(start);
        amount.inspect(|&amount| path.node.add_amount(amount, None));
        path.node.save(recording);
        if path.needs_own_name {
            self.keep_own_name(depth, record.heading.about.name);
        }
    }

    /// Keeps the name and the fields of the range that was just pushed for `record`.
    #[inline(never)]
    pub(crate) fn describe_innermost(&mut self, record: &Record<'_>) {
        let index = self.depth.wrapping_sub(1);
        let Some(frame) = self.frames.get_mut(index) else { return };
        let has_own_name = frame.path.is_some_and(|path| path.naming != Naming::Exact);
        if (record.has_values() || has_own_name) && self.descriptions.reserve(index + 1) {
            self.descriptions[index].set(record);
            frame.is_described = true;
        }
    }

    #[inline(never)] // Only a flight recorder needs it.
    fn keep_own_name(&mut self, depth: usize, name: &str) {
        self.names.reserve(depth + 1);
        self.names.get_mut(depth).map(|own| own.clean(name.as_bytes()));
    }

    /// What a pop would close, if anything. Stacked ranges that began inside that cross it, and so
    /// lose their frames.
    pub(crate) fn prepare_pop(&mut self, recording: &Recording) -> Option<Reason> {
        while let Some(&Frame { reason: Reason::Stacked, path, outer, .. }) = self.innermost() {
            note_crossing(recording, path);
            self.cursor?.path.store(outer, Relaxed);
            self.depth -= 1;
        }
        (self.depth > 0).then(|| self.innermost().map_or(Reason::Pushed, |frame| frame.reason))
    }

    /// Removes the frame that [`prepare_pop`](Self::prepare_pop) has found. If the timeline
    /// `may_lose` the range, the totals keep it in case it is the slowest.
    #[inline]
    pub(crate) fn pop(
        &mut self,
        recording: &Recording,
        late: &[Field<'_>],
        end: u64,
        may_lose: bool,
    ) {
        let frame = self.innermost().copied().zip(self.cursor);
        self.depth -= 1;
        let Some((Frame { path, amount, start, outer, is_described, .. }, cursor)) = frame else {
            return;
        };
        cursor.path.store(outer, Relaxed);
        let Some(Path { node, details, .. }) = path else { return };
        record::bytes(late).inspect(|&bytes| node.add_amount(bytes, amount));
        node.close(start, end);
        node.save(recording);
        details.set(details.get().or_else(Details::new));
        let Some(details) = details.get() else { return };
        if let Some(bucket) = details.bucket(end - start) {
            return details.count(bucket);
        }
        let begun = self.descriptions.get(self.depth).filter(|_| is_described);
        let description = may_lose.then(|| (begun.unwrap_or(&Description::EMPTY), late));
        // What lies inside a range that repeats is no step.
        let above = self.innermost().and_then(|frame| frame.path);
        let may_be_step = above.is_none_or(|above| above.node.finished().0 <= FEW_CALLS);
        let call = Ended { start, end, description };
        self.details.add_nested(recording, (*node, details), &call, may_be_step);
    }

    /// Ends a start/end range or an async call of `node`, which may be another writer's.
    pub(crate) fn end(&mut self, recording: &Recording, node: Node, call: &Ended<'_>) {
        node.end(call.start, call.end);
        node.save(recording);
        self.details.add_loose(recording, node, call);
    }

    /// Where the frame is of the stacked range that began at `start`, unless it has lost that.
    pub(crate) fn find_stacked(&self, start: u64) -> Option<usize> {
        self.frames().iter().rposition(|it| it.reason == Reason::Stacked && it.start == start)
    }

    /// Gives a stacked range a frame, so that the ranges of other stacks nest in it.
    pub(crate) fn push_stacked(&mut self, path: &'static Path, start: u64) {
        if let Some(cursor) = self.cursor {
            self.add_frame(Frame::new(Reason::Stacked, Some(path), start), cursor, Some(path.id));
        }
    }

    /// Removes the frame of the stacked range that began at `start`, wherever on the stack it is.
    pub(crate) fn pop_stacked(&mut self, recording: &Recording, start: u64) {
        let Some((index, cursor)) = self.find_stacked(start).zip(self.cursor) else { return };
        let (Frame { path, outer, .. }, len) = (self.frames[index], self.frames().len());
        self.depth -= 1;
        if index + 1 == len && path.is_some_and(|path| path.id == cursor.path.load(Relaxed)) {
            return cursor.path.store(outer, Relaxed);
        }
        note_crossing(recording, path);
        self.frames[index..len].rotate_left(1);
        self.frames[index].outer = outer;
        self.frames[index..len].iter_mut().for_each(|frame| frame.is_described = false);
        if self.names.len() > index && self.names.reserve(len) {
            self.names[index..len].rotate_left(1);
        }
    }

    /// The handle of the innermost range, and whether it is new.
    pub(crate) fn current(&mut self, recording: &Recording) -> (Handle, bool) {
        let id = self.cursor.map_or(ROOT, |cursor| cursor.path.load(Relaxed));
        let handles = &recording.common.handles;
        // The innermost range may be another copy's, and then has no frame here.
        let is_ours = |frame: &&mut Frame| match frame.path {
            Some(path) => path.id == id,
            None => handles.path(frame.handle) == Some(id),
        };
        match self.frames.get_mut(self.depth.wrapping_sub(1)).filter(is_ours) {
            _ if id == ROOT => (Handle::NONE, false),
            Some(frame) if frame.handle != Handle::NONE => (frame.handle, false),
            frame => {
                let handle = Handle::new(handles.serial(&mut self.last_serial), handles.number(id));
                frame.into_iter().for_each(|frame| frame.handle = handle);
                (handle, true)
            }
        }
    }

    /// The handle of a range on `path`. It is a further poll of the call `known`, unless that is none.
    #[inline]
    pub(crate) fn handle(
        &mut self,
        recording: &Recording,
        path: Option<&Path>,
        known: Handle,
    ) -> Handle {
        let handles = &recording.common.handles;
        if let Some(path) = path.filter(|path| path.number.get() == 0) {
            path.number.set(handles.number(path.id));
        }
        let serial = match known {
            Handle::NONE => handles.serial(&mut self.last_serial),
            _ => known.serial(),
        };
        Handle::new(serial, path.map_or(0, |path| path.number.get()))
    }

    /// The id of the path of `parent`, unless that is none, or is the innermost range anyway.
    #[inline]
    pub(crate) fn stated(&mut self, recording: &Recording, parent: Handle) -> Option<u64> {
        let innermost = self.innermost().map_or(Handle::NONE, |frame| frame.handle);
        if parent == Handle::NONE || parent.serial() == innermost.serial() {
            return None;
        }
        let id = recording.common.handles.path(parent);
        if id
            .and_then(|id| self.paths.nameless(recording, id, self.sort(Kind::Entered), 0))
            .is_none()
        {
            no_room(recording);
        }
        id
    }

    /// Has the thread's next ranges go under `parent`, until the next pop. Says whether that changes
    /// their place.
    pub(crate) fn enter(&mut self, recording: &Recording, parent: Handle) -> bool {
        self.frames.reserve(self.depth + 1);
        let id = self.stated(recording, parent);
        let frame = Frame { handle: parent, ..Frame::new(Reason::Entered, None, 0) };
        self.cursor.inspect(|cursor| self.add_frame(frame, cursor, id));
        id.is_some()
    }

    /// The node of the async calls whose polls have `path`.
    pub(crate) fn calls(
        &mut self,
        recording: &Recording,
        path: &Path,
        origin: u32,
    ) -> Option<Node> {
        self.paths.calls(recording, path, Sort { origin, ..self.sort(Kind::Call) })
    }

    /// Counts a mark. Its `bytes` are those of the range around it, unless that has an amount.
    pub(crate) fn mark(
        &self,
        recording: &Recording,
        path: Option<&Path>,
        record: &Record<'_>,
        now: u64,
    ) {
        if let Some(Path { node, .. }) = path {
            node.open(now);
            node.save(recording);
        }
        if let (Some(bytes), Some(Frame { path: Some(around), amount: None, .. })) =
            (record::bytes(record.fields), self.innermost())
        {
            around.node.add_amount(bytes, None);
        }
    }

    /// The path of an event that belongs to no range but the one `above`, if any.
    pub(crate) fn path(
        &mut self,
        recording: &Recording,
        above: Option<&'static Path>,
        kind: Kind,
        record: &Record<'_>,
    ) -> Option<&'static Path> {
        let parent = Parent { id: above.map_or(ROOT, |above| above.id), path: above };
        let path = self.paths.get(recording, parent, self.sort(kind), record.heading);
        if path.is_none() {
            no_room(recording);
        }
        path
    }

    /// Notes which range the launch `id` is for. `crossed` gives the thread's latest stacked range.
    pub(crate) fn launch(
        &self,
        recording: &Recording,
        id: u64,
        crossed: impl FnOnce() -> Option<&'static Path>,
    ) {
        self.cursor.inspect(|cursor| launches::note(recording, id, cursor, crossed));
    }

    /// Adds `work` to the range that launched it, and says whether it belongs in the trace.
    pub(crate) fn device_work(
        &mut self,
        recording: &Recording,
        record: &Record<'_>,
        work: &Work,
    ) -> bool {
        let Some(owner) = launches::owner(recording, work.launch) else { return false };
        if launches::add(&mut self.paths, recording, owner, record, work).is_none() {
            no_room(recording);
        }
        true
    }
}

#[cold]
fn note_crossing(recording: &Recording, path: Option<&Path>) {
    if let Some(Path { node, .. }) = path {
        node.note_crossing();
        node.save(recording);
    }
}

#[cold]
pub(crate) fn no_room(recording: &Recording) {
    recording.add_uncounted(1, Loss::TotalsFull);
}
