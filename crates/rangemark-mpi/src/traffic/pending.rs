//! What is known of requests and matched messages, from one call until a later one.
//!
//! The table is the process's, since one thread may complete what another started. It holds no more
//! entries than MPI has handles.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxBuildHasher;

use super::message::Message;
use super::peers::Peers;
use crate::Word;

/// A C handle. In some MPIs, a request and a message can have the same one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Request(Word),
    Message(Word),
}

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
    entries: HashMap<Key, (Serial, Pending), FxBuildHasher>,
    added: u64,
}

impl Table {
    /// Do not hold it during a call that may wait.
    pub(super) fn lock() -> MutexGuard<'static, Self> {
        static TABLE: Mutex<Table> =
            Mutex::new(Table { entries: HashMap::with_hasher(FxBuildHasher), added: 0 });
        TABLE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&mut self, key: Key, pending: Pending) {
        self.added += 1;
        if self.entries.try_reserve(1).is_ok() {
            self.entries.insert(key, (Serial(self.added), pending));
        }
    }

    pub(super) fn get(&self, key: Key) -> Option<&(Serial, Pending)> {
        self.entries.get(&key)
    }

    pub(super) fn take(&mut self, key: Key) -> Option<Pending> {
        self.entries.remove(&key).map(|(_, pending)| pending)
    }

    /// Takes the entry only if it is a receive.
    pub(super) fn take_receive(&mut self, key: Key) -> Option<Peers> {
        match self.take(key)? {
            Pending::Receive(peers) => return Some(peers),
            send => self.add(key, send),
        }
        None
    }

    pub(super) fn remove(&mut self, key: Key, serial: Serial) {
        if self.get(key).is_some_and(|entry| entry.0 == serial) {
            self.take(key);
        }
    }
}
