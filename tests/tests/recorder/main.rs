//! The recorder, and the traces that it writes.

mod fields;
mod standby;
mod timeline;
mod totals;
