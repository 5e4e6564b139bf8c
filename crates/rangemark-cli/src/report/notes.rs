//! The sentences above and below the tables.

use std::collections::BTreeSet;
use std::time::Duration;

use rangemark_profile::{ProcessSummary, Profile, Query};

use crate::text::{counted, duration, quoted};

pub(crate) fn headline(profile: &Profile) -> String {
    let processes = &profile.processes;
    let hosts = processes.iter().map(|process| &process.host).collect::<BTreeSet<_>>().len();
    let ranks = processes.iter().filter(|process| process.rank.is_some()).count();
    let mut whose = match &processes[..] {
        [only] => only.name.clone(),
        all if all.iter().all(ProcessSummary::is_mpi_rank) => counted(ranks as u64, "MPI rank"),
        all if ranks == all.len() => counted(ranks as u64, "rank"),
        all => counted(all.len() as u64, "process"),
    };
    if hosts > 1 {
        whose += &format!(" on {}", counted(hosts as u64, "host"));
    }
    format!(
        "{whose}: {} from {} in {}",
        counted(profile.sum(|process| process.events), "event"),
        counted(profile.sum(|process| process.threads), "thread"),
        duration(profile.wall_time()),
    )
}

/// Says which part of the run is shown, if not all.
pub(crate) fn selection(query: &Query) -> Option<String> {
    let time = |word, time: Duration| {
        format!("{word} {}", duration(time.as_nanos().try_into().unwrap_or(u64::MAX)))
    };
    let parts = [
        query.under.as_ref().map(|name| format!("under \"{name}\"")),
        query.from.map(|from| time("from", from)),
        query.to.map(|to| time("up to", to)),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("Only {}.", parts.join(" ")))
}

/// Suggests `diff` if the profile adds up separate runs.
pub(super) fn advise_diff(profile: &Profile) -> Option<String> {
    let [before, after] = profile.separate_runs()?.map(|path| quoted(&path.to_string_lossy()));
    Some(format!(
        "These are separate runs, added together. To compare them: rangemark diff {before} {after}"
    ))
}
