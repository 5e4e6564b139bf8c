//! Decides whether one row got slower.
//!
//! A busy machine holds up single calls, so wall times swing widely while the typical call hardly moves.
//! The typical call therefore decides first. Wall time and the tail count where they stand out from
//! their noise.

use super::growth::{Growth, Sides};
use super::run::LARGE_PARTS;

/// Runs whose lengths differ by less than this share may have been given a fixed time.
const FIXED_TIME: f64 = 0.02;
/// More work lengthens a run if at least this part of it shows in the run's time.
const SHOWING: f64 = 0.15;
/// A row needs this many calls for a tail at the 95th percentile, and ten times as many for the 99th.
const CALLS_FOR_TAIL: u64 = 100;
/// The tail is too unsteady for a smaller change in a single run to mean much.
const TAIL_NOISE: f64 = 0.5;

pub(super) enum Verdict {
    Slower(Measure, Growth),
    Unclear(Measure, Growth),
}

/// What is true of the two sides as a whole.
pub(super) struct Judge<'a> {
    pub(super) bound: f64,
    /// Less growth than this does not matter: on the host, and on a GPU.
    pub(super) floors: [f64; 2],
    pub(super) whole: Sides<'a>,
    /// Whether the sides have different numbers of threads or ranks, so that their calls are not alike.
    pub(super) is_reshaped: bool,
    /// Whether the later runs have more stalls all over, which then prove nothing against a row.
    pub(super) is_held_up: bool,
}

