//! What the copies of rangemark in one process have in common.
//!
//! A program's ranges and the MPI library's nest on the same threads, though each has a recorder of
//! its own. So the copies share each thread's place in the call tree. The first copy to record
//! names its [`Common`] in its file's header, and the layout is part of the format.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use rangemark_os::identity;
use rangemark_os::once::OnceRef;

use crate::handles::Handles;

#[repr(C)]
pub(crate) struct Common {
    /// How many copies have a capture window open.
    pub(crate) windows: AtomicU64,
    /// How many of the cursors were ever used.
    used: AtomicUsize,
    /// Whether any copy has had a capture window.
    pub(crate) has_woken: AtomicBool,
    cursors: [Cursor; 1024],
    pub(crate) handles: Handles,
}

/// Where a thread is in the call tree. Only that thread writes to it.
#[repr(C, align(64))]
pub(crate) struct Cursor {
    /// The id of the innermost open range's path, or else that of the root. It is zero until the first copy
    /// has set `tid`.
    pub(crate) path: AtomicU64,
    /// The thread's id in the totals, which is zero if it shares its nodes with others.
    pub(crate) tid: AtomicU32,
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
    handles: Handles::new(),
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
            cursor.path.store(0, Relaxed);
            cursor.users.store(0, Relaxed);
            Some(cursor)
        })?;
        cursor.users.fetch_add(1, Relaxed);
        Some(cursor)
    }

    /// The cursors of the threads of the process `pid`.
    pub(crate) fn cursors_of(&self, pid: u32) -> impl Iterator<Item = &Cursor> {
        self.in_use().filter(move |it| it.owner.load(Relaxed) >> 32 == pid.into())
    }

    fn in_use(&self) -> impl Iterator<Item = &Cursor> {
        self.cursors.iter().take(self.used.load(Relaxed))
    }
}

impl Cursor {
    pub(crate) const fn new() -> Self {
        let [path, owner, users] = [const { AtomicU64::new(0) }; 3];
        Self { path, tid: AtomicU32::new(0), owner, users }
    }

    /// This copy is done with it.
    pub(crate) fn leave(&self) {
        if self.users.fetch_sub(1, Relaxed) == 1 {
            self.owner.store(0, Release);
        }
    }
}
