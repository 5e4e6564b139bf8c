//! The hot path: the usual events, with one built-in backend listening.
//!
//! Each task here is compiled once per backend, with no trace of the others. It does what its
//! counterpart in `ranges` or `events` does, and leaves anything unusual to that one.

use std::fmt::Arguments;

use super::builtin::Builtin;
use super::dispatch::{Task, specialize};
use super::events::{self, Started};
use super::set::Set;
use super::stack::{Kind, Token};
use super::text::Text;
use super::thread::Thread;
use super::{gate, ranges, unusual};
use crate::__private::Callsite;
use crate::annotation::{Annotation, Name};
use crate::domain::DEFAULT;
use crate::source::Site;
use crate::{Domain, Event};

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
    specialize(gate::live(), OpenClean(name, kind))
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

#[inline(always)]
fn known_site(annotation: &Annotation<'_>) -> Option<&'static Site> {
    match annotation.name {
        Name::Literal(callsite, _) => callsite.cache.get(),
        Name::Site(site) => Some(site),
        _ => None,
    }
}

/// Opens a range for the backend `B` by calling `push`, unless anything is unusual.
#[inline(always)]
fn try_open<B: Builtin>(
    thread: &Thread,
    kind: Kind,
    domain: &'static Domain,
    push: impl FnOnce(),
) -> Option<Token> {
    let to = Set::only(B::INDEX);
    if !(domain.shown().overlaps(to) && thread.make_way(to)) {
        unusual();
        return None;
    }
    let token = thread.stack.new_token(kind, to);
    thread.open_leaf(token, domain, push);
    Some(token)
}

#[inline(always)]
fn try_open_by_text<B: Builtin>(
    annotation: &Annotation<'_>,
    kind: Kind,
    backend: B,
) -> Option<Token> {
    let domain = annotation.domain.already_interned()?;
    let mut text = Text::new();
    try_open::<B>(
        Thread::current(),
        kind,
        domain,
        #[inline(always)]
        || {
            let name = events::clean(&annotation.name, &mut text);
            backend.push(&events::with_attributes(annotation, name, None, domain));
        },
    )
}

/// Calls `send` for the backend `B`, unless anything is unusual.
#[inline(always)]
fn try_send<B: Builtin, T>(domain: &Domain, send: impl FnOnce() -> T) -> Option<T> {
    let to = Set::only(B::INDEX);
    let sent =
        if domain.shown().overlaps(to) { Thread::current().if_ready(to, send) } else { None };
    if sent.is_none() {
        unusual();
    }
    sent
}

struct OpenPlain(&'static Thread, &'static Site);

impl Task for OpenPlain {
    type Output = Token;

    #[inline(always)]
    fn for_one<B: Builtin>(self, backend: B) -> Token {
        let Self(thread, site) = self;
        try_open::<B>(thread, Kind::Guarded, site.domain, || backend.push(&Event::plain(site)))
            .unwrap_or_else(|| self.for_any())
    }

    #[cold]
    #[inline(never)]
    fn for_any(self) -> Token {
        match gate::live().is_empty() {
            true => open_silent(),
            false => ranges::open(&Annotation::at(self.1), Kind::Guarded),
        }
    }
}

struct OpenAtSite<'a>(&'a Annotation<'a>, Kind);

impl Task for OpenAtSite<'_> {
    type Output = Token;

    #[inline(always)]
    fn for_one<B: Builtin>(self, backend: B) -> Token {
        let Self(annotation, kind) = self;
        let Some(site) = known_site(annotation) else { return self.for_any() };
        let event = || events::with_attributes(annotation, site.name, Some(site), site.domain);
        try_open::<B>(Thread::current(), kind, site.domain, || backend.push(&event()))
            .unwrap_or_else(|| self.for_any())
    }

    #[inline(always)]
    fn for_any(self) -> Token {
        ranges::open(self.0, self.1)
    }
}

struct OpenByText<'a>(&'a Annotation<'a>, Kind);

impl Task for OpenByText<'_> {
    type Output = Token;

    #[inline(always)]
    fn for_one<B: Builtin>(self, backend: B) -> Token {
        try_open_by_text(self.0, self.1, backend).unwrap_or_else(|| self.for_any())
    }

    #[inline(always)]
    fn for_any(self) -> Token {
        ranges::open(self.0, self.1)
    }
}

struct OpenFormatted<'a>(&'static Domain, &'a Arguments<'a>);

impl Task for OpenFormatted<'_> {
    type Output = Token;

    /// `OpenByText`, for a compiler that knows what the annotation is like.
    #[inline(always)]
    fn for_one<B: Builtin>(self, backend: B) -> Token {
        let annotation = Annotation::named(Name::Format(*self.1), self.0);
        try_open_by_text(&annotation, Kind::Guarded, backend).unwrap_or_else(|| self.for_any())
    }

    #[cold]
    #[inline(never)]
    fn for_any(self) -> Token {
        ranges::open(&Annotation::named(Name::Format(*self.1), self.0), Kind::Guarded)
    }
}

struct OpenClean<'a>(&'a str, Kind);

impl Task for OpenClean<'_> {
    type Output = Token;

    #[inline(always)]
    fn for_one<B: Builtin>(self, backend: B) -> Token {
        let Self(name, kind) = self;
        let Some(domain) = DEFAULT.already_interned() else { return self.for_any() };
        let event = || events::with_attributes(&Annotation::new(name), name, None, domain);
        try_open::<B>(Thread::current(), kind, domain, || backend.push(&event()))
            .unwrap_or_else(|| self.for_any())
    }

    #[cold]
    #[inline(never)]
    fn for_any(self) -> Token {
        ranges::open(&Annotation::new(self.0), self.1)
    }
}

struct CloseLeaf(&'static Thread, Token);

impl Task for CloseLeaf {
    type Output = ();

    #[inline(always)]
    fn for_one<B: Builtin>(self, backend: B) {
        self.0.close_leaf(Set::only(B::INDEX), |domain| backend.pop(domain));
    }

    #[inline(always)]
    fn for_any(self) {
        match self.1.to().is_empty() {
            true => self.0.close_silent_leaf(),
            false => ranges::close(self.1),
        }
    }
}

struct Mark(&'static Site);

impl Task for Mark {
    type Output = ();

    #[inline(always)]
    fn for_one<B: Builtin>(self, backend: B) {
        let site = self.0;
        try_send::<B, _>(site.domain, || backend.mark(&Event::plain(site)))
            .unwrap_or_else(|| self.for_any());
    }

    #[cold]
    #[inline(never)]
    fn for_any(self) {
        events::mark(&Annotation::at(self.0));
    }
}

struct Start(&'static Site);

impl Task for Start {
    type Output = Option<Started>;

    #[inline(always)]
    fn for_one<B: Builtin>(self, backend: B) -> Option<Started> {
        let (site, to) = (self.0, Set::only(B::INDEX));
        match try_send::<B, _>(site.domain, || backend.start(&Event::plain(site))) {
            Some(id) => Some(Started::new(site.domain, to, id)),
            None => self.for_any(),
        }
    }

    #[cold]
    #[inline(never)]
    fn for_any(self) -> Option<Started> {
        events::start(&Annotation::at(self.0))
    }
}

struct End(Started);

impl Task for End {
    type Output = ();

    #[inline(always)]
    fn for_one<B: Builtin>(self, backend: B) {
        let Started { domain, ids, .. } = self.0;
        try_send::<B, _>(domain, || backend.end(domain, ids[0])).unwrap_or_else(|| self.for_any());
    }

    #[inline(always)]
    fn for_any(self) {
        events::end(self.0);
    }
}
