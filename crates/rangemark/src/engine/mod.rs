//! Everything between the public API and the backends: the gate, the per-thread stack, name
//! cleaning and start-up. A build with no backend has `hollow.rs` in its place.
//!
//! No annotation panics or waits without a time limit, and only `format` calls the global allocator.
#![cfg_attr(
    not(all(feature = "nvtx", feature = "roctx", feature = "caliper", feature = "kokkos")),
    allow(
        dead_code,
        unused_imports,
        reason = "each backend uses its own part of the support modules"
    )
)]

mod builtin;
pub(crate) mod caliper;
mod claims;
pub(crate) mod config;
mod dispatch;
mod events;
pub mod foreign;
mod gate;
mod installed;
mod intern;
pub(crate) mod library;
pub(crate) mod memory;
mod misuse;
mod naming;
mod ranges;
mod set;
mod shortcut;
mod snapshot;
mod stack;
mod startup;
mod state;
pub(crate) mod sync;
pub(crate) mod sys;
pub(crate) mod text;
mod thread;
mod waiting;

pub(crate) use builtin::{Builtin, Connection, Handles};
pub(crate) use claims::Claim;
pub(crate) use events::{Started, counter, format, is_shown, may_be_shown};
pub(crate) use gate::{awake, pause, resume};
pub(crate) use installed::install;
pub(crate) use intern::{CallsiteCache, CategoryCache, DomainCache, category, domain, site};
pub(crate) use misuse::unknown_color;
pub(crate) use naming::{describe, name_other_thread, name_thread};
pub(crate) use shortcut::{
    close, end, mark, open, open_formatted, open_literal, open_silent, open_site, pop, start,
};
pub(crate) use snapshot::Snapshot;
pub(crate) use stack::{Kind, Token};
pub(crate) use startup::{has_listener, is_connected};
pub(crate) use waiting::when_enabled;

pub(crate) const COMPILED: bool = true;

/// Moves the branch that calls this out of the straight line.
#[cold]
#[inline]
pub(crate) fn unusual() {}
