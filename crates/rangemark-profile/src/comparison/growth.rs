//! How much a figure grew between two sides, and how much of that may be noise.

use super::run::Figures;
use crate::model::Durations;
use crate::statistics::{median, spread};

/// A change must be this many standard errors to be more than noise.
const ERRORS: f64 = 3.0;

/// One row, in each run before and in each run after. Neither side is empty.
pub(super) struct Sides<'a>(pub(super) [Vec<Figures<'a>>; 2]);

/// The change of one figure.
#[derive(Clone, Copy, Debug)]
pub(super) struct Growth {
    /// The median of each side's runs.
    pub(super) values: [f64; 2],
    /// 0.1 is a tenth more.
    pub(super) by: f64,
    /// How far from zero that could be with no change to the program.
    pub(super) noise: f64,
}

impl Growth {
    /// Whether it is past the `bound`, and more than noise.
    pub(super) fn is_past(&self, bound: f64) -> bool {
        self.by > bound && self.by > self.noise
    }

    /// Whether noise may hide a growth past the `bound`, or fake one.
    pub(super) fn is_unclear(&self, bound: f64) -> bool {
        !self.is_past(bound) && self.noise > bound && self.by + self.noise / 2.0 > bound
    }

    pub(super) fn extra(&self) -> f64 {
        self.values[1] - self.values[0]
    }

    pub(super) fn at_least(self, noise: f64) -> Self {
        Self { noise: self.noise.max(noise), ..self }
    }
}

impl<'a> Sides<'a> {
    pub(super) fn has_several_runs(&self) -> bool {
        self.0.iter().all(|runs| runs.len() > 1)
    }

    /// The growth of `figure`, with the noise that it has from run to run.
    pub(super) fn growth(&self, figure: impl Fn(&Figures<'a>) -> f64) -> Growth {
        let all = self.0.each_ref().map(|runs| Vec::from_iter(runs.iter().map(&figure)));
        let values = all.each_ref().map(|runs| median(runs.iter().copied()).unwrap_or(0.0));
        let scatter = [0, 1].map(|side| spread(&all[side]) / values[side].max(1.0));
        // A single run is as uncertain as the runs of the other side show.
        let error = |side: usize| {
            scatter[if all[side].len() > 1 { side } else { 1 - side }]
                / (all[side].len() as f64).sqrt()
        };
        let by = if values[0] > 0.0 { (values[1] - values[0]) / values[0] } else { 0.0 };
        Growth { values, by, noise: ERRORS * error(0).hypot(error(1)) }
    }

    /// The growth of the wall time. Single runs have only the scatter of their calls to tell its noise.
    pub(super) fn wall(&self) -> Growth {
        let (wall, [before, after]) =
            (self.growth(|it| it.wall), self.growth(|it| it.variance).values);
        let scatter = ERRORS * (before + after).sqrt() / wall.values[0].max(1.0);
        wall.at_least(if self.has_several_runs() { 0.0 } else { scatter })
    }

    /// The share of the wall time that calls took beyond the typical one, on the side that has less of it.
    /// What held those up may well have done so more on the other side.
    pub(super) fn disturbance(&self) -> f64 {
        let [before, after] = self.growth(|it| (it.wall - it.calm) / it.calm.max(1.0)).values;
        before.min(after).max(0.0)
    }

    /// The fewest calls in any run, if all have many.
    pub(super) fn fewest_calls(&self) -> Option<u64> {
        self.0.iter().flatten().map(|run| run.calls.map(Durations::count)).min().flatten()
    }

    /// The growth of the duration that this `share` of the calls keep within.
    pub(super) fn quantile(&self, share: f64) -> Growth {
        let at = |share: f64| {
            move |run: &Figures| run.calls.and_then(|it| it.quantile(share)).unwrap_or(0) as f64
        };
        // The rank of a quantile among the calls is binomial.
        let error = |run: &Figures| {
            let reach =
                2.0 * (share * (1.0 - share) / run.calls.map_or(1, Durations::count) as f64).sqrt();
            (at(share + reach)(run) - at(share - reach)(run)) / 4.0 / at(share)(run).max(1.0)
        };
        let errors = self.growth(error).values;
        let [before, after] = [0, 1].map(|side| errors[side] / (self.0[side].len() as f64).sqrt());
        // Calls that differ by design, and do so alike on both sides, are no noise. Then all deciles grow alike.
        let deciles =
            Vec::from_iter((1..10).map(|tenth| self.growth(at(f64::from(tenth) / 10.0)).by));
        let growth = self.growth(at(share));
        let unlike =
            4.0 * (2.0 * spread(&deciles) + (growth.by - median(deciles).unwrap_or(0.0)).abs());
        growth.at_least((ERRORS * before.hypot(after)).min(unlike))
    }
}
