//! Adds events up.
//!
//! Each process is read into a profile of its own, on any core: [`tally`] pairs its begins and
//! ends, and hands the ranges to [`sums`]. Then [`passes`] adds those profiles together.

mod ends;
mod gpu;
mod helpers;
mod messages;
mod passes;
mod slowest;
mod sums;
mod tally;
mod totals;
