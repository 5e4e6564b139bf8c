//! An event as a source describes it, before the facade has cleaned it.

use core::ffi::CStr;
use core::fmt::{self, Arguments};

use rangemark_os::text::Text;

use super::attributes::{Attributes, Category, Payload, Role};
use super::color::Color;
use super::domain::{DEFAULT_DOMAIN, Domain};
use super::event::Event;
use super::fields::Fields;
use super::misuse;
use super::site::{Callsite, Details, Location, Site};

/// A name as the source has it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RawName<'a> {
    /// A macro's literal, whose site the call site caches.
    Literal(&'static Callsite, &'static str),
    Site(&'static Site),
    Bytes(&'a [u8]),
    Format(Arguments<'a>),
}

/// An annotation on its way into the engine. Most have only a site, and so fit in a register.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Site(&'static Site),
    Any(&'a Annotation<'a>),
}

impl<'a> Input<'a> {
    /// The name as it was given, unless it has yet to be formatted.
    #[inline]
    pub(crate) fn raw_name(self) -> Option<&'a [u8]> {
        match self {
            Self::Site(site) | Self::Any(&Annotation { name: RawName::Site(site), .. }) => {
                Some(site.name().as_bytes())
            }
            Self::Any(annotation) => match annotation.name {
                RawName::Literal(_, literal) => Some(literal.as_bytes()),
                RawName::Bytes(bytes) => Some(bytes),
                _ => None,
            },
        }
    }
}

/// The source's code that adds the fields. The facade catches its panics.
#[derive(Clone, Copy)]
pub(crate) struct AddFields<'a>(pub(crate) &'a dyn Fn(&mut Fields));

impl core::panic::UnwindSafe for AddFields<'_> {}
impl core::panic::RefUnwindSafe for AddFields<'_> {}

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
    pub(crate) attributes: Attributes,
    pub(crate) fields: Option<AddFields<'a>>,
}

impl<'a> Annotation<'a> {
    #[inline]
    pub(crate) fn named(name: RawName<'a>, domain: &'static Domain) -> Self {
        Self { name, domain, location: None, attributes: Attributes::NONE, fields: None }
    }

    /// An annotation named by text, or by bytes that need not be UTF-8.
    #[inline]
    pub fn new(name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self::named(RawName::Bytes(name.as_ref()), &DEFAULT_DOMAIN)
    }

    /// An annotation named by a C string.
    #[inline]
    pub fn from_c_str(name: &'a CStr) -> Self {
        Self::named(RawName::Bytes(name.to_bytes()), &DEFAULT_DOMAIN)
    }

    /// An annotation whose name is formatted only if a backend will get it.
    #[inline]
    pub fn format(name: Arguments<'a>) -> Self {
        Self::named(RawName::Format(name), &DEFAULT_DOMAIN)
    }

    /// An annotation with the name and domain of `site`, as cheap as a literal.
    #[inline]
    pub fn at(site: &'static Site) -> Self {
        Self::named(RawName::Site(site), site.details.domain)
    }

    /// Sets the domain.
    #[inline]
    pub fn domain(mut self, domain: &'static Domain) -> Self {
        // What a backend has cached for a site is good in that site's domain only.
        match self.name {
            RawName::Site(site) if !core::ptr::eq(site.details.domain, domain) => {
                self.name = RawName::Bytes(site.name().as_bytes());
                self.location = self.location.or(site.details.location);
            }
            _ => {}
        }
        self.domain = domain;
        self
    }

    /// Sets the category.
    #[inline]
    pub fn category(mut self, category: &'static Category) -> Self {
        self.attributes.category = Some(category);
        self
    }

    /// Sets the colour.
    #[inline]
    pub fn color(mut self, color: Color) -> Self {
        self.attributes.color = Some(color);
        self
    }

    /// Sets the payload, which is also a counter's value.
    #[inline]
    pub fn payload(mut self, payload: impl Into<Payload>) -> Self {
        self.attributes.payload = Some(payload.into());
        self
    }

    /// Says that the event stands for something else than the program's own work.
    #[inline]
    pub fn role(mut self, role: Role) -> Self {
        self.attributes.role = Some(role);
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
    #[inline]
    pub fn fields(mut self, add: &'a dyn Fn(&mut Fields)) -> Self {
        self.fields = Some(AddFields(add));
        self
    }

    /// Sets the place in the source code, unless the name is a site that has its own.
    #[inline]
    pub fn location(mut self, location: &'static Location) -> Self {
        // What a backend has cached for a site would lack it.
        if let RawName::Site(site @ Site { details: Details { location: None, .. }, .. }) =
            self.name
        {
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
        let site = if let RawName::Site(site) = self.name { Some(site) } else { None };
        let (mut text, mut fields) = (Text::new(), Fields::new());
        test(&Event { site, details: &self.details(site, &mut text, Some(&mut fields)) })
    }

    /// Cleans the name into `text`, unless it has a `site`, and evaluates the fields into `fields`.
    #[inline(always)]
    pub(crate) fn details<'b>(
        &'b self,
        site: Option<&'static Site>,
        text: &'b mut Text,
        fields: Option<&'b mut Fields>,
    ) -> Details<'b> {
        let fields = self.fields.zip(fields).and_then(|(add, fields)| fields.replace(add.0));
        let name = match (site, &self.name) {
            (Some(site), _) | (None, &RawName::Site(site)) => site.details.name,
            (None, RawName::Literal(_, literal)) => text.clean(literal.as_bytes()),
            (None, RawName::Bytes(bytes)) => text.clean(bytes),
            (None, RawName::Format(arguments)) => misuse::format(text, arguments),
        };
        let location = site.and_then(|site| site.details.location).or(self.location);
        Details { name, domain: self.domain, location, attributes: &self.attributes, fields }
    }

    /// Hands the annotation to `send`, as a bare site if that is all there is to it. The compiler
    /// knows which at each use of a macro, and then builds no annotation for a literal.
    #[inline(always)]
    pub(crate) fn send<T>(self, send: impl FnOnce(Input<'_>) -> T) -> T {
        #[cold]
        #[inline(never)]
        fn without_site<T>(
            callsite: &'static Callsite,
            literal: &'static str,
            send: impl FnOnce(Input<'_>) -> T,
        ) -> T {
            send(Input::Any(&callsite.named(RawName::Literal(callsite, literal))))
        }
        let is_plain = self.fields.is_none()
            && matches!(
                self.attributes,
                Attributes {
                    category: None,
                    color: None,
                    payload: None,
                    role: None,
                    is_stacked: false
                }
            );
        match self.name {
            RawName::Site(site) if is_plain => send(Input::Site(site)),
            RawName::Literal(callsite, literal) if is_plain => match callsite.site.get() {
                Some(site) => send(Input::Site(site)),
                None => without_site(callsite, literal, send),
            },
            _ => send(Input::Any(&self)),
        }
    }
}

impl Callsite {
    #[doc(hidden)]
    #[inline(always)] // The compiler must see the format string to know that it is a literal.
    pub fn annotation<'a>(&'static self, name: Arguments<'a>) -> Annotation<'a> {
        self.named(match name.as_str() {
            Some(literal) => RawName::Literal(self, literal),
            None => RawName::Format(name),
        })
    }

    #[inline]
    pub(crate) fn named<'a>(&'static self, name: RawName<'a>) -> Annotation<'a> {
        Annotation { location: Some(&self.location), ..Annotation::named(name, self.domain) }
    }
}
