//! An event as a backend receives it.

use std::fmt;

use crate::source::Site;
use crate::{Category, Color, Domain, Payload};

/// What an [`Annotator`](crate::Annotator) is told about a range, mark or counter.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    /// Followed in memory by a NUL, so that a backend can hand it to C as it is.
    pub(crate) name: &'a str,
    /// Where a backend caches what it knows of a name that never changes.
    #[allow(dead_code, reason = "only some backends read it")]
    pub(crate) site: Option<&'static Site>,
    pub(crate) domain: &'static Domain,
    pub(crate) category: Option<&'static Category>,
    pub(crate) color: Option<Color>,
    pub(crate) payload: Option<Payload>,
    pub(crate) stacked: bool,
    /// The engine knew at compile time that there is a site and no attribute, so a backend's test
    /// of this costs nothing.
    #[allow(dead_code, reason = "only some backends read it")]
    pub(crate) is_plain: bool,
}

impl<'a> Event<'a> {
    /// The name: at most 4096 bytes, with no NUL.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The domain.
    pub fn domain(&self) -> &'static Domain {
        self.domain
    }

    /// The category, if one was given.
    pub fn category(&self) -> Option<&'static Category> {
        self.category
    }

    /// The colour, if one was given.
    pub fn color(&self) -> Option<Color> {
        self.color
    }

    /// The payload, if one was given. A counter always has one: its value.
    pub fn payload(&self) -> Option<Payload> {
        self.payload
    }

    /// Whether this start/end range will end on this thread, and nests among the thread's other
    /// stacked ranges of its domain. NVTX programs' ranges in named domains are like that.
    pub fn is_stacked(&self) -> bool {
        self.stacked
    }
}

impl fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("name", &self.name)
            .field("domain", &self.domain)
            .field("category", &self.category)
            .field("color", &self.color)
            .field("payload", &self.payload)
            .finish_non_exhaustive()
    }
}
