//! Totals: the count and times of each call path, for the whole run, whatever the timeline keeps.
//!
//! Each writer has [`node`]s of its own, so nothing is locked. A reader adds them up.

mod launches;
mod node;
mod paths;

use std::sync::atomic::Ordering::Relaxed;

pub(super) use self::node::Kind;
use self::paths::{HASH, Parent, Paths, Worth};
pub(super) use self::paths::{OTHER, Path};
use super::copies::Cursor;
use super::recording::Recording;
use super::settings::Keep;
use super::tracks::mix;
use crate::model::device::DeviceWork;
use crate::model::fields::Value;
use crate::model::name::Buffer;
use crate::model::{Event, Fields};
use crate::os::memory::{self, Pages, Zeroed};
use crate::os::usually;

/// The root that threads share once a writer has had this many, so that short threads take no room.
const MOST_ROOTS: usize = 64;
const SHARED_ROOT: u64 = HASH;

/// The start of an open range's own name, where its path has only one that stands for several.
pub(super) type OwnName = Buffer<112>;

/// An open range of the thread.
#[derive(Clone, Copy)]
struct Frame {
    /// `None` if there was no room for it.
    path: Option<&'static Path>,
    start: u64,
    /// What it has added to its node: its field `bytes`, or else its payload.
    amount: Option<u64>,
}

#[allow(unsafe_code)]
// SAFETY: that is a frame with no path.
unsafe impl Zeroed for Frame {}

/// One writer's totals. All zeroes has no thread yet.
#[repr(C)] // What every event needs comes first.
pub(super) struct Totals {
    cursor: Option<&'static Cursor>,
    /// With no memory left, there may be fewer frames than this.
    depth: usize,
    frames: Pages<Frame>,
    names: Pages<OwnName>,
    /// For a thread that finds no cursor in common with other copies.
    spare_cursor: Option<&'static Cursor>,
    roots: usize,
    paths: Paths,
}

impl Totals {
    /// From here on, events are those of the thread `tid`. Says whether it has a root to itself.
    pub(super) fn adopt_thread(&mut self, recording: &Recording, tid: u32, now: u64) -> bool {
        self.depth = 0;
        self.cursor = recording.common.cursor(recording.identity.pid, tid).or_else(|| {
            self.spare_cursor = self.spare_cursor.or_else(|| memory::keep(Cursor::new()));
            self.spare_cursor.inspect(|cursor| cursor.root.store(0, Relaxed))
        });
        let Some(cursor) = self.cursor else { return false };
        if cursor.root.load(Relaxed) == 0 {
            self.roots += 1;
            let is_own = self.roots <= MOST_ROOTS && self.paths.has_room(recording, Worth::Folded);
            let own = mix(recording.identity.process, tid.into()) & HASH;
            let root = if is_own { own } else { SHARED_ROOT };
            cursor.root.store(root, Relaxed);
            cursor.path.store(root, Relaxed);
        }
        let root = cursor.root.load(Relaxed);
        if let Some(Path { node, .. }) = self.paths.root(recording, root) {
            node.adopt(now, if root == SHARED_ROOT { 0 } else { tid });
            node.save(recording);
        }
        root != SHARED_ROOT
    }

    pub(super) fn leave_thread(&mut self) {
        self.cursor.take().map(Cursor::leave);
    }

    /// The hot path of `push`. If the event has a path here already and `write` gives the time,
    /// the range is open.
    #[inline(always)]
    pub(super) fn push_quickly(
        &mut self,
        event: &Event<'_>,
        write: impl FnOnce(&Path) -> Option<u64>,
    ) -> Option<()> {
        let cursor = usually(self.cursor)?;
        let path = self.paths.known(cursor.path.load(Relaxed), Kind::Range, event)?;
        let frame = usually(self.frames.get_mut(self.depth))?;
        let start = write(path)?;
        let amount = amount(event);
        *frame = Frame { path: Some(path), start, amount };
        self.depth += 1;
        cursor.path.store(path.id, Relaxed);
        path.node.open(start);
        amount.inspect(|&amount| path.node.add_amount(amount, None));
        Some(())
    }

    /// The hot path of `pop`, likewise.
    #[inline(always)]
    pub(super) fn pop_quickly(
        &mut self,
        late: Option<&Fields>,
        write: impl FnOnce() -> Option<u64>,
    ) -> Option<()> {
        let frame = usually(self.frames.get(self.depth.wrapping_sub(1)))?;
        let path = usually(frame.path)?;
        usually(path.is_mapped.then_some(()))?;
        let end = write()?;
        bytes(late).inspect(|&bytes| path.node.add_amount(bytes, frame.amount));
        path.node.close(frame.start, end);
        self.depth -= 1;
        usually(self.cursor).inspect(|cursor| cursor.path.store(path.parent, Relaxed));
        Some(())
    }

