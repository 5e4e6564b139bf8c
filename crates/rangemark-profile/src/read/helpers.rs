//! Tells a rank's own process from those that only inherited its rank.

use rustc_hash::FxHashMap;

use crate::model::Profile;
use crate::trace::Trace;

/// Marks the processes that ran beside a longer one of their rank, and says whether there are any.
/// A worker's children see the launcher's variables too.
pub(crate) fn mark(trace: &mut Trace, profile: &Profile) -> bool {
    let mut of_rank = FxHashMap::<_, Vec<_>>::default();
    for (process, summary) in trace.processes.iter_mut().zip(&profile.processes) {
        if let Some((rank, last)) = summary.rank.zip(summary.ending.last_event) {
            let run = (summary.is_mpi_rank(), process.start()..last, &mut process.is_helper);
            of_rank.entry((rank, &summary.host)).or_default().push(run);
        }
    }
    let mut has_any = false;
    for mut all in of_rank.into_values() {
        all.sort_by_key(|(is_mpi_rank, life, _)| (*is_mpi_rank, life.end - life.start));
        let Some((_, main, _)) = all.pop() else { continue };
        for (is_mpi_rank, life, is_helper) in all {
            *is_helper = !is_mpi_rank && life.start <= main.end && main.start <= life.end;
            has_any |= *is_helper;
        }
    }
    has_any
}
