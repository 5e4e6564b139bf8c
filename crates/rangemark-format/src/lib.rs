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

/// Where the recorder keeps the size of its file, by which a reader knows a copy that was cut short.
pub const SIZE_AT: usize = 128;

/// Where it keeps a byte with these flags, each for a trace that should be there and is not.
pub const MISSING_AT: usize = 136;
/// A forked child could not make its trace.
pub const MISSING_CHILD: u8 = 1;
/// This process had an earlier trace, which was deleted or truncated.
pub const MISSING_START: u8 = 2;
