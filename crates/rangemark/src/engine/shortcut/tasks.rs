//! Each task is compiled once per backend, with no trace of the others. It does what its
//! counterpart in `ranges` or `events` does, and leaves anything unusual to that one.

use std::fmt::Arguments;

use super::open_silent;
use crate::annotation::{Annotation, Name};
use crate::domain::DEFAULT;
use crate::engine::builtin::Builtin;
use crate::engine::dispatch::Task;
use crate::engine::events::{self, Started};
use crate::engine::set::Set;
use crate::engine::stack::{Kind, Token};
use crate::engine::text::Text;
use crate::engine::thread::Thread;
use crate::engine::{gate, ranges, unusual};
use crate::source::Site;
use crate::{Domain, Event};

#[inline(always)]
pub(super) fn known_site(annotation: &Annotation<'_>) -> Option<&'static Site> {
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

pub(super) struct OpenPlain(pub(super) &'static Thread, pub(super) &'static Site);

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

pub(super) struct OpenAtSite<'a>(pub(super) &'a Annotation<'a>, pub(super) Kind);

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

pub(super) struct OpenByText<'a>(pub(super) &'a Annotation<'a>, pub(super) Kind);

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

pub(super) struct OpenFormatted<'a>(pub(super) &'static Domain, pub(super) &'a Arguments<'a>);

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

/// The kind is in the type, so that the task fits in two registers.
pub(super) struct OpenClean<'a, const GUARDED: bool>(pub(super) &'a str);

impl<const GUARDED: bool> OpenClean<'_, GUARDED> {
    const KIND: Kind = if GUARDED { Kind::Guarded } else { Kind::Bare };
}

impl<const GUARDED: bool> Task for OpenClean<'_, GUARDED> {
    type Output = Token;

    #[inline(always)]
    fn for_one<B: Builtin>(self, backend: B) -> Token {
        let (name, kind) = (self.0, Self::KIND);
        let Some(domain) = DEFAULT.already_interned() else { return self.for_any() };
        let event = || events::with_attributes(&Annotation::new(name), name, None, domain);
        try_open::<B>(Thread::current(), kind, domain, || backend.push(&event()))
            .unwrap_or_else(|| self.for_any())
    }

    #[cold]
    #[inline(never)]
    fn for_any(self) -> Token {
        ranges::open(&Annotation::new(self.0), Self::KIND)
    }
}

pub(super) struct CloseLeaf(pub(super) &'static Thread, pub(super) Token);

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

pub(super) struct Mark(pub(super) &'static Site);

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

pub(super) struct Start(pub(super) &'static Site);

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

pub(super) struct End(pub(super) Started);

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
