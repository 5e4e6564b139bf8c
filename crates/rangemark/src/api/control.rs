//! The program's own switches, and the status that they lead to.

use core::fmt;

use crate::engine;
use crate::model::annotator::{Annotator, InstallError};

/// Tells NVTX and ROCTX to stand down until the result is dropped, because the profiler called
/// `name` is measuring.
///
/// Ranges that are open stay balanced. Other backends are not affected unless they
/// [ask to be](crate::Annotator::yields_to_claims), nor are other copies of rangemark in the
/// process, such as a preloaded library. `RANGEMARK=on` overrides every claim.
///
/// ```
/// let claim = rangemark::claim("my profiler");
/// rangemark::mark!("not sent to Nsight or rocprof");
/// drop(claim);
/// ```
#[inline]
pub fn claim(name: &str) -> Claim {
    Claim { _held: engine::Claim::new(name) }
}

/// A live [`claim`]. It may be dropped on any thread.
#[derive(Debug)]
#[must_use = "the claim ends when this is dropped"]
pub struct Claim {
    _held: engine::Claim,
}

/// Stops new events, for every backend and on every thread, until the matching [`resume`].
///
/// Pauses nest. A range that is open still closes, and one opened during the pause never appears.
/// Other copies of rangemark in the process, such as a preloaded library, carry on.
///
/// ```
/// rangemark::pause();
/// rangemark::mark!("warm-up"); // Not sent.
/// rangemark::resume();
/// ```
#[inline]
pub fn pause() {
    engine::pause();
}

/// Ends one [`pause`]. With none to end, it only counts the misuse.
#[inline]
pub fn resume() {
    engine::resume();
}

/// Marks the part of the run to profile, until the result is dropped.
///
/// A profiler that was told to wait for it records only this part. Windows nest, and may be opened
/// and closed on any thread. Annotations outside a window are still sent, except to a recorder
/// that is on standby.
///
/// ```
/// let window = rangemark::capture();
/// rangemark::mark!("steady state");
/// drop(window);
/// ```
#[inline]
pub fn capture() -> Capture {
    engine::open_window();
    Capture(())
}

/// An open [`capture`] window.
#[derive(Debug)]
#[must_use = "the window closes when this is dropped: bind it, as in `let _window = ..`"]
pub struct Capture(());

impl Drop for Capture {
    #[inline]
    fn drop(&mut self) {
        engine::close_window();
    }
}

/// Has every backend write out what it has buffered. This also happens when the process exits.
#[inline]
pub fn flush() {
    engine::flush();
}

/// Adds `annotator` to the backends, for the rest of the process. Install an `Arc` to keep
/// access to it.
///
/// It gets the ranges opened, and the names given, from now on. It obeys [`pause`](crate::pause),
/// `RANGEMARK` (where it is called `custom`) and `RANGEMARK_FILTER`. Other copies of rangemark in
/// the process, such as a preloaded library, do not reach it.
///
/// # Errors
///
/// If the `custom` feature is off, or sixteen annotators are installed already.
#[cfg_attr(docsrs, doc(cfg(feature = "custom")))]
pub fn install(annotator: impl Annotator + 'static) -> Result<(), InstallError> {
    if !cfg!(feature = "custom") {
        return Err(InstallError::NotCompiled);
    }
    engine::install(annotator, false)
}

/// Says for each backend whether it is on and why, and counts the misuse so far.
///
/// `RANGEMARK_LOG=1` prints the same at start-up.
///
/// ```
/// println!("{}", rangemark::status());
/// ```
pub fn status() -> Status {
    engine::enabled();
    Status(engine::Snapshot::now())
}

/// What [`status()`] found. Its text is for people, and may change between releases.
#[derive(Clone, Debug)]
pub struct Status(engine::Snapshot);

impl Status {
    /// Whether the backend called `name` was getting events: `nvtx`, `roctx`, `recorder`,
    /// `caliper`, `kokkos`, `itt`, `custom`, or the [name](crate::Annotator::name) of an installed one.
    pub fn is_on(&self, name: &str) -> bool {
        self.0.is_on(name)
    }

    /// How many times annotations were misused or had to be dropped while someone listened.
    pub fn misuses(&self) -> u64 {
        self.0.misuses()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
