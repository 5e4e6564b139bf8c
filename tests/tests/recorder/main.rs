//! The recorder, and the traces that it writes.

mod calls;
mod damage;
mod fields;
mod harm;
mod long_runs;
mod one_answer;
mod standby;
mod stress;
mod timeline;
mod totals;
mod workers;
