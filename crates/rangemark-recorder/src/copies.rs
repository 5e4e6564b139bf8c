//! What the copies of rangemark in one process have in common.
//!
//! A program's ranges and the MPI library's nest on the same threads, though each has a recorder of
//! its own. So the copies share each thread's place in the call tree. The first copy to record
//! names its [`Common`] in its file's header, and the layout is part of the format.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use rangemark_format::launch::{self, Inside, Open};
use rangemark_os::identity;
use rangemark_os::once::OnceRef;

#[repr(C)]
pub(crate) struct Common {
    /// How many copies have a capture window open.
    pub(crate) windows: AtomicU64,
    /// How many of the cursors were ever used.
    used: AtomicUsize,
    /// Whether any copy has had a capture window.
    pub(crate) has_woken: AtomicBool,
    cursors: [Cursor; 1024],
}

/// Where a thread is in its call tree. Only that thread writes to it.
#[repr(C, align(64))]
pub(crate) struct Cursor {
    /// The id of the innermost open range's path, or else of the root.
    pub(crate) path: AtomicU64,
    /// The id of the tree's root. It is zero until the first copy has chosen one.
    pub(crate) root: AtomicU64,
    /// The pid and the thread's id, or zero.
    owner: AtomicU64,
    /// How many copies use it.
    users: AtomicU64,
    /// When the innermost open range began that is no wait for a GPU, or else [`ONLY_WAITS`].
    pub(crate) since: AtomicU64,
    /// Of the stacked ranges that a launch would count for: the start of the latest, and the ids of
    /// the two paths, where zero is none.
    stacked: [AtomicU64; 3],
}

/// The thread's open ranges are all waits for a GPU, which own no launch.
pub(crate) const ONLY_WAITS: u64 = u64::MAX;

static OURS: Common = Common {
    windows: AtomicU64::new(0),
    used: AtomicUsize::new(0),
    has_woken: AtomicBool::new(false),
    cursors: [const { Cursor::new() }; 1024],
};
static JOINED: OnceRef<Common> = OnceRef::new();

impl Common {
    /// The one that this copy uses.
    #[inline]
    pub(crate) fn get() -> &'static Self {
        JOINED.get().unwrap_or(&OURS)
    }

    /// Uses that of another copy in this process from now on, unless its `masked_address` is zero.
    pub(crate) fn join(masked_address: u64) -> &'static Self {
        if masked_address != 0 {
            let address = (masked_address ^ identity::image_id()) as usize;
            // SAFETY: the caller found it beside a key that only this process has, and a copy that
            // records is never unloaded.
            JOINED.replace(unsafe { &*ptr::with_exposed_provenance(address) });
        }
        Self::get()
    }

    /// Its address, masked so that a trace does not give the layout of the process away.
    pub(crate) fn masked_address(&'static self) -> u64 {
        ptr::from_ref(self).expose_provenance() as u64 ^ identity::image_id()
    }

    /// The cursor of this thread, unless too many threads have one.
    pub(crate) fn cursor(&self, pid: u32, tid: u32) -> Option<&Cursor> {
        let owner = (u64::from(pid) << 32) | u64::from(tid);
        let known = self.in_use().find(|cursor| cursor.owner.load(Relaxed) == owner);
        let cursor = known.or_else(|| {
            // Those of another pid are left over from before a fork.
            let take = |old: u64| (old >> 32 != pid.into()).then_some(owner);
            let is_ours = |it: &Cursor| it.owner.fetch_update(Acquire, Relaxed, take).is_ok();
            let index = self.cursors.iter().position(is_ours)?;
            self.used.fetch_max(index + 1, Relaxed);
            let cursor = &self.cursors[index];
            for word in
                [&cursor.path, &cursor.root, &cursor.users].into_iter().chain(&cursor.stacked)
            {
                word.store(0, Relaxed);
            }
            Some(cursor)
        })?;
        cursor.users.fetch_add(1, Relaxed);
        Some(cursor)
    }

    /// What each thread of the process `pid` is inside, of those that are in a range.
    pub(crate) fn threads_in_ranges(&self, pid: u32) -> impl Iterator<Item = Inside<u64>> {
        let ours = self.in_use().filter(move |it| it.owner.load(Relaxed) >> 32 == pid.into());
        ours.filter_map(Cursor::inside)
    }

    fn in_use(&self) -> impl Iterator<Item = &Cursor> {
        self.cursors.iter().take(self.used.load(Relaxed))
    }
}

impl Cursor {
    pub(crate) const fn new() -> Self {
        let [path, root, owner, users, since] = [const { AtomicU64::new(0) }; 5];
        Self { path, root, owner, users, since, stacked: [const { AtomicU64::new(0) }; 3] }
    }

    /// The paths of the ranges that a launch would count for, if the thread is in any.
    pub(crate) fn inside(&self) -> Option<Inside<u64>> {
        let (path, since) = (self.path.load(Relaxed), self.since.load(Relaxed));
        let pushed =
            (path != self.root.load(Relaxed) && since != ONLY_WAITS).then_some((since, path));
        let [start, latest, next] = self.stacked.each_ref().map(|word| word.load(Relaxed));
        launch::inside(
            pushed,
            (latest != 0).then_some((start, latest)),
            (next != 0).then_some(next),
        )
    }

    /// Notes the `innermost` range of each of the thread's stacks for a domain.
    pub(crate) fn set_stacked(&self, innermost: impl Iterator<Item = Open<u64>>) {
        let [latest, next] = launch::latest_two(innermost).map(Option::unwrap_or_default);
        for (word, value) in self.stacked.iter().zip([latest.0, latest.1, next.1]) {
            word.store(value, Relaxed);
        }
    }

    /// This copy is done with it.
    pub(crate) fn leave(&self) {
        if self.users.fetch_sub(1, Relaxed) == 1 {
            self.owner.store(0, Release);
        }
    }
}