    /// The path of a range that is about to be pushed.
    #[inline(always)]
    pub(super) fn prepare_push(
        &mut self,
        recording: &Recording,
        event: &Event<'_>,
    ) -> Option<&'static Path> {
        self.frames.reserve(self.depth + 1).then_some(())?;
        let id = self.cursor?.path.load(Relaxed);
        let top = self.frames.get(self.depth.wrapping_sub(1)).and_then(|frame| frame.path);
        let parent = Parent { id, path: top.filter(|top| top.id == id) };
        let path = self.paths.get(recording, parent, Kind::Range, event)?;
        if path.is_folded && recording.settings.keep == Keep::Last {
            self.names.reserve(self.depth + 1);
            self.names.get_mut(self.depth).map(|name| name.clean(event.name().as_bytes()));
        }
        Some(path)
    }

    #[inline(always)]
    pub(super) fn push(
        &mut self,
        recording: &Recording,
        path: Option<&'static Path>,
        event: &Event<'_>,
        start: u64,
    ) {
        let amount = amount(event);
        if let Some(frame) = self.frames.get_mut(self.depth) {
            *frame = Frame { path, start, amount };
        }
        self.depth += 1;
        let Some((path, cursor)) = path.zip(self.cursor) else { return no_room(recording) };
        cursor.path.store(path.id, Relaxed);
        path.node.open(start);
        amount.inspect(|&amount| path.node.add_amount(amount, None));
        path.node.save(recording);
    }

    #[inline(always)]
    pub(super) fn pop(&mut self, recording: &Recording, late: Option<&Fields>, end: u64) {
        self.depth -= 1;
        if let (Some(&Frame { path: Some(path), start, amount }), Some(cursor)) =
            (self.frames.get(self.depth), self.cursor)
        {
            cursor.path.store(path.parent, Relaxed);
            bytes(late).inspect(|&bytes| path.node.add_amount(bytes, amount));
            path.node.close(start, end);
            path.node.save(recording);
        }
    }

    /// Counts a mark. Its `bytes` are those of the range around it, unless that has an amount.
    #[inline(always)]
    pub(super) fn mark(&mut self, recording: &Recording, event: &Event<'_>, now: u64) {
        if let Some(Path { node, .. }) = self.path(recording, None, Kind::Mark, event) {
            node.open(now);
            node.save(recording);
        }
        let around = || self.frames.get(self.depth.wrapping_sub(1));
        if let Some(bytes) = bytes(event.fields) {
            if let Some(Frame { path: Some(path), amount: None, .. }) = around() {
                path.node.add_amount(bytes, None);
            }
        }
    }

    /// The path of an event that belongs to no range but the one `above`, if any.
    #[inline(always)]
    pub(super) fn path(
        &mut self,
        recording: &Recording,
        above: Option<&'static Path>,
        kind: Kind,
        event: &Event<'_>,
    ) -> Option<&'static Path> {
        let root = self.cursor.map(|cursor| cursor.root.load(Relaxed));
        let parent = above.map(|above| above.id).or(root).map(|id| Parent { id, path: above });
        let path = parent.and_then(|parent| self.paths.get(recording, parent, kind, event));
        if path.is_none() {
            no_room(recording);
        }
        path
    }

    /// Notes which range the launch `id` is for: the thread's innermost, or else a `stacked` one.
    pub(super) fn launch(&self, recording: &Recording, stacked: Option<&Path>, id: u64) {
        let own = self.cursor.and_then(Cursor::open_path).or(stacked.map(|path| path.id));
        let root = self.cursor.map_or(launches::UNKNOWN, |cursor| cursor.root.load(Relaxed));
        launches::note(recording, root, own, id);
    }

    /// Adds `work` to the range that launched it, and says whether it belongs in the trace.
    pub(super) fn device_work(
        &mut self,
        recording: &Recording,
        event: &Event<'_>,
        work: &DeviceWork,
    ) -> bool {
        let (id, kind) = match launches::find(work.launch) {
            Some(found) => found,
            // It was launched outside any window.
            None if recording.settings.is_on_standby => return false,
            None => (launches::UNKNOWN, Kind::DeviceWork),
        };
        match self.paths.get(recording, Parent { id, path: None }, kind, event) {
            Some(Path { node, .. }) => {
                node.open(work.times.start);
                node.close(work.times.start, work.times.end.max(work.times.start));
                amount(event).inspect(|&amount| node.add_amount(amount, None));
                node.save(recording);
            }
            None => no_room(recording),
        }
        true
    }

    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    /// The start and the path of the range that is open inside `depth` others, and its own name if
    /// the path has one that stands for several.
    pub(super) fn open_range(
        &self,
        depth: usize,
    ) -> (u64, Option<&'static Path>, Option<&OwnName>) {
        let frame = self.frames.get(depth);
        let start = frame.or(self.frames.last()).map_or(0, |frame| frame.start);
        (start, frame.and_then(|frame| frame.path), self.names.get(depth))
    }
}

#[inline(always)]
fn amount(event: &Event<'_>) -> Option<u64> {
    bytes(event.fields).or_else(|| match event.payload?.into() {
        Value::U64(value) => Some(value),
        Value::I64(value) => value.try_into().ok(),
        _ => None,
    })
}

#[inline(always)]
fn bytes(fields: Option<&Fields>) -> Option<u64> {
    fields?.bytes()
}

#[cold]
pub(super) fn no_room(recording: &Recording) {
    recording.add_uncounted(1, "the totals have no room for another call path");
}
