//! The recorder, and the traces that it writes.

mod calls;
mod fields;
mod one_answer;
mod standby;
mod timeline;
mod totals;
mod workers;
