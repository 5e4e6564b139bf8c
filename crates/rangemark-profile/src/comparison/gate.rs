//! Decides whether the later runs are too slow, or whether that cannot be told.

use std::cmp::Reverse;
use std::fmt;

use super::changes::{Changes, Presence};
use super::growth::Sides;
use super::run::Run;
use super::verdict::{Judge, Measure, Verdict};
use crate::judge::Gap;
use crate::model::Profile;
use crate::statistics::median;
use crate::text::quoted_name;

/// With this many times as many threads, a program's calls are no longer alike.
const OTHER_THREADS: f64 = 1.25;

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

/// The verdict on the runs from before and after a change.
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
    /// Which of its times grew.
    pub measure: Measure,
    /// That time, before and after. Of several runs, it is the median.
    pub times: [u64; 2],
}

/// The runs from before, or those from after. It displays as its name.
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
    /// The time of the range with this name is too unsteady for the bound.
    Noise {
        /// The range's name.
        name: String,
        /// Which of its times is unsteady.
        measure: Measure,
        /// How much that grew: 0.1 is a tenth.
        growth: f64,
        /// How much it could have, with no change to the program.
        noise: f64,
    },
}

impl Gate {
    /// The run of each side that stands for it in a table: the one whose length is the median.
    ///
    /// # Panics
    ///
    /// If a side has no run.
    pub fn typical_runs(sides: [&[Profile]; 2]) -> [&Profile; 2] {
        sides.map(|runs| {
            let mut runs = Vec::from_iter(runs);
            runs.sort_by_key(|run| run.wall_time());
            runs[(runs.len() - 1) / 2]
        })
    }

    /// Judges the runs of two `sides`. The `changes` are those between their
    /// [typical runs](Self::typical_runs).
    pub fn new(changes: &Changes, sides: [&[Profile]; 2], tolerance: Tolerance) -> Self {
        // What ranks do between their ranges is mostly their computation.
        let has_ranks =
            sides.iter().copied().flatten().all(|profile| profile.rank_times().next().is_some());
        let roots = [Changes::NESTED, Changes::OVERLAPPING, Changes::NO_RANGE];
        let roots = roots.into_iter().filter(|&row| row != Changes::NO_RANGE || has_ranks);
        let [host, gpu] = roots.clone().fold([0.0; 2], |[host, gpu], row| {
            [host + changes[row].time()[0] as f64, gpu + changes[row].gpu()[0] as f64]
        });
        // Many threads that sit idle in a range must not make all else look small.
        let host = host.min(Self::typical_runs(sides)[0].sum(|process| process.time.wall) as f64);
        let share =
            tolerance.ignore_below.min(tolerance.fail_above.filter(|&it| it > 0.0).unwrap_or(1.0));
        let floors = [host, gpu].map(|whole| (whole * share).floor());
        let mut gate = Self {
            outcome: Outcome::Passed,
            doubts: Vec::new(),
            failures: Vec::new(),
            floor: floors[0] as u64,
        };

        for (side, runs) in Side::BOTH.into_iter().zip(sides) {
            gate.doubts.extend(
                runs.iter().flat_map(Profile::gaps).map(|gap| Doubt::Incomplete(side, gap)),
            );
        }
        if let Some(bound) = tolerance.fail_above {
            gate.doubts.extend(reasons_not_to_judge(changes, sides, gate.floor));
            if gate.doubts.is_empty() {
                let runs = sides.map(|side| Vec::from_iter(side.iter().map(Run::new)));
                let whole =
                    Sides(runs.each_ref().map(|side| side.iter().map(|run| run.whole).collect()));
                let is_held_up = is_held_up(&runs, bound / 2.0);
                let is_reshaped = is_reshaped(&runs);
                let judge = Judge { bound, floors, whole, is_reshaped, is_held_up };
                gate.judge_rows(roots.chain(changes.paths()), changes, &runs, &judge);
            }
        }
        gate.doubts.dedup();
        gate.outcome = match (&gate.doubts[..], &gate.failures[..]) {
            ([], []) => Outcome::Passed,
            ([], _) => Outcome::Failed,
            _ => Outcome::CannotTell,
        };
        gate
    }

    fn judge_rows(
        &mut self,
        rows: impl Iterator<Item = usize>,
        changes: &Changes,
        runs: &[Vec<Run>; 2],
        judge: &Judge,
    ) {
        let (mut unclear, mut failures) = (None, Vec::new());
        for row in rows.filter(|&row| changes[row].presence() == Presence::Both) {
            let figures = |run| Run::row(run, changes[row].key);
            let sides = Sides(runs.each_ref().map(|side| side.iter().map(figures).collect()));
            for verdict in [judge.on_host(&sides), judge.on_gpu(&sides)].into_iter().flatten() {
                match verdict {
                    Verdict::Slower(measure, growth) => {
                        let times = growth.values.map(|time| time.round() as u64);
                        failures.push((changes[row].size(), Failure { row, measure, times }));
                    }
                    Verdict::Unclear(measure, growth) => {
                        unclear = Some((changes[row].name, measure, growth));
                    }
                }
            }
        }
        failures.sort_by_key(|&(size, _)| Reverse(size));
        self.failures.extend(failures.into_iter().map(|(_, failure)| failure));
        // A row that is plainly slower fails the gate, however noisy another is.
        if let Some((name, measure, growth)) = unclear.filter(|_| self.failures.is_empty()) {
            self.doubts.push(Doubt::Noise {
                name: name.into(),
                measure,
                growth: growth.by,
                noise: growth.noise,
            });
        }
    }

    /// Whether a change on the host is large enough to be pointed out.
    pub fn matters(&self, [before, after]: [u64; 2]) -> bool {
        before.abs_diff(after) >= self.floor.max(1)
    }
}

/// Whether a busy machine may be why the later runs have more stalls, by over the `margin`, in all their
/// large rows. Among several runs it is not, if each later one has that many more than each earlier one.
fn is_held_up(runs: &[Vec<Run>; 2], margin: f64) -> bool {
    let is_apart =
        |after: &Run| runs[0].iter().all(|before| after.held_up > before.held_up + margin);
    let [before, after] =
        runs.each_ref().map(|side| median(side.iter().map(|run| run.held_up)).unwrap_or(0.0));
    match &runs[1][..] {
        [only] => is_apart(only),
        several => after > before + margin && !several.iter().all(is_apart),
    }
}

/// Whether the two sides ran with different numbers of ranks, or of threads.
fn is_reshaped(runs: &[Vec<Run>; 2]) -> bool {
    let threads = runs
        .each_ref()
        .map(|side| median(side.iter().map(|run| run.threads as f64)).unwrap_or(0.0));
    runs[0][0].ranks != runs[1][0].ranks
        || threads[0].max(threads[1]) >= OTHER_THREADS * threads[0].min(threads[1]).max(1.0)
}

/// A run that stopped early, or did something else, may well be quicker.
fn reasons_not_to_judge(changes: &Changes, sides: [&[Profile]; 2], floor: u64) -> Vec<Doubt> {
    let mut reasons = Vec::new();
    for (side, runs) in Side::BOTH.into_iter().zip(sides) {
        if runs.iter().flat_map(|run| &run.processes).any(|process| process.ending.was_killed) {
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
            Self::Noise { name, measure, growth, noise } => write!(
                f,
                "{} changed by {:+.0}%{}, and noise alone may make that {:.0}%. Give each side more runs, \
                 with `--vs`, or raise the bound.",
                quoted_name(name),
                growth * 100.0,
                measure.qualifier(),
                noise * 100.0,
            ),
        }
    }
}
