//! The sizes in which the trace file gives out room, and why it may have none.

use std::{fmt, io};

use rangemark_format::Loss;
use rangemark_os::process;

/// Every region starts and ends on a multiple of this, so threads share no cache line.
pub(crate) const ALIGNMENT: usize = 64;

/// A thread keeps its chunk mapped, and with one should take no more than 1 MiB of address space.
pub(crate) const LARGEST_CHUNK: usize = 512 << 10;

/// Why the file cannot take more.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) loss: Loss,
    /// What the system said, if it refused a call.
    pub(crate) error: Option<io::Error>,
}

impl From<Loss> for Failure {
    fn from(loss: Loss) -> Self {
        Self { loss, error: None }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self { loss: Loss::WriteFailed, error: Some(error) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.error {
            Some(error) => write!(f, "{}", process::explain(error)),
            None => self.loss.fmt(f),
        }
    }
}
