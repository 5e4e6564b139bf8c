//! From a rank in any communicator to the rank in `MPI_COMM_WORLD`.
//!
//! What we learn of a communicator is kept in an attribute on it, so MPI says when it is freed.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use super::message::UNKNOWN;
use crate::Word;
use crate::groups::{GroupOf, Groups};
use crate::mpi::{Comm, Mpi};

/// The processes that the ranks in a communicator's messages stand for.
#[derive(Clone)]
pub(super) enum Peers {
    World,
    /// A receive keeps this, since it may outlive its communicator.
    Group(Arc<Group>),
    Unknown,
}

pub(super) struct Group {
    /// The same on each rank of its communicator. It is never zero.
    pub(super) id: u32,
    /// How many ranks that has, in both groups if it is between two.
    pub(super) members: u32,
    handle: Word,
    world: Word,
    /// For each rank. They are asked for one by one, since in some MPIs each takes a search.
    world_ranks: Vec<AtomicI32>,
}

const NOT_ASKED: c_int = c_int::MIN;

impl Peers {
    #[inline]
    pub(super) fn of(mpi: &Mpi, comm: Option<Comm<'_>>) -> Self {
        match comm {
            Some(comm) if comm.is_world() => Self::World,
            Some(comm) => mpi.groups.of(mpi, comm, false).map_or(Self::Unknown, Self::Group),
            None => Self::Unknown,
        }
    }

    /// That of their communicator. It is zero for the world.
    #[inline]
    pub(super) fn id(&self) -> u32 {
        if let Self::Group(group) = self { group.id } else { 0 }
    }

    /// It is negative for a wildcard, and for a process of another world.
    #[inline]
    pub(super) fn world_rank(&self, mpi: &Mpi, rank: c_int) -> c_int {
        match self {
            Self::World => rank,
            Self::Group(group) => group.world_rank(mpi, rank).unwrap_or(UNKNOWN),
            Self::Unknown => UNKNOWN,
        }
    }
}

impl Group {
    fn world_rank(&self, mpi: &Mpi, rank: c_int) -> Option<c_int> {
        let known = self.world_ranks.get(usize::try_from(rank).ok()?)?;
        if known.load(Relaxed) == NOT_ASKED {
            let mut answer = UNKNOWN;
            // SAFETY: both groups are ours, and the first has this rank.
            unsafe { (mpi.groups.translate)(self.handle, 1, &rank, self.world, &mut answer) };
            known.store(answer, Relaxed);
        }
        Some(known.load(Relaxed))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(mpi) = Mpi::get() {
            // SAFETY: the handle is ours, and is not used again.
            unsafe { (mpi.groups.free)(&mut self.handle) };
        }
    }
}

impl Groups {
    /// The group of `comm`. That `is_new` if the call that made it has just returned.
    pub(super) fn of(&self, mpi: &Mpi, comm: Comm<'_>, is_new: bool) -> Option<Arc<Group>> {
        let (key, world) = (*self.shared.get_or_init(|| self.prepare(mpi)))?;
        self.attached(comm, key).or_else(|| self.attach(comm, (key, world), is_new))
    }

    #[cold]
    fn prepare(&self, mpi: &Mpi) -> Option<(c_int, Word)> {
        extern "C" fn never(_: Word, _: c_int, _: Word, _: Word, _: Word, is: &mut c_int) -> c_int {
            *is = 0;
            0
        }
        unsafe extern "C" fn delete(_: Word, _: c_int, group: *const c_void, _: Word) -> c_int {
            // SAFETY: this is the count that `attach` gave to MPI.
            unsafe { Arc::decrement_strong_count(group.cast::<Group>()) };
            0
        }
        // A handle that is an `int` must land in the low half of the word that MPI writes it to.
        if cfg!(target_endian = "big") && mpi.has_int_handles() {
            return None;
        }
        let (world, mut key) = (group(self.local, mpi.world()?)?, 0);
        ((self.create_key)(never, delete, &mut key, 0) == 0).then_some((key, world))
    }

    fn attached(&self, comm: Comm<'_>, key: c_int) -> Option<Arc<Group>> {
        let (mut group, mut is_set) = (ptr::null(), 0);
        // SAFETY: the communicator is live, and the key is ours.
        unsafe { (self.get)(comm.handle, key, &mut group, &mut is_set) };
        // SAFETY: `attach` made it from an `Arc`, of which the communicator holds a count.
        let held = ManuallyDrop::new(
            (is_set != 0).then(|| unsafe { Arc::from_raw(group.cast::<Group>()) })?,
        );
        Some(Arc::clone(&held))
    }

    #[cold]
    fn attach(
        &self,
        comm: Comm<'_>,
        (key, world): (c_int, Word),
        is_new: bool,
    ) -> Option<Arc<Group>> {
        // To set the attribute twice would delete the first value under the thread that reads it.
        // The lock also guards the count of the communicators that were made with each fingerprint.
        static MADE: Mutex<BTreeMap<u64, u32>> = Mutex::new(BTreeMap::new());
        let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(group) = self.attached(comm, key) {
            return Some(group);
        }
        let (size, mut world_ranks) = (comm.peers()?, Vec::new());
        world_ranks.try_reserve_exact(size).ok()?;
        world_ranks.resize_with(size, || AtomicI32::new(NOT_ASKED));
        let handle = group(if comm.is_inter() { self.remote } else { self.local }, comm)?;
        let (mut fingerprint, mut members) = (self.fingerprint(handle, size, world), size);
        if comm.is_inter() {
            let (mut own, size) = (group(self.local, comm)?, comm.size()?);
            (fingerprint, members) =
                (fingerprint ^ self.fingerprint(own, size, world), members + size);
            // SAFETY: the handle is ours, and is not used again.
            unsafe { (self.free)(&mut own) };
        }
        // Ranks make the communicators that they share in the same order. So all arrive at one id, with
        // no message between them.
        let count = made.entry(fingerprint).or_default();
        *count = count.wrapping_add(is_new.into());
        let id = (hash((fingerprint, if is_new { *count } else { 0 })) as u32).max(1);
        let group = Arc::new(Group { id, members: members as u32, handle, world, world_ranks });
        // SAFETY: the communicator is live, and the key is ours.
        unsafe { (self.set)(comm.handle, key, Arc::into_raw(group.clone()).cast()) };
        Some(group)
    }

    /// Tells a group of `size` ranks from others, by some of its members. To ask for all would take long.
    fn fingerprint(&self, group: Word, size: usize, world: Word) -> u64 {
        const SAMPLES: usize = 32;
        let member = |sample: usize| {
            let (rank, mut answer) =
                ((sample * size.saturating_sub(1) / (SAMPLES - 1)) as c_int, UNKNOWN);
            // SAFETY: both groups are ours, and the first has this rank.
            unsafe { (self.translate)(group, 1, &rank, world, &mut answer) };
            answer
        };
        hash((size, std::array::from_fn::<_, SAMPLES, _>(member)))
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn group(of: GroupOf, comm: Comm<'_>) -> Option<Word> {
    let mut handle = 0;
    // SAFETY: the communicator is live.
    (unsafe { of(comm.handle, &mut handle) } == 0).then_some(handle)
}
