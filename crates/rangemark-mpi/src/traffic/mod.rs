//! Following point-to-point messages, so that each is counted once on each side.
//!
//! A send counts at the call that starts it: MPI may give all short sends the same request, and a
//! program need never wait for one. A receive counts at the call that completes it, since only its
//! status says what came, and from whom. A call's only message goes on its range, and otherwise each
//! gets a mark.

mod message;
mod peers;
mod pending;
mod places;
mod receives;
mod status;

use std::ffi::c_int;

use rangemark::Range;

use self::message::Message;
pub(crate) use self::peers::Groups;
use self::peers::Peers;
use self::pending::{Key, Pending, Table};
use self::places::Place;
pub(crate) use self::places::{Action, Traffic};
use self::receives::Receives;
pub(crate) use self::status::{Layout, Statuses};
use crate::Word;
use crate::arguments::Arguments;
use crate::mpi::Kind;

/// A point-to-point call in progress.
pub(crate) struct Transfer<'a> {
    parts: Parts<'a>,
    /// The fields that its range has from the start, which a hung job still shows.
    pub(crate) early: Option<Message>,
    /// What the table is to hold for the request or message that the call makes.
    pending: Option<Pending>,
    receives: Option<Receives>,
}

impl<'a> Transfer<'a> {
    #[inline(always)]
    pub(crate) fn new(traffic: &'a Traffic, arguments: Arguments<'a>) -> Self {
        Self { parts: Parts { traffic, arguments }, early: None, pending: None, receives: None }
    }

    /// Reads what is needed before the call, whose payload is `payload`. Unless the call
    /// `is_shown`, that is only what keeps the table right for later ones.
    pub(crate) fn begin(&mut self, payload: Option<u64>, is_shown: bool) {
        let parts = &self.parts;
        match parts.traffic.action {
            Action::Move => {
                let peers = parts.peers();
                self.early = parts.outgoing(&peers, payload);
                if is_shown && parts.receives() {
                    self.early.get_or_insert_with(|| parts.expected(&peers));
                    self.receives = Receives::of_blocking_call(parts, peers);
                }
            }
            action @ (Action::Post | Action::Prepare | Action::Match) => {
                let peers = parts.peers();
                self.early = (action != Action::Match).then_some(Message::NONE);
                self.pending = match parts.receives() {
                    true => Some(Pending::Receive(peers)),
                    false => parts.outgoing(&peers, payload).map(Pending::Send),
                };
            }
            Action::Complete => self.receives = Receives::of_requests(parts, is_shown),
            Action::Free => drop(parts.request(0).and_then(|key| Table::lock().take(key))),
            Action::Start => {}
        }
    }

    /// If the program asks for no statuses and we need them, puts ours among the call's `words`.
    #[inline]
    pub(crate) fn ask_for_statuses(&self, words: &mut [Word]) {
        if let (Some(receives), Some(place)) = (&self.receives, self.parts.traffic.statuses)
            && let (Some(statuses), Some(word)) = (receives.statuses, words.get_mut(place as usize))
        {
            *word = statuses;
        }
    }

    /// The call has returned, and `range` is still open if it has one.
    #[inline(always)]
    pub(crate) fn finish(&mut self, has_succeeded: bool, range: Option<&Range>) {
        // A send has said all by now.
        if !has_succeeded || self.receives.is_some() || self.parts.traffic.action != Action::Move {
            self.take_outcome(has_succeeded, range);
        }
    }

