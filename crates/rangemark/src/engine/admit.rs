//! The steps that all events share: from an annotation to the event that backends get.

use super::dispatch;
use super::gate::{Gate, SHOWING_FIELDS};
use super::thread::{Busy, Scratch, State, Thread};
use super::{naming, startup};
use crate::backend::set::Set;
use crate::model::annotation::RawName;
use crate::model::misuse::Misuse;
use crate::model::name::Text;
use crate::model::{Annotation, Domain, Event, Fields, Site};
use crate::os::cold_path;

/// The interned domain of `annotation`, if it can go to `to` with no more ado. If not, the caller
/// leaves the thread, calls [`prepare`], and tries again.
#[inline(always)]
pub(super) fn admit(
    thread: &Busy,
    annotation: &Annotation<'_>,
    to: Set,
) -> Option<&'static Domain> {
    let passing = |domain: &&Domain| domain.passes_filter();
    let domain = match annotation.name {
        RawName::Admitted(site) => Some(site.domain),
        RawName::Site(site) => Some(site.domain).filter(passing),
        _ => annotation.domain.if_interned().filter(passing),
    };
    let admitted = domain.filter(|_| thread.unintroduced(to).is_empty());
    if admitted.is_none() {
        cold_path();
    }
    admitted
}

/// Does what a first event needs: start-up, interning, introductions. Says whether to try again.
#[cold]
pub(super) fn prepare(domain: &Domain) -> bool {
    if !may_be_enabled(domain) {
        return false;
    }
    let recipients = Gate::load().recipients();
    Thread::current().enter().is_some_and(|mut thread| naming::introduce(&mut thread, recipients))
}

/// Whether an event in `domain` would reach a backend now.
#[inline(always)]
pub(crate) fn is_enabled(domain: &Domain) -> bool {
    #[inline(never)]
    fn first_use_or_silenced(domain: &Domain) -> bool {
        !Gate::load().recipients().is_empty() && is_kept(domain)
    }
    /// A function of its own, so that the caller needs no stack frame to find that nobody gets events.
    #[inline(never)]
    fn is_kept(domain: &Domain) -> bool {
        is_listened_to(domain) && !Gate::load().recipients().is_empty()
    }
    let gate = Gate::load();
    // A plain gate's word is its listeners, and the compiler makes one comparison of these two.
    let is_open = gate.pack() != 0 && gate.is_plain();
    if is_open && domain.passes_filter() {
        return true;
    }
    cold_path();
    first_use_or_silenced(domain)
}

/// Whether anyone listens who is not asleep on standby, and the filter keeps `domain`.
#[inline]
pub(crate) fn may_be_enabled(domain: &Domain) -> bool {
    is_listened_to(domain) && !Gate::load().awake().is_empty()
}

/// Whether a pause or a claim holds back events in `domain`, or `None` if nobody would get them
/// anyway. It looks once, since a capture window can open between two looks.
pub fn is_held_back(domain: &Domain) -> Option<bool> {
    let gate = is_listened_to(domain).then(Gate::load)?;
    let awake = gate.awake();
    (!awake.is_empty()).then(|| gate.pauses > 0 || !gate.unclaimed().overlaps(awake))
}

/// Whether anyone listens, and the filter keeps `domain`. A pause, a claim or standby does not change
/// that, so it is the question for whatever is decided once.
#[inline]
pub fn is_listened_to(domain: &Domain) -> bool {
    if startup::has_listener() {
        return domain.interned().passes_filter();
    }
    if !Gate::load().is_started() && Thread::current().enter().is_some() {
        dispatch::count_dropped(Misuse::SlowStart, 1);
    }
    false
}

#[inline]
pub(crate) fn shows_fields() -> bool {
    #[cold]
    fn in_any_case() -> bool {
        startup::has_listener() && SHOWING_FIELDS.get().overlaps(Gate::load().awake())
    }
    let gate = Gate::load();
    if gate.is_plain() { SHOWING_FIELDS.get().overlaps(gate.listeners) } else { in_any_case() }
}

/// Whether a listener shows the fields of `domain`, be it only once it wakes from standby.
pub fn may_show_fields(domain: &Domain) -> bool {
    is_listened_to(domain) && !SHOWING_FIELDS.get().is_empty()
}

/// What the backends `to` get for an admitted `annotation`. It gives `None` if there are none.
#[inline(always)]
pub(super) fn event<'a>(
    State { scratch, last_site, .. }: &'a mut State,
    annotation: &Annotation<'_>,
    (domain, to): (&'static Domain, Set),
    is_range: bool,
) -> Option<Event<'a>> {
    if to.is_empty() {
        return None;
    }
    let (text, room) = scratch
        .first_mut()
        .map(|Scratch { range_name, other_name, fields, .. }| {
            (if is_range { range_name } else { other_name }, fields)
        })
        .unzip();
    let fields = match annotation.fields {
        Some(add) if to.overlaps(SHOWING_FIELDS.get()) => add.evaluate(room?),
        _ => None,
    };
    let category = annotation.category.and_then(|category| category.interned());
    let event = annotation.event(domain, category, text, fields)?;
    if is_range {
        *last_site = event.site;
    }
    Some(event)
}

/// The annotation's site, if it has one by now, and that passes the filter.
#[inline(always)]
pub(super) fn site(annotation: &Annotation<'_>) -> Option<&'static Site> {
    match annotation.name {
        // It is set only when an event is sent.
        RawName::Literal(callsite, _) => callsite.site.get(),
        RawName::Site(site) if site.domain.passes_filter() => Some(site),
        RawName::Site(_) => {
            cold_path();
            None
        }
        _ => None,
    }
}

/// The formatted name and the fields of an annotation that has to outlive its arguments.
pub(crate) fn evaluate(annotation: &Annotation<'_>) -> (String, Option<Box<Fields>>) {
    let _busy = Thread::current().enter();
    let name = match &annotation.name {
        RawName::Format(name) => Text::new().format(name).as_str().to_owned(),
        _ => String::new(),
    };
    let fields = annotation.fields.filter(|_| !SHOWING_FIELDS.get().is_empty()).map(|add| {
        let mut fields = Box::default();
        add.evaluate(&mut fields);
        fields
    });
    (name, fields)
}
