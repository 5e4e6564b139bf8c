//! Remembers which range each launch was for, until the GPU's record of the work comes.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rangemark_format::totals::Kind;
use rangemark_os::memory::{self, Zeroed};
use rangemark_os::once::OnceRef;

/// Records come within a second, and a process makes fewer launches than this in that time.
const KEPT: usize = 1 << 20;
/// This bit of a noted id says that the launch's owner was inferred. No real id is so large.
const INFERRED: u64 = 1 << 63;

struct Launch {
    id: AtomicU64,
    path: AtomicU64,
}

// SAFETY: all zeroes is a valid `Launch`, with an id that none has.
unsafe impl Zeroed for Launch {}

static LAUNCHES: OnceRef<[Launch; KEPT]> = OnceRef::new();

/// Notes that the work of the launch `id` goes under `path`.
pub(crate) fn note(id: u64, path: u64, is_inferred: bool) {
    let Some(launches) = LAUNCHES.get_or_try(|| memory::keep_zeroed().map(|kept| &*kept)) else {
        return;
    };
    let flag = if is_inferred { INFERRED } else { 0 };
    let launch = &launches[id as usize % KEPT];
    launch.path.store(path, Relaxed);
    launch.id.store((id & !INFERRED) | flag, Release);
}

/// The path that the launch `id` was for, and the kind of node that its work goes into.
pub(crate) fn find(id: u64) -> Option<(u64, Kind)> {
    let launch = &LAUNCHES.get().filter(|_| id != 0)?[id as usize % KEPT];
    let noted = launch.id.load(Acquire);
    let kind = if noted & INFERRED == 0 { Kind::DeviceWork } else { Kind::InferredWork };
    ((noted ^ id) & !INFERRED == 0).then(|| (launch.path.load(Relaxed), kind))
}
