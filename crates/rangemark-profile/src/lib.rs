//! Reads the traces of [rangemark](https://docs.rs/rangemark)'s recorder, and says where the time
//! went. This is all of the `rangemark` command that works anything out. It prints nothing.
//!
//! ```no_run
//! use rangemark_profile::{Profile, Query, Trace};
//!
//! let mut trace = Trace::open(&["app.pftrace"])?;
//! let profile = Profile::read(&mut trace, &Query::default())?;
//! for row in profile.rows() {
//!     println!("{}: {} calls in {} ns", row.path.join(" > "), row.times.count, row.times.total);
//! }
//! for caveat in profile.caveats() {
//!     println!("{caveat}");
//! }
//! for finding in profile.findings() {
//!     println!("{finding}");
//! }
//! # anyhow::Ok(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | open files, directories or standard input | [`Trace`] |
//! | choose a stretch of the run, one range, or each thread apart | [`Query`] |
//! | go through the call paths | [`Profile::rows`], or [`Profile::tree`] to walk them yourself |
//! | find the range that repeats, and its parts | [`Profile::steps`], [`Profile::typical_step`] |
//! | learn what bounds the run | [`Profile::findings`] |
//! | learn which rank the others wait for | [`Profile::waits`], [`Profile::efficiency`] |
//! | learn whether the figures are complete | [`Profile::gaps`], [`Profile::caveats`] |
//! | draw the run over time, or list each row's slowest calls | [`lanes`], [`Profile::step_times`] |
//! | compare two runs | [`comparison`] |
//! | join traces into one | [`Trace::write`] |
//! | record a window of processes on standby | [`Capture`] |
//! | follow the progress, and hear of bad files | [`Observer`] |
//!
//! Times are in nanoseconds, and a *system time* counts them from 1970. Memory is bounded however
//! long a trace is: see [`MOST_NAMES`]. Errors are messages for people, which name the file and the
//! cause.
//!
//! Names are the profiled program's own text, also inside this crate's sentences. Escape them for
//! wherever you show them.

mod capture;
mod clocks;
pub mod comparison;
mod judge;
mod kernel_names;
pub mod lanes;
mod merge;
mod model;
mod observer;
mod os;
mod read;
mod recent;
mod small;
mod statistics;
pub mod text;
mod trace;
mod waits;

pub use rangemark_format::{Loss, Role, keys};

pub use self::capture::Capture;
pub use self::judge::{
    Caveat, Efficiency, Finding, FindingKind, Gap, OpenUntil, Pace, ShortTimeline, StepTime,
};
pub use self::model::{
    Device, Durations, Ending, FieldSum, Fold, Gpu, GpuUse, Group, Grouping, Idle, Label, Labels,
    Location, MOST_LEVELS, MOST_NAMES, MOST_PATHS, Node, NodeId, Pair, PerRank, Polls,
    ProcessSummary, Profile, Query, RankSet, RankTime, Row, Single, Spread, StepPart, Steps,
    Strips, ThreadSummary, Threads, Timeline, Times, Tree, TypicalStep, Values, WaitCause, Waits,
    Whole, WorkSum, Works,
};
pub use self::observer::{Observer, Task, Warning};
pub use self::trace::{Cause, Content, RunEnd, Survivor, Trace, Worker, is_name_of_trace};
