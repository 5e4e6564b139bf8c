//! Why events are missing from a trace.

use std::fmt;

use rangemark_format::Loss;

/// Why a recorder dropped events. It displays as a phrase, such as "no memory left".
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    /// The kind of cause.
    pub loss: Loss,
    /// More exact words for it, such as the system's message for a write that failed.
    pub detail: Option<String>,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.detail {
            Some(detail) => f.write_str(detail),
            None => self.loss.fmt(f),
        }
    }
}
