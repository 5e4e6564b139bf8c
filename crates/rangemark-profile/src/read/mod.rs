//! Adds events up.
//!
//! Each process is read into a profile of its own, on any core: [`tally`] finds the parent of each
//! range, and [`calls`] hands those that have ended to [`sums`]. Then [`passes`] adds those profiles together.

mod calls;
mod ends;
mod gpu;
mod helpers;
mod messages;
mod passes;
mod slowest;
mod stack;
mod sums;
mod tally;
mod totals;
mod union;
mod workers;
