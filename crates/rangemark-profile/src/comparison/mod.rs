//! Compares two runs by call path, and decides whether the later one is too slow.

mod changes;
mod gate;

pub use self::changes::{Change, Changes, Presence, growth};
pub use self::gate::{Doubt, Failure, Gate, Outcome, Side, Tolerance};
