//! The receives that a call may complete, and which of them it did.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_int;

use super::Parts;
use super::message::Message;
use super::peers::Peers;
use super::pending::{Key, Pending, Serial, Table};
use super::status::{Received, Status};
use crate::Word;

struct Awaited {
    /// Its place among the call's requests.
    index: usize,
    peers: Peers,
    /// Its request as the caller has it, and that request's entry in the table.
    request: Option<(Word, Key, Serial)>,
}

/// The lists of one call. Its thread keeps them for the next, so that it seldom allocates.
#[derive(Default)]
struct Room {
    awaited: Vec<Awaited>,
    statuses: Vec<Status>,
}

thread_local! {
    static ROOM: Cell<Option<Box<Room>>> = const { Cell::new(None) };
}

impl Room {
    #[inline]
    fn take() -> Box<Self> {
        ROOM.try_with(Cell::take).ok().flatten().unwrap_or_default()
    }
}

pub(super) struct Receives {
    room: Box<Room>,
    /// Where MPI is to write the statuses: the program's, or else ours.
    pub(super) statuses: Option<Word>,
}

impl Receives {
    #[inline]
    pub(super) fn of_blocking_call(parts: &Parts<'_>, peers: Peers) -> Option<Self> {
        let mut room = Room::take();
        room.awaited.try_reserve(1).ok()?;
        room.awaited.push(Awaited { index: 0, peers, request: None });
        Some(Self::new(parts, room))
    }

    /// The requests are looked up before the call, which frees those that it completes.
    pub(super) fn of_requests(parts: &Parts<'_>, is_shown: bool) -> Option<Self> {
        let mut room = Room::take();
        let table = Table::lock();
        for index in 0..parts.length() {
            let key = parts.request(index)?;
            if let Some((serial, Pending::Receive(peers))) = table.get(key) {
                let request = Some((as_given(parts, index)?, key, *serial));
                room.awaited.try_reserve(1).ok()?;
                room.awaited.push(Awaited { index, peers: peers.clone(), request });
            }
        }
        Some(if is_shown { Self::new(parts, room) } else { Self { room, statuses: None } })
    }

    #[inline]
    fn new(parts: &Parts<'_>, mut room: Box<Room>) -> Self {
        let mut statuses = || {
            let given = parts.word(parts.traffic.statuses).filter(|_| !room.awaited.is_empty())?;
            if !parts.arguments.mpi.statuses.is_ignored(parts.arguments.binding, given)? {
                return Some(given);
            }
            if let Some(missing @ 1..) = parts.length().checked_sub(room.statuses.len()) {
                room.statuses.try_reserve(missing).ok()?;
                room.statuses.resize(parts.length(), Status::default());
            }
            Some(room.statuses.as_mut_ptr().expose_provenance())
        };
        Self { statuses: statuses(), room }
    }

    /// Gives `each` the messages that came, if the call `is_done`: it succeeded, and set any flag.
    #[inline]
    pub(super) fn finish(mut self, parts: &Parts<'_>, is_done: bool, each: impl FnMut(Message)) {
        if let Some(statuses) = self.statuses.filter(|_| is_done) {
            self.read(parts, statuses, each);
        }
        // A request that is freed is overwritten with the null handle. A persistent one stays.
        let mut table = None;
        for Awaited { index, request, .. } in &self.room.awaited {
            if let Some((given, key, serial)) = *request
                && as_given(parts, *index) != Some(given)
            {
                table.get_or_insert_with(Table::lock).remove(key, serial);
            }
        }
        drop(table);
        self.room.awaited.clear();
        let _ = ROOM.try_with(|room| room.set(Some(self.room)));
    }

    #[inline]
    fn read(&self, parts: &Parts<'_>, statuses: Word, mut each: impl FnMut(Message)) {
        let (arguments, awaited) = (&parts.arguments, &self.room.awaited);
        let mut read = |Awaited { peers, request, .. }: &Awaited, at| {
            // SAFETY: the call says that it has completed this receive, with its status there.
            let received = unsafe { arguments.mpi.statuses.read(statuses, at, request.is_some()) };
            if let Some(Received { source, tag, bytes }) = received {
                let (peer, tag) = (peers.world_rank(arguments.mpi, source), tag.try_into().ok());
                each(Message { peer, tag, bytes, is_sent: false });
            }
        };
        let Some(indices) = parts.word(parts.traffic.indices) else {
            return awaited.iter().for_each(|receive| read(receive, receive.index));
        };
        let outcount = parts.word(parts.traffic.outcount);
        let count = outcount.map_or(Some(1), |at| arguments.read::<c_int>(at, 0));
        // Both the count and an index may be `MPI_UNDEFINED`, which is negative.
        for at in 0..count.unwrap_or(0).max(0) as usize {
            let index = arguments.read::<c_int>(indices, at).and_then(|index| {
                usize::try_from(index).ok()?.checked_sub(arguments.binding.is_fortran().into())
            });
            if let Ok(found) = awaited.binary_search_by_key(&index, |receive| Some(receive.index)) {
                read(&awaited[found], at);
            }
        }
    }
}

fn as_given(parts: &Parts<'_>, index: usize) -> Option<Word> {
    parts.arguments.raw_handle_at(parts.word(parts.traffic.requests)?, index)
}
