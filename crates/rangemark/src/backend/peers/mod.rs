//! What backends must know of others in the process, so that no range is shown twice.

mod caliper;
mod copies;

pub(crate) use self::caliper::*;
pub(crate) use self::copies::*;
