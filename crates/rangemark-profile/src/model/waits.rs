//! What the ranks of a job wait for.

use std::ops::Range;

use super::RankSet;

/// Who waits for whom. The causes are those in the steady steps, where there are any.
#[derive(Debug, Default)]
pub struct Waits {
    /// The largest first, up to a hundred. It is empty if the traces do not tell.
    pub causes: Vec<WaitCause>,
    /// When each rank waited.
    pub strips: Strips,
    /// Why the traces do not tell.
    pub(crate) obstacle: Option<Obstacle>,
    /// Whether messages and collectives were matched. Otherwise it is inferred where the ranks meet.
    pub(crate) is_matched: bool,
    /// The means over the ranks: their time, their waiting, and each call's time beyond that, longest first.
    pub(crate) time: u64,
    pub(crate) waiting: u64,
    pub(crate) calls: Vec<(String, u64)>,
    pub(crate) diagnosis: Option<Diagnosis>,
    /// Where the ranks were that never left MPI.
    pub(crate) stands: Vec<Stand>,
}

/// What one rank was running while others waited for it, or for a rank that waited for it.
#[derive(Clone, Debug)]
pub struct WaitCause {
    /// That rank.
    pub rank: u32,
    /// Its innermost range. It is `None` outside any.
    pub name: Option<String>,
    /// For time outside any range: the call after which most of it came.
    pub after: Option<String>,
    /// And the call before which it came.
    pub before: Option<String>,
    /// The waiting that it caused, added up over the ranks.
    pub caused: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// A rank is missing, incomplete or still running.
    NotWhole,
    ShortTimeline,
    Clocks,
    /// Too many messages lack their sends.
    Unmatched,
}

/// The main cause of waiting.
#[derive(Debug)]
pub(crate) struct Diagnosis {
    /// On the rank that has most of it.
    pub(crate) cause: WaitCause,
    /// The mean waiting of a rank that it causes, on whatever rank.
    pub(crate) caused: u64,
    pub(crate) pattern: Pattern,
    /// How much sooner the job would end without it, at most.
    pub(crate) gain: u64,
}

#[derive(Debug)]
pub(crate) enum Pattern {
    /// These ranks take longer. The first takes its `own` time, where the `others` take this.
    Always { ranks: RankSet, own: u64, others: u64 },
    /// Now one rank takes longer, and now another.
    InTurn,
    /// One rank took longer once.
    Stall { start: u64, length: u64 },
    /// No rank takes longer, but each can begin only when another has ended.
    Series,
}

/// Where a rank was as its trace ends.
#[derive(Debug, Default)]
pub(crate) struct Stand {
    pub(crate) rank: u32,
    /// The MPI call that it was in, or else its innermost range.
    pub(crate) call: Option<String>,
    pub(crate) range: Option<String>,
    /// The ranks and the tag that the call asks for, or the communicator of a collective.
    pub(crate) peers: RankSet,
    pub(crate) tag: Option<u64>,
    pub(crate) comm: Option<u64>,
    /// How long it had been there.
    pub(crate) length: u64,
}

/// For each rank, how each of some equal slices of the run was spent.
#[derive(Debug, Default)]
pub struct Strips {
    /// How long a slice is. The first begins with the run.
    pub slice: u64,
    /// By rank and slice: the time in which the rank was running at all, the part of that in waiting, and
    /// the part in the rest of its calls. A rank that is starting or ending MPI is not running.
    pub ranks: Vec<Vec<[f32; 3]>>,
}

impl Strips {
    const SLICES: u64 = 240;

    /// For ranks that ran for these `spans` of the run.
    pub(crate) fn new(spans: impl Iterator<Item = Range<u64>> + Clone) -> Self {
        let slice = spans.clone().map(|span| span.end).max().unwrap_or(0) / Self::SLICES + 1;
        let mut strips = Self { slice, ranks: Vec::new() };
        for (rank, span) in spans.enumerate() {
            strips.ranks.push(vec![[0.0; 3]; Self::SLICES as usize]);
            strips.fill(rank, (0, 1.0), span);
        }
        strips
    }

    /// Takes in a call that waited from its `start` until it was `released`. One that starts or ends
    /// MPI `is_set_up`, and the rest of it is no transfer.
    pub(crate) fn add(&mut self, rank: usize, [start, released, end]: [u64; 3], is_set_up: bool) {
        self.fill(rank, (1, 1.0), start..released);
        self.fill(rank, if is_set_up { (0, -1.0) } else { (2, 1.0) }, released..end);
    }

    fn fill(
        &mut self,
        rank: usize,
        (part, sign): (usize, f32),
        Range { mut start, end }: Range<u64>,
    ) {
        while let Some(slice) =
            self.ranks[rank].get_mut((start / self.slice) as usize).filter(|_| start < end)
        {
            let until = end.min((start / self.slice + 1).saturating_mul(self.slice));
            slice[part] += sign * (until - std::mem::replace(&mut start, until)) as f32;
        }
    }
}
