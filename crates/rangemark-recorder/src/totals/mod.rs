//! Totals: the count and times of each call path, for the whole run, whatever the timeline keeps.
//!
//! Each writer has [`node`]s of its own, so nothing is locked. A reader adds them up.

mod launches;
mod node;
mod paths;

use std::sync::atomic::Ordering::Relaxed;

use rangemark_format::launch::{self, Open, Owner};
use rangemark_format::totals::{AMBIGUOUS_LAUNCH, Kind, UNKNOWN_LAUNCH};
use rangemark_format::{Loss, Role};
use rangemark_os::memory::{self, Pages, Zeroed};
use rangemark_os::text::Buffer;

pub(crate) use self::paths::Path;
use self::paths::{HASH, Parent, Paths, Worth};
use crate::copies::{Cursor, ONLY_WAITS};
use crate::hash::mix;
use crate::record::{self, Field, Heading, Record, Work};
use crate::recording::Recording;

/// The root that threads share once a writer has had this many, so that short threads take no room.
const MOST_ROOTS: usize = 64;
const SHARED_ROOT: u64 = HASH;

/// The start of an open range's own name, where its path has only one that stands for several.
pub(crate) type OwnName = Buffer<112>;

/// An open range of the thread.
#[derive(Clone, Copy)]
struct Frame {
    /// `None` if there was no room for it.
    path: Option<&'static Path>,
    start: u64,
    /// What it has added to its node: its field `bytes`, or else its payload.
    amount: Option<u64>,
    /// The cursor's `since` before this range opened.
    outer_since: u64,
}

#[allow(unsafe_code)]
// SAFETY: all zeroes is a frame with no path.
unsafe impl Zeroed for Frame {}

