//! Adds events up.
//!
//! Each process is read into a profile of its own, on any core: [`tally`] finds the parent of each
//! range, and [`calls`] hands those that have ended to [`sums`]. Then [`reading`] adds those profiles together,
//! and [`passes`] decides how many readings a query takes.

pub(crate) mod calls;
mod ends;
pub(crate) mod fields;
mod gpu;
mod helpers;
mod messages;
mod passes;
mod reading;
mod series;
mod slowest;
mod stack;
pub(crate) mod steps;
mod sums;
mod tally;
mod totals;
mod union;
mod workers;
