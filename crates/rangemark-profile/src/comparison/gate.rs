//! Decides whether the later run is too slow, or whether that cannot be told.

use std::cmp::Reverse;
use std::fmt;

use super::changes::{Changes, Presence, growth};
use crate::judge::Gap;
use crate::model::Profile;

/// How much slower the later run may be. Both are shares: 0.1 is a tenth.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// The most that a row may grow by. With `None`, no growth is a failure.
    pub fail_above: Option<f64>,
    /// Growth by less of the whole run than this does not matter.
    pub ignore_below: f64,
}

/// The answer of a [`Gate`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// No row grew by more than the tolerance.
    Passed,
    /// Some did.
    Failed,
    /// The traces do not tell.
    CannotTell,
}

/// The verdict on two runs.
#[derive(Debug)]
pub struct Gate {
    /// Its answer.
    pub outcome: Outcome,
    /// Why it cannot tell.
    pub doubts: Vec<Doubt>,
    /// The rows that are past the tolerance, those that grew most first.
    pub failures: Vec<Failure>,
    /// Less growth on the host than this does not matter.
    pub floor: u64,
}

/// A row that grew too much.
#[derive(Debug)]
pub struct Failure {
    /// Its index in the [`Changes`].
    pub row: usize,
    /// Whether it is its time on a GPU that grew.
    pub is_on_gpu: bool,
    /// That time, before and after.
    pub times: [u64; 2],
}

/// One of the two runs. It displays as its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    /// The earlier.
    Before,
    /// The later.
    After,
}

impl Side {
    /// In the order of every pair in this module.
    pub const BOTH: [Self; 2] = [Self::Before, Self::After];
}

/// A reason why two runs cannot be compared. It displays as a sentence or two.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Doubt {
    /// Part of a run is missing from its traces.
    Incomplete(Side, Gap),
    /// A signal or a time limit ended a run.
    Killed(Side),
    /// A range that ended in one run is unfinished in the other.
    Unfinished,
    /// The runs have no call path in common.
    NothingInCommon,
}

impl Gate {
    /// Judges the `changes` between two `profiles`.
    pub fn new(changes: &Changes, profiles: [&Profile; 2], tolerance: Tolerance) -> Self {
        // What ranks do between their ranges is mostly their computation.
        let has_ranks = profiles.iter().all(|profile| profile.rank_times().next().is_some());
        let is_judged = |row: &usize| *row != Changes::NO_RANGE || has_ranks;
        let roots = [Changes::NESTED, Changes::OVERLAPPING, Changes::NO_RANGE]
            .into_iter()
            .filter(is_judged);
        let [host, gpu] = roots.clone().fold([0.0; 2], |[host, gpu], row| {
            [host + changes[row].time()[0] as f64, gpu + changes[row].gpu()[0] as f64]
        });
        // Many threads that sit idle in a range must not make all else look small.
        let host = host.min(profiles[0].sum(|process| process.time.wall) as f64);
        let share = tolerance
            .ignore_below
            .min(tolerance.fail_above.filter(|&bound| bound > 0.0).unwrap_or(1.0));
        let [floor, gpu_floor] = [host, gpu].map(|whole| (whole * share) as u64);

        let mut failures = Vec::new();
        for row in roots.chain(changes.paths()) {
            let both = [(false, changes[row].time(), floor), (true, changes[row].gpu(), gpu_floor)];
            for (is_on_gpu, times, floor) in both {
                let is_past =
                    growth(times).zip(tolerance.fail_above).is_some_and(|(by, bound)| by > bound);
                if is_past && times[1] - times[0] >= floor {
                    failures.push(Failure { row, is_on_gpu, times });
                }
            }
        }
        failures.sort_by_key(|failure| Reverse(failure.times[1] - failure.times[0]));

        let mut doubts = Vec::new();
        for (side, profile) in Side::BOTH.into_iter().zip(profiles) {
            doubts.extend(profile.gaps().into_iter().map(|gap| Doubt::Incomplete(side, gap)));
        }
        if tolerance.fail_above.is_some() {
            doubts.extend(reasons_not_to_judge(changes, profiles, floor));
        }
        let outcome = match (&doubts[..], &failures[..]) {
            ([], []) => Outcome::Passed,
            ([], _) => Outcome::Failed,
            _ => Outcome::CannotTell,
        };
        if outcome == Outcome::CannotTell {
            failures.clear();
        }
        Self { outcome, doubts, failures, floor }
    }

    /// Whether a change on the host is large enough to be pointed out.
    pub fn matters(&self, [before, after]: [u64; 2]) -> bool {
        before.abs_diff(after) >= self.floor.max(1)
    }
}

/// A run that stopped early, or did something else, may well be quicker.
fn reasons_not_to_judge(changes: &Changes, profiles: [&Profile; 2], floor: u64) -> Vec<Doubt> {
    let mut reasons = Vec::new();
    for (side, profile) in Side::BOTH.into_iter().zip(profiles) {
        if profile.processes.iter().any(|process| process.ending.was_killed) {
            reasons.push(Doubt::Killed(side));
        }
    }
    let rows = || changes.paths().map(|row| &changes[row]);
    let large = rows().filter(|row| row.time().iter().any(|&total| total >= floor));
    if large.map(|row| row.both(|times| times.unfinished)).any(|[before, after]| before != after) {
        reasons.push(Doubt::Unfinished);
    }
    if rows().all(|row| row.presence() != Presence::Both) {
        reasons.push(Doubt::NothingInCommon);
    }
    reasons
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Incomplete(side, gap) => write!(f, "{side} is incomplete. {gap}"),
            Self::Killed(side) => write!(f, "{side} was ended by a signal or a time limit."),
            Self::Unfinished => {
                f.write_str("A range that ended in one run is unfinished in the other.")
            }
            Self::NothingInCommon => f.write_str("The runs have no call path in common."),
        }
    }
}
