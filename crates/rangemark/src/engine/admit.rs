//! The steps that all events share: who gets an annotation, and the event that they get for it.

use super::gate::Gate;
use super::listeners::{self, SHOWING_FIELDS};
use super::thread::{Busy, Scratch, State, Thread};
use super::{intern, naming, startup};
use crate::backend::set::Set;
use crate::model::annotation::RawName;
use crate::model::domain::DEFAULT_DOMAIN;
use crate::model::site::Details;
use crate::model::{Annotation, Domain, Event, Input, Interest, Misuse, Site};

/// Whether anyone wants the events of `domain`. It starts up if need be.
#[inline]
pub(crate) fn interest(domain: &Domain) -> Interest {
    #[cold]
    fn in_any_case(domain: &Domain) -> Interest {
        // One look at the gate, since a capture window can open between two.
        let Some((_, gate)) = listened_to(domain) else { return Interest::Never };
        match gate.awake() {
            Set::EMPTY => Interest::Standby,
            awake if gate.pauses > 0 || !gate.unclaimed().overlaps(awake) => Interest::Paused,
            _ => Interest::Now,
        }
    }
    match (Gate::if_open(), domain.unfiltered.get()) {
        (Some(listeners), Some(_)) if !listeners.is_empty() => Interest::Now,
        _ => in_any_case(domain),
    }
}

#[inline]
pub(crate) fn shows_fields() -> bool {
    startup::enabled() && !SHOWING_FIELDS.get().is_empty()
}

/// The interned `domain` and the gate, if anyone listens and the filter keeps the domain.
pub(super) fn listened_to(domain: &Domain) -> Option<(&'static Domain, Gate)> {
    if startup::enabled() {
        return Some((intern::copy_of(domain).unfiltered.get()?, Gate::load()));
    }
    // The wait for another thread's start-up has run out. A busy thread is inside its own start-up.
    if !Gate::load().is_started() && Thread::current().enter().is_some() {
        listeners::count_dropped(Misuse::SlowStart, 1);
    }
    None
}

/// An annotation that has been let in. Its thread is busy until this is dropped.
pub(super) struct Admitted {
    pub(super) thread: Busy,
    /// The interned domain.
    pub(super) domain: &'static Domain,
    /// The backends that get the event, each of which knows the thread. There may be none.
    pub(super) to: Set,
}

impl<'a> Input<'a> {
    pub(super) fn domain(self) -> &'static Domain {
        match self {
            Self::Site(site) => site.details.domain,
            Self::Any(annotation) => annotation.domain,
        }
    }

    /// Finds the recipients, and marks the thread busy. It gives `None` if that is busy already.
    #[inline(always)]
    pub(super) fn admit(self) -> Option<Admitted> {
        #[cold]
        fn in_any_case(domain: &Domain) -> (&'static Domain, Set) {
            listened_to(domain)
                .map_or((&DEFAULT_DOMAIN, Set::EMPTY), |(domain, gate)| (domain, gate.recipients()))
        }
        let (domain, to) = match (self.domain().unfiltered.get(), Gate::if_open()) {
            (Some(domain), Some(listeners)) => (domain, listeners),
            _ => in_any_case(self.domain()),
        };
        Admitted::new(domain, to)
    }
}

impl Admitted {
    #[inline(always)]
    pub(super) fn new(domain: &'static Domain, to: Set) -> Option<Self> {
        let mut thread = Thread::current().enter_for_event()?;
        let is_known = thread.unintroduced(to).is_empty() || naming::introduce(&mut thread, to);
        Some(Self { thread, domain, to: if is_known { to } else { Set::EMPTY } })
    }

    /// Calls `send` with the event for `input`, unless nobody gets it. The name of one that
    /// `is_range` stays in the thread's scratch space, as a clue for a surplus pop.
    #[inline(always)]
    pub(super) fn with_event<T>(
        &mut self,
        input: Input<'_>,
        is_range: bool,
        send: impl FnOnce(&Event<'_>) -> T,
    ) -> Option<T> {
        if self.to.is_empty() {
            return None;
        }
        let State { scratch, last_site, .. } = &mut *self.thread;
        let built;
        let event = match input {
            Input::Site(site) => Event { site: Some(site), details: &site.details },
            Input::Any(annotation) => {
                built = build(annotation, (self.domain, self.to), scratch.first_mut()?, is_range);
                Event { site: built.0, details: &built.1 }
            }
        };
        if is_range {
            *last_site = event.site;
        }
        Some(send(&event))
    }
}

/// Evaluates, cleans and interns what `annotation` has, for the backends `to`.
fn build<'a>(
    annotation: &Annotation<'_>,
    (domain, to): (&'static Domain, Set),
    Scratch { range_name, other_name, fields, .. }: &'a mut Scratch,
    is_range: bool,
) -> (Option<&'static Site>, Details<'a>) {
    let site = match annotation.name {
        RawName::Site(site) => Some(site),
        RawName::Literal(callsite, literal) => callsite.site.get_or_try(move || {
            intern::site(callsite.domain, literal.as_bytes(), Some(&callsite.location))
        }),
        RawName::Bytes(_) | RawName::Format(_) => None,
    };
    let text = if is_range { range_name } else { other_name };
    let fields = to.overlaps(SHOWING_FIELDS.get()).then_some(fields);
    let mut details = Details { domain, ..annotation.details(site, text, fields) };
    details.attributes.category = details.attributes.category.and_then(intern::copy_of_category);
    (site, details)
}
