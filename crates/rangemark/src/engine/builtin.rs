//! What the engine asks of a built-in backend, beyond `Annotator`.

use std::fmt::Arguments;

use super::dispatch::BUILTINS;
use super::sync::Handle;
use super::{memory, sys};
use crate::Annotator;

pub(crate) trait Builtin: Annotator + Listed {
    /// Whether it stands down while another profiler holds a claim.
    const YIELDS_TO_CLAIMS: bool = false;

    /// Looks for a listener, once. `alone` is true if no built-in backend has found one so far.
    fn connect(alone: bool) -> Connection;

    /// Runs as a thread that has annotated ends, after its thread-locals were destroyed. If the
    /// thread annotates again, so may this.
    fn thread_exit() {}
}

/// A backend's place in the list.
pub(crate) trait Listed {
    const INDEX: usize;
}

/// Whether a backend found a listener, and the words for it in `status()`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Connection {
    pub(super) is_on: bool,
    pub(super) reason: &'static str,
}

impl Connection {
    pub(crate) fn on(reason: Arguments<'_>) -> Self {
        Self { is_on: true, ..Self::off(reason) }
    }

    pub(crate) fn off(reason: Arguments<'_>) -> Self {
        Self { is_on: false, reason: memory::keep_formatted(reason) }
    }

    /// Off although the user asked for it, which is worth a warning.
    pub(crate) fn failed(reason: Arguments<'_>) -> Self {
        sys::warn(reason);
        Self::off(reason)
    }
}

/// One cached word per built-in backend, on each site, domain and category.
#[derive(Debug)]
pub(crate) struct Handles([Handle; BUILTINS.len()]);

impl Handles {
    pub(super) const fn new() -> Self {
        Self([const { Handle::new() }; BUILTINS.len()])
    }

    #[inline(always)]
    pub(crate) fn of<B: Listed>(&self) -> &Handle {
        &self.0[B::INDEX]
    }
}