    fn take_outcome(&mut self, has_succeeded: bool, range: Option<&Range>) {
        let (parts, early) = (&self.parts, self.early.unwrap_or_default());
        let flag = || parts.word(parts.traffic.flag).map(|flag| parts.arguments.read(flag, 0));
        let is_done = has_succeeded && flag() != Some(Some(0 as c_int));
        let mut outlet = Outlet { range: range.filter(|_| !early.is_sent), first: None };

        if let Some(receives) = self.receives.take() {
            receives.finish(parts, is_done, |message| outlet.add(message));
        } else if is_done && parts.traffic.action == Action::Start {
            parts.started_sends(|message| outlet.add(message));
        } else if is_done && let Some(pending) = self.pending.take() {
            let is_match = parts.traffic.action == Action::Match;
            if let Some(key) = if is_match { parts.message() } else { parts.request(0) } {
                Table::lock().add(key, pending);
            }
        }
        match (outlet.first.zip(outlet.range), range) {
            (Some((message, range)), _) => message.record(range, &early),
            (None, Some(range)) if !has_succeeded && parts.traffic.action == Action::Move => {
                Message::NONE.record(range, &early);
            }
            _ => {}
        }
    }
}

/// Where a call's messages go. The first is held back, to go on the range if no other follows.
struct Outlet<'a> {
    /// The call's range, while that is free for a message.
    range: Option<&'a Range>,
    first: Option<Message>,
}

impl Outlet<'_> {
    #[inline]
    fn add(&mut self, message: Message) {
        if self.range.is_some() && self.first.is_none() {
            self.first = Some(message);
        } else {
            self.range = None;
            self.first.take().iter().chain([&message]).for_each(Message::mark);
        }
    }
}

/// A call's arguments, by what they mean.
struct Parts<'a> {
    traffic: &'a Traffic,
    arguments: Arguments<'a>,
}

impl Parts<'_> {
    #[inline]
    fn word(&self, place: Place) -> Option<Word> {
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
    fn length(&self) -> usize {
        self.traffic
            .length
            .map_or(1, |_| self.int(self.traffic.length).unwrap_or(0).max(0) as usize)
    }

    fn request(&self, index: usize) -> Option<Key> {
        let requests = self.word(self.traffic.requests)?;
        self.arguments.handle_at(Kind::Request, requests, index).map(Key::Request)
    }

    fn message(&self) -> Option<Key> {
        let message = self.word(self.traffic.message)?;
        self.arguments.handle_at(Kind::Message, message, 0).map(Key::Message)
    }

    /// Whether the call is for a message to this rank.
    #[inline]
    fn receives(&self) -> bool {
        self.rank(self.traffic.source).is_some() || self.traffic.comm.is_none()
    }

    /// Those of the call's communicator. A call with none takes them from its matched message.
    #[inline(always)]
    fn peers(&self) -> Peers {
        if let Some(comm) = self.word(self.traffic.comm) {
            return Peers::of(self.arguments.mpi, self.arguments.comm(comm));
        }
        match self.message().and_then(|key| Table::lock().take(key)) {
            Some(Pending::Receive(peers)) => peers,
            _ => Peers::Unknown,
        }
    }

    #[inline]
    fn outgoing(&self, peers: &Peers, bytes: Option<u64>) -> Option<Message> {
        let peer = peers.world_rank(self.arguments.mpi, self.rank(self.traffic.dest)?);
        Some(Message { peer, tag: self.tag(self.traffic.send_tag), bytes, is_sent: true })
    }

    /// What a receive asks for, leaving out wildcards.
    #[inline]
    fn expected(&self, peers: &Peers) -> Message {
        let source = self.rank(self.traffic.source);
        let peer = source.and_then(|source| peers.world_rank(self.arguments.mpi, source));
        Message { peer, tag: self.tag(self.traffic.receive_tag), ..Message::default() }
    }

    #[inline]
    fn tag(&self, place: Place) -> Option<u32> {
        self.int(place)?.try_into().ok()
    }

    fn started_sends(&self, mut each: impl FnMut(Message)) {
        for key in (0..self.length()).filter_map(|index| self.request(index)) {
            // A backend runs in `each`, so the table is not held for that.
            let message = match Table::lock().get(key) {
                Some((_, Pending::Send(message))) => Some(*message),
                _ => None,
            };
            message.into_iter().for_each(&mut each);
        }
    }
}
