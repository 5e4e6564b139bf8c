//! What follows from a profile: its findings, and how far it can be trusted.

mod caveats;
mod findings;
mod gaps;
mod gpu;
mod ranks;
mod runs;

pub use self::caveats::{Caveat, OpenUntil};
pub use self::findings::Finding;
pub use self::gaps::{Gap, ShortTimeline};
pub use self::gpu::{Bound, GpuVerdict};
pub use self::ranks::Excess;
