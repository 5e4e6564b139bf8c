//! Opening and closing nested ranges, and keeping them balanced.

use std::fmt::Arguments;

use super::admit::{self, admit};
use super::dispatch::{self, each};
use super::gate::{self, Gate, SHOWING_FIELDS};
use super::stack::{Frame, Kind, MAX_DEPTH, Token, Wanted};
use super::startup;
use super::thread::{Busy, Thread};
use crate::backend::builtin;
use crate::backend::set::Set;
use crate::model::annotation::{AddFields, RawName};
use crate::model::domain::DEFAULT;
use crate::model::misuse::{self, Misuse};
use crate::model::name::Short;
use crate::model::site::{Callsite, Location};
use crate::model::{Annotation, Annotator, Domain, Fields, Site};
use crate::os::{cold_path, show};

/// What a guard holds. Keeping the thread spares the close a look-up, which in a shared library is a call.
#[derive(Clone, Copy)]
pub(crate) struct Opened {
    thread: &'static Thread,
    token: Token,
}

impl Opened {
    /// What C holds in place of a guard. It is never zero.
    #[inline(always)]
    pub(crate) fn number(self) -> u64 {
        self.token.number()
    }
}

/// Opens a range.
///
/// This part is inlined into the caller, whose compiler knows the annotation's shape and keeps one
/// arm. Each arm leads to a copy of `opening` that is compiled for that shape.
#[inline(always)]
pub(crate) fn open(annotation: Annotation<'_>, kind: Kind) -> Option<Opened> {
    #[inline(never)]
    fn at_site(site: &'static Site) -> Option<Opened> {
        open_range(move || Annotation::admitted(site), || Kind::Guarded)
    }
    #[inline(never)]
    fn with_fields(site: &'static Site, add: AddFields<'_>) -> Option<Opened> {
        open_described(move || Annotation { fields: Some(add), ..Annotation::admitted(site) })
    }
    #[inline(never)]
    fn with_attributes(
        site: &'static Site,
        annotation: &Annotation<'_>,
        kind: Kind,
    ) -> Option<Opened> {
        open_range(
            move || Annotation { name: RawName::Admitted(site), ..*annotation },
            move || kind,
        )
    }
    #[inline(never)]
    fn formatted(
        domain: &'static Domain,
        location: Option<&'static Location>,
        name: Arguments<'_>,
    ) -> Option<Opened> {
        let named = move || Annotation::named(RawName::Format(name), domain);
        open_range(move || Annotation { location, ..named() }, || Kind::Guarded)
    }
    #[inline(never)]
    fn pushed(name: &[u8]) -> Option<Opened> {
        open_range(move || Annotation::new(name), || Kind::Bare)
    }
    #[inline(never)]
    fn guarded(name: &[u8]) -> Option<Opened> {
        open_range(move || Annotation::new(name), || Kind::Guarded)
    }
    // Only librangemark has such names, so only it compiles these. As C functions they cannot unwind,
    // which lets its own jump to them instead of calling.
    #[inline]
    #[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
    extern "C" fn pushed_short(name: Short) -> Option<Opened> {
        open_range(move || Annotation::named(RawName::Short(name), &DEFAULT), || Kind::Bare)
    }
    #[inline]
    #[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
    extern "C" fn guarded_short(name: Short) -> Option<Opened> {
        open_range(move || Annotation::named(RawName::Short(name), &DEFAULT), || Kind::Guarded)
    }
    /// For a literal that has no site yet. It gets one when it is first sent, which on standby may
    /// be never, so finding that nobody gets it must be quick.
    #[cold]
    #[inline(never)]
    fn new_or_silenced(callsite: &'static Callsite, literal: &'static str) -> Option<Opened> {
        match Gate::load().narrowed().is_empty() {
            true => open_silent(Kind::Guarded),
            false => new_or_filtered(callsite, literal),
        }
    }
    #[inline(never)]
    fn new_or_filtered(callsite: &'static Callsite, literal: &'static str) -> Option<Opened> {
        match admit::is_enabled(callsite.domain) {
            true => open_any(&callsite.named(RawName::Literal(callsite, literal)), Kind::Guarded),
            false => open_silent(Kind::Guarded),
        }
    }

    let is_only_text = std::ptr::eq(annotation.domain, &DEFAULT) && annotation.location.is_none();
    match (annotation.name, admit::site(&annotation), kind) {
        (_, Some(site), Kind::Guarded) if Annotation { fields: None, ..annotation }.is_plain() => {
            match annotation.fields {
                None => at_site(site),
                Some(add) => with_fields(site, add),
            }
        }
        (_, Some(site), _) => with_attributes(site, &{ annotation }, kind),
        _ if !annotation.is_plain() => open_any(&{ annotation }, kind),
        (RawName::Literal(callsite, literal), _, Kind::Guarded) => {
            new_or_silenced(callsite, literal)
        }
        (RawName::Format(name), _, Kind::Guarded) => {
            formatted(annotation.domain, annotation.location, name)
        }
        (RawName::Bytes(name), _, Kind::Bare) if is_only_text => pushed(name),
        (RawName::Bytes(name), _, Kind::Guarded) if is_only_text => guarded(name),
        (RawName::Short(name), _, Kind::Bare) if is_only_text => pushed_short(name),
        (RawName::Short(name), _, Kind::Guarded) if is_only_text => guarded_short(name),
        // A copy, so that only this arm builds it in memory.
        _ => open_any(&{ annotation }, kind),
    }
}

