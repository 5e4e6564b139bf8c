//! Opening and closing nested ranges, and keeping them balanced. This is the hot path.

use super::dispatch::{self, Task};
use super::misuse::Misuse;
use super::set::Set;
use super::stack::{Frame, Kind, Token};
use super::text::Text;
use super::thread::Thread;
use super::{events, gate};
use crate::__private::Callsite;
use crate::annotation::{Annotation, Name};
use crate::domain::DEFAULT;
use crate::source::Site;
use crate::{Domain, Event};

/// Opens any range.
#[inline(never)]
pub(crate) fn open(annotation: &Annotation<'_>, kind: Kind) -> Token {
    let thread = Thread::current();
    let Some((_busy, live)) = events::enter(thread) else { return Token::NONE };
    let domain = annotation.domain.interned();
    let to = live & domain.cache.shown;
    let Some(token) = add_frame(thread, kind, domain, to) else { return Token::NONE };
    if !to.is_empty() {
        dispatch::push(to, &events::event(annotation, domain, &mut Text::new()));
    }
    token
}

/// Opens a guarded range that no backend gets.
#[inline(never)]
pub(crate) fn open_silent() -> Token {
    let thread = Thread::current();
    let Some(_busy) = gate::awake().then(|| thread.enter()).flatten() else { return Token::NONE };
    add_frame(thread, Kind::Guarded, &DEFAULT, Set::EMPTY).unwrap_or(Token::NONE)
}

#[inline(always)]
fn add_frame(thread: &Thread, kind: Kind, domain: &'static Domain, to: Set) -> Option<Token> {
    #[cold]
    fn first_or_too_deep(
        thread: &Thread,
        kind: Kind,
        domain: &'static Domain,
        to: Set,
    ) -> Option<Token> {
        thread.map_stack();
        thread.stack.push(kind, domain, to).or_else(|| {
            Misuse::TooDeep.report(format_args!("dropped; is a pop missing?"));
            // A guard knows that it opened nothing, but a pop has to find out.
            thread.stack.depth.update(|depth| depth + usize::from(kind == Kind::Bare));
            None
        })
    }
    thread.stack.push(kind, domain, to).or_else(|| first_or_too_deep(thread, kind, domain, to))
}

/// Opens a guarded range that has a literal name and no attributes.
#[inline(never)]
pub(crate) fn open_literal(callsite: &'static Callsite, text: &'static str) -> Token {
    #[cold]
    fn first_use(callsite: &'static Callsite, text: &'static str) -> Token {
        open(&Annotation::named(Name::Literal(callsite, text), callsite.domain), Kind::Guarded)
    }
    match callsite.cache.get() {
        Some(site) => dispatch::specialize(gate::live(), OpenSite(site)),
        None => first_use(callsite, text),
    }
}

/// Opens a guarded range that has no attributes.
#[inline(never)]
pub(crate) fn open_site(site: &'static Site) -> Token {
    dispatch::specialize(gate::live(), OpenSite(site))
}

/// Opens a range of the default domain that has no attributes. `name` is clean, and a NUL follows it.
#[inline(always)]
pub(super) fn open_clean(name: &str, kind: Kind) -> Token {
    dispatch::specialize(gate::live(), OpenClean(name, kind))
}

struct OpenClean<'a>(&'a str, Kind);

impl Task for OpenClean<'_> {
    type Output = Token;

    #[inline(always)]
    fn for_one<const INDEX: usize>(self) -> Token {
        let domain = DEFAULT.interned_so_far();
        let token = domain.and_then(|domain| open_plain::<INDEX>(self.0, None, domain, self.1));
        token.unwrap_or_else(|| self.for_any())
    }

    #[inline(never)]
    fn for_any(self) -> Token {
        open(&Annotation::new(self.0), self.1)
    }
}

/// `open` for one backend, which leaves everything unusual to it.
#[inline(always)]
fn open_plain<const INDEX: usize>(
    name: &str,
    site: Option<&'static Site>,
    domain: &'static Domain,
    kind: Kind,
) -> Option<Token> {
    let (thread, to) = (Thread::current(), Set::only(INDEX));
    if thread.is_busy() || !(thread.introduced.get() & domain.cache.shown).overlaps(to) {
        return None;
    }
    let token = thread.stack.push(kind, domain, to)?;
    let _busy = thread.enter();
    let (category, color, payload, stacked) = (None, None, None, false);
    dispatch::push(to, &Event { name, site, domain, category, color, payload, stacked });
    Some(token)
}

struct OpenSite(&'static Site);

impl Task for OpenSite {
    type Output = Token;

    #[inline(never)]
    fn for_one<const INDEX: usize>(self) -> Token {
        let site = self.0;
        open_plain::<INDEX>(site.name, Some(site), site.domain, Kind::Guarded)
            .unwrap_or_else(|| self.for_any())
    }

    #[inline(never)]
    fn for_any(self) -> Token {
        open(&Annotation::at(self.0), Kind::Guarded)
    }
}

/// Closes the range of the latest bare push.
#[inline(always)]
pub(crate) fn pop() {
    close(Token::NONE);
}

/// Closes the innermost range that has `token`, and all that is open inside it.
#[inline(never)]
pub(crate) fn close(token: Token) {
    let thread = Thread::current();
    match thread.stack.top() {
        Some(top) if top.token == token && !thread.is_busy() => {
            dispatch::specialize(top.to, CloseTop(thread, top.domain));
        }
        _ => close_unusual(token),
    }
}

/// Closes the top frame of a thread that is not busy.
struct CloseTop(&'static Thread, Option<&'static Domain>);

impl Task for CloseTop {
    type Output = ();

    #[inline(always)]
    fn for_one<const INDEX: usize>(self) {
        let _busy = self.0.enter();
        self.0.stack.depth.update(|depth| depth - 1);
        if let Some(domain) = self.1 {
            dispatch::pop(Set::only(INDEX), domain);
        }
    }

    #[inline(never)]
    fn for_any(self) {
        let _busy = self.0.enter();
        close_top(self.0);
    }
}

#[inline(always)]
fn close_top(thread: &Thread) {
    let top = thread.stack.top();
    thread.stack.depth.update(|depth| depth - 1);
    if let Some(Frame { to, domain: Some(domain), .. }) = top {
        dispatch::pop(to, domain);
    }
}

#[cold]
#[inline(never)]
fn close_unusual(token: Token) {
    let thread = Thread::current();
    let is_pop = token == Token::NONE;
    if !super::has_listener() {
        return;
    }
    let Some(_busy) = thread.enter() else { return };
    let stack = &thread.stack;
    if is_pop && stack.depth.get() > stack.frames.get().len() {
        // Its push was dropped for being too deep.
        return close_top(thread);
    }
    match stack.find(token) {
        Some(below) => {
            // Unwinding skips pops, and that is not the program's fault.
            if !std::thread::panicking() {
                Misuse::OutOfOrder.report(format_args!("the inner one is closed with it"));
            }
            while stack.depth.get() > below {
                close_top(thread);
            }
        }
        None if is_pop => Misuse::SurplusPop.report(format_args!("ignored")),
        // Closed already, with a range around it.
        None => {}
    }
}
