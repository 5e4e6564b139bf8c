//! Names that repeat, and places in the source code.

use core::fmt;

use rangemark_os::once::{OnceRef, OnceWord};
use rangemark_os::text::CText;

use super::attributes::Attributes;
use super::builtins::Handles;
use super::domain::Domain;
use super::fields::Fields;

/// All that there is to an event, cleaned and interned.
pub(crate) struct Details<'a> {
    pub(crate) name: CText<'a>,
    pub(crate) domain: &'static Domain,
    pub(crate) location: Option<&'static Location>,
    /// Its category is the user's own, which has been interned.
    pub(crate) attributes: &'a Attributes,
    /// Never empty.
    pub(crate) fields: Option<&'a Fields>,
}

impl Details<'_> {
    /// Whether these are the details of `site` itself, which have no attribute and no field.
    #[inline]
    pub(crate) fn are_of(&self, site: &Site) -> bool {
        core::ptr::addr_eq(self, &site.details)
    }
}

/// A name that never changes, in a domain and perhaps at a [`Location`]. It lasts as long as the
/// process, so a backend can register it once.
///
/// Each macro with a literal name has one. [`source::site`](crate::source::site) makes others.
pub struct Site {
    /// Those of an event that has no attributes and no fields, as most have.
    pub(crate) details: Details<'static>,
    pub(crate) handles: Handles,
    /// Where each backend keeps what it has made of the site. See `backend/translation.rs`.
    pub(crate) translations: Handles,
    /// The site with the same name and domain and no location, unless this is that one.
    pub(crate) unlocated: Option<&'static Site>,
    pub(crate) index: usize,
}

impl Site {
    /// The name.
    pub fn name(&self) -> &'static str {
        self.details.name.as_str()
    }

    /// A number that no other site has. They count up from zero, with hardly a gap, so a backend
    /// can keep what it knows of each site in a vector.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The one site that stands for all with this name and domain.
    pub(crate) fn without_location(&'static self) -> &'static Self {
        self.unlocated.unwrap_or(self)
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Site").field(&self.details.domain).field(&self.name()).finish()
    }
}

/// The place in the source code where an annotation is written.
pub struct Location {
    file: &'static str,
    module: &'static str,
    line: u32,
    /// The recorder keeps its number for this place here.
    pub(crate) number: OnceWord,
}

impl Location {
    /// A location, to be kept in a `static`.
    ///
    /// ```
    /// use rangemark::source::{Annotation, Location};
    ///
    /// static HERE: Location = Location::new(file!(), line!(), module_path!());
    /// Annotation::new("done").location(&HERE).mark();
    /// ```
    pub const fn new(file: &'static str, line: u32, module: &'static str) -> Self {
        Self { file, module, line, number: OnceWord::new() }
    }

    /// The file, as the compiler was given it.
    pub fn file(&self) -> &'static str {
        self.file
    }

    /// The line, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The path of the module, such as `solver::fft`.
    pub fn module(&self) -> &'static str {
        self.module
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} in {}", self.file, self.line, self.module)
    }
}

/// The static behind each use of a macro.
#[derive(Debug)]
pub struct Callsite {
    /// Set at the first use, if the name is a literal.
    pub(crate) site: OnceRef<Site>,
    pub(crate) domain: &'static Domain,
    pub(crate) location: Location,
}

impl Callsite {
    #[doc(hidden)]
    pub const fn new(domain: &'static Domain, location: Location) -> Self {
        Self { site: OnceRef::new(), domain, location }
    }
}
