//! The hot path: the usual events, with one built-in backend listening.
//!
//! These are the engine's entry points. Each picks one of the `tasks`, or else the general path in
//! `ranges` or `events`.

mod tasks;

use std::fmt::Arguments;

use self::tasks::{
    CloseLeaf, End, Mark, OpenAtSite, OpenByText, OpenClean, OpenFormatted, OpenPlain, Start,
    known_site,
};
use super::dispatch::specialize;
use super::events::{self, Started};
use super::set::Set;
use super::stack::{Kind, Token};
use super::thread::Thread;
use super::{gate, ranges};
use crate::__private::Callsite;
use crate::Domain;
use crate::annotation::{Annotation, Name};
use crate::source::Site;

// These four are inlined into the caller, whose compiler knows the name's kind and keeps one arm.

#[inline(always)]
pub(crate) fn open(annotation: &Annotation<'_>, kind: Kind) -> Token {
    #[inline(never)]
    fn at_site(annotation: &Annotation<'_>, kind: Kind) -> Token {
        specialize(gate::live(), OpenAtSite(annotation, kind))
    }
    #[inline(never)]
    fn by_text(annotation: &Annotation<'_>, kind: Kind) -> Token {
        specialize(gate::live(), OpenByText(annotation, kind))
    }
    match annotation.name {
        Name::Literal(..) | Name::Site(_) => at_site(annotation, kind),
        _ => by_text(annotation, kind),
    }
}

#[inline(always)]
pub(crate) fn mark(annotation: Annotation<'_>) {
    #[inline(never)]
    fn plain(site: &'static Site) {
        specialize(gate::live(), Mark(site));
    }
    match known_site(&annotation).filter(|_| annotation.is_plain()) {
        Some(site) => plain(site),
        // A copy, so that only this branch builds it in memory.
        None => events::mark(&{ annotation }),
    }
}

#[inline(always)]
pub(crate) fn start(annotation: Annotation<'_>) -> Option<Started> {
    #[inline(never)]
    fn plain(site: &'static Site) -> Option<Started> {
        specialize(gate::live(), Start(site))
    }
    match known_site(&annotation).filter(|_| annotation.is_plain()) {
        Some(site) => plain(site),
        None => events::start(&{ annotation }),
    }
}

/// Opens a guarded range that has a literal name and no attributes.
#[inline(always)]
pub(crate) fn open_literal(callsite: &'static Callsite, text: &'static str) -> Token {
    #[cold]
    #[inline(never)]
    fn new_or_hidden(callsite: &'static Callsite, text: &'static str) -> Token {
        let annotation = Annotation::named(Name::Literal(callsite, text), callsite.domain);
        match events::is_shown(callsite.domain) {
            true => ranges::open(&annotation, Kind::Guarded),
            false => open_silent(),
        }
    }
    match callsite.cache.get() {
        Some(site) => open_site(site),
        None => new_or_hidden(callsite, text),
    }
}

/// Opens a guarded range that has no attributes.
#[inline(never)]
pub(crate) fn open_site(site: &'static Site) -> Token {
    // Finding the thread counts as a call, so it comes before there are more values to save.
    let thread = Thread::current();
    specialize(gate::live(), OpenPlain(thread, site))
}

/// Opens a guarded range that has a formatted name and no attributes.
#[inline(never)]
pub(crate) fn open_formatted(domain: &'static Domain, name: Arguments<'_>) -> Token {
    specialize(gate::live(), OpenFormatted(domain, &name))
}

/// Opens a range of the default domain that has no attributes. `name` is clean, and a NUL follows it.
#[inline(always)]
pub(super) fn open_clean(name: &str, kind: Kind) -> Token {
    match kind {
        Kind::Bare => specialize(gate::live(), OpenClean::<false>(name)),
        Kind::Guarded => specialize(gate::live(), OpenClean::<true>(name)),
    }
}

/// Opens a guarded range that no backend gets.
#[inline(never)]
pub(crate) fn open_silent() -> Token {
    let thread = Thread::current();
    let token = thread.stack.new_token(Kind::Guarded, Set::EMPTY);
    if thread.open_silent_leaf(token) { token } else { ranges::open_silent() }
}

/// Closes the range of the guard that holds `token`.
#[inline(never)]
pub(crate) fn close(token: Token) {
    close_inline(token);
}

/// For the C API, whose functions are out of line themselves.
#[inline(always)]
pub(super) fn close_inline(token: Token) {
    let thread = Thread::current();
    if thread.leaf() == token || thread.restore_leaf(|top| top == token) {
        specialize(token.to(), CloseLeaf(thread, token));
    } else {
        ranges::close(token);
    }
}

/// Closes the range of the latest bare push.
#[inline(never)]
pub(crate) fn pop() {
    pop_inline();
}

#[inline(always)]
pub(super) fn pop_inline() {
    let thread = Thread::current();
    if thread.leaf().is_bare() || thread.restore_leaf(Token::is_bare) {
        specialize(thread.leaf().to(), CloseLeaf(thread, thread.leaf()));
    } else {
        ranges::pop();
    }
}

#[inline(never)]
pub(crate) fn end(started: Started) {
    specialize(started.to, End(started));
}
