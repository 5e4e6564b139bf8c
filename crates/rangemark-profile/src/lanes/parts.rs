//! What the picture of a run is made of. Times count from the start of the run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::model::{Location, NodeId, Single};

/// A run over time, and the slowest calls of each row of its profile.
#[derive(Debug, Default)]
pub struct Lanes {
    /// By process, with those that findings name among the first. It is empty if the traces have only totals.
    pub lanes: Vec<Lane>,
    /// The first has all that the query asks for and the timeline has. The others are short, and so have more detail.
    pub stretches: Vec<Stretch>,
    /// The calls of each row that the timeline has.
    pub rows: BTreeMap<NodeId, RowCalls>,
    /// How many processes have no lanes, since there are too many.
    pub omitted_processes: usize,
    /// How many calls, marks and samples of the others lack a lane or a level, for the same reason.
    pub omitted_calls: u64,
}

/// What one thread, stream or counter did.
#[derive(Clone, Debug)]
pub struct Lane {
    /// An index into [`Profile::processes`](crate::Profile::processes).
    pub process: usize,
    /// What is on it.
    pub kind: LaneKind,
}

/// What is on a [`Lane`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LaneKind {
    /// A thread's ranges and polls, each on the level below the one around it; or its marks.
    Thread {
        /// The system's id for it.
        tid: u32,
        /// Its name, which may be empty.
        name: String,
        /// Whether these are its marks.
        has_marks: bool,
        /// The domain of these ranges, if that has a stack of its own.
        domain: Option<String>,
    },
    /// Async calls, from their first polls to their ends, each on the first level that is free.
    Async,
    /// Start/end ranges, likewise.
    StartEnd,
    /// The kernels and copies of one stream.
    Stream {
        /// The number of its GPU.
        device: u32,
        /// Its own number.
        number: u32,
    },
    /// The samples of the counter with this name.
    Counter(String),
}

/// What the lanes hold in some part of the run.
#[derive(Debug)]
pub struct Stretch {
    /// That part. Slices may reach out of it.
    pub span: Range<u64>,
    /// Why it was chosen.
    pub focus: Focus,
    /// Calls shorter than this may have been joined. At zero, each has a slice.
    pub grain: u64,
    /// In the order of their lanes and levels.
    pub tracks: Vec<Track>,
}

/// Why a [`Stretch`] was chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Focus {
    /// It is all that the query asks for.
    Whole,
    /// It has the step with this number, which takes about the median time.
    TypicalStep(u64),
    /// It has the step with this number, which is one of the slowest.
    SlowStep(u64),
    /// The run has no steps, and this is one of the slowest calls of its largest repeated row.
    SlowCall(NodeId),
    /// The run has no steps, and this is its middle.
    Middle,
}

/// One level of a lane.
#[derive(Debug)]
pub struct Track {
    /// An index into [`Lanes::lanes`].
    pub lane: usize,
    /// From 0, at the top.
    pub level: usize,
    /// In the order of time.
    pub slices: Vec<Slice>,
}

/// One call, mark or sample, or several that were joined.
#[derive(Clone, Debug)]
pub struct Slice {
    /// When it began.
    pub start: u64,
    /// When it ended.
    pub end: u64,
    /// That of its row. Joined calls have the name that took most of their time, if one did.
    pub name: Arc<str>,
    /// How many it stands for.
    pub count: u64,
    /// The sum of their durations.
    pub busy: u64,
    /// What it is.
    pub shape: Shape,
    /// What else is known of a single one.
    pub note: Option<Box<Note>>,
    /// How much more time its name has than all others in it.
    pub(super) lead: u64,
}

/// What a [`Slice`] is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A call, a mark or some work of a GPU.
    Plain,
    /// One poll of an async call.
    Poll,
    /// A call that never ended.
    Unfinished,
    /// Samples of a counter: the least, the greatest and the last.
    Values([f64; 3]),
}

/// What sets one call apart from the others of its row.
#[derive(Clone, Debug, Default)]
pub struct Note {
    /// Its own name, if its row has `#` for a number.
    pub name: Option<String>,
    /// Its payload and its first fields, with the latest value of each. Long texts are cut.
    pub fields: Vec<(String, Value)>,
}

/// What the timeline adds to a row.
#[derive(Debug, Default)]
pub struct RowCalls {
    /// Its three slowest calls, slowest first. They have no path and no slowest child.
    pub slowest: Vec<Single>,
    /// The first few places in the source that it has calls from.
    pub locations: Vec<Location>,
}

impl Slice {
    pub(super) fn new(span: Range<u64>, name: Arc<str>, shape: Shape) -> Self {
        let (start, end) = (span.start, span.end.max(span.start));
        let busy = end - start;
        Self { start, end, name, count: 1, busy, shape, note: None, lead: busy }
    }
}
