//! What is worked out once for each place that makes spans or events.

use std::ptr;

use once_cell::race::OnceRef;
use rangemark::source::{self, Annotation, Location, Polls, Site};
use rangemark::{Domain, Interest};
use tracing_core::Metadata;

use crate::given::ATTRIBUTES;
use crate::memory;
use crate::votes::Votes;

/// The options that decide how a span or an event looks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Style {
    /// `None` for a domain per crate.
    pub(crate) domain: Option<&'static Domain>,
    pub(crate) labels_with_fields: bool,
    pub(crate) with_attributes: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { domain: Some(source::domain("")), labels_with_fields: false, with_attributes: true }
    }
}

impl PartialEq for Style {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let domain = |it: &Self| it.domain.map_or(ptr::null(), ptr::from_ref);
        // As one number, the flags take one comparison.
        let flags = |it: &Self| {
            u16::from_le_bytes([it.labels_with_fields, it.with_attributes].map(u8::from))
        };
        domain(self) == domain(other) && flags(self) == flags(other)
    }
}

/// A place in the source code, as one style shows it.
pub(crate) struct Callsite {
    pub(crate) metadata: &'static Metadata<'static>,
    style: Style,
    pub(crate) domain: &'static Domain,
    location: Option<&'static Location>,
    /// Only spans have one.
    pub(crate) site: Option<&'static Site>,
    pub(crate) has_fields: bool,
    /// Whether a field may set the colour, the category or the payload.
    pub(crate) has_attributes: bool,
    pub(crate) labels_with_fields: bool,
    /// Whether it is a `profiling::function_scope!`, whose message is the function's path.
    pub(crate) is_named_by_message: bool,
    /// Whether fields decide more than the event's own fields: any of the three above.
    pub(crate) is_shaped_by_fields: bool,
    /// Whether it is a `profiling::finish_frame!`, or another event that ends a frame for Tracy.
    pub(crate) is_frame_end: bool,
    /// The site of the first such message. That macro never has another.
    first_named: OnceRef<'static, Site>,
    pub(crate) votes: Votes,
}

/// A hash table that only grows. A call site's number is its place here, and is never zero.
static TABLE: [OnceRef<'static, Callsite>; 1 << 16] = [const { OnceRef::new() }; 1 << 16];

impl Callsite {
    #[inline]
    pub(crate) fn by_number(number: u16) -> Option<&'static Self> {
        TABLE[usize::from(number)].get()
    }

    /// The call site and its number, unless there is no room for it or the thread is busy.
    #[inline]
    pub(crate) fn find(
        metadata: &'static Metadata<'static>,
        style: &Style,
    ) -> Option<(u16, &'static Self)> {
        Self::known(metadata, style).or_else(|| Self::search(metadata, style))
    }

    /// The same, if it is in the first place where it could be.
    #[inline]
    pub(crate) fn known(metadata: &Metadata<'_>, style: &Style) -> Option<(u16, &'static Self)> {
        let first = Self::first_place(metadata)?;
        let known = Self::by_number(first)?;
        known.is(metadata, style).then_some((first, known))
    }

    /// Where the search begins, unless the thread is busy.
    #[inline]
    fn first_place(metadata: &Metadata<'_>) -> Option<u16> {
        let address = ptr::from_ref(metadata).addr() as u64;
        (!memory::is_busy()).then(|| (address.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as u16)
    }

    #[inline]
    fn is(&self, metadata: &Metadata<'_>, style: &Style) -> bool {
        ptr::eq(self.metadata, metadata) && self.style == *style
    }

    #[cold]
    fn search(metadata: &'static Metadata<'static>, style: &Style) -> Option<(u16, &'static Self)> {
        let first = Self::first_place(metadata)?;
        let make = || memory::unless_busy(|| memory::keep(Self::new(metadata, style)?)).ok_or(());
        for number in (first.max(1)..=u16::MAX).chain(1..first) {
            let known = TABLE[usize::from(number)].get_or_try_init(make).ok()?;
            if known.is(metadata, style) {
                return Some((number, known));
            }
        }
        source::report_dropped(source::Misuse::NoMemory, 1);
        None
    }

    fn new(metadata: &'static Metadata<'static>, style: &Style) -> Option<Self> {
        let target = metadata.target();
        let of_crate = || source::domain(target.split("::").next().unwrap_or_default());
        let location = match (metadata.file(), metadata.line(), metadata.module_path()) {
            (Some(file), Some(line), module) => {
                Some(memory::keep(Location::new(file, line, module.unwrap_or(target)))?)
            }
            _ => None,
        };
        let has = |name| metadata.fields().field(name).is_some();
        let has_attributes = style.with_attributes && ATTRIBUTES.into_iter().any(has);
        let is_named_by_message = metadata.name() == "function_scope" && has("message");
        let is_shaped_by_fields = has_attributes || style.labels_with_fields || is_named_by_message;
        let mut callsite = Self {
            metadata,
            style: *style,
            domain: style.domain.unwrap_or_else(of_crate),
            location,
            site: None,
            has_fields: !metadata.fields().is_empty(),
            has_attributes,
            labels_with_fields: style.labels_with_fields,
            is_named_by_message,
            is_shaped_by_fields,
            is_frame_end: has("tracy.frame_mark") && !has("message"),
            first_named: OnceRef::new(),
            votes: Votes::default(),
        };
        if metadata.is_span() {
            callsite.site = callsite.intern(metadata.name());
        }
        Some(callsite)
    }

    fn intern(&self, name: &str) -> Option<&'static Site> {
        match self.location {
            Some(location) => source::site_at(self.domain, name, location),
            None => source::site(self.domain, name),
        }
    }

    /// The site for a span that is named by its message.
    pub(crate) fn site_named(&self, name: &str) -> Option<&'static Site> {
        let first = self.first_named.get_or_try_init(|| self.intern(name).ok_or(())).ok()?;
        if first.name() == name { Some(first) } else { self.intern(name) }
    }

    /// Whether anything would come of reading the values of a span.
    #[inline]
    pub(crate) fn needs_values(&self) -> bool {
        self.is_shaped_by_fields || self.has_use_for_fields()
    }

    /// Whether a backend may show the calls and parents of the site's spans.
    #[inline]
    pub(crate) fn is_followed(&self) -> bool {
        Polls::are_followed() && self.domain.interest() >= Interest::Paused
    }

    /// Whether a listener may show the fields of a span. It may be entered after a pause, but on
    /// standby the wait is too long for every span to pay.
    pub(crate) fn has_use_for_fields(&self) -> bool {
        source::shows_fields() && self.domain.interest() >= Interest::Paused
    }

    /// Gives an annotation that has no site the domain and location that a site would have.
    #[inline]
    pub(crate) fn place<'a>(&self, annotation: Annotation<'a>) -> Annotation<'a> {
        let annotation = annotation.domain(self.domain);
        self.location.map_or(annotation, |location| annotation.location(location))
    }
}