/// Opens a guard's range, with code that is compiled for what `describe` gives.
#[inline(always)]
pub(crate) fn open_described<'a>(describe: impl Fn() -> Annotation<'a>) -> Option<Opened> {
    dispatch::for_set_with_fields(Gate::load().recipients(), opening(describe, || Kind::Guarded))
}

#[inline(never)]
fn open_any(annotation: &Annotation<'_>, kind: Kind) -> Option<Opened> {
    open_range(move || *annotation, move || kind)
}

#[inline(always)]
fn open_range<'a>(
    describe: impl Fn() -> Annotation<'a>,
    kind: impl Fn() -> Kind,
) -> Option<Opened> {
    dispatch::for_recipients(opening(describe, kind))
}

/// The operation that opens a range for a set of backends. The arguments are closures so that what
/// the caller knows of them stays constant in every copy.
#[inline(always)]
fn opening<'a>(
    describe: impl Fn() -> Annotation<'a>,
    kind: impl Fn() -> Kind,
) -> impl FnOnce(Set) -> Option<Opened> {
    #[cold]
    #[inline(never)]
    fn prepare_and_open<'a>(describe: impl Fn() -> Annotation<'a>, kind: Kind) -> Option<Opened> {
        let annotation = describe();
        let has_room = || Thread::current().enter().is_some_and(|mut thread| grow(&mut thread));
        match admit::prepare(annotation.domain) {
            true if has_room() => open_any(&annotation, kind),
            true => overflow(kind, !Gate::load().recipients().is_empty()),
            false => open_silent(kind),
        }
    }
    let current = Thread::current();
    #[inline(always)]
    move |to| {
        let mut thread = current.enter_for_event()?;
        let annotation = describe();
        let opened = admit(&thread, &annotation, to)
            .and_then(|domain| Some((domain, thread.stack.push(kind(), to, domain)?)));
        let Some((domain, token)) = opened else {
            drop(thread);
            return prepare_and_open(describe, kind());
        };
        if let Some(event) = admit::event(&mut thread, &annotation, (domain, to), true) {
            each!(to, |backend| backend.push(&{ event }));
        }
        Some(Opened { thread: current, token })
    }
}

/// Opens a range that no backend gets.
#[inline(never)]
pub(crate) fn open_silent(kind: Kind) -> Option<Opened> {
    #[cold]
    #[inline(never)]
    fn grow_and_open(mut thread: Busy, kind: Kind) -> Option<Opened> {
        let has_grown = !gate::is_idle() && grow(&mut thread);
        drop(thread);
        if has_grown { open_silent(kind) } else { overflow(kind, false) }
    }
    let current = Thread::current();
    let mut thread = current.enter()?;
    match thread.stack.push(kind, Set::EMPTY, &DEFAULT) {
        Some(token) => Some(Opened { thread: current, token }),
        None => grow_and_open(thread, kind),
    }
}

#[cold]
fn grow(thread: &mut Busy) -> bool {
    thread.watch_exit();
    thread.stack.has_room() || thread.stack.grow()
}

/// Drops a range that the stack has no room for. It `is_wanted` if a backend should have got it.
#[cold]
fn overflow(kind: Kind, is_wanted: bool) -> Option<Opened> {
    if let Some(mut thread) = startup::enter_if_listened_to() {
        if thread.stack.depth() == MAX_DEPTH {
            Misuse::TooDeep.report(format_args!("dropped; is a pop missing?"));
            if is_wanted {
                builtin::own_up(Misuse::TooDeep, 1);
            }
        } else if is_wanted {
            dispatch::count_dropped(Misuse::NoMemory, 1);
        }
        // A guard knows that it opened nothing, but a pop has to find out.
        if kind == Kind::Bare {
            thread.stack.drop_push();
        }
    }
    None
}

/// Closes the range of a guard, and all that is open inside it.
#[inline(never)]
pub(crate) fn close(opened: Opened) {
    close_range(opened.thread, Wanted::Guard(opened.token));
}

