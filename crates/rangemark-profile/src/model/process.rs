//! What a profile knows of each process and thread.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rangemark_format::keys;

use super::{GpuUse, Overhead, RankTime, Steps, Timeline};
use crate::trace::Cause;

/// Which thread some rows are of.
#[derive(Debug)]
pub struct ThreadSummary {
    /// An index into [`Profile::processes`](crate::Profile::processes).
    pub process: usize,
    /// The system's id for it.
    pub tid: u32,
    /// Its name, which may be empty.
    pub name: String,
}

/// One process, and how much of it the trace has.
#[derive(Debug)]
pub struct ProcessSummary {
    /// The name that it gave itself, or else that of its program.
    pub name: String,
    /// The name that it was started by.
    pub program: String,
    /// The system's id for it.
    pub pid: u32,
    /// The name of its machine.
    pub host: String,
    /// The file that it was read from, or the first of them.
    pub file: PathBuf,
    /// The path by which that file was given: its own, or its directory's.
    pub(crate) given_path: PathBuf,
    /// Its rank in a job, from MPI or from the launcher.
    pub rank: Option<u32>,
    /// The threads that recorded events.
    pub threads: u64,
    /// How many events it made.
    pub events: u64,
    /// The events that its timeline lacks.
    pub dropped_events: u64,
    /// The events that its rows lack. The dropped ones may be in its totals.
    pub uncounted_events: u64,
    /// Which part of the run its timeline has.
    pub timeline: Timeline,
    /// Why events were dropped.
    pub drop_cause: Option<Cause>,
    /// What it said about the run. [`keys`] has those that rangemark itself sets.
    pub metadata: BTreeMap<String, String>,
    /// Whether its rows count every event. Without that there is no verdict, and no `diff`.
    pub has_whole_totals: bool,
    /// Whether every event is in its timeline, from which come the slowest ranges and the pairs.
    pub has_whole_timeline: bool,
    /// Whether its rows are from its totals, and parents were left that only a timeline could infer.
    pub(crate) may_lack_parents: bool,
    /// Whether it recorded only in capture windows.
    pub(crate) was_on_standby: bool,
    /// How its trace ends.
    pub ending: Ending,
    /// The system time at which it began to record.
    pub start: i128,
    /// The system time at which it began and ended, within the chosen stretch of the run.
    pub span: Option<(i128, i128)>,
    /// Its wall time, and the parts of that in MPI.
    pub time: RankTime,
    /// What it did with its GPUs.
    pub gpu: GpuUse,
    /// Its steps, whatever the query, if it repeats a range.
    pub steps: Option<Steps>,
    pub(crate) overhead: Overhead,
    /// What to add to a time on its own clock to get the system time.
    pub(crate) system_offset: i128,
}

/// The system times at which the first of `processes` began and the last ended.
pub(crate) fn span_of<'a>(
    processes: impl IntoIterator<Item = &'a ProcessSummary>,
) -> Option<(i128, i128)> {
    let spans = processes.into_iter().filter_map(|process| process.span);
    spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// How a process's trace ends, whatever the query.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ending {
    /// The system time of its last event.
    pub(crate) last_event: Option<i128>,
    /// Whether any range was open then.
    pub(crate) has_open_ranges: bool,
    /// Whether it was in an MPI call then, or between `MPI_Init` and `MPI_Finalize`.
    pub is_in_job: bool,
    /// Whether it is known how long the process went on after that.
    pub(crate) is_known: bool,
    /// Whether it was still running when its trace was read.
    pub(crate) was_running: bool,
    /// Whether a signal or a time limit ended its run.
    pub was_killed: bool,
}

impl ProcessSummary {
    /// Whether it may have been on standby between its events. A capture is of one window.
    pub(crate) fn has_breaks(&self) -> bool {
        self.was_on_standby && self.metadata.contains_key(keys::STANDBY_BREAKS)
    }

    /// Whether MPI gave it its rank, and not just the launcher's variables.
    pub fn is_mpi_rank(&self) -> bool {
        self.metadata.contains_key(keys::MPI_RANK)
    }
}
