//! The program's own switches on the gate.

use crate::engine;

/// Tells NVTX and ROCTX to stand down until the result is dropped, because the profiler called
/// `name` is measuring.
///
/// Ranges that are open stay balanced. The other backends are not affected, nor are other copies
/// of rangemark in the process, such as a preloaded library. `RANGEMARK=on` overrides every claim.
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
