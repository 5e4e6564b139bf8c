//! Opening and closing nested ranges, and keeping them balanced.

use rangemark_os::text;

use super::admit::{Admitted, for_each_input};
use super::listeners::{self, SHOWING_FIELDS, each};
use super::stack::{Frame, Kind, MAX_DEPTH, Token, Wanted};
use super::thread::{Busy, Thread};
use super::{startup, strays};
use crate::backend::set::Set;
use crate::model::builtins::{Builtin, Recorder};
use crate::model::domain::DEFAULT_DOMAIN;
use crate::model::{Domain, Fields, Input, Misuse, misuse};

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
    push(prepare(input, kind)?, input, kind)
}

/// Lets a range in whatever its thread's route, and makes room for its frame.
#[inline]
pub(super) fn prepare(input: Input<'_>, kind: Kind) -> Option<Admitted> {
    let mut admitted @ Admitted { to, .. } = input.admit()?;
    let thread = &mut admitted.thread;
    close_strays(thread);
    (thread.stack.has_room() || make_room(thread, kind, !to.is_empty())).then_some(admitted)
}

#[inline(always)]
fn push(mut admitted: Admitted, input: Input<'_>, kind: Kind) -> Option<Opened> {
    let Admitted { domain, to, .. } = admitted;
    let opened = add_frame(&mut admitted.thread, kind, to, domain)?;
    if kind == Kind::Bare {
        admitted.thread.stack.keep_name(input.raw_name());
    }
    admitted.send(input, true, |backend, event| backend.push(event));
    Some(opened)
}

/// Adds a frame whose close pops the backends `to`, if the stack has room.
#[inline(always)]
pub(super) fn add_frame(
    thread: &mut Busy,
    kind: Kind,
    to: Set,
    domain: &'static Domain,
) -> Option<Opened> {
    Some(Opened { token: thread.stack.push(kind, to, domain)?, thread: thread.owner() })
}

/// Opens a range that no backend gets.
pub(crate) fn open_silent(kind: Kind) -> Option<Opened> {
    let mut thread = Thread::current().enter()?;
    (thread.stack.has_room() || make_room(&mut thread, kind, false)).then_some(())?;
    add_frame(&mut thread, kind, Set::EMPTY, &DEFAULT_DOMAIN)
}

/// Grows a full stack, or else drops the range. That `is_wanted` if a backend should have got it.
#[cold]
pub(super) fn make_room(thread: &mut Busy, kind: Kind, is_wanted: bool) -> bool {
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
    if kind != Kind::Guarded {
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

/// Like [`pop`], for the latest bare push that is called `name`.
pub(crate) fn pop_named(name: &[u8]) {
    let Some(mut thread) = Thread::current().enter_for_event() else { return };
    let (latest, named) = (thread.stack.find(Wanted::Bare), thread.stack.find_named(name));
    if named == latest || thread.stack.dropped > 0 {
        return search_and_close(thread, Wanted::Bare);
    }
    let open = latest.and_then(|depth| thread.stack.name(depth).copied());
    let (name, open) = (text::lossy(name), text::lossy(open.as_ref().map_or(b"", |it| it.start())));
    match named {
        Some(depth) => {
            listeners::report(
                Misuse::WrongName,
                format_args!("\"{open}\" has no pop of its own, and ends with \"{name}\""),
            );
            pop_down_to(&mut thread, depth);
        }
        None => listeners::report(
            Misuse::WrongName,
            format_args!("\"{name}\" is not open, so its pop is ignored and \"{open}\" goes on"),
        ),
    }
}

/// Leaves the latest parent that was entered with no guard, and closes all that is open inside it.
pub(crate) fn leave() {
    close_innermost(Thread::current(), Wanted::Entered);
}

#[inline(always)]
fn close_innermost(current: &'static Thread, wanted: Wanted) {
    let Some(mut thread) = current.enter_for_event() else { return };
    match thread.stack.pop_if(wanted) {
        Some(Frame { token, domain }) => {
            current.each(token.recipients(), move |backend| backend.pop(domain));
        }
        None => search_and_close(thread, wanted),
    }
}

/// Closes a range that has late fields or others open inside it, or finds that there is none.
#[cold]
fn search_and_close(mut thread: Busy, wanted: Wanted) {
    close_strays(&mut thread);
    match (wanted, thread.stack.find(wanted)) {
        // This is the pop of a push that did not fit.
        (Wanted::Bare | Wanted::Entered, _) if thread.stack.dropped > 0 => {
            thread.stack.dropped -= 1;
        }
        (_, Some(depth)) => close_down_to(&mut thread, depth),
        // The guard's range was closed with one around it, which is no further mistake.
        (Wanted::Guard(token), None) if thread.stack.has_made(token) => {}
        (Wanted::Guard(token), None) => {
            drop(thread);
            strays::post(token);
            let repair = "its own thread closes it late. A range across co_await needs a Call";
            startup::report(Misuse::WrongThread, format_args!("{repair}"));
        }
        (_, None) => {
            drop(thread);
            startup::report(Misuse::SurplusPop, format_args!("ignored"));
        }
    }
}

/// Closes the range at `depth`, which counts from 1. Those that are open inside it are a mistake.
fn close_down_to(thread: &mut Busy, depth: usize) {
    let inside = thread.stack.depth() + std::mem::take(&mut thread.stack.dropped) - depth;
    // Unwinding skips pops, and that is not the program's fault.
    if inside > 0 && !std::thread::panicking() {
        listeners::report(Misuse::OutOfOrder, format_args!("the inner one is closed with it"));
    }
    pop_down_to(thread, depth);
    close_strays(thread);
}

/// Closes the innermost ranges, as far as their scopes were closed on other threads.
fn close_strays(thread: &mut Busy) {
    while strays::is_innermost(&mut thread.stack) {
        pop_down_to(thread, thread.stack.depth());
    }
}

/// Closes the range at `depth`, and those inside it.
fn pop_down_to(thread: &mut Busy, depth: usize) {
    for depth in (depth..thread.stack.depth() + 1).rev() {
        if let Some(Frame { token, domain }) = thread.stack.pop() {
            let late = thread.stack.take_late_fields(depth);
            each(token.recipients(), |backend| match late {
                Some(fields) => backend.pop_with(domain, fields),
                None => backend.pop(domain),
            });
        }
    }
}

/// Keeps fields for a guard's range, until it closes. `add` runs only if they will be shown. Unless
/// the range `is_closing`, the recorder notes them at once, in case the process dies first.
pub(crate) fn record(
    Opened { thread, token }: Opened,
    add: &dyn Fn(&mut Fields),
    is_closing: bool,
) {
    if token.recipients().overlaps(SHOWING_FIELDS.get()) {
        record_in(thread, Wanted::Guard(token), add, is_closing);
    }
}

/// Like [`record`], for the range of the latest bare push.
pub(crate) fn record_pushed(add: &dyn Fn(&mut Fields)) {
    if !SHOWING_FIELDS.get().is_empty() {
        record_in(Thread::current(), Wanted::Bare, add, false);
    }
}

fn record_in(
    current: &'static Thread,
    wanted: Wanted,
    add: &dyn Fn(&mut Fields),
    is_closing: bool,
) {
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
    let inside =
        (!is_closing).then(|| thread.stack.inside(depth, Set::only(Recorder::INDEX))).flatten();
    let Some(fields) = thread.stack.late_fields(depth) else {
        return Misuse::NoMemory.report(format_args!("a field is left out"));
    };
    misuse::contain(|| add(fields));
    inside.inspect(|&inside| super::late::note_fields(inside, fields));
}
