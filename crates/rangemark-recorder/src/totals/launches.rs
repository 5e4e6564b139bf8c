//! Remembers which range each launch was for, and adds the GPU's work there when its record comes.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rangemark_format::totals::{AMBIGUOUS_LAUNCH, Kind, ROOT, UNKNOWN_LAUNCH};
use rangemark_os::memory::{self, Zeroed};
use rangemark_os::once::OnceRef;

use super::node::Sort;
use super::paths::{Parent, Path, Paths, is_in_range};
use crate::copies::Cursor;
use crate::hash::mix;
use crate::record::{Record, Work};
use crate::recording::Recording;

/// Records come within a second, and a process makes fewer launches than this in that time.
const KEPT: usize = 1 << 20;

/// Where the work of a launch goes.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    path: u64,
    tid: u32,
    /// If the launch was in no range, and is taken to be for another thread's: one more than the id of
    /// the thread that made it. Otherwise zero.
    launcher: u32,
}

struct Launch {
    id: AtomicU64,
    path: AtomicU64,
    tid: AtomicU32,
    launcher: AtomicU32,
}

// SAFETY: all zeroes is a valid `Launch`, with an id that none has.
unsafe impl Zeroed for Launch {}

static LAUNCHES: OnceRef<[Launch; KEPT]> = OnceRef::new();

/// Notes whose the launch `id` is, which the thread at `cursor` makes. `crossed` gives its latest
/// stacked range, which the cursor does not know of if it has crossed another.
pub(super) fn note(
    recording: &Recording,
    id: u64,
    cursor: &Cursor,
    crossed: impl FnOnce() -> Option<&'static Path>,
) {
    let Some(launches) = LAUNCHES.get_or_try(|| memory::keep_zeroed().map(|kept| &*kept)) else {
        return;
    };
    let at = |cursor: &Cursor| Owner {
        path: cursor.path.load(Relaxed),
        tid: cursor.tid.load(Relaxed),
        launcher: 0,
    };
    let own = at(cursor);
    let owner = if is_in_range(own.path) {
        own
    } else if let Some(path) = crossed() {
        Owner { path: path.id, ..own }
    } else {
        let all = recording.common.cursors_of(recording.identity.pid).map(at);
        let mut in_ranges = all.filter(|other| is_in_range(other.path));
        match (in_ranges.next(), in_ranges.next()) {
            (None, _) => Owner { path: ROOT, ..own },
            (Some(only), None) => Owner { launcher: own.tid.saturating_add(1), ..only },
            _ => Owner { path: AMBIGUOUS_LAUNCH, ..own },
        }
    };
    let launch = &launches[id as usize % KEPT];
    launch.path.store(owner.path, Relaxed);
    launch.tid.store(owner.tid, Relaxed);
    launch.launcher.store(owner.launcher, Relaxed);
    launch.id.store(id, Release);
}

/// Whose the work of the launch `id` is, unless that was made outside any capture window.
pub(super) fn owner(recording: &Recording, id: u64) -> Option<Owner> {
    let launch = LAUNCHES.get().map(|launches| &launches[id as usize % KEPT]);
    match launch.filter(|launch| id != 0 && launch.id.load(Acquire) == id) {
        Some(Launch { path, tid, launcher, .. }) => Some(Owner {
            path: path.load(Relaxed),
            tid: tid.load(Relaxed),
            launcher: launcher.load(Relaxed),
        }),
        None if recording.settings.is_on_standby => None,
        None => Some(Owner { path: UNKNOWN_LAUNCH, tid: 0, launcher: 0 }),
    }
}

/// Adds `work` under its `owner`. It gives `None` if there is no room.
pub(super) fn add(
    paths: &mut Paths,
    recording: &Recording,
    Owner { path: mut id, tid, launcher }: Owner,
    record: &Record<'_>,
    work: &Work,
) -> Option<()> {
    let [range, around] = work.captured.map(|handle| recording.common.handles.path(handle));
    if let Some(range) = range {
        let (sort, around) =
            (Sort { kind: Kind::Captured, tid, origin: 0 }, around.unwrap_or(ROOT));
        let link = paths.nameless(recording, id, sort, mix(range, around))?;
        link.node.describe(range, Some(around));
        link.node.save(recording);
        id = link.id;
    }
    let kind = if launcher == 0 { Kind::DeviceWork } else { Kind::InferredWork };
    let sort = Sort { kind, tid, origin: launcher.saturating_sub(1) };
    let Path { node, .. } =
        paths.get(recording, Parent { id, path: None }, sort, record.heading)?;
    node.open(work.times.start);
    node.close(work.times.start, work.times.end.max(work.times.start));
    record.amount().inspect(|&amount| node.add_amount(amount, None));
    node.save(recording);
    Some(())
}
