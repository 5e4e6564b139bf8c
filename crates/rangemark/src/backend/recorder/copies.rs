//! What the copies of rangemark in one process have in common.
//!
//! A program's ranges and the MPI library's nest on the same threads, though each has a recorder of
//! its own. So the copies share each thread's place in the call tree. The first copy to record
//! names its [`Common`] in its file's header, and the layout is part of the format.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crate::os::once::Slot;
use crate::os::process;

#[repr(C)]
pub(super) struct Common {
    /// How many copies have a capture window open.
    pub(super) windows: AtomicU64,
    /// How many of the cursors were ever used.
    used: AtomicUsize,
    /// Whether any copy has had a capture window.
    pub(super) has_woken: AtomicBool,
    cursors: [Cursor; 1024],
}

/// Where a thread is in its call tree. Only that thread writes to it.
#[repr(C, align(64))]
pub(super) struct Cursor {
    /// The id of the innermost open range's path, or else of the root.
    pub(super) path: AtomicU64,
    /// The id of the tree's root. It is zero until the first copy has chosen one.
    pub(super) root: AtomicU64,
    /// The pid and the thread's id, or zero.
    owner: AtomicU64,
    /// How many copies use it.
    users: AtomicU64,
}

static OURS: Common = Common {
    windows: AtomicU64::new(0),
    used: AtomicUsize::new(0),
    has_woken: AtomicBool::new(false),
    cursors: [const { Cursor::new() }; 1024],
};
static JOINED: Slot<Common> = Slot::new();

impl Common {
    /// The one that this copy uses.
    #[inline(always)]
    pub(super) fn get() -> &'static Self {
        JOINED.get().unwrap_or(&OURS)
    }

    /// Takes up the `invitation` of another copy in this process, unless it is zero.
    pub(super) fn join(invitation: u64) -> &'static Self {
        if invitation != 0 {
            let address = (invitation ^ process::image_id()) as usize;
            // SAFETY: the caller found it beside a key that only this process has, and a copy that
            // records is never unloaded.
            JOINED.replace(unsafe { &*ptr::with_exposed_provenance(address) });
        }
        Self::get()
    }

    /// Its address, masked so that a trace does not give the layout of the process away.
    pub(super) fn invitation(&'static self) -> u64 {
        ptr::from_ref(self).expose_provenance() as u64 ^ process::image_id()
    }

    /// The cursor of this thread, unless too many threads have one.
    pub(super) fn cursor(&self, pid: u32, tid: u32) -> Option<&Cursor> {
        let owner = (u64::from(pid) << 32) | u64::from(tid);
        let known = self.in_use().find(|cursor| cursor.owner.load(Relaxed) == owner);
        let cursor = known.or_else(|| {
            // Those of another pid are left over from before a fork.
            let take = |old: u64| (old >> 32 != pid.into()).then_some(owner);
            let is_ours = |it: &Cursor| it.owner.fetch_update(Acquire, Relaxed, take).is_ok();
            let index = self.cursors.iter().position(is_ours)?;
            self.used.fetch_max(index + 1, Relaxed);
            let cursor = &self.cursors[index];
            for word in [&cursor.path, &cursor.root, &cursor.users] {
                word.store(0, Relaxed);
            }
            Some(cursor)
        })?;
        cursor.users.fetch_add(1, Relaxed);
        Some(cursor)
    }

    /// The paths of the threads of the process `pid` that are in a range.
    pub(super) fn open_paths(&self, pid: u32) -> impl Iterator<Item = u64> {
        let ours = self.in_use().filter(move |it| it.owner.load(Relaxed) >> 32 == pid.into());
        ours.filter_map(Cursor::open_path)
    }

    fn in_use(&self) -> impl Iterator<Item = &Cursor> {
        self.cursors.iter().take(self.used.load(Relaxed))
    }
}

impl Cursor {
    pub(super) const fn new() -> Self {
        let [path, root, owner, users] = [const { AtomicU64::new(0) }; 4];
        Self { path, root, owner, users }
    }

    /// The path of the innermost open range, if there is one.
    pub(super) fn open_path(&self) -> Option<u64> {
        Some(self.path.load(Relaxed)).filter(|&path| path != self.root.load(Relaxed))
    }

    /// This copy is done with it.
    pub(super) fn leave(&self) {
        if self.users.fetch_sub(1, Relaxed) == 1 {
            self.owner.store(0, Release);
        }
    }
}
