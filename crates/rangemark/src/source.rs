//! The lower level, for code that feeds rangemark from somewhere else: another language, a
//! logging framework, a tool interface.
//!
//! Here domains, categories and call sites can be made at run time. They are interned and never
//! freed, so each kind has a cap, and a look-up costs a hash of the name: keep the result.
//!
//! ```
//! use rangemark::source::{self, Annotation};
//!
//! fn kernel_begins(library: &str, kernel: &str, color: &str) {
//!     if source::enabled() {
//!         Annotation::new(kernel).domain(source::domain(library)).color(source::color(color)).push();
//!     }
//! }
//!
//! kernel_begins("solver", "axpy", "teal");
//! rangemark::pop();
//! ```

use std::fmt;

pub use crate::annotation::Annotation;
use crate::{Category, Color, Domain, engine};

/// Whether any backend has a listener. Once true, it stays true.
///
/// It is true during a pause as well, since a push must then still be counted for its pop to
/// match. [`Domain::is_enabled`] tells whether an event would be delivered.
#[inline(always)]
pub fn enabled() -> bool {
    engine::has_listener()
}

/// Calls `callback` once [`enabled`] is true: at once, or during a later
/// [`install`](crate::install). It is for a source that switches itself off while nobody listens.
pub fn when_enabled(callback: fn()) {
    engine::when_enabled(callback);
}

/// The domain called `name`. An empty name gives the default domain.
///
/// A process can have 1024 domains, static ones included. Further names get the default domain.
#[inline]
pub fn domain(name: &(impl AsRef<[u8]> + ?Sized)) -> &'static Domain {
    engine::domain(name.as_ref())
}

/// The category called `name`, with the number `id`. For `None`, a number from 2^30 upwards is
/// derived from the name, the same in every run.
///
/// A process can have 4096 categories, static ones included. Further ones give `None`.
#[inline]
pub fn category(id: Option<u32>, name: &(impl AsRef<[u8]> + ?Sized)) -> Option<&'static Category> {
    engine::category(id, name.as_ref())
}

/// The call site called `name` in `domain`, for [`Annotation::at`]. Use it for names from a fixed
/// set, never for names built from data.
///
/// A process can have 65536 sites, the macros' literals included. Further ones give `None`: use
/// [`Annotation::new`] for those.
#[inline]
pub fn site(domain: &'static Domain, name: &(impl AsRef<[u8]> + ?Sized)) -> Option<&'static Site> {
    engine::site(domain, name.as_ref())
}

/// A name in a domain, which backends register once. See [`site`].
pub struct Site {
    pub(crate) name: &'static str,
    pub(crate) domain: &'static Domain,
    #[allow(dead_code, reason = "only some backends read it")]
    pub(crate) handles: engine::Handles,
}

impl Site {
    /// The name.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Site").field(&self.domain).field(&self.name).finish()
    }
}

/// Parses a colour where no error can be returned: an unknown `name` gives white, and counts as
/// misuse.
pub fn color(name: &(impl AsRef<[u8]> + ?Sized)) -> Color {
    let name = name.as_ref();
    str::from_utf8(name).ok().and_then(Color::parse).unwrap_or_else(|| {
        engine::unknown_color(name);
        Color::WHITE
    })
}

/// Names the thread whose kernel id (as from `gettid`) is `tid`, which may be this one.
#[inline]
pub fn name_other_thread(tid: u32, name: &str) {
    if engine::awake() {
        engine::name_other_thread(tid, name);
    }
}

/// Names this process.
#[inline]
pub fn name_process(name: &str) {
    engine::describe(name, "", |backend, name, _| backend.name_process(name));
}

/// Records a fact about the run, such as a version or a rank.
#[inline]
pub fn metadata(key: &str, value: &str) {
    engine::describe(key, value, |backend, key, value| backend.metadata(key, value));
}
