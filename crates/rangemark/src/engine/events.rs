//! The steps that all events share, and the events that need no stack.

use super::dispatch;
use super::set::{BACKENDS, Set};
use super::text::Text;
use super::thread::{Busy, Thread};
use super::{gate, intern, naming, startup};
use crate::annotation::{Annotation, Name};
use crate::{Domain, Event, Payload};

/// Enters the facade, and gives the live backends, each of which knows this thread. Gives `None`
/// if the thread is inside already, or start-up finds no listener.
#[inline(always)]
pub(super) fn enter(thread: &'static Thread) -> Option<(Busy, Set)> {
    let busy = thread.enter()?;
    let live = gate::live();
    let is_ready = (live - thread.introduced.get()).is_empty();
    Some((busy, if is_ready { live } else { prepare(thread)? }))
}

#[cold]
fn prepare(thread: &Thread) -> Option<Set> {
    if gate::live() == Set::UNSTARTED {
        startup::start();
    }
    let live = gate::live() - Set::UNSTARTED;
    naming::introduce(thread, live - thread.introduced.get());
    gate::awake().then_some(live)
}

/// Whether an event in `domain` would reach a backend.
pub(crate) fn is_shown(domain: &Domain) -> bool {
    let thread = Thread::current();
    // Entering only to start up or to intern: an allocator may annotate while we do.
    let Some((_busy, live)) = thread.enter().map(|busy| (busy, gate::live())) else { return false };
    let live = if live == Set::UNSTARTED { prepare(thread).unwrap_or(Set::EMPTY) } else { live };
    !live.is_empty() && live.overlaps(domain.interned().cache.shown)
}

/// What the backends get for `annotation`, whose interned domain is `domain`.
#[inline(always)]
pub(super) fn event<'a>(
    annotation: &Annotation<'a>,
    domain: &'static Domain,
    text: &'a mut Text,
) -> Event<'a> {
    let (name, site) = match annotation.name {
        Name::Site(site) => (site.name, Some(site)),
        Name::Literal(callsite, literal) => {
            let site = callsite.cache.get().or_else(|| {
                let site = intern::site(domain, literal.as_bytes())?;
                Some(callsite.cache.get_or_set(|| site))
            });
            (site.map_or_else(|| text.cleaned(literal.as_bytes()), |site| site.name), site)
        }
        Name::Bytes(bytes) => (text.cleaned(bytes), None),
        Name::C(name) => (text.cleaned_c_str(name), None),
        Name::Format(ref arguments) => (text.formatted(arguments), None),
    };
    let category = annotation.category.and_then(|category| category.interned());
    let Annotation { color, payload, stacked, .. } = *annotation;
    Event { name, site, domain, category, color, payload, stacked }
}

impl Event<'_> {
    /// A counter for a backend that has no payloads, where the value can only go into the name.
    pub(crate) fn with_value_in_name<'a>(&self, text: &'a mut Text) -> Event<'a> {
        let value = self.payload.unwrap_or(Payload::U64(0));
        Event {
            name: text.formatted(&format_args!("{} = {value}", self.name)),
            site: None,
            ..*self
        }
    }
}

/// Calls `send` if any backend is to get `annotation`.
#[inline(always)]
fn deliver<T>(annotation: &Annotation<'_>, send: impl FnOnce(Set, &Event<'_>) -> T) -> Option<T> {
    let (_busy, live) = enter(Thread::current())?;
    let domain = annotation.domain.interned();
    let to = live & domain.cache.shown;
    if to.is_empty() {
        return None;
    }
    Some(send(to, &event(annotation, domain, &mut Text::new())))
}

pub(crate) fn mark(annotation: &Annotation<'_>) {
    deliver(annotation, |to, event| dispatch::each(to, |_, backend| backend.mark(event)));
}

pub(crate) fn counter(annotation: &Annotation<'_>) {
    deliver(annotation, |to, event| dispatch::each(to, |_, backend| backend.counter(event)));
}

/// A start/end range: who got the start, and the id that each gave it.
#[derive(Debug)]
pub(crate) struct Started {
    domain: &'static Domain,
    to: Set,
    ids: [u64; BACKENDS],
}

pub(crate) fn start(annotation: &Annotation<'_>) -> Option<Started> {
    deliver(annotation, |to, event| {
        let mut ids = [0; BACKENDS];
        dispatch::each(to, |index, backend| ids[index] = backend.start(event));
        Started { domain: event.domain, to, ids }
    })
}

pub(crate) fn end(started: &Started) {
    let thread = Thread::current();
    let Some(_busy) = thread.enter() else { return };
    let strangers = started.to - thread.introduced.get();
    if !strangers.is_empty() {
        naming::introduce(thread, strangers);
    }
    dispatch::each(started.to, |index, backend| backend.end(started.domain, started.ids[index]));
}

/// Formats a name that has to outlive its arguments.
pub(crate) fn format(name: &std::fmt::Arguments<'_>) -> String {
    let _busy = Thread::current().enter();
    Text::new().formatted(name).to_owned()
}
