//! The layout of the totals: the count and times of each call path, updated in place.
//!
//! A block has a protobuf header of four bytes, four unused bytes, the time at which its recording
//! began, and then nodes until one whose first word is zero. A node is [`WORDS`] little-endian
//! words, then its name and its domain, padded to a word.

use crate::kinds::{Role, numbered};

/// The words of a block before its first node.
pub const BLOCK_HEAD: usize = 2;

/// The word that holds the [`Head`].
pub const HEAD: usize = 0;
/// A hash of the path, which is the same on every thread. It equals [`PARENT`] for a range directly inside another of its name.
pub const ID: usize = 1;
/// The id of the path that this one is directly under.
pub const PARENT: usize = 2;
/// How many began.
pub const BEGUN: usize = 3;
/// How many ended.
pub const FINISHED: usize = 4;
/// The sum of the durations, or of a counter's values as a float.
pub const SUM: usize = 5;
/// The least of them. A thread has the time of its first event here.
pub const MIN: usize = 6;
/// The greatest of them.
pub const MAX: usize = 7;
/// The time of the latest event.
pub const LAST: usize = 8;
/// The sum of the starts of the open start/end ranges or async calls, a counter's latest value, or
/// the path that was open at a graph node's capture.
pub const EXTRA: usize = 9;
/// One more than the sum of the ranges' amounts, or zero if none had one. An amount is a range's
/// field `bytes`, or else its payload, or else the `bytes` of its marks. Async calls count
/// their drops here, and a graph's node has the path that was open as its capture began.
pub const AMOUNT: usize = 10;
/// The thread's id in the low half, which is zero where threads share their nodes. The high half is
/// the [origin](crate::calls::ASYNC) of polls and async calls, or the thread that launched
/// inferred work.
pub const OWNER: usize = 11;
/// How many words a node has before its texts.
pub const WORDS: usize = 12;

/// The [`PARENT`] of a GPU's work whose launch is not known.
pub const UNKNOWN_LAUNCH: u64 = 0x100;
/// The [`PARENT`] of work that a thread in no range launched, while several others were in one.
pub const AMBIGUOUS_LAUNCH: u64 = 0x200;
/// The [`PARENT`] of what is in no range.
pub const ROOT: u64 = 0x400;

/// What the node with [`Naming::Other`] is called.
pub const OTHER_NAMES: &str = "(other names)";
/// Ranges that are nested deeper than this share one node, and one row of a report.
pub const MOST_LEVELS: usize = 64;
/// What that node is called.
pub const DEEPER_RANGES: &str = "(deeper ranges)";

numbered! {
    /// What a node counts.
    Kind {
        /// Nothing: it says when a thread began.
        Thread = 1,
        /// Pushed ranges.
        Range = 2,
        /// Start/end ranges that nest among those of their domain.
        Stacked = 3,
        /// Other start/end ranges.
        Interval = 4,
        /// Marks.
        Mark = 5,
        /// A counter's values.
        Counter = 6,
        /// What a GPU did for the launches inside the parent.
        DeviceWork = 7,
        /// The same, for launches whose owner was inferred.
        InferredWork = 8,
        /// Nothing: the work under it is that of graph nodes, which its parent replayed.
        Captured = 9,
        /// Pushed ranges that may be the polls of async calls.
        Poll = 10,
        /// The async calls of the polls that have the same path and origin.
        Call = 11,
        /// Nothing: its parent has children that were not on its stack.
        Entered = 12,
        /// A page of the histogram of the durations of another node, which has the same path and owner
        /// and whose kind is in [`EXTRA`]. In place of a name it has [`BUCKETS`] counts, and in
        /// [`AMOUNT`] its number.
        Histogram = 13,
        /// That other node's slowest call. [`MAX`] and [`LAST`] have its duration and its start. In
        /// place of a name it has an event with the call's name and fields, which is [`SUM`] bytes long.
        Slowest = 14,
        /// Some of that other node's calls. In place of a name, each has three words: its number from
        /// 1, its end, and the sum of the durations so far.
        Series = 15,
    }
}

numbered! {
    /// How far a node's name is that of its events.
    Naming {
        /// It is theirs.
        Exact = 0,
        /// It stands for several, with `#` for each number.
        Folded = 1,
        /// The node is for all names that found no room.
        Other = 2,
    }
}

/// A range of one thread gets its histogram at the call after this many. Their least, most and sum tell all.
pub const FEW_CALLS: u64 = 3;

/// How many buckets a page of a histogram has. Each spans 1/64 of its lower bound, so its middle is
/// within 1% of all that it holds.
pub const BUCKETS: usize = 64;

/// The page that counts a duration, and the bucket there.
#[inline]
pub fn bucket(ns: u64) -> (usize, usize) {
    let page = (ns | 32).ilog2() - 5;
    (page as usize, (ns >> page.saturating_sub(1)) as usize % BUCKETS)
}

/// The durations that a bucket counts.
#[inline]
pub fn durations((page, bucket): (usize, usize)) -> core::ops::RangeInclusive<u64> {
    let shift = page.saturating_sub(1).min(57);
    let first = ((bucket + if page > 0 { BUCKETS } else { 0 }) as u64) << shift;
    first..=first + ((1 << shift) - 1)
}

/// The first word of a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    /// In byte 0.
    pub kind: Kind,
    /// In byte 1.
    pub naming: Naming,
    /// The bytes of the name, in bytes 2 and 3.
    pub name_len: u16,
    /// The bytes of the domain, in bytes 4 and 5.
    pub domain_len: u16,
    /// In byte 6, where zero is none.
    pub role: Option<Role>,
    /// In byte 7: one of these stacked ranges has crossed a range of another stack.
    pub has_crossed: bool,
}

impl Head {
    /// The word.
    pub fn pack(self) -> u64 {
        let lengths = (u64::from(self.name_len) << 16) | (u64::from(self.domain_len) << 32);
        let role = self.role.map_or(0, |role| role as u64);
        let flags = (role << 48) | (u64::from(self.has_crossed) << 56);
        self.kind as u64 | ((self.naming as u64) << 8) | lengths | flags
    }

    /// Gives `None` for a word that no recorder wrote.
    pub fn unpack(word: u64) -> Option<Self> {
        Some(Self {
            kind: Kind::from_number(word & 0xff)?,
            naming: Naming::from_number((word >> 8) & 0xff)?,
            name_len: (word >> 16) as u16,
            domain_len: (word >> 32) as u16,
            role: Role::from_number((word >> 48) & 0xff),
            has_crossed: word >> 56 != 0,
        })
    }

    /// The words that the node's texts take.
    pub fn text_words(self) -> usize {
        (usize::from(self.name_len) + usize::from(self.domain_len)).div_ceil(8)
    }
}
