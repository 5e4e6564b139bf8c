//! Finds out how long the processes of a hung or killed run went on after their last event.
//!
//! A process that waits for ever writes nothing, and neither does one that is dead. So its trace
//! cannot tell the two apart, and only what is known of the whole run can.

use rustc_hash::FxHashMap;

use crate::model::Profile;
use crate::trace::{Trace, system_time};

/// Notes in `trace` the ends that follow from its `profile`, and says whether any figure changes.
pub(crate) fn settle(trace: &mut Trace, profile: &Profile) -> bool {
    let is_one_job = profile.is_one_run();
    // The ranks of a job end together. Only those of one host have a clock in common.
    let mut last_of_host = FxHashMap::<&str, Option<i128>>::default();
    for process in profile.processes.iter().filter(|process| process.rank.is_some()) {
        let last = last_of_host.entry(&process.host).or_default();
        *last = process.ending.last_event.max(*last);
    }
    let last_start = trace.processes.iter().map(|process| process.start()).max();

    let mut has_changed = false;
    for (process, summary) in trace.processes.iter_mut().zip(&profile.processes) {
        let (ending, is_rank) = (summary.ending, is_one_job && summary.rank.is_some());
        process.sources[0].header.was_killed |= trace.run_end.is_some_and(|run| run.was_killed);
        let is_open = ending.has_open_ranges || ending.is_in_job;
        let Some(last_event) = ending.last_event.filter(|_| is_open) else { continue };
        if ending.is_known || !summary.has_whole_totals {
            continue;
        }
        let is_in_job = is_rank && ending.is_in_job;
        // If another process began later, this one may be an earlier step of a script.
        let is_last = is_rank || last_start <= Some(last_event);
        let run = trace.run_end.filter(|run| {
            run.pid == summary.pid || (is_last && run.was_killed) || (is_in_job && run.has_failed)
        });
        let by_peers = last_of_host.get(&*summary.host).copied().flatten().filter(|_| is_in_job);
        let Some(end) = run.map(|run| system_time(run.time)).max(by_peers) else { continue };
        // Less than a hundredth is not worth reading everything again.
        if end - last_event > (last_event - process.start()).max(0) / 100 {
            process.set_end(end);
            has_changed = true;
        }
    }
    has_changed
}
