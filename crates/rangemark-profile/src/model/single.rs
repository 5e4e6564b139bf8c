//! One range, with all that the trace says about it.

use std::fmt;

use serde_json::Value;

use super::FieldSum;

/// One call.
#[derive(Debug, Default)]
pub struct Single {
    /// As the program gave it, with its numbers.
    pub name: String,
    /// Empty for the default domain.
    pub domain: String,
    /// The names from the outermost range down to this one.
    pub path: Vec<String>,
    /// When it began, counted from the start of the run.
    pub start: u64,
    /// How long it lasted.
    pub duration: u64,
    /// Whether it never ended.
    pub is_unfinished: bool,
    /// Whether it reaches out of the chosen stretch of the run, so that only a part is counted.
    pub is_cut: bool,
    /// For an async call, the time inside its polls.
    pub busy: Option<u64>,
    /// The name and the duration of its slowest child.
    pub slowest_child: Option<(String, u64)>,
    /// Where it is in the source.
    pub location: Option<Location>,
    /// The number that it was given.
    pub payload: Option<Value>,
    /// Its fields, with the latest value of each.
    pub fields: Vec<(String, Value)>,
    /// An index into [`Profile::processes`](super::Profile::processes).
    pub process: usize,
    /// The system's id for its thread.
    pub tid: u32,
    /// The name of its thread.
    pub thread_name: String,
    /// An index into the threads of its process, while that is being read.
    pub(crate) thread: usize,
    /// Its values of the fields that the query adds up.
    pub(crate) sums: Vec<Option<FieldSum>>,
}

/// Where in the source an annotation is. It displays as `src/main.rs:12`.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// The file, as the compiler named it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
