//! The arguments of a point-to-point call, by what they mean.

use std::ffi::c_int;

use super::message::{Message, UNKNOWN};
use super::peers::Peers;
use super::pending::{Key, Pending};
use super::places::{Place, Traffic};
use crate::Word;
use crate::arguments::Arguments;
use crate::mpi::Kind;

pub(crate) struct Parts<'a> {
    pub(crate) traffic: &'a Traffic,
    pub(crate) arguments: Arguments<'a>,
}

impl Parts<'_> {
    #[inline]
    pub(super) fn word(&self, place: Place) -> Option<Word> {
        self.arguments.words.get(usize::from(place?)).copied()
    }

    #[inline]
    fn int(&self, place: Place) -> Option<c_int> {
        self.arguments.int(self.word(place)?)
    }

    /// The rank in `place`, unless it is `MPI_PROC_NULL`.
    #[inline]
    fn rank(&self, place: Place) -> Option<c_int> {
        self.int(place).filter(|&rank| rank != self.arguments.mpi.constants.proc_null)
    }

    /// How many requests the call is given.
    #[inline]
    pub(super) fn length(&self) -> usize {
        self.traffic
            .length
            .map_or(1, |_| self.int(self.traffic.length).unwrap_or(0).max(0) as usize)
    }

    #[inline]
    pub(super) fn request(&self, index: usize) -> Option<Key> {
        let requests = self.word(self.traffic.requests)?;
        self.arguments.handle_at(Kind::Request, requests, index).map(Key::Request)
    }

    #[inline]
    pub(super) fn message(&self) -> Option<Key> {
        let message = self.word(self.traffic.message)?;
        self.arguments.handle_at(Kind::Message, message, 0).map(Key::Message)
    }

    /// Whether the call is for a message to this rank.
    #[inline]
    pub(super) fn receives(&self) -> bool {
        self.rank(self.traffic.source).is_some() || self.traffic.comm.is_none()
    }

    /// Those of the call's communicator. A call with none takes them from its matched message.
    #[inline]
    pub(super) fn peers(&self) -> Peers {
        if let Some(comm) = self.word(self.traffic.comm) {
            return Peers::of(self.arguments.mpi, self.arguments.comm(comm));
        }
        match self.message().and_then(Key::take) {
            Some(Pending::Receive(posted)) => posted.peers,
            _ => Peers::Unknown,
        }
    }

    #[inline]
    pub(super) fn outgoing(&self, peers: &Peers, bytes: Option<u64>) -> Option<Message> {
        let peer = peers.world_rank(self.arguments.mpi, self.rank(self.traffic.dest)?);
        let bytes = bytes.map_or(UNKNOWN.into(), u64::cast_signed);
        let (tag, comm) = (self.tag(self.traffic.send_tag), peers.id());
        Some(Message { peer, tag, bytes, is_sent: true, comm, ..Message::NONE })
    }

    /// What a receive asks for, leaving out wildcards.
    #[inline]
    pub(super) fn expected(&self, peers: &Peers) -> Message {
        let source = self.rank(self.traffic.source);
        let peer = source.map_or(UNKNOWN, |source| peers.world_rank(self.arguments.mpi, source));
        Message {
            peer,
            tag: self.tag(self.traffic.receive_tag),
            comm: peers.id(),
            ..Message::default()
        }
    }

    #[inline]
    fn tag(&self, place: Place) -> c_int {
        self.int(place).unwrap_or(UNKNOWN)
    }

    pub(super) fn started_sends(&self, mut each: impl FnMut(Message)) {
        for key in (0..self.length()).filter_map(|index| self.request(index)) {
            let message = key.read(|_, pending| match pending {
                Pending::Send(message) => Some(*message),
                Pending::Receive(_) => None,
            });
            message.into_iter().for_each(&mut each);
        }
    }
}
