//! A run over time, small enough to draw: its threads, async calls, GPU streams and counters.
//!
//! [`Lanes::read`] goes through a trace once more, after its [`Profile`](crate::Profile) is known. Memory and
//! the result are bounded however long the trace is: short calls that lie close together are joined, as
//! far as it takes. A few stretches of the run are kept a second time, in more detail.

mod canvas;
mod parts;
mod plan;
mod rows;
mod stretch;
mod walk;

pub use self::parts::{Focus, Lane, LaneKind, Lanes, Note, RowCalls, Shape, Slice, Stretch, Track};
