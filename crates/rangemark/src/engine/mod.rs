//! Everything between the public API and the backends. ARCHITECTURE.md defines the words used here.
//!
//! An event goes to one function of `ranges`, `intervals` or `instants`, and from there to the
//! backends. A build with no backend has `hollow.rs` in place of all this.

mod admit;
mod claims;
mod control;
mod dispatch;
mod gate;
mod instants;
mod intervals;
mod naming;
mod ranges;
mod stack;
mod startup;
mod status;
mod thread;

pub(crate) use admit::{evaluate, is_enabled, may_be_enabled, shows_fields};
pub use admit::{is_held_back, is_listened_to, may_show_fields};
pub(crate) use claims::Claim;
pub(crate) use control::{Capture, flush, install, pause, resume};
pub use control::{close_window, get_ahead, open_window};
pub(crate) use gate::is_idle;
pub(crate) use instants::{Instant, device_work, instant};
pub(crate) use intervals::{Started, end, record_started, start};
pub(crate) use naming::{describe, name_other_thread, name_thread};
pub(crate) use ranges::{
    Opened, close, close_with, open, open_described, open_silent, pop, record,
};
pub use ranges::{close_number, pop_inline, record_number, record_pushed, surplus_pop};
pub(crate) use stack::Kind;
pub(crate) use startup::{has_listener, when_enabled};
pub use startup::{report, report_dropped};
pub(crate) use status::Snapshot;

pub(crate) const COMPILED: bool = true;
