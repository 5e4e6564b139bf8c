//! Domains, which keep one library's annotations apart from another's.

use core::fmt;
use core::hash::{Hash, Hasher};

use rangemark_os::once::OnceRef;
use rangemark_os::text::CText;

use super::builtins::Handles;

/// The domain of annotations that name none.
pub static DEFAULT_DOMAIN: Domain = Domain::clean(CText::constant(c"default"), "default");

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
    name: &'static str,
    /// The one clean copy of this domain, which is what backends get. That copy points to itself.
    pub(crate) interned: OnceRef<Domain>,
    /// That copy again, unless `RANGEMARK_FILTER` drops the domain. One load then answers both.
    pub(crate) unfiltered: OnceRef<Domain>,
    /// The name and the handles that backends use. Only the interned copy has them.
    pub(crate) clean_name: CText<'static>,
    pub(crate) handles: Handles,
}

impl Domain {
    /// A domain, to be kept in a `static`.
    pub const fn new(name: &'static str) -> Self {
        let name = if name.is_empty() { "default" } else { name };
        Self::clean(CText::constant(c""), name)
    }

    pub(crate) const fn clean(clean_name: CText<'static>, name: &'static str) -> Self {
        let (interned, unfiltered) = (OnceRef::new(), OnceRef::new());
        Self { name, interned, unfiltered, clean_name, handles: Handles::new() }
    }

    /// Whether `RANGEMARK_FILTER` is known to drop the domain. `interned` is set last, so it is
    /// read first.
    #[inline]
    pub(crate) fn is_filtered(&self) -> bool {
        self.interned.get().is_some() && self.unfiltered.get().is_none()
    }

    /// The name, which is `default` for the unnamed domain.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether this is the unnamed domain.
    pub fn is_default(&self) -> bool {
        *self == DEFAULT_DOMAIN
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

/// Whether anyone wants the events of a domain, from least to most. See [`Domain::interest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// Nobody listens, or `RANGEMARK_FILTER` drops the domain. Only [`install`](crate::install) can
    /// change that.
    Never,
    /// Every listener is on standby, until a [capture window](crate::capture) opens.
    Standby,
    /// A [pause](crate::pause) or a [claim](crate::claim) holds the events back.
    Paused,
    /// An event would reach a backend now.
    Now,
}
