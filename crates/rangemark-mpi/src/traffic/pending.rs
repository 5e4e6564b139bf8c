//! What is known of requests and matched messages, from one call until a later one.
//!
//! The table is the process's, since one thread may complete what another started. Its size follows
//! the most that were ever pending at once.

use std::collections::HashMap;

use rustc_hash::FxBuildHasher;
use spin::Yield;
use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::message::Message;
use super::peers::Peers;
use crate::Word;

/// A C handle. In some MPIs, a request and a message can have the same one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Request(Word),
    Message(Word),
}

#[repr(u64)] // With its tag in a byte of the message, it would be copied in odd pieces, which is slow.
pub(super) enum Pending {
    /// A persistent send, which sends this each time that it is started.
    Send(Message),
    /// A receive from one of these.
    Receive(Peers),
}

/// Tells an entry from a later one with its key. MPI may give a handle to another thread as soon as
/// the request is complete, which is before we can remove it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Serial(u64);

pub(super) struct Table {
    /// A key stays when its entry is taken, since MPI soon uses the handle again, and finding a key
    /// is much quicker than adding and removing it.
    entries: HashMap<Key, Option<(Serial, Pending)>, FxBuildHasher>,
    added: u64,
}

impl Table {
    /// Do not hold it during a call that may wait. Other threads spin for it, as they do inside MPI:
    /// a lock that can put them to sleep needs a second atomic operation, to open.
    #[inline]
    pub(super) fn lock() -> SpinMutexGuard<'static, Self> {
        static TABLE: SpinMutex<Table, Yield> =
            SpinMutex::new(Table { entries: HashMap::with_hasher(FxBuildHasher), added: 0 });
        TABLE.lock()
    }

    #[inline(always)]
    pub(super) fn add(&mut self, key: Key, pending: Pending) {
        self.added += 1;
        let serial = Serial(self.added);
        let place = match self.entries.get_mut(&key) {
            None => self.add_key(key),
            known => known,
        };
        if let Some(place) = place {
            *place = Some((serial, pending));
        }
    }

    #[cold]
    #[inline(never)]
    fn add_key(&mut self, key: Key) -> Option<&mut Option<(Serial, Pending)>> {
        if self.entries.len() == self.entries.capacity() {
            self.entries.retain(|_, entry| entry.is_some());
            // With as much room again, it is long until the next sweep.
            self.entries.try_reserve(self.entries.len().max(64)).ok()?;
        }
        Some(self.entries.entry(key).or_default())
    }

    #[inline]
    pub(super) fn get(&self, key: Key) -> Option<&(Serial, Pending)> {
        self.entries.get(&key)?.as_ref()
    }

    pub(super) fn take(&mut self, key: Key) -> Option<Pending> {
        self.take_if(key, |_| true)
    }

    /// Takes the entry only if it is a receive.
    #[inline]
    pub(super) fn take_receive(&mut self, key: Key) -> Option<Peers> {
        match self.take_if(key, |(_, pending)| matches!(pending, Pending::Receive(_)))? {
            Pending::Receive(peers) => Some(peers),
            Pending::Send(_) => None,
        }
    }

    pub(super) fn remove(&mut self, key: Key, serial: Serial) {
        self.take_if(key, |entry| entry.0 == serial);
    }

    #[inline(always)]
    fn take_if(
        &mut self,
        key: Key,
        test: impl FnOnce(&mut (Serial, Pending)) -> bool,
    ) -> Option<Pending> {
        self.entries.get_mut(&key)?.take_if(test).map(|(_, pending)| pending)
    }
}
