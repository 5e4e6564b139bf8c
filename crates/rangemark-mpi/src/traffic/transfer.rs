//! One point-to-point call, from before it is made until it has returned.

use std::ffi::c_int;
use std::mem::ManuallyDrop;

use super::message::Message;
use super::parts::Parts;
use super::pending::{Key, Pending, Posted};
use super::places::Action;
use super::receives::{Receive, Receives};
use crate::Word;
use crate::status::Status;

/// A point-to-point call in progress. It holds nothing once it is finished.
#[derive(Default)]
pub(crate) struct Transfer {
    /// The fields that its range has from the start, which a hung job still shows.
    pub(crate) early: Option<Message>,
    /// What the table is to hold for the request or message that the call makes.
    pending: Option<Pending>,
    /// What it may complete: a call with an array of requests has the second, and others the first.
    receive: Option<Receive>,
    receives: Option<Receives>,
    /// Where MPI is to write their statuses: the program's, or else ours.
    statuses: Option<Word>,
}

impl Transfer {
    /// Reads what is needed before the call, whose payload is `payload`. Unless the call
    /// `is_shown`, that is only what keeps the table right for later ones.
    #[inline(always)]
    pub(crate) fn begin(parts: &Parts<'_>, payload: Option<u64>, is_shown: bool) -> Self {
        let (mut early, mut pending, mut receive, mut receives) = (None, None, None, None);
        match parts.traffic.action {
            Action::Move => {
                let peers = parts.peers();
                early = parts.outgoing(&peers, payload);
                if is_shown && parts.receives() {
                    early = early.or(Some(parts.expected(&peers)));
                    receive = Some(Receive::blocking(peers));
                }
            }
            Action::Post if parts.traffic.comm.is_some() && parts.receives() => {
                let posted = Posted::next(parts.peers());
                let wish = parts.expected(&posted.peers);
                early = Some(Message { is_wish: true, bytes: 0, receive: posted.number, ..wish });
                pending = Some(Pending::Receive(posted));
            }
            action @ (Action::Post | Action::Prepare | Action::Match) => {
                let peers = parts.peers();
                let wish = || Message { is_wish: true, ..parts.expected(&peers) };
                early = Some(if action == Action::Match { wish() } else { Message::NONE });
                pending = match parts.receives() {
                    true => Some(Pending::Receive(Posted::unnumbered(peers))),
                    false => parts.outgoing(&peers, payload).map(Pending::Send),
                };
            }
            Action::Look => {
                early = Some(Message { is_wish: true, ..parts.expected(&parts.peers()) });
            }
            Action::Cancel => {
                let of_receive = |_, pending: &Pending| match pending {
                    Pending::Receive(posted) => {
                        Some(Message { receive: posted.number, ..Message::default() })
                    }
                    Pending::Send(_) => None,
                };
                early = parts.request(0).and_then(|key| key.read(of_receive));
            }
            Action::Complete if parts.traffic.length.is_none() => {
                receive = Receive::of_request(parts);
            }
            Action::Complete => receives = Receives::of_requests(parts),
            Action::Free => drop(parts.request(0).and_then(Key::take)),
            Action::Start => {}
        }
        Self { early, pending, receive, receives, statuses: None }
    }

    /// If the program asks for no statuses and we need them, puts ours among the call's `words`.
    /// `spare` is for a call that has only one, and must last until that is finished.
    #[inline(always)]
    pub(crate) fn ask_for_statuses(
        &mut self,
        parts: &Parts<'_>,
        words: &mut [Word],
        spare: &mut Status,
    ) -> Option<()> {
        (self.receive.is_some() || self.receives.is_some()).then_some(())?;
        let word = words.get_mut(usize::from(parts.traffic.statuses?))?;
        if parts.arguments.mpi.statuses.is_ignored(parts.arguments.binding, *word)? {
            let ours = match &mut self.receives {
                Some(receives) => receives.statuses(parts.length())?,
                None => std::ptr::from_mut(spare),
            };
            *word = ours.expose_provenance();
        }
        self.statuses = Some(*word);
        Some(())
    }

    /// Makes a `call` that is given requests. If an error handler throws through it, the table must
    /// still come to hold those that are left, and no others.
    #[inline(always)]
    pub(crate) fn during(&mut self, parts: Parts<'_>, call: impl FnOnce() -> Word) -> Word {
        struct Unwinding<'a>(Option<Receive>, Option<Receives>, Parts<'a>);
        impl Drop for Unwinding<'_> {
            fn drop(&mut self) {
                let (receive, receives) = (self.0.take(), self.1.take());
                Transfer { receive, receives, ..Transfer::default() }.finish(&self.2, false, false);
            }
        }
        let unwinding = Unwinding(self.receive.take(), self.receives.take(), parts);
        let result = call();
        let mut returned = ManuallyDrop::new(unwinding);
        // Both are empty, which the compiler would not see before it had put them in memory.
        std::mem::swap(&mut self.receive, &mut returned.0);
        std::mem::swap(&mut self.receives, &mut returned.1);
        result
    }

    /// The call has returned. If it `has_range`, this gives the fields that the range still lacks.
    #[inline(always)]
    pub(crate) fn finish(
        &mut self,
        parts: &Parts<'_>,
        has_succeeded: bool,
        has_range: bool,
    ) -> Option<Message> {
        let (action, early) = (parts.traffic.action, self.early.unwrap_or_default());
        let flag = parts.word(parts.traffic.flag).filter(|_| has_succeeded);
        let is_done =
            has_succeeded && flag.is_none_or(|at| parts.arguments.read(at, 0) != Some(0 as c_int));
        let statuses = self.statuses.filter(|_| is_done);
        let mut outlet = Outlet { has_room: has_range && !early.is_sent, first: None };

        match action {
            Action::Complete if parts.traffic.length.is_some() => {
                if let Some(receives) = self.receives.take() {
                    receives.finish(parts, statuses, |message| outlet.add(message));
                }
            }
            Action::Move | Action::Complete => {
                if let Some(receive) = self.receive.take()
                    && let Some(message) = receive.finish(parts, statuses)
                {
                    outlet.add(message);
                }
            }
            Action::Post | Action::Prepare | Action::Match => {
                if let Some(pending) = self.pending.take().filter(|_| is_done)
                    && let Some(key) =
                        if action == Action::Match { parts.message() } else { parts.request(0) }
                {
                    key.add(pending);
                }
            }
            Action::Start if is_done => parts.started_sends(|message| outlet.add(message)),
            Action::Start | Action::Free | Action::Look | Action::Cancel => {}
        }
        let has_failed = has_range && !has_succeeded && action == Action::Move;
        outlet.first.or(has_failed.then_some(Message::NONE)).map(|message| message.after(early))
    }
}

/// Where a call's messages go. The first is held back, to go on the range if no other follows.
struct Outlet {
    /// Whether the call has a range that is free for a message.
    has_room: bool,
    first: Option<Message>,
}

impl Outlet {
    #[inline(always)]
    fn add(&mut self, message: Message) {
        if std::mem::take(&mut self.has_room) {
            self.first = Some(message);
        } else {
            if let Some(first) = self.first.take() {
                first.mark();
            }
            message.mark();
        }
    }
}
