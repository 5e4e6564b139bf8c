//! How well an MPI job uses its ranks.

use rangemark_format::keys;

use crate::model::{ProcessSummary, Profile};

/// How well an MPI job uses its ranks, as the POP Centre of Excellence defines it. Each is from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Efficiency {
    /// The ranks' mean time outside MPI, as a share of the most that any has.
    pub load_balance: f64,
    /// That most, as a share of the run's time.
    pub communication: f64,
}

impl Efficiency {
    /// The product of the two.
    pub fn parallel(&self) -> f64 {
        self.load_balance * self.communication
    }
}

impl Profile {
    /// That of the steady steps, where there are any. It takes the whole traces of all MPI ranks of one run.
    pub fn efficiency(&self) -> Option<Efficiency> {
        let ranks = || self.judged().rank_times().map(|(_, process)| process);
        let is_usable = |it: &ProcessSummary| {
            it.is_mpi_rank()
                && it.has_whole_totals
                && !it.has_breaks()
                && !it.metadata.contains_key(keys::MPI_PAUSED)
        };
        let has_calls = ranks().any(|it| it.time.outside() < it.time.wall);
        (ranks().count() > 1
            && has_calls
            && ranks().all(is_usable)
            && self.is_one_run()
            && self.missing_ranks().is_none())
        .then_some(())?;
        let useful = || ranks().map(|it| it.time.outside());
        let (most, length) = (
            useful().max()?.max(1) as f64,
            ranks().map(|it| it.time.active()).max()?.max(1) as f64,
        );
        let mean = useful().map(|time| time as f64).sum::<f64>() / ranks().count() as f64;
        Some(Efficiency { load_balance: mean / most, communication: (most / length).min(1.0) })
    }
}
