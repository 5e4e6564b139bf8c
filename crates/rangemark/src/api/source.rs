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

use core::fmt::Arguments;

use rangemark_os::text;

use super::parent::Parent;
use crate::engine::{self, Kind, calls};
use crate::model::fields::FieldValue;
use crate::model::{Category, Color, Domain};

pub use super::polls::Polls;
pub use super::task::Task;
pub use crate::model::annotation::Annotation;
pub use crate::model::attributes::Role;
pub use crate::model::domain::DEFAULT_DOMAIN;
pub use crate::model::event::DeviceWork;
pub use crate::model::misuse::Misuse;
pub use crate::model::secrets::{HIDDEN, is_secret};
pub use crate::model::site::{Location, Site};

/// Whether any backend has a listener. Once true, it stays true.
///
/// It is true during a pause as well, since a push must then still be counted for its pop to
/// match. [`Domain::interest`] tells whether an event would be delivered.
#[inline]
pub fn enabled() -> bool {
    engine::enabled()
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
    engine::intern::domain(name.as_ref())
}

/// The category called `name`, with the number `id`. For `None`, a number from 2^30 upwards is
/// derived from the name, the same in every run.
///
/// A process can have 4096 categories, static ones included. Further ones give `None`.
#[inline]
pub fn category(id: Option<u32>, name: &(impl AsRef<[u8]> + ?Sized)) -> Option<&'static Category> {
    engine::intern::category(id, name.as_ref())
}

/// The call site called `name` in `domain`, for [`Annotation::at`]. Use it for names from a fixed
/// set, never for names built from data.
///
/// A process can have 65536 sites, the macros' literals included. Further ones give `None`: use
/// [`Annotation::new`] for those.
#[inline]
pub fn site(domain: &'static Domain, name: &(impl AsRef<[u8]> + ?Sized)) -> Option<&'static Site> {
    engine::intern::site(domain, name.as_ref(), None)
}

/// Like [`site`], for a name that is written at one place in the source code.
#[inline]
pub fn site_at(
    domain: &'static Domain,
    name: &(impl AsRef<[u8]> + ?Sized),
    location: &'static Location,
) -> Option<&'static Site> {
    engine::intern::site(domain, name.as_ref(), Some(location))
}

/// Parses a colour where no error can be returned: an unknown `name` gives white, and counts as
/// misuse.
pub fn color(name: &(impl AsRef<[u8]> + ?Sized)) -> Color {
    let name = name.as_ref();
    core::str::from_utf8(name).ok().and_then(Color::parse).unwrap_or_else(|| {
        let name = text::lossy(name);
        engine::report(
            Misuse::UnknownColor,
            format_args!("\"{name}\" is not a CSS name or #rrggbb, so white is used"),
        );
        Color::WHITE
    })
}

/// Adds a field to the range of this thread's latest unmatched [`push`](crate::push), as
/// [`Range::record`](crate::Range::record) does for a guard.
#[inline]
pub fn record(name: &(impl AsRef<[u8]> + ?Sized), value: impl FieldValue) {
    if !engine::is_idle() {
        engine::record_pushed(&|fields| fields.add(name, &value));
    }
}

/// Like [`pop`](crate::pop), for the latest push that is called `name`. Pushes after that one have
/// missed their pops: they are closed with it, and reported by name. Names are told apart by their
/// length and their first 60 bytes.
#[inline]
pub fn pop_named(name: &(impl AsRef<[u8]> + ?Sized)) {
    if enabled() {
        engine::pop_named(name.as_ref());
    }
}

/// Like [`Parent::enter`], with no guard. It lasts until the matching [`leave`].
#[inline]
pub fn enter(parent: Parent) {
    if enabled() {
        // Even a parent that changes nothing has a frame, so that its `leave` matches.
        calls::enter(parent.0, Kind::Entered).or_else(|| engine::open_silent(Kind::Entered));
    }
}

/// Ends this thread's latest unmatched [`enter`], and closes what is still open inside it.
#[inline]
pub fn leave() {
    if !engine::is_idle() {
        engine::leave();
    }
}

/// Opens a [capture window](crate::capture) that has no guard.
#[inline]
pub fn capture_start() {
    engine::open_window();
}

/// Closes a window of [`capture_start`]. With none open, it only counts the misuse.
#[inline]
pub fn capture_stop() {
    engine::close_window();
}

/// Counts a mistake that only the source can see, if anyone listens, and warns of the first of its
/// kind. `repair` says what the source did about it.
#[cold]
pub fn report(kind: Misuse, repair: Arguments<'_>) {
    engine::report(kind, repair);
}

/// Counts `events` that the source had to drop, if anyone listens. The status and the trace then
/// say that they are incomplete.
#[cold]
pub fn report_dropped(cause: Misuse, events: usize) {
    engine::report_dropped(cause, events);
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
