//! An event as a backend receives it.

use core::ffi::CStr;
use core::fmt;
use core::ops::Range;

use rangemark_os::text::CText;

use super::attributes::{Category, Payload, Role};
use super::color::Color;
use super::domain::Domain;
use super::fields::Fields;
use super::site::{Details, Location, Site};

/// What an [`Annotator`](crate::Annotator) is told about a range, mark or counter.
///
/// To make one in a test, use [`Annotation::with_event`](crate::source::Annotation::with_event).
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub(crate) site: Option<&'static Site>,
    /// For an event that has only its site's name, these are the site's own, so nothing is built.
    pub(crate) details: &'a Details<'a>,
}

impl<'a> Event<'a> {
    /// The name: at most 4096 bytes, with no NUL.
    #[inline]
    pub fn name(&self) -> &'a str {
        self.details.name.as_str()
    }

    /// The name as a C string, at no cost.
    #[inline]
    pub fn name_c_str(&self) -> &'a CStr {
        self.details.name.as_c_str()
    }

    pub(crate) fn c_text(&self) -> CText<'a> {
        self.details.name
    }

    /// The site, if the name is a literal or was registered. Cache a tool's handle for the name by
    /// its [`index`](Site::index).
    pub fn site(&self) -> Option<&'static Site> {
        self.site
    }

    /// Where the annotation is written, if its source knows. The macros always do.
    pub fn location(&self) -> Option<&'static Location> {
        self.details.location
    }

    /// The fields. Those that are recorded later come with the range's
    /// [close](crate::Annotator::pop_with).
    pub fn fields(&self) -> &'a Fields {
        static NONE: Fields = Fields::new();
        self.details.fields.unwrap_or(&NONE)
    }

    /// The domain.
    pub fn domain(&self) -> &'static Domain {
        self.details.domain
    }

    /// The category, if one was given.
    pub fn category(&self) -> Option<&'static Category> {
        self.details.attributes.category.map(|category| category.interned.get().unwrap_or(category))
    }

    /// The colour, if one was given.
    pub fn color(&self) -> Option<Color> {
        self.details.attributes.color
    }

    /// The payload, if one was given. A counter always has one: its value.
    pub fn payload(&self) -> Option<Payload> {
        self.details.attributes.payload
    }

    /// What the event stands for, if not for the program's own work.
    pub fn role(&self) -> Option<Role> {
        self.details.attributes.role
    }

    /// Whether this start/end range will end on this thread, and nests among the thread's other
    /// stacked ranges of its domain. NVTX programs' ranges in named domains are like that.
    pub fn is_stacked(&self) -> bool {
        self.details.attributes.is_stacked
    }
}

impl fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("name", &self.name())
            .field("domain", &self.domain())
            .field("category", &self.category())
            .field("color", &self.color())
            .field("payload", &self.payload())
            .field("fields", self.fields())
            .finish_non_exhaustive()
    }
}

/// When and where a kernel, copy or set ran. See
/// [`Annotation::device_work`](crate::source::Annotation::device_work).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceWork {
    /// The GPU's index in the vendor's runtime.
    pub device: u32,
    /// The stream, or queue, on that GPU.
    pub stream: u32,
    /// In nanoseconds of `CLOCK_BOOTTIME`.
    pub times: Range<u64>,
    /// The id that was given to [`Annotation::launch`](crate::source::Annotation::launch), or zero.
    pub launch: u64,
    /// For a node of a graph: [`current`](crate::current) as the node was captured, and as the
    /// capture began, both [as numbers](crate::Parent::into_raw). Otherwise zeroes.
    pub captured: [u64; 2],
}

impl DeviceWork {
    /// The work with these parts.
    pub fn new(device: u32, stream: u32, times: Range<u64>, launch: u64) -> Self {
        Self { device, stream, times, launch, captured: [0; 2] }
    }
}
