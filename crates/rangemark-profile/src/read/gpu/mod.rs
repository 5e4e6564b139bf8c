//! The GPU's side of a profile: which range each piece of work is for, and when a GPU stood idle.
//!
//! [`Tracker`] follows one process. It remembers the [`owners`] of launches and the ranges in
//! [`graphs`], adds the work to their rows, and has [`devices`] split each GPU's time into busy and idle.

mod devices;
mod graphs;
mod owners;
mod tracker;

pub(super) use self::owners::Owner;
pub(super) use self::tracker::{Tracker, add_summed};
