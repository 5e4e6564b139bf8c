//! Lets a backend translate a site's name, domain, category, colour and role only once.
#![allow(unsafe_code)]

use std::ptr;

use rangemark_os::memory;

use crate::model::builtins::Builtin;
use crate::model::site::Details;
use crate::model::{Color, Event, Role, Site};

/// A backend whose tool wants those parts of an event in a form of its own.
pub(super) trait Translate: Builtin + Sized + 'static {
    /// That form, for an event whose name lasts for `'a`.
    type Heading<'a>: Copy;

    fn translate<'a>(event: &Event<'a>) -> Self::Heading<'a>;
}

/// The parts of a heading that a site does not imply. They are nearly always the same at each use.
#[derive(Clone, Copy, Default, PartialEq)]
struct Style(usize, Option<Color>, Option<Role>);

impl Style {
    #[inline]
    fn of(event: &Event<'_>) -> Self {
        let category = event.details.attributes.category.map_or(0, |it| ptr::from_ref(it).addr());
        Self(category, event.color(), event.role())
    }
}

/// What a site keeps for a backend: the heading of its first event.
struct Kept<B: Translate> {
    /// Whether that event's style was the default one.
    is_plain: bool,
    heading: B::Heading<'static>,
    style: Style,
}

#[inline(always)]
fn kept<B: Translate>(site: &Site) -> Option<&'static Kept<B>> {
    let address = site.translations.of::<B>().get()?;
    // SAFETY: only `keep` sets this backend's word, to a `Kept<B>` that is never changed or freed.
    Some(unsafe { &*ptr::with_exposed_provenance(address) })
}

/// The heading of an event that has nothing but its site's name, as most have, if the site has it.
#[inline(always)]
pub(super) fn of_bare<B: Translate>(event: &Event<'_>) -> Option<&'static B::Heading<'static>> {
    let kept = kept::<B>(event.site().filter(|site| event.details.are_of(site))?)?;
    kept.is_plain.then_some(&kept.heading)
}

/// The heading of any event, if its site has it or can keep it. Otherwise, translate the event.
#[inline(always)]
pub(super) fn of_any<B: Translate>(event: &Event<'_>) -> Option<&'static B::Heading<'static>> {
    let site = event.site()?;
    let kept = kept::<B>(site).or_else(|| keep::<B>(site, event))?;
    (kept.style == Style::of(event)).then_some(&kept.heading)
}

#[cold]
fn keep<B: Translate>(site: &'static Site, event: &Event<'_>) -> Option<&'static Kept<B>> {
    let (attributes, style) = (memory::keep(*event.details.attributes)?, Style::of(event));
    let details = memory::keep(Details { attributes, fields: None, ..site.details })?;
    let heading = B::translate(&Event { site: Some(site), details });
    let ours = memory::keep(Kept::<B> { is_plain: style == Style::default(), heading, style })?;
    site.translations.of::<B>().get_or_init(|| ptr::from_ref(ours).expose_provenance());
    kept(site)
}
