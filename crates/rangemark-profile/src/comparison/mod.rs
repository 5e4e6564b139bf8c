//! Compares runs from before and after a change by call path, and decides whether the later are too slow.

mod changes;
mod gate;
mod growth;
mod run;
mod verdict;

pub use self::changes::{Change, Changes, Presence, growth};
pub use self::gate::{Doubt, Failure, Gate, Outcome, Side, Tolerance};
pub use self::verdict::Measure;