impl Judge<'_> {
    fn is_fixed_time(&self) -> bool {
        self.whole.wall().by.abs() < FIXED_TIME.min(self.bound)
    }

    /// Whether the run got longer by enough for this `extra` time to be a cause.
    fn is_lengthened_by(&self, extra: f64) -> bool {
        let longer = self.whole.growth(|it| it.calm).extra().max(self.whole.wall().extra());
        !self.is_fixed_time() && longer >= self.floors[0].max(SHOWING * extra)
    }

    /// Whether a row's `extra` time counts against it. That of more calls does only if the run pays for
    /// it: a benchmark with a fixed time makes more of them when something else gets faster.
    fn counts(&self, row: &Sides, extra: f64) -> bool {
        let has_more = self.is_reshaped || row.growth(|it| it.count).by > self.bound / 2.0;
        extra >= self.floors[0] && (!has_more || self.is_lengthened_by(extra))
    }

    pub(super) fn on_host(&self, row: &Sides) -> Option<Verdict> {
        let (bound, wall) = (self.bound, row.wall());
        let of_calls = row.fewest_calls().and_then(|calls| self.of_calls(row, calls));
        // With calls of one cost, this is the growth of their number.
        let calm = row.growth(|it| it.calm).at_least(
            row.fewest_calls().map_or(wall.noise.min(bound), |_| row.quantile(0.5).noise),
        );
        let is_calm_past = calm.is_past(bound) && wall.by > bound && self.counts(row, calm.extra());
        let is_wall_past = wall.is_past(bound) && self.counts(row, wall.extra());
        // The typical call says more, where it is the reason.
        if let Some(slower @ Verdict::Slower(Measure::TypicalCall, _)) = of_calls {
            return Some(slower);
        }
        let stands_out = !self.is_held_up && wall.by > wall.noise + 2.0 * row.disturbance();
        if is_calm_past || (is_wall_past && stands_out) {
            return Some(Verdict::Slower(Measure::Wall, wall));
        }
        if let Some(slower @ Verdict::Slower(..)) = of_calls {
            return Some(slower);
        }
        // A small row may be noisy without casting doubt on the run.
        let is_large =
            wall.values[0].max(wall.values[1]) * LARGE_PARTS >= self.whole.wall().values[0];
        let is_unclear = match row.fewest_calls() {
            Some(_) => of_calls.is_some(),
            None => calm.is_unclear(bound) && wall.by + wall.noise > bound && !self.is_reshaped,
        };
        // One run cannot tell a few stalls of the program's own from those of the machine.
        let is_stalled = !row.has_several_runs()
            && (is_wall_past || wall.by > 1.0)
            && self.counts(row, wall.extra());
        match of_calls {
            _ if is_stalled && is_large => {
                Some(Verdict::Unclear(Measure::Wall, wall.at_least(wall.by)))
            }
            Some(unclear) => is_large.then_some(unclear),
            None => (is_unclear && is_large).then_some(Verdict::Unclear(Measure::Wall, calm)),
        }
    }

    /// Judges the single calls of a row that has at least this many `calls` in each run.
    fn of_calls(&self, row: &Sides, calls: u64) -> Option<Verdict> {
        let (bound, count) = (self.bound, row.growth(|it| it.count));
        let per_call = row.growth(|it| it.wall / it.count.max(1.0));
        if self.is_reshaped {
            // What is left to compare is how many calls get done in the same time.
            let is_past = self.is_fixed_time() && per_call.is_past(bound) && count.by < 0.0;
            let matters =
                per_call.extra() * count.values[1] >= self.floors[0] && row.wall().by > -bound;
            return (is_past && matters).then_some(Verdict::Slower(Measure::Throughput, per_call));
        }
        // Calls may be slower because they are fewer and larger, or because more run at once.
        let is_batched = count.by < -bound && row.wall().by < -bound;
        let is_wider = row.growth(|it| it.at_once).by > 0.25 && per_call.by < 0.0;
        let is_quicker =
            row.has_several_runs() && -row.wall().by > row.wall().noise + bound + row.disturbance();
        if is_batched || is_wider || is_quicker {
            return None;
        }
        let at_once = row.growth(|it| it.at_once).values[1];
        let matters = |growth: &Growth, share: f64| {
            growth.extra() * share * count.values[1] / at_once >= self.floors[0]
        };
        let typical = row.quantile(0.5);
        if typical.is_past(bound) && matters(&typical, 1.0) {
            return Some(Verdict::Slower(Measure::TypicalCall, typical));
        }
        let percents =
            [(95, 1), (99, 10)].into_iter().filter(|(_, times)| calls >= CALLS_FOR_TAIL * times);
        for (percent, share) in percents.map(|(percent, _)| (percent, percent as f64 / 100.0)) {
            let tail = row.quantile(share);
            let tail = tail.at_least(tail.noise + TAIL_NOISE + 4.0 * row.disturbance());
            if tail.is_past(bound) && matters(&tail, 1.0 - share) && per_call.by > 0.0 {
                return Some(match self.is_held_up {
                    true => Verdict::Unclear(Measure::Tail(percent), tail.at_least(tail.by)),
                    false => Verdict::Slower(Measure::Tail(percent), tail),
                });
            }
        }
        // A typical call may be hard to pin down where the wall time is plain.
        let is_wall_clear = row.wall().noise <= bound && per_call.by <= bound;
        (typical.is_unclear(bound) && !is_wall_clear)
            .then_some(Verdict::Unclear(Measure::TypicalCall, typical))
    }

    pub(super) fn on_gpu(&self, row: &Sides) -> Option<Verdict> {
        let (bound, gpu, count) = (self.bound, row.growth(|it| it.gpu), row.growth(|it| it.count));
        let has_more = row.growth(|it| it.kernels).by > bound / 2.0 && self.is_fixed_time();
        let is_own = count.by.abs() <= bound / 2.0 && row.fewest_calls().is_some();
        if gpu.is_past(bound) && gpu.extra() >= self.floors[1] && (!has_more || is_own) {
            // The times of all ranks are added up, so more ranks may have more and yet end sooner.
            let counts = !self.is_reshaped || self.is_lengthened_by(0.0);
            return counts.then_some(Verdict::Slower(Measure::Gpu, gpu));
        }
        let per_call = row.growth(|it| it.gpu / it.count.max(1.0));
        let is_alike = row.fewest_calls().is_some() && !self.is_reshaped && row.wall().by > -bound;
        let is_past =
            per_call.is_past(bound) && per_call.extra() * count.values[1] >= self.floors[1];
        (is_alike && is_past).then_some(Verdict::Slower(Measure::GpuPerCall, per_call))
    }
}

/// One of a row's times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// Its wall time.
    Wall,
    /// The median duration of its calls.
    TypicalCall,
    /// This percentile of their durations.
    Tail(u8),
    /// Its wall time for each call, however many run at once.
    Throughput,
    /// Its time on a GPU.
    Gpu,
    /// That for each call.
    GpuPerCall,
}

impl Measure {
    /// What to add to "takes 10% longer", with a leading space. Wall time needs nothing.
    pub fn qualifier(self) -> String {
        match self {
            Self::Wall => String::new(),
            Self::TypicalCall => " in a typical call".to_owned(),
            Self::Tail(percent) => format!(" at p{percent}"),
            Self::Throughput => " for each call that it gets done".to_owned(),
            Self::Gpu => " on the GPU".to_owned(),
            Self::GpuPerCall => " on the GPU, for each call".to_owned(),
        }
    }
}
