//! The receives that a call may complete, and which of them it did.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_int;

use super::Parts;
use super::message::Message;
use super::peers::Peers;
use super::pending::{Key, Pending, Posted, Serial};
use crate::Word;
use crate::status::{Received, Status};

/// The receive of a call that completes one at most.
pub(super) struct Receive {
    posted: Posted,
    /// Its request as the caller has it, and that request's key in the table.
    request: Option<(Word, Key)>,
}

impl Receive {
    #[inline]
    pub(super) fn blocking(peers: Peers) -> Self {
        Self { posted: Posted::unnumbered(peers), request: None }
    }

    /// The request leaves the table before the call, which most often frees it.
    #[inline]
    pub(super) fn of_request(parts: &Parts<'_>) -> Option<Self> {
        let (given, key) = (as_given(parts, 0)?, parts.request(0)?);
        Some(Self { posted: key.take_receive()?, request: Some((given, key)) })
    }

    /// Gives the message that came, if the call has written a `status`.
    #[inline(always)]
    pub(super) fn finish(self, parts: &Parts<'_>, status: Option<Word>) -> Option<Message> {
        let Self { posted, request } = self;
        let message = match status {
            Some(status) => read(parts, &posted, (status, 0), request.is_some()),
            None => None,
        };
        // A request that is freed is overwritten with the null handle. A persistent one stays.
        if let Some((given, key)) = request
            && as_given(parts, 0) == Some(given)
        {
            key.add(Pending::Receive(posted));
        }
        message
    }
}

/// A receive in an array. It stays in the table, since a call may be given many and complete few.
struct Awaited {
    /// Its place among the call's requests.
    index: usize,
    posted: Posted,
    /// Its request as the caller has it, and that request's entry in the table.
    request: (Word, Key, Serial),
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

/// The receives of a call that takes an array of requests.
pub(super) struct Receives(Box<Room>);

impl Receives {
    /// The requests are looked up before the call, which frees those that it completes.
    pub(super) fn of_requests(parts: &Parts<'_>) -> Option<Self> {
        let mut room = ROOM.try_with(Cell::take).ok().flatten().unwrap_or_default();
        for index in 0..parts.length() {
            let key = parts.request(index)?;
            let receive = key.read(|serial, pending| match pending {
                Pending::Receive(posted) => Some((serial, posted.clone())),
                Pending::Send(_) => None,
            });
            if let Some((serial, posted)) = receive {
                let request = (as_given(parts, index)?, key, serial);
                room.awaited.try_reserve(1).ok()?;
                room.awaited.push(Awaited { index, posted, request });
            }
        }
        Some(Self(room))
    }

    /// Room for `length` statuses, unless none is needed.
    pub(super) fn statuses(&mut self, length: usize) -> Option<*mut Status> {
        let Room { awaited, statuses } = &mut *self.0;
        awaited.first()?;
        if let Some(missing @ 1..) = length.checked_sub(statuses.len()) {
            statuses.try_reserve(missing).ok()?;
            statuses.resize(length, Status::default());
        }
        Some(statuses.as_mut_ptr())
    }

    /// Gives `each` the messages that came, if the call has written `statuses`.
    pub(super) fn finish(
        mut self,
        parts: &Parts<'_>,
        statuses: Option<Word>,
        each: impl FnMut(Message),
    ) {
        if let Some(statuses) = statuses {
            self.read(parts, statuses, each);
        }
        for Awaited { index, request: (given, key, serial), .. } in self.0.awaited.drain(..) {
            if as_given(parts, index) != Some(given) {
                key.remove(serial);
            }
        }
        let _ = ROOM.try_with(|room| room.set(Some(self.0)));
    }

    fn read(&self, parts: &Parts<'_>, statuses: Word, mut each: impl FnMut(Message)) {
        let (arguments, awaited) = (&parts.arguments, &self.0.awaited);
        let mut read = |receive: &Awaited, at| {
            read(parts, &receive.posted, (statuses, at), true).into_iter().for_each(&mut each);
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

/// The message that the element `at` of `statuses` tells of. The call must have written it.
#[inline(always)]
fn read(
    parts: &Parts<'_>,
    Posted { peers, number }: &Posted,
    (statuses, at): (Word, usize),
    is_request: bool,
) -> Option<Message> {
    let mpi = parts.arguments.mpi;
    let place = (parts.arguments.binding, statuses, at);
    // SAFETY: the call says that it has completed this receive, with its status there.
    let Received { source, tag, bytes } = unsafe { mpi.statuses.read(place, is_request) }?;
    let (peer, comm) = (peers.world_rank(mpi, source), peers.id());
    Some(Message { peer, tag, bytes, comm, receive: *number, ..Message::NONE })
}

#[inline]
fn as_given(parts: &Parts<'_>, index: usize) -> Option<Word> {
    parts.arguments.raw_handle_at(parts.word(parts.traffic.requests)?, index)
}
