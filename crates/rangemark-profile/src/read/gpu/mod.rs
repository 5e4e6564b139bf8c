//! The GPU's side of a profile: which range each piece of work is for, and when a GPU stood idle.
//!
//! [`Tracker`] follows one process. It asks [`owners`] whose each launch is, adds the work to that
//! range's row, and has [`devices`] split each GPU's time into busy and idle.

mod devices;
mod owners;
mod tracker;

pub(super) use self::owners::Inside;
pub(super) use self::tracker::{Tracker, add_summed};