/// [`record`] and then [`close`]. If the range is the innermost, its fields need not be kept between.
#[inline(always)]
pub(crate) fn close_with(opened: Opened, add: impl Fn(&mut Fields)) {
    let Some(mut thread) = opened.thread.enter_for_event() else { return };
    let Some(Frame { token, domain }) = thread.stack.pop_if(Wanted::Guard(opened.token)) else {
        cold_path();
        drop(thread);
        record(opened, &{ add });
        return close(opened);
    };
    dispatch::for_set_with_fields(
        token.recipients(),
        #[inline(always)]
        move |to| {
            let mut thread = thread;
            let scratch = thread.scratch.first_mut().filter(|_| to.overlaps(SHOWING_FIELDS.get()));
            let late = match scratch {
                Some(scratch) => scratch.fields.replace(&add),
                None => None,
            };
            send_pop(to, domain, late);
        },
    );
}

/// `close`, by the guard's number. Any other number is harmless: whichever range it closes, the
/// backends stay balanced.
#[inline(always)]
pub fn close_number(number: u64) {
    if number != 0 {
        close(Opened { thread: Thread::current(), token: Token::from_number(number) });
    }
}

/// Closes the range of the latest bare push, and all that is open inside it.
#[inline(never)]
pub(crate) fn pop() {
    pop_inline();
}

/// For the C API, whose functions are out of line themselves.
#[inline(always)]
pub fn pop_inline() {
    close_range(Thread::current(), Wanted::Bare);
}

/// Closes the innermost range that is `wanted`.
#[inline(always)]
fn close_range(current: &'static Thread, wanted: Wanted) {
    #[cold]
    #[inline(never)]
    fn search(mut thread: Busy, wanted: Wanted) {
        if thread.stack.dropped > 0 && wanted == Wanted::Bare {
            // This is the pop of a push that did not fit.
            thread.stack.dropped -= 1;
        } else if let Some(depth) = thread.stack.find(wanted) {
            close_down_to(&mut thread, depth);
        } else if wanted == Wanted::Bare {
            // A guard that finds nothing is no mistake: its range was closed with one around it.
            drop(thread);
            surplus_pop();
        }
    }
    let Some(mut thread) = current.enter_for_event() else { return };
    let Some(Frame { token, domain }) = thread.stack.pop_if(wanted) else {
        cold_path();
        return search(thread, wanted);
    };
    dispatch::for_set(
        token.recipients(),
        #[inline(always)]
        move |to| {
            let _busy = thread;
            each!(to, |backend| backend.pop(domain));
        },
    );
}

/// Closes a range that has late fields, or others open inside it. `depth` counts from 1.
fn close_down_to(thread: &mut Busy, depth: usize) {
    let innermost = thread.stack.depth();
    // Unwinding skips pops, and that is not the program's fault.
    if innermost + std::mem::take(&mut thread.stack.dropped) > depth && !std::thread::panicking() {
        Misuse::OutOfOrder.report(format_args!("the inner one is closed with it"));
    }
    for depth in (depth..=innermost).rev() {
        if let Some(Frame { token, domain }) = thread.stack.pop() {
            send_pop(token.recipients(), domain, thread.stack.take_late_fields(depth));
        }
    }
}

#[inline(always)]
fn send_pop(to: Set, domain: &'static Domain, late: Option<&Fields>) {
    each!(to, |backend| match late {
        Some(fields) => backend.pop_with(domain, fields),
        None => backend.pop(domain),
    });
}

/// Reports a pop that has no push. The last range's name is the best clue to where it is.
#[cold]
pub fn surplus_pop() {
    let Some(thread) = startup::enter_if_listened_to() else { return };
    let in_scratch = || Some(thread.scratch.first()?.range_name.as_str());
    let last = thread.last_site.map(Site::name).or_else(in_scratch).filter(|name| !name.is_empty());
    let clue = show::with(|f| match last {
        Some(name) => write!(f, "; the last range on this thread was {:?}", show::cut(name, 200)),
        None => Ok(()),
    });
    Misuse::SurplusPop.report(format_args!("ignored{clue}"));
}

/// Keeps fields for a guard's range, until it closes. `add` runs only if they will be shown.
#[inline(never)]
pub(crate) fn record(Opened { thread, token }: Opened, add: &dyn Fn(&mut Fields)) {
    if !token.recipients().overlaps(SHOWING_FIELDS.get()) {
        return;
    }
    record_in(thread, Wanted::Guard(token), add);
}

/// `record`, by the guard's number.
pub fn record_number(number: u64, add: &dyn Fn(&mut Fields)) {
    record(Opened { thread: Thread::current(), token: Token::from_number(number) }, add);
}

/// `record`, for the range of the latest bare push.
pub fn record_pushed(add: &dyn Fn(&mut Fields)) {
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
