//! An event as a source describes it, before the facade has cleaned it.

use std::ffi::CStr;
use std::fmt::{self, Arguments};

use super::category::Category;
use super::color::Color;
use super::domain::{DEFAULT, Domain};
use super::event::Event;
use super::fields::Fields;
use super::name::{Short, Text};
use super::payload::Payload;
use super::site::{Callsite, Location, Site};

/// A name as the source has it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RawName<'a> {
    Literal(&'static Callsite, &'static str),
    Site(&'static Site),
    /// A site whose domain is known to pass the filter.
    Admitted(&'static Site),
    Bytes(&'a [u8]),
    Short(Short),
    Format(Arguments<'a>),
}

/// The source's code that adds the fields.
#[derive(Clone, Copy)]
pub(crate) struct AddFields<'a>(pub(crate) &'a dyn Fn(&mut Fields));

impl std::panic::UnwindSafe for AddFields<'_> {}
impl std::panic::RefUnwindSafe for AddFields<'_> {}

impl AddFields<'_> {
    /// Replaces what `fields` holds, and gives it unless it is empty.
    #[inline(always)]
    pub(crate) fn evaluate(self, fields: &mut Fields) -> Option<&Fields> {
        fields.replace(self.0)
    }
}

impl fmt::Debug for AddFields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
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
    pub(crate) name: RawName<'a>,
    pub(crate) domain: &'static Domain,
    pub(crate) location: Option<&'static Location>,
    pub(crate) category: Option<&'static Category>,
    pub(crate) color: Option<Color>,
    pub(crate) payload: Option<Payload>,
    pub(crate) fields: Option<AddFields<'a>>,
    pub(crate) stacked: bool,
    /// A macro makes one only once it has found that someone may listen.
    pub(crate) is_from_macro: bool,
}

impl<'a> Annotation<'a> {
    #[inline(always)]
    pub(crate) fn named(name: RawName<'a>, domain: &'static Domain) -> Self {
        let (location, category, color, payload, fields) = (None, None, None, None, None);
        let (stacked, is_from_macro) = (false, false);
        Self { name, domain, location, category, color, payload, fields, stacked, is_from_macro }
    }

    #[inline(always)]
    pub(crate) fn admitted(site: &'static Site) -> Self {
        Self::named(RawName::Admitted(site), site.domain)
    }

    /// An annotation named by text, or by bytes that need not be UTF-8.
    #[inline(always)]
    pub fn new(name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self::named(RawName::Bytes(name.as_ref()), &DEFAULT)
    }

    /// An annotation named by a C string.
    #[inline(always)]
    pub fn from_c_str(name: &'a CStr) -> Self {
        Self::named(RawName::Bytes(name.to_bytes()), &DEFAULT)
    }

    /// An annotation whose name is formatted only if a backend will get it.
    #[inline(always)]
    pub fn format(name: Arguments<'a>) -> Self {
        Self::named(RawName::Format(name), &DEFAULT)
    }

    /// An annotation with the name and domain of `site`, as cheap as a literal.
    #[inline(always)]
    pub fn at(site: &'static Site) -> Self {
        Self::named(RawName::Site(site), site.domain)
    }

    /// Sets the domain.
    #[inline(always)]
    pub fn domain(mut self, domain: &'static Domain) -> Self {
        // What a backend has cached for a site is good in that site's domain only.
        match self.name {
            RawName::Site(site) if !std::ptr::eq(site.domain, domain) => {
                self.name = RawName::Bytes(site.name().as_bytes());
                self.location = self.location.or(site.location);
            }
            _ => {}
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

    /// Sets the fields. `add` runs only if a backend can show them.
    ///
    /// ```
    /// use rangemark::source::Annotation;
    ///
    /// let rank = 3;
    /// Annotation::new("sent").fields(&|fields| fields.add("peer", rank)).mark();
    /// ```
    #[inline(always)]
    pub fn fields(mut self, add: &'a dyn Fn(&mut Fields)) -> Self {
        self.fields = Some(AddFields(add));
        self
    }

    /// Sets the place in the source code, unless the name is a site that has its own.
    #[inline(always)]
    pub fn location(mut self, location: &'static Location) -> Self {
        // What a backend has cached for a site would lack it.
        if let RawName::Site(site @ Site { location: None, .. }) = self.name {
            self.name = RawName::Bytes(site.name().as_bytes());
        }
        self.location = Some(location);
        self
    }

    /// Calls `test` with the event that a backend would get, and sends nothing. It is for the tests
    /// of an [`Annotator`](crate::Annotator).
    ///
    /// ```
    /// use rangemark::source::Annotation;
    /// use rangemark::{Annotator, Noop};
    ///
    /// Annotation::new("step").payload(7).with_event(|event| {
    ///     assert_eq!(event.name_c_str(), c"step");
    ///     Noop.push(event);
    /// });
    /// ```
    pub fn with_event<T>(self, test: impl FnOnce(&Event<'_>) -> T) -> T {
        let (mut text, mut fields) = (Text::new(), Fields::new());
        let fields = self.fields.and_then(|add| add.evaluate(&mut fields));
        let event = self.event(self.domain, self.category, Some(&mut text), fields);
        test(&event.expect("there is room for the name"))
    }

    /// The event, with the interned `domain` and `category`. A name that has no site goes into `text`.
    #[inline(always)]
    pub(crate) fn event<'b>(
        &self,
        domain: &'static Domain,
        category: Option<&'static Category>,
        text: Option<&'b mut Text>,
        fields: Option<&'b Fields>,
    ) -> Option<Event<'b>> {
        let (name, site) = match self.name {
            RawName::Site(site) | RawName::Admitted(site) => (site.name, Some(site)),
            RawName::Literal(callsite, literal) => match callsite.site(literal) {
                Some(site) => (site.name, Some(site)),
                None => (text?.format(&format_args!("{literal}")), None),
            },
            RawName::Bytes(bytes) => (text?.clean(bytes), None),
            RawName::Short(short) => (text?.copy(short), None),
            // A copy, since a reference would keep the whole annotation in memory for every arm.
            RawName::Format(arguments) => (text?.format(&arguments), None),
        };
        let location = site.and_then(|site| site.location).or(self.location);
        let Self { color, payload, stacked, .. } = *self;
        Some(Event { name, site, location, domain, category, color, payload, fields, stacked })
    }

    /// Whether it has nothing but a name, a domain and a location.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        let Self { category, color, payload, fields, stacked, .. } = self;
        category.is_none() && color.is_none() && payload.is_none() && fields.is_none() && !stacked
    }
}

impl Callsite {
    #[doc(hidden)]
    #[inline(always)]
    pub fn annotation<'a>(&'static self, name: Arguments<'a>) -> Annotation<'a> {
        // The compiler resolves this match.
        self.named(match name.as_str() {
            Some(literal) => RawName::Literal(self, literal),
            None => RawName::Format(name),
        })
    }

    #[inline(always)]
    pub(crate) fn named<'a>(&'static self, name: RawName<'a>) -> Annotation<'a> {
        let named = Annotation::named(name, self.domain).location(&self.location);
        Annotation { is_from_macro: true, ..named }
    }
}
