//! Follows each span from its making to its close, while a backend shows calls and parents. This joins
//! a span's [`Course`] to those of the spans around it, and to the facade.

use std::cell::Cell;

use rangemark::source::Polls;
use rangemark::{Parent, Range};

use crate::course::{Course, Ending, Entry, Surroundings, Way};
use crate::span::{Shown, Span};
use crate::votes::Vote;

/// The last thing that a thread did. Each holds the word of a span.
#[derive(Clone, Copy, PartialEq)]
enum Act {
    Made(u64),
    Entered(u64),
    Exited(u64),
    /// The word is that of the closed span's maker.
    Closed {
        maker: u64,
        was_future: bool,
    },
}

thread_local! {
    static LAST: Cell<Act> = const { Cell::new(Act::Made(0)) };
}

/// Tells this thread from the others that are alive.
fn thread() -> u32 {
    LAST.with(|last| (std::ptr::from_ref(last).addr() >> 4) as u32)
}

impl Span {
    /// Starts to follow a new span. It is a child of `named`, or else of the innermost range, which
    /// may be an entry of `host`.
    pub(crate) fn begin(self, named: Option<Span>, host: Option<Span>) {
        let Some(callsite) = self.callsite().filter(|_| self.is_followed()) else { return };
        let polls =
            if callsite.votes.is_plain() { Polls::single() } else { Polls::at(self.number()) };
        let (parent, maker) = match named {
            Some(named) => (named.as_parent(), named),
            None => (rangemark::current(), host.unwrap_or(Span(0))),
        };
        self.with_course(|course| {
            *course = Course::default();
            (course.polls, course.parent, course.maker) = (polls, parent, maker.0);
            (course.is_placed, course.thread) = (named.is_some(), thread());
        });
        LAST.set(Act::Made(self.0));
    }

    /// Its call, or its own parent if it has not been entered.
    fn as_parent(self) -> Parent {
        let find = |course: &mut Course| match course.polls.parent() {
            call if call == Parent::default() => course.parent,
            call => call,
        };
        self.with_course(find).unwrap_or_default()
    }

    /// Opens the range of an entry inside `host`, and says whether [`end_entry`](Self::end_entry) must
    /// follow its close.
    pub(crate) fn begin_entry(self, way: Way, host: u64, is_inside: bool) -> (Range, Shown, bool) {
        let is_just_made = LAST.replace(Act::Entered(self.0)) == Act::Made(self.0);
        let Some(votes) = self.callsite().map(|callsite| &callsite.votes) else {
            return Default::default();
        };
        let around = Surroundings { host, is_just_made, is_inside };
        let entered = self.with_course(|course| {
            let entry = course.enter(way, &around, votes);
            (entry, course.entries, course.is_placed, (course.parent, course.maker, course.thread))
        });
        let Some((entry, entries, was_placed, origin @ (parent, ..))) = entered else {
            let (range, shown) = self.send(|annotation| annotation.range());
            return (range, shown, false);
        };
        let (mut polls, is_next) = match entry {
            Entry::Next(polls) => (polls, true),
            Entry::Single => (Polls::single(), false),
            Entry::Join(call) => {
                let (range, shown) = self.send(|annotation| annotation.join(call));
                return (range, shown, false);
            }
        };
        let is_placed = was_placed || votes.is_async() || (!is_just_made && is_given_out(origin));
        let parent = if is_placed { parent } else { Parent::default() };
        let (range, shown) = self.send(|annotation| annotation.poll(&mut polls, parent));
        if is_next {
            let is_first = entries == 1 && !votes.is_plain();
            let host_entries =
                is_first.then(|| Span(host).with_course(|host| host.entries)).flatten();
            self.with_course(|course| {
                (course.polls, course.is_placed) = (polls, is_placed);
                course.host.1 = host_entries.unwrap_or(course.host.1);
            });
        }
        (range, shown, is_next)
    }

    pub(crate) fn end_entry(self, way: Way, is_next: bool) {
        let last = LAST.replace(Act::Exited(self.0));
        let is_quiet =
            last == Act::Entered(self.0) || matches!(last, Act::Closed { was_future: true, .. });
        if is_next {
            self.with_course(|course| {
                let times = course.polls.suspend();
                course.exit(way, times, is_quiet);
            });
        }
    }

    /// Ends the span's call, and has it vote.
    pub(crate) fn close(self) {
        let is_at_once = match LAST.get() {
            Act::Exited(span) | Act::Closed { maker: span, .. } => span == self.0,
            _ => false,
        };
        let read =
            |it: &mut Course| (it.vote(is_at_once), it.ending(), it.maker, it.host, it.entries);
        let (Some(callsite), Some((vote, ending, maker, (host, host_entries), entries))) =
            (self.callsite(), self.with_course(read))
        else {
            return;
        };
        LAST.set(Act::Closed { maker, was_future: vote == Some(Vote::Future) });
        match vote {
            Some(vote) => callsite.votes.cast(vote, self.number()),
            None if entries == 1 => callsite.votes.count_single(),
            None => {}
        }
        // A span in several of whose entries a future was polled has awaited that. This tells even of
        // one that never closes.
        let host = Span(host);
        if let Some(site) = host.callsite().filter(|site| !site.votes.is_async()) {
            if vote == Some(Vote::Future)
                && host.with_course(|it| it.entries > host_entries) == Some(true)
            {
                site.votes.cast(Vote::Future, host.number());
            }
        }
        let Ending { polls, time, has_drop } = ending;
        match callsite.votes.is_async() {
            true => {
                _ = self.send(|annotation| polls.finish(Some(annotation), Some(time), has_drop));
            }
            false => polls.finish(None, Some(time), has_drop),
        }
    }
}

/// Whether a span that is entered now was given out as work by its parent. The other possibility is
/// that it was only made there, as a model's layers are while it is loaded.
fn is_given_out((parent, maker, made_on): (Parent, u64, u32)) -> bool {
    let maker = Span(maker);
    let is_maker_at_work = || match maker.callsite() {
        Some(site) => site.votes.is_async() || maker.is_followed(),
        None => made_on != thread(),
    };
    parent != Parent::default() && is_maker_at_work() && rangemark::current() == Parent::default()
}
