//! What follows from a profile: its findings, and how far it can be trusted.

mod caveats;
mod coverage;
mod efficiency;
mod findings;
mod gaps;
mod gpu;
mod hang;
mod ranks;
mod runs;
mod steps;
mod threads;

pub use self::caveats::{Caveat, OpenUntil};
pub use self::efficiency::Efficiency;
pub use self::findings::{Finding, FindingKind};
pub use self::gaps::{Gap, ShortTimeline};
pub use self::steps::{Pace, StepTime};
