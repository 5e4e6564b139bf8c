//! Domains, which keep one library's annotations apart from another's.

use std::fmt;

use crate::engine;

/// The domain of annotations that name none.
pub static DEFAULT: Domain = Domain::new("default");

/// A namespace for annotations, usually one per library.
///
/// Nsight shows each domain on its own row, and `RANGEMARK_FILTER` selects by it. A domain is
/// created in the profiler once, on first use. Domains with the same name are the same domain, and
/// `default` is the unnamed one. For a name known only at run time, see
/// [`source::domain`](crate::source::domain).
///
/// ```
/// static FFT: rangemark::Domain = rangemark::Domain::new("dtFFT");
///
/// let _range = rangemark::range!(domain: FFT, "transpose");
/// ```
pub struct Domain {
    pub(crate) name: &'static str,
    #[allow(dead_code, reason = "only the engine reads it")]
    pub(crate) cache: engine::DomainCache,
}

impl Domain {
    /// A domain, to be kept in a `static`.
    pub const fn new(name: &'static str) -> Self {
        Self { name, cache: engine::DomainCache::new() }
    }

    /// The name, which is `default` for the unnamed domain.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether this is the unnamed domain.
    pub fn is_default(&self) -> bool {
        self.name.is_empty() || self.name == DEFAULT.name
    }

    /// Whether an event in this domain would reach a backend now: someone listens, and it is not
    /// paused, claimed or filtered. Use it to skip work that only an annotation needs.
    #[inline]
    pub fn is_enabled(&self) -> bool {
        engine::awake() && engine::is_shown(self)
    }
}

impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Domain").field(&self.name).finish()
    }
}
