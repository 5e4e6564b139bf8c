//! The steps that all events share: who gets an annotation, and the event that they get for it.

use super::gate::Gate;
use super::listeners::{self, SHOWING_FIELDS, is_awake};
use super::thread::{Busy, Route, Scratch, State, Thread};
use super::{intern, naming, startup};
use crate::backend::set::Set;
use crate::model::annotation::RawName;
use crate::model::annotator::Noop;
use crate::model::attributes::Attributes;
use crate::model::domain::DEFAULT_DOMAIN;
use crate::model::site::Details;
use crate::model::{Annotation, Annotator, Domain, Event, Input, Interest, Misuse, Site};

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
        _ if domain.is_filtered() => Interest::Never,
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

    /// Lets the annotation in, if its domain is known and its thread's route holds, as is usual.
    #[inline(always)]
    pub(super) fn admit_at_once(self) -> Option<Admitted> {
        let domain = self.domain().unfiltered.get()?;
        let thread = Thread::current().enter()?;
        let Route { gate, to, .. } = thread.route();
        let holds = gate == Gate::word() && !(Gate::unpack(gate).has_standby && is_awake());
        holds.then(|| Admitted { thread, domain, to })
    }

    /// Finds the recipients, and marks the thread busy. It gives `None` if that is busy already.
    #[inline(always)]
    pub(super) fn admit(self) -> Option<Admitted> {
        let (domain, gate) = (self.domain(), Gate::load());
        let known = domain.unfiltered.get().filter(|_| gate.is_started()).map(|it| (it, gate));
        let Some((domain, gate)) = known.or_else(|| listened_to(domain)) else {
            return Admitted::new(&DEFAULT_DOMAIN, Set::EMPTY);
        };
        let to = gate.recipients();
        let mut admitted = Admitted::new(domain, to)?;
        // A backend on standby falls asleep with no change to the gate, so it is on no route.
        let backend = match to.sole_index() {
            Some(index) => listeners::backend(index).filter(|_| !to.overlaps(gate.on_standby())),
            None => to.is_empty().then_some(&Noop as _),
        };
        if let Some(backend) = backend.filter(|_| admitted.to == to) {
            admitted.thread.set_route(Route { gate: gate.pack(), to, backend });
        }
        Some(admitted)
    }
}

impl Admitted {
    #[inline(always)]
    pub(super) fn new(domain: &'static Domain, to: Set) -> Option<Self> {
        let mut thread = Thread::current().enter_for_event()?;
        let is_known = thread.unintroduced(to).is_empty() || naming::introduce(&mut thread, to);
        Some(Self { thread, domain, to: if is_known { to } else { Set::EMPTY } })
    }

    /// Has each recipient `call`ed with the event for `input`. See [`with_event`](Self::with_event).
    #[inline(always)]
    pub(super) fn send(
        &mut self,
        input: Input<'_>,
        is_range: bool,
        call: impl Fn(&dyn Annotator, &Event<'_>),
    ) {
        let (owner, to) = (self.thread.owner(), self.to);
        self.with_event(
            input,
            is_range,
            #[inline(always)]
            |event| owner.each(to, move |backend| call(backend, event)),
        );
    }

    /// Calls `send` with the event for `input`, unless nobody would get one that has to be built.
    /// The name of one that `is_range` stays in the thread's scratch space, for the warning about a
    /// surplus pop.
    #[inline(always)]
    pub(super) fn with_event<T>(
        &mut self,
        input: Input<'_>,
        is_range: bool,
        send: impl FnOnce(&Event<'_>) -> T,
    ) -> Option<T> {
        let State { scratch, last_site, .. } = &mut *self.thread;
        let built;
        let event = match input {
            Input::Site(site) => Event { site: Some(site), details: &site.details },
            Input::Any(annotation) => {
                let site = site_of(annotation);
                let scratch = scratch.first_mut().filter(|_| !self.to.is_empty())?;
                built = build(annotation, site, (self.domain, self.to), scratch, is_range);
                Event { site, details: &built }
            }
        };
        if is_range {
            *last_site = event.site;
        }
        Some(send(&event))
    }
}

/// The site of an annotation whose name never changes.
#[inline(always)]
fn site_of(annotation: &Annotation<'_>) -> Option<&'static Site> {
    match annotation.name {
        RawName::Site(site) => Some(site),
        RawName::Literal(callsite, literal) => callsite.site.get_or_try(move || {
            let intern =
                || intern::site(callsite.domain, literal.as_bytes(), Some(&callsite.location));
            (!super::gate::is_idle()).then(intern)?
        }),
        RawName::Bytes(_) | RawName::Format(_) => None,
    }
}

/// Evaluates, cleans and interns what `annotation` has, for the backends `to`.
#[inline(always)]
fn build<'a>(
    annotation: &'a Annotation<'_>,
    site: Option<&'static Site>,
    (domain, to): (&'static Domain, Set),
    Scratch { range_name, other_name, fields, attributes: spare, .. }: &'a mut Scratch,
    is_range: bool,
) -> Details<'a> {
    let text = if is_range { range_name } else { other_name };
    let fields = to.overlaps(SHOWING_FIELDS.get()).then_some(fields);
    let mut details = Details { domain, ..annotation.details(site, text, fields) };
    if details.attributes.category.is_some_and(|it| intern::copy_of_category(it).is_none()) {
        details.attributes = spare.write(Attributes { category: None, ..annotation.attributes });
    }
    details
}

/// Defines an operation on an [`Input`], with its body compiled once for each kind of input. That
/// for a bare site, which most annotations are, then builds nothing.
macro_rules! for_each_input {
    ($(#[$doc:meta])* $visibility:vis fn $name:ident($input:ident $(, $other:ident: $type:ty)*) $(-> $result:ty)? $body:block) => {
        $(#[$doc])*
        #[inline(always)]
        $visibility fn $name($input: Input<'_>, $($other: $type),*) $(-> $result)? {
            #[inline(always)]
            fn body($input: Input<'_>, $($other: $type),*) $(-> $result)? $body
            fn for_site(site: &'static $crate::model::Site, $($other: $type),*) $(-> $result)? {
                body(Input::Site(site), $($other),*)
            }
            fn for_any(annotation: &$crate::model::Annotation<'_>, $($other: $type),*) $(-> $result)? {
                body(Input::Any(annotation), $($other),*)
            }
            match $input {
                Input::Site(site) => for_site(site, $($other),*),
                Input::Any(annotation) => for_any(annotation, $($other),*),
            }
        }
    };
}
pub(super) use for_each_input;
