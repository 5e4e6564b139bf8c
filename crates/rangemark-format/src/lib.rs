//! What the writer and the reader of a trace share, so that each rule exists once.
//!
//! docs/trace-format.md describes the format. Perfetto's packets are not here: the recorder and the
//! reader each have their own account of those, so that one checks the other.
//!
//! This crate is internal to [rangemark](https://docs.rs/rangemark), and changes with any release.
#![cfg_attr(not(test), no_std)]

pub mod calls;
pub mod keys;
mod kinds;
pub mod launcher;
pub mod names;
pub mod totals;

pub use kinds::{Keep, Loss, Role};

/// What a trace's header calls its format.
pub const FORMAT: &str = "rangemark";

/// The version that the recorder writes, and the newest that the reader knows.
pub const VERSION: u32 = 3;

/// Where in the recorder's file the lease is: the system time until which `rangemark capture` keeps
/// a window open.
pub const LEASE_AT: usize = 112;
