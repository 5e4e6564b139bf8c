//! The steps that all events share, and the events that need no stack.

use super::dispatch;
use super::memory::Owned;
use super::set::{BACKENDS, Set};
use super::state::Busy;
use super::text::Text;
use super::thread::Thread;
use super::{gate, intern, naming, startup};
use crate::annotation::{Annotation, Name};
use crate::source::Site;
use crate::{Domain, Event, Payload};

/// Enters the facade, and gives the live backends, each of which knows this thread. Gives `None`
/// if the thread is inside already, or start-up finds no listener.
#[inline(always)]
pub(super) fn enter(thread: &'static Thread) -> Option<(Busy, Set)> {
    let busy = thread.enter()?;
    let live = gate::live();
    let is_ready = thread.strangers(live).is_empty();
    Some((busy, if is_ready { live } else { prepare(thread)? }))
}

#[cold]
fn prepare(thread: &Thread) -> Option<Set> {
    if gate::live() == Set::UNSTARTED {
        startup::start();
    }
    let live = gate::live() - Set::UNSTARTED;
    naming::introduce(thread, thread.strangers(live));
    gate::awake().then_some(live)
}

/// Whether an event in `domain` would reach a backend.
#[inline(always)]
pub(crate) fn is_shown(domain: &Domain) -> bool {
    #[inline(never)]
    fn first_use_or_hidden(domain: &Domain) -> bool {
        if gate::live().is_empty() || domain.already_interned().is_some() {
            return startup::has_listener() && gate::live().overlaps(domain.shown());
        }
        let thread = Thread::current();
        enter(thread).is_some_and(|(_busy, live)| live.overlaps(domain.interned().shown()))
    }
    gate::live().overlaps(domain.shown()) || first_use_or_hidden(domain)
}

/// Whether anyone listens, and the filter keeps `domain`.
pub(crate) fn may_be_shown(domain: &Domain) -> bool {
    startup::has_listener() && !domain.interned().shown().is_empty()
}

/// What the backends get for `annotation`, whose interned domain is `domain`.
#[inline(always)]
pub(super) fn event<'a>(
    annotation: &Annotation<'a>,
    domain: &'static Domain,
    text: &'a mut Text,
) -> Event<'a> {
    let site = match annotation.name {
        Name::Site(site) => Some(site),
        Name::Literal(callsite, literal) => callsite.cache.get().or_else(|| {
            let site = intern::site(domain, literal.as_bytes())?;
            Some(callsite.cache.get_or_set(|| site))
        }),
        _ => None,
    };
    let name = match site {
        Some(site) => site.name,
        None => clean(&annotation.name, text),
    };
    with_attributes(annotation, name, site, domain)
}

/// The text of a name that has no site.
#[inline(always)]
pub(super) fn clean<'a>(name: &Name<'a>, text: &'a mut Text) -> &'a str {
    match *name {
        Name::C(name) => text.cleaned_c_str(name),
        Name::Bytes(bytes) => text.cleaned(bytes),
        Name::Format(ref arguments) => text.formatted(arguments),
        // Only when the table of sites is full.
        Name::Literal(_, name) | Name::Site(&Site { name, .. }) => {
            text.formatted(&format_args!("{name}"))
        }
    }
}

#[inline(always)]
pub(super) fn with_attributes<'a>(
    annotation: &Annotation<'_>,
    name: &'a str,
    site: Option<&'static Site>,
    domain: &'static Domain,
) -> Event<'a> {
    let category = annotation.category.and_then(|category| category.interned());
    let Annotation { color, payload, stacked, .. } = *annotation;
    Event { name, site, domain, category, color, payload, stacked, is_plain: false }
}

impl Event<'_> {
    /// The event of `site`, with no attributes.
    #[inline(always)]
    pub(crate) fn plain(site: &'static Site) -> Self {
        let event = with_attributes(&Annotation::at(site), site.name, Some(site), site.domain);
        Self { is_plain: true, ..event }
    }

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
    let to = live & domain.shown();
    if to.is_empty() {
        return None;
    }
    Some(send(to, &event(annotation, domain, &mut Text::new())))
}

#[inline(never)]
pub(super) fn mark(annotation: &Annotation<'_>) {
    deliver(annotation, |to, event| dispatch::each(to, |backend| backend.mark(event)));
}

pub(crate) fn counter(annotation: &Annotation<'_>) {
    deliver(annotation, |to, event| dispatch::each(to, |backend| backend.counter(event)));
}

/// How many backends' ids a start/end range holds without allocating. Room for all would make it
/// slow to move, even when idle.
const INLINE_IDS: usize = 4;

/// A start/end range: who got the start, and the ids that they gave it, in their order.
#[derive(Debug)]
pub(crate) struct Started {
    pub(super) domain: &'static Domain,
    pub(super) to: Set,
    pub(super) ids: [u64; INLINE_IDS],
    more_ids: Option<Owned<[u64; BACKENDS]>>,
}

impl Started {
    #[inline(always)]
    pub(super) fn new(domain: &'static Domain, to: Set, first_id: u64) -> Self {
        Self { domain, to, ids: [first_id; INLINE_IDS], more_ids: None }
    }

    /// The places for the ids.
    fn ids(&mut self) -> impl Iterator<Item = &mut u64> {
        self.ids.iter_mut().chain(self.more_ids.iter_mut().flat_map(Owned::get_mut))
    }
}

#[inline(never)]
pub(super) fn start(annotation: &Annotation<'_>) -> Option<Started> {
    deliver(annotation, |to, event| {
        let mut started = Started::new(event.domain, to, 0);
        if to.0.count_ones() as usize > INLINE_IDS {
            started.more_ids = Some(Owned::new([0; BACKENDS]));
        }
        let mut ids = started.ids();
        dispatch::each(to, move |backend| {
            // Taken first, so that a backend that panics still uses up its place.
            if let Some(id) = ids.next() {
                *id = backend.start(event);
            }
        });
        started
    })
}

#[inline(never)]
pub(super) fn end(mut started: Started) {
    let thread = Thread::current();
    let Some(_busy) = thread.enter() else { return };
    let Started { domain, to, .. } = started;
    if !thread.strangers(to).is_empty() {
        naming::introduce(thread, thread.strangers(to));
    }
    let mut ids = started.ids();
    dispatch::each(to, |backend| backend.end(domain, ids.next().map_or(0, |id| *id)));
}

/// Formats a name that has to outlive its arguments.
pub(crate) fn format(name: &std::fmt::Arguments<'_>) -> String {
    let _busy = Thread::current().enter();
    Text::new().formatted(name).to_owned()
}
