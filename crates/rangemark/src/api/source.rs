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

use crate::engine;
use crate::model::domain::DEFAULT;
use crate::model::intern::{self, Refusal};
use crate::model::misuse::Misuse;
use crate::model::{Category, Color, Domain};
use crate::os::show;

pub use crate::model::annotation::Annotation;
pub use crate::model::device::DeviceWork;
pub use crate::model::field_names::FieldNames;
pub use crate::model::site::{Location, Site};

/// Whether any backend has a listener. Once true, it stays true.
///
/// It is true during a pause as well, since a push must then still be counted for its pop to
/// match. [`Domain::is_enabled`] tells whether an event would be delivered.
#[inline(always)]
pub fn enabled() -> bool {
    engine::has_listener()
}

/// Whether any listener can show fields. A source that must copy them to keep them can ask first.
#[inline]
pub fn shows_fields() -> bool {
    engine::shows_fields()
}

/// Calls `callback` once [`enabled`] is true: at once, or during a later
/// [`install`](crate::install). It is for a source that switches itself off while nobody listens.
///
/// If another thread is starting a profiler, this waits for it, but only for some seconds. After
/// that, the callback runs on that thread when it is done.
pub fn when_enabled(callback: fn()) {
    engine::when_enabled(callback);
}

/// The domain called `name`. An empty name gives the default domain.
///
/// A process can have 1024 domains, static ones included. Further names get the default domain.
#[inline]
pub fn domain(name: &(impl AsRef<[u8]> + ?Sized)) -> &'static Domain {
    let name = name.as_ref();
    let fallback = || if engine::COMPILED { intern::default_domain() } else { &DEFAULT };
    interned(name, || intern::domain(name)).unwrap_or_else(fallback)
}

/// The category called `name`, with the number `id`. For `None`, a number from 2^30 upwards is
/// derived from the name, the same in every run.
///
/// A process can have 4096 categories, static ones included. Further ones give `None`.
#[inline]
pub fn category(id: Option<u32>, name: &(impl AsRef<[u8]> + ?Sized)) -> Option<&'static Category> {
    interned(name.as_ref(), || intern::category(id, name.as_ref()))
}

/// The call site called `name` in `domain`, for [`Annotation::at`]. Use it for names from a fixed
/// set, never for names built from data.
///
/// A process can have 65536 sites, the macros' literals included. Further ones give `None`: use
/// [`Annotation::new`] for those.
#[inline]
pub fn site(domain: &'static Domain, name: &(impl AsRef<[u8]> + ?Sized)) -> Option<&'static Site> {
    interned(name.as_ref(), || intern::site(domain.interned(), name.as_ref()))
}

/// Like [`site`], for a name that is written at one place in the source code.
#[inline]
pub fn site_at(
    domain: &'static Domain,
    name: &(impl AsRef<[u8]> + ?Sized),
    location: &'static Location,
) -> Option<&'static Site> {
    let site = site(domain, name)?;
    interned(name.as_ref(), || intern::located(site, location))
}

#[inline]
fn interned<T>(name: &[u8], intern: impl FnOnce() -> Result<T, Refusal>) -> Option<T> {
    let result = engine::COMPILED.then(intern)?;
    result.map_err(|refusal| enabled().then(|| refusal.report(name))).ok()
}

/// Parses a colour where no error can be returned: an unknown `name` gives white, and counts as
/// misuse.
pub fn color(name: &(impl AsRef<[u8]> + ?Sized)) -> Color {
    let name = name.as_ref();
    std::str::from_utf8(name).ok().and_then(Color::parse).unwrap_or_else(|| {
        let name = show::lossy(name);
        engine::report(
            Misuse::UnknownColor,
            format_args!("\"{name}\" is not a CSS name or #rrggbb, so white is used"),
        );
        Color::WHITE
    })
}

/// Counts an event that a source had to drop, or send in part, because it had no memory for it. The
/// status and the trace then own up to the loss.
#[cold]
pub fn out_of_memory() {
    engine::report_dropped(Misuse::NoMemory, 1);
}

/// Names the thread whose kernel id (as from `gettid`) is `tid`, which may be this one.
#[inline]
pub fn name_other_thread(tid: u32, name: &str) {
    if !engine::is_idle() {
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
