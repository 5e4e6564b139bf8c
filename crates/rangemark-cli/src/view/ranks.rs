//! The data of the picture of ranks by time.

use std::collections::BTreeSet;

use rangemark_profile::Profile;
use serde::Serialize;

use crate::text::duration;

/// Of more ranks than this, one stands for each group of neighbours.
const MOST_RANKS: usize = 2048;
/// A part of a slice is one digit in this base.
const BASE: u32 = 36;

#[derive(Debug, Serialize)]
pub(crate) struct Ranks {
    /// How many the job has.
    count: usize,
    /// How long a slice is.
    slice: u64,
    rows: Vec<Rank>,
    /// The ranks that findings name.
    named: BTreeSet<u32>,
}

#[derive(Debug, Serialize)]
struct Rank {
    number: u32,
    /// Three digits for each slice: its parts in computing, in waiting and in transfer.
    parts: String,
    /// The time in which it computes, by which one is chosen to stand for several.
    computing: f32,
    /// Its figures for the whole run.
    text: String,
}

impl Ranks {
    pub(super) fn new(profile: &Profile) -> Option<Self> {
        let strips = &profile.waits.as_ref()?.strips;
        let named = BTreeSet::from_iter(profile.findings().into_iter().filter_map(|it| it.rank));
        let digit = |time: f32| {
            let steps = (time / strips.slice as f32 * (BASE - 1) as f32).round() as u32;
            char::from_digit(steps.min(BASE - 1), BASE)
        };
        let parts =
            |&[running, waiting, rest]: &[f32; 3]| [running - waiting - rest, waiting, rest];
        let all = profile.rank_times().zip(&strips.ranks).map(|((number, process), slices)| {
            let figures = [
                ("outside MPI", process.is_mpi_rank().then(|| process.time.outside())),
                ("waiting", process.time.waiting),
                ("transfer", process.time.transfer()),
            ];
            let figures = figures.map(|(what, time)| Some(format!("{what} {}", duration(time?))));
            Rank {
                number,
                parts: slices.iter().flat_map(parts).filter_map(digit).collect(),
                computing: slices.iter().map(|slice| parts(slice)[0]).sum(),
                text: Vec::from_iter(figures.into_iter().flatten()).join(", "),
            }
        });
        let (count, mut all) = (strips.ranks.len(), all);
        let standing = |rank: &Rank| (named.contains(&rank.number), rank.computing as u64);
        let group = || all.by_ref().take(count.div_ceil(MOST_RANKS)).max_by_key(standing);
        let rows = Vec::from_iter(std::iter::from_fn(group));
        (!rows.is_empty()).then_some(Self { count, slice: strips.slice, rows, named })
    }
}
