//! What is known of requests and matched messages, from one call until a later one.
//!
//! The table is the process's, since one thread may complete what another started. It has a place for
//! each handle that was ever used. MPI hands the same ones out again, so that follows the most that were
//! ever pending at once. Only threads that use one handle at the same instant wait for each other.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rangemark::source::{self, Misuse};
use rangemark_os::lock::{self, BRIEFLY};
use rangemark_os::table::Table;
use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::message::Message;
use super::peers::Peers;
use crate::Word;

/// A C handle. In some MPIs, a request and a message can have the same one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Key {
    Request(Word),
    Message(Word),
}

#[repr(u64)] // With its tag in a byte of the message, it would be copied in odd pieces, which is slow.
pub(super) enum Pending {
    /// A persistent send, which sends this each time that it is started.
    Send(Message),
    Receive(Posted),
}

/// A receive that has not been completed.
#[derive(Clone)]
pub(super) struct Posted {
    /// Those that it may be from.
    pub(super) peers: Peers,
    /// MPI matches receives in the order in which they are posted, and this tells the reader which one a
    /// later call completes. It is zero for those that are persistent, or matched already.
    pub(super) number: u32,
}

impl Posted {
    #[inline]
    pub(super) fn unnumbered(peers: Peers) -> Self {
        Self { peers, number: 0 }
    }

    #[inline]
    pub(super) fn next(peers: Peers) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        Self { peers, number: COUNT.fetch_add(1, Relaxed) }
    }
}

/// Tells an entry from a later one with its key. MPI may give a handle to another thread as soon as
/// the request is complete, which is before we can remove it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Serial(u64);

/// More handles than this are made up without end.
const MOST_HANDLES: usize = 1 << 20;

static TABLE: Table<(Key, SpinMutex<Entry>), 4096> = Table::new();

struct Entry {
    serial: Serial,
    pending: Option<Pending>,
}

impl Key {
    #[inline]
    fn hash(self) -> u64 {
        let (Self::Request(handle) | Self::Message(handle)) = self;
        handle as u64
    }

    #[inline]
    fn entry(self) -> Option<SpinMutexGuard<'static, Entry>> {
        open(&TABLE.find(self.hash(), |known| known.0 == self)?.1)
    }

    #[inline(always)]
    pub(super) fn add(self, pending: Pending) {
        let make = |len| {
            let entry = SpinMutex::new(Entry { serial: Serial(0), pending: None });
            (len < MOST_HANDLES).then_some((self, entry))
        };
        let Some(place) = TABLE.intern(self.hash(), |known| known.0 == self, make) else {
            return source::report_dropped(Misuse::TooManyOpen, 1);
        };
        if let Some(mut entry) = open(&place.1) {
            *entry = Entry { serial: Serial(entry.serial.0 + 1), pending: Some(pending) };
        }
    }

    /// Lends `read` what is pending. It must not call a backend or MPI.
    #[inline]
    pub(super) fn read<T>(self, read: impl FnOnce(Serial, &Pending) -> Option<T>) -> Option<T> {
        let entry = self.entry()?;
        read(entry.serial, entry.pending.as_ref()?)
    }

    pub(super) fn take(self) -> Option<Pending> {
        self.entry()?.pending.take()
    }

    /// Takes what is pending only if it is a receive.
    #[inline]
    pub(super) fn take_receive(self) -> Option<Posted> {
        match self.entry()?.pending.take_if(|pending| matches!(pending, Pending::Receive(_)))? {
            Pending::Receive(posted) => Some(posted),
            Pending::Send(_) => None,
        }
    }

    pub(super) fn remove(self, serial: Serial) {
        self.entry().filter(|entry| entry.serial == serial).and_then(|mut it| it.pending.take());
    }
}

#[inline]
fn open(entry: &'static SpinMutex<Entry>) -> Option<SpinMutexGuard<'static, Entry>> {
    #[cold]
    fn wait(entry: &'static SpinMutex<Entry>) -> Option<SpinMutexGuard<'static, Entry>> {
        let mut guard = None;
        if !lock::wait_for(2 * BRIEFLY, || entry.try_lock().map(|it| guard = Some(it)).is_some()) {
            source::report_dropped(Misuse::Busy, 1);
        }
        guard
    }
    entry.try_lock().or_else(|| wait(entry))
}
