//! What users call. Each function makes the idle check, and leaves the rest to the engine.

pub(crate) mod calls;
pub(crate) mod control;
#[cfg(feature = "macros")]
pub(crate) mod function;
pub(crate) mod guard;
pub(crate) mod parent;
pub(crate) mod polls;
pub mod source;
pub(crate) mod task;
#[cfg(feature = "testing")]
pub mod testing;