/// One writer's totals. All zeroes has no thread yet.
#[repr(C)] // What every event needs comes first.
pub(crate) struct Totals {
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
    pub(crate) fn adopt_thread(&mut self, recording: &Recording, tid: u32, now: u64) -> bool {
        self.depth = 0;
        self.cursor = recording.common.cursor(recording.identity.pid, tid).or_else(|| {
            self.spare_cursor = self.spare_cursor.or_else(|| memory::keep(Cursor::new()));
            self.spare_cursor.inspect(|cursor| {
                cursor.root.store(0, Relaxed);
                cursor.set_stacked(std::iter::empty());
            })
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

    pub(crate) fn leave_thread(&mut self) {
        self.cursor.take().map(Cursor::leave);
    }

    /// The path of a range that is about to be pushed, unless there is no room for it.
    #[inline]
    pub(crate) fn path_of_push(
        &mut self,
        recording: &Recording,
        record: &Record<'_>,
    ) -> Option<&'static Path> {
        self.frames.reserve(self.depth + 1).then_some(())?;
        let id = self.cursor?.path.load(Relaxed);
        self.paths.known(id, Kind::Range, record.heading).or_else(|| {
            // The innermost range may be another copy's.
            let path = self.innermost().and_then(|frame| frame.path).filter(|path| path.id == id);
            self.paths.choose(recording, Parent { id, path }, Kind::Range, record.heading)
        })
    }

    fn innermost(&self) -> Option<&Frame> {
        self.frames.get(self.depth.wrapping_sub(1))
    }

    /// The path of a range that is about to be pushed, if [`enter`](Self::enter) is all it needs.
    #[inline(always)]
    pub(crate) fn ready_for_push(
        &self,
        heading: &Heading<'_>,
    ) -> Option<(&'static Path, &'static Cursor)> {
        let cursor = self.cursor.filter(|_| self.depth < self.frames.len())?;
        let path = self.paths.known(cursor.path.load(Relaxed), Kind::Range, heading)?;
        (path.node.is_mapped() && !path.needs_own_name).then_some((path, cursor))
    }

    /// The path of the innermost range, if [`leave`](Self::leave) is all it needs.
    #[inline(always)]
    pub(crate) fn ready_for_pop(&self) -> Option<(&'static Path, &'static Cursor)> {
        self.innermost()?.path.filter(|path| path.node.is_mapped()).zip(self.cursor)
    }

    /// Opens a range on `path`. There must be a frame for it.
    #[inline(always)]
    pub(crate) fn enter(
        &mut self,
        path: &'static Path,
        cursor: &Cursor,
        amount: Option<u64>,
        start: u64,
    ) {
        let outer_since = cursor.since.load(Relaxed);
        if let Some(frame) = self.frames.get_mut(self.depth) {
            *frame = Frame { path: Some(path), start, amount, outer_since };
        }
        self.depth += 1;
        if path.role != Some(Role::DeviceWait) {
            cursor.since.store(start, Relaxed);
        } else if path.parent == cursor.root.load(Relaxed) {
            cursor.since.store(ONLY_WAITS, Relaxed);
        }
        cursor.path.store(path.id, Relaxed);
        path.node.open(start);
    }

    /// Closes the innermost range, which is on `path`.
    #[inline(always)]
    pub(crate) fn leave(&mut self, path: &Path, cursor: &Cursor, end: u64) {
        let Some(&Frame { start, outer_since, .. }) = self.innermost() else { return };
        self.depth -= 1;
        cursor.path.store(path.parent, Relaxed);
        cursor.since.store(outer_since, Relaxed);
        path.node.close(start, end);
    }

    #[inline]
    pub(crate) fn push(
        &mut self,
        recording: &Recording,
        path: Option<&'static Path>,
        record: &Record<'_>,
        start: u64,
    ) {
        let (depth, amount) = (self.depth, record.amount());
        let Some((path, cursor)) = path.zip(self.cursor) else {
            if let Some(frame) = self.frames.get_mut(depth) {
                *frame = Frame { path: None, start, amount, outer_since: 0 };
            }
            self.depth += 1;
            return no_room(recording);
        };
        self.enter(path, cursor, amount, start);
        amount.inspect(|&amount| path.node.add_amount(amount, None));
        path.node.save(recording);
        if path.needs_own_name {
            self.keep_own_name(depth, record.heading.about.name);
        }
    }

    #[inline(never)] // Only a flight recorder needs it.
    fn keep_own_name(&mut self, depth: usize, name: &str) {
        self.names.reserve(depth + 1);
        self.names.get_mut(depth).map(|own| own.clean(name.as_bytes()));
    }

    #[inline]
    pub(crate) fn pop(&mut self, recording: &Recording, late: &[Field<'_>], end: u64) {
        let (Some(&Frame { path: Some(path), amount, .. }), Some(cursor)) =
            (self.innermost(), self.cursor)
        else {
            self.depth -= 1;
            return;
        };
        record::bytes(late).inspect(|&bytes| path.node.add_amount(bytes, amount));
        self.leave(path, cursor, end);
        path.node.save(recording);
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
        let root = self.cursor.map(|cursor| cursor.root.load(Relaxed));
        let parent = above.map(|above| above.id).or(root).map(|id| Parent { id, path: above });
        let path =
            parent.and_then(|parent| self.paths.get(recording, parent, kind, record.heading));
        if path.is_none() {
            no_room(recording);
        }
        path
    }

    /// Notes the `innermost` range of each of the thread's stacks for a domain.
    pub(crate) fn set_stacked(&self, innermost: impl Iterator<Item = Open<u64>>) {
        if let Some(cursor) = self.cursor {
            cursor.set_stacked(innermost);
        }
    }

    /// Notes which ranges the launch `id` is for.
    pub(crate) fn launch(&mut self, recording: &Recording, id: u64) {
        let Some(cursor) = self.cursor else { return };
        let all = recording.common.threads_in_ranges(recording.identity.pid);
        let owner = launch::owner(cursor.inside(), all);
        let path = match owner {
            Owner::Launcher(inside) | Owner::Inferred(inside) => {
                inside.into_iter().flatten().reduce(|path, other| {
                    self.paths.also_inside(recording, path, other).unwrap_or_else(|| {
                        no_room(recording);
                        path
                    })
                })
            }
            Owner::NoRange => Some(cursor.root.load(Relaxed)),
            Owner::Ambiguous => Some(AMBIGUOUS_LAUNCH),
        };
        launches::note(id, path.unwrap_or(UNKNOWN_LAUNCH), matches!(owner, Owner::Inferred(_)));
    }

    /// Adds `work` to the range that launched it, and says whether it belongs in the trace.
    pub(crate) fn device_work(
        &mut self,
        recording: &Recording,
        record: &Record<'_>,
        work: &Work,
    ) -> bool {
        let (id, kind) = match launches::find(work.launch) {
            Some(found) => found,
            // It was launched outside any window.
            None if recording.settings.is_on_standby => return false,
            None => (UNKNOWN_LAUNCH, Kind::DeviceWork),
        };
        match self.paths.get(recording, Parent { id, path: None }, kind, record.heading) {
            Some(Path { node, .. }) => {
                node.open(work.times.start);
                node.close(work.times.start, work.times.end.max(work.times.start));
                record.amount().inspect(|&amount| node.add_amount(amount, None));
                node.save(recording);
            }
            None => no_room(recording),
        }
        true
    }

    pub(crate) fn depth(&self) -> usize {
        self.depth
    }

    /// The start and the path of the range that is open inside `depth` others, and its own name if
    /// the path has one that stands for several.
    pub(crate) fn open_range(
        &self,
        depth: usize,
    ) -> (u64, Option<&'static Path>, Option<&OwnName>) {
        let frame = self.frames.get(depth);
        let start = frame.or(self.frames.last()).map_or(0, |frame| frame.start);
        (start, frame.and_then(|frame| frame.path), self.names.get(depth))
    }
}

#[cold]
pub(crate) fn no_room(recording: &Recording) {
    recording.add_uncounted(1, Loss::TotalsFull);
}
