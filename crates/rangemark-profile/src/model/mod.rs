//! What a profile is made of. Its memory follows the number of call paths, and that has a limit.

mod device;
mod labels;
mod limits;
mod moves;
pub(crate) mod numbers;
mod process;
mod profile;
mod query;
mod ranks;
mod row;
mod single;
pub(crate) mod stats;
mod timeline;
mod tree;
mod wall;

pub use self::device::{Device, GpuUse, Idle};
pub(crate) use self::labels::Meaning;
pub use self::labels::{Label, Labels, MOST_NAMES};
pub(crate) use self::moves::Moves;
pub(crate) use self::process::span_of;
pub use self::process::{Ending, ProcessSummary, ThreadSummary};
pub use self::profile::{Group, Profile};
pub use self::query::{Fold, Grouping, Query};
pub(crate) use self::ranks::Share;
pub use self::ranks::{Pair, PerRank, RankSet, RankTime, Spread};
pub use self::row::Row;
pub use self::single::{Location, Single};
pub use self::stats::{Durations, Gpu, Polls, Threads, Times, Values, WorkSum, Works};
pub use self::timeline::Timeline;
pub use self::tree::{MOST_LEVELS, MOST_PATHS, Node, NodeId, Tree};
pub(crate) use self::wall::Wall;
