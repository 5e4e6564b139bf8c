//! What a profile lacks, in words. Every output that rests on it says so.

use super::{Profile, RankSet};
use crate::output::warn;
use crate::text::{count, counted};

impl Profile {
    /// Why the totals are less than those of the whole run. Empty if they are complete.
    pub(crate) fn gaps(&self) -> Vec<String> {
        let cut_off = self.cut_off.then(|| "A file is cut off.".to_owned());
        let skipped = self.lacks_traces.then(|| "A trace could not be read.".to_owned());
        let running = self.sum(|process| process.ending.was_running.into());
        let running = (running > 0).then(|| {
            format!("{} had not ended when the trace was read.", counted(running, "process"))
        });
        let lossy = self.processes.iter().any(|process| !process.has_whole_totals);
        let dropped = self.dropped().or_else(|| self.timeline_note()).filter(|_| lossy);
        [dropped, cut_off, skipped, running, self.missing_ranks(), self.missing_work()]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Says on standard error that the result rests on incomplete traces, if it does.
    pub(crate) fn warn_of_losses(&self) {
        let gaps = self.gaps();
        if !gaps.is_empty() {
            warn(format_args!("the result is incomplete. {}", gaps.join(" ")));
        }
    }

    fn dropped(&self) -> Option<String> {
        let dropped = Some(self.sum(|process| process.uncounted_events)).filter(|&sum| sum > 0)?;
        let cause = self.drop_cause();
        Some(format!(
            "The recorder dropped at least {}. Cause: {cause}.",
            counted(dropped, "event")
        ))
    }

    pub(super) fn drop_cause(&self) -> String {
        let cause = self.processes.iter().find_map(|process| process.drop_cause.as_ref());
        cause.map_or_else(|| "unknown".to_owned(), ToString::to_string)
    }

    /// Whether all ranks are there with complete totals, whatever other processes lack.
    pub(crate) fn has_whole_ranks(&self) -> bool {
        let mut ranks = self.rank_times().map(|(_, process)| process);
        ranks.all(|process| {
            process.has_whole_totals && !process.ending.was_running && !process.has_breaks()
        }) && !self.lacks_traces
            && self.missing_ranks().is_none()
    }

    fn missing_work(&self) -> Option<String> {
        let launches = Some(self.sum(|process| process.gpu.unanswered)).filter(|&sum| sum > 0)?;
        Some(format!("The GPU's work is missing for the last {}.", counted(launches, "launch")))
    }

    fn ranks(&self) -> RankSet {
        let mut ranks = RankSet::default();
        self.processes
            .iter()
            .filter_map(|process| process.rank)
            .for_each(|rank| ranks.insert(rank));
        ranks
    }

    fn missing_ranks(&self) -> Option<String> {
        let sizes = self.rank_times().filter_map(|(_, process)| {
            process.metadata.get(if process.is_mpi_rank() {
                rangemark_format::keys::MPI_SIZE
            } else {
                rangemark_format::keys::SIZE
            })
        });
        let size = sizes.filter_map(|size| size.parse::<u64>().ok()).max()?;
        let seen = self.ranks().len();
        let advice = " Ranks on other nodes need a shared directory, and under Open MPI, \
                      `mpirun -x LD_PRELOAD -x RANGEMARK_TRACE`.";
        let is_mpi = self.processes.iter().any(|process| process.is_mpi_rank());
        let advice = if is_mpi && !self.lacks_traces { advice } else { "" };
        (seen < size)
            .then(|| format!("The traces hold {} of {} ranks.{advice}", count(seen), count(size)))
    }

    /// Says so, if several processes have the same rank.
    pub(crate) fn mixed_runs(&self) -> Option<String> {
        let (given, ranks) =
            (self.sum(|process| process.rank.is_some().into()), self.ranks().len());
        (given > ranks).then(|| {
            format!(
                "{} processes share {}, so these figures mix several runs.",
                count(given),
                counted(ranks, "rank number")
            )
        })
    }
}
