//! An event as a source describes it, before the facade has cleaned it.

use std::ffi::CStr;
use std::fmt::Arguments;

use crate::__private::Callsite;
use crate::domain::DEFAULT;
use crate::engine::{self, Kind};
use crate::source::Site;
use crate::{Category, Color, Domain, Interval, Payload, Range};

#[derive(Clone, Copy, Debug)]
#[allow(dead_code, reason = "only the engine reads the names")]
pub(crate) enum Name<'a> {
    Literal(&'static Callsite, &'static str),
    Site(&'static Site),
    Bytes(&'a [u8]),
    C(&'a CStr),
    Format(Arguments<'a>),
}

/// An event built at run time: a name, then attributes, then one of the methods that send it.
///
/// ```
/// use rangemark::source::{self, Annotation};
///
/// let annotation = Annotation::new("halo").domain(source::domain("solver")).payload(4096);
/// let _range = annotation.range();
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "an annotation does nothing until it is sent"]
pub struct Annotation<'a> {
    pub(crate) name: Name<'a>,
    pub(crate) domain: &'static Domain,
    pub(crate) category: Option<&'static Category>,
    pub(crate) color: Option<Color>,
    pub(crate) payload: Option<Payload>,
    pub(crate) stacked: bool,
}

impl<'a> Annotation<'a> {
    #[inline(always)]
    pub(crate) fn named(name: Name<'a>, domain: &'static Domain) -> Self {
        Self { name, domain, category: None, color: None, payload: None, stacked: false }
    }

    /// An annotation named by text, or by bytes that need not be UTF-8.
    #[inline(always)]
    pub fn new(name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self::named(Name::Bytes(name.as_ref()), &DEFAULT)
    }

    /// An annotation named by a C string, which is not copied if it is valid.
    #[inline(always)]
    pub fn from_c_str(name: &'a CStr) -> Self {
        Self::named(Name::C(name), &DEFAULT)
    }

    /// An annotation whose name is formatted only if a backend will get it.
    #[inline(always)]
    pub fn format(name: Arguments<'a>) -> Self {
        Self::named(Name::Format(name), &DEFAULT)
    }

    /// An annotation with the name and domain of `site`, as cheap as a literal.
    #[inline(always)]
    pub fn at(site: &'static Site) -> Self {
        Self::named(Name::Site(site), site.domain)
    }

    /// Sets the domain.
    #[inline(always)]
    pub fn domain(mut self, domain: &'static Domain) -> Self {
        // What a backend has cached for a site is good in that site's domain only.
        if let Name::Site(site) = self.name
            && !std::ptr::eq(site.domain, domain)
        {
            self.name = Name::Bytes(site.name.as_bytes());
        }
        self.domain = domain;
        self
    }

    /// Sets the category.
    #[inline(always)]
    pub fn category(mut self, category: &'static Category) -> Self {
        self.category = Some(category);
        self
    }

    /// Sets the colour.
    #[inline(always)]
    pub fn color(mut self, color: Color) -> Self {
        self.color = Some(color);
        self
    }

    /// Sets the payload, which is also a counter's value.
    #[inline(always)]
    pub fn payload(mut self, payload: impl Into<Payload>) -> Self {
        self.payload = Some(payload.into());
        self
    }

    /// Opens a range that the guard closes, like [`range!`](crate::range).
    #[inline(always)]
    pub fn range(self) -> Range {
        let is_plain = self.is_plain();
        Range::new(match self.name {
            _ if !self.is_awake() => engine::Token::NONE,
            // The commonest cases pass in registers, and have a shorter way to the backend.
            Name::Literal(callsite, text) if is_plain => engine::open_literal(callsite, text),
            Name::Format(name) if is_plain => engine::open_formatted(self.domain, name),
            Name::Site(site) if is_plain => engine::open_site(site),
            _ => engine::open(&self, Kind::Guarded),
        })
    }

    /// Opens a range that [`pop`](crate::pop) closes.
    #[inline(always)]
    pub fn push(self) {
        if self.is_awake() {
            engine::open(&self, Kind::Bare);
        }
    }

    /// Starts a range that may overlap others, like [`start!`](crate::start).
    #[inline(always)]
    pub fn start(self) -> Interval {
        if self.is_awake() { Interval::new(engine::start(self)) } else { Interval::default() }
    }

    /// Starts a range of a source that keeps one stack per thread and domain, as NVTX does.
    ///
    /// The caller ends such ranges on this thread, innermost of their domain first. In return, a
    /// backend can show how they nest. See [`Event::is_stacked`](crate::Event::is_stacked).
    #[inline(always)]
    pub fn start_stacked(mut self) -> Interval {
        self.stacked = true;
        self.start()
    }

    /// Marks an instant, like [`mark!`](crate::mark!).
    #[inline(always)]
    pub fn mark(self) {
        if self.is_awake() {
            engine::mark(self);
        }
    }

    /// Records the payload as the value of the counter with this name, like
    /// [`counter!`](crate::counter). No payload counts as zero.
    #[inline(always)]
    pub fn counter(mut self) {
        self.payload.get_or_insert(Payload::U64(0));
        if self.is_awake() {
            engine::counter(&self);
        }
    }

    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        self.category.is_none() && self.color.is_none() && self.payload.is_none() && !self.stacked
    }

    #[inline(always)]
    fn is_awake(&self) -> bool {
        // A macro has made the check already.
        matches!(self.name, Name::Literal(..)) || engine::awake()
    }
}
