//! Opening and closing nested ranges, and keeping them balanced.

use super::admit::{Admitted, for_each_input};
use super::listeners::{self, SHOWING_FIELDS, each};
use super::stack::{Frame, Kind, MAX_DEPTH, Token, Wanted};
use super::startup;
use super::thread::{Busy, Thread};
use crate::backend::set::Set;
use crate::model::domain::DEFAULT_DOMAIN;
use crate::model::{Fields, Input, Misuse, misuse};

/// What a guard holds. Keeping the thread spares the close a look-up, which in a shared library is
/// a call.
#[derive(Clone, Copy)]
pub(crate) struct Opened {
    thread: &'static Thread,
    token: Token,
}

impl Opened {
    /// What another language holds in place of a guard. It is never zero.
    #[inline]
    pub(crate) fn number(self) -> u64 {
        self.token.number()
    }

    #[inline]
    pub(crate) fn from_number(number: u64) -> Option<Self> {
        (number != 0).then(|| Self { thread: Thread::current(), token: Token::from_number(number) })
    }
}

for_each_input! {
    /// Opens a range. Even one that no backend gets has a frame, so that its pop matches.
    pub(crate) fn open(input, kind: Kind) -> Option<Opened> {
        match input.admit_at_once().filter(|admitted| admitted.thread.stack.has_room()) {
            Some(admitted) => push(admitted, input, kind),
            None => prepare_and_push(input, kind),
        }
    }
}

#[inline(never)]
fn prepare_and_push(input: Input<'_>, kind: Kind) -> Option<Opened> {
    let mut admitted @ Admitted { to, .. } = input.admit()?;
    let thread = &mut admitted.thread;
    (thread.stack.has_room() || make_room(thread, kind, !to.is_empty())).then_some(())?;
    push(admitted, input, kind)
}

#[inline(always)]
fn push(mut admitted: Admitted, input: Input<'_>, kind: Kind) -> Option<Opened> {
    let Admitted { domain, to, .. } = admitted;
    let token = admitted.thread.stack.push(kind, to, domain)?;
    admitted.send(input, true, |backend, event| backend.push(event));
    Some(Opened { thread: admitted.thread.owner(), token })
}

/// Opens a guard's range that no backend gets.
pub(crate) fn open_silent() -> Option<Opened> {
    let mut thread = Thread::current().enter()?;
    (thread.stack.has_room() || make_room(&mut thread, Kind::Guarded, false)).then_some(())?;
    let token = thread.stack.push(Kind::Guarded, Set::EMPTY, &DEFAULT_DOMAIN)?;
    Some(Opened { thread: thread.owner(), token })
}

/// Grows a full stack, or else drops the range. That `is_wanted` if a backend should have got it.
#[cold]
fn make_room(thread: &mut Busy, kind: Kind, is_wanted: bool) -> bool {
    // The first annotation comes here even if start-up has found nobody.
    if super::gate::is_idle() {
        return false;
    }
    thread.watch_exit();
    if thread.stack.grow() {
        return true;
    }
    if thread.stack.depth() == MAX_DEPTH {
        Misuse::TooDeep.report(format_args!("dropped; is a pop missing?"));
        if is_wanted {
            listeners::tell_of_loss(Misuse::TooDeep, 1);
        }
    } else if is_wanted {
        listeners::count_dropped(Misuse::NoMemory, 1);
    }
    // A guard knows that it opened nothing, but a pop has to find out.
    if kind == Kind::Bare {
        thread.stack.drop_push();
    }
    false
}

/// Closes the range of a guard, and all that is open inside it.
pub(crate) fn close(opened: Opened) {
    close_innermost(opened.thread, Wanted::Guard(opened.token));
}

/// Closes the range of the latest bare push, and all that is open inside it.
pub(crate) fn pop() {
    close_innermost(Thread::current(), Wanted::Bare);
}

#[inline(always)]
fn close_innermost(current: &'static Thread, wanted: Wanted) {
    let Some(mut thread) = current.enter_for_event() else { return };
    match thread.stack.pop_if(wanted) {
        Some(Frame { token, domain }) => {
            current.each(token.recipients(), move |backend| backend.pop(domain))
        }
        None => search_and_close(thread, wanted),
    }
}

/// Closes a range that has late fields or others open inside it, or finds that there is none.
#[cold]
fn search_and_close(mut thread: Busy, wanted: Wanted) {
    if thread.stack.dropped > 0 && wanted == Wanted::Bare {
        // This is the pop of a push that did not fit.
        thread.stack.dropped -= 1;
    } else if let Some(depth) = thread.stack.find(wanted) {
        close_down_to(&mut thread, depth);
    } else if wanted == Wanted::Bare {
        // A guard that finds nothing is no mistake: its range was closed with one around it.
        drop(thread);
        startup::report(Misuse::SurplusPop, format_args!("ignored"));
    }
}

/// Closes the range at `depth`, which counts from 1, and those inside it.
fn close_down_to(thread: &mut Busy, depth: usize) {
    let innermost = thread.stack.depth();
    // Unwinding skips pops, and that is not the program's fault.
    if innermost + std::mem::take(&mut thread.stack.dropped) > depth && !std::thread::panicking() {
        Misuse::OutOfOrder.report(format_args!("the inner one is closed with it"));
    }
    for depth in (depth..innermost + 1).rev() {
        if let Some(Frame { token, domain }) = thread.stack.pop() {
            let late = thread.stack.take_late_fields(depth);
            each(token.recipients(), |backend| match late {
                Some(fields) => backend.pop_with(domain, fields),
                None => backend.pop(domain),
            });
        }
    }
}

/// Keeps fields for a guard's range, until it closes. `add` runs only if they will be shown.
pub(crate) fn record(Opened { thread, token }: Opened, add: &dyn Fn(&mut Fields)) {
    if token.recipients().overlaps(SHOWING_FIELDS.get()) {
        record_in(thread, Wanted::Guard(token), add);
    }
}

/// Like [`record`], for the range of the latest bare push.
pub(crate) fn record_pushed(add: &dyn Fn(&mut Fields)) {
    if !SHOWING_FIELDS.get().is_empty() {
        record_in(Thread::current(), Wanted::Bare, add);
    }
}

fn record_in(current: &'static Thread, wanted: Wanted, add: &dyn Fn(&mut Fields)) {
    let Some(mut thread) = current.enter_for_event() else { return };
    if wanted == Wanted::Bare && thread.stack.dropped > 0 {
        return;
    }
    let Some(depth) = thread.stack.find(wanted) else {
        if wanted == Wanted::Bare {
            Misuse::BadHandle.report(format_args!("no range is pushed, so a field is left out"));
        }
        return;
    };
    match thread.stack.late_fields(depth) {
        Some(fields) => misuse::contain(|| add(fields)),
        None => Misuse::NoMemory.report(format_args!("a field is left out")),
    }
}
