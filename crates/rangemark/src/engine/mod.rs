//! Everything between the public API and the backends. ARCHITECTURE.md defines the words used here.
//!
//! An event goes to one function of `ranges`, `intervals` or `instants`, and from there to the
//! backends. A build with no backend has `hollow.rs` in place of all this.

mod admit;
#[cfg_attr(not(feature = "recorder"), path = "no_calls.rs")]
pub(crate) mod calls;
mod control;
mod filter;
mod gate;
mod instants;
pub(crate) mod intern;
mod intervals;
mod late;
mod listeners;
mod naming;
mod ranges;
mod saved;
mod stack;
mod startup;
mod status;
mod strays;
mod thread;

pub(crate) use admit::{interest, shows_fields};
pub(crate) use control::{close_window, flush, install, open_window, pause, resume};
pub(crate) use gate::is_idle;
pub(crate) use instants::{counter, device_work, launch, mark};
pub(crate) use intervals::{Started, end, record_started, start};
pub(crate) use listeners::{Claim, tell_of_loss};
pub(crate) use naming::{describe, name_other_thread, name_thread};
pub(crate) use ranges::{
    Opened, close, leave, open, open_silent, pop, pop_named, record, record_pushed,
};
pub(crate) use saved::Saved;
pub(crate) use stack::Kind;
pub(crate) use startup::{enabled, report, report_dropped, when_enabled};
pub(crate) use status::Snapshot;

pub(crate) const COMPILED: bool = true;
