//! Domains, which keep one library's annotations apart from another's.

use std::fmt;
use std::hash::{Hash, Hasher};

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
///
/// It caches what the profiler knows of it, so a `const` will not do:
///
/// ```compile_fail
/// const FFT: rangemark::Domain = rangemark::Domain::new("dtFFT");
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
        let name = if name.is_empty() { "default" } else { name };
        Self { name, cache: engine::DomainCache::new() }
    }

    /// The name, which is `default` for the unnamed domain.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether this is the unnamed domain.
    pub fn is_default(&self) -> bool {
        *self == DEFAULT
    }

    /// Whether an event in this domain would reach a backend now: someone listens, and it is not
    /// paused, claimed or filtered. Use it to skip work that only an annotation needs.
    #[inline]
    pub fn is_enabled(&self) -> bool {
        engine::awake() && engine::is_shown(self)
    }
}

impl PartialEq for Domain {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Domain {}

impl Hash for Domain {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Domain").field(&self.name).finish()
    }
}
