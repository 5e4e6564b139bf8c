//! Which rank of which job this is, when a launcher starts one `run` for each.

use std::ffi::CStr;
use std::path::Path;

use rangemark_format::{keys, launcher};

use crate::os;
use crate::output::Content;
use crate::profile::Profile;
use crate::tools::setting;
use crate::trace::Trace;
use crate::trace::proto::Worker;

pub(super) fn this_worker() -> Option<Worker> {
    let text = |variable: &str| setting(variable)?.into_string().ok();
    let number = |variable: &CStr| text(variable.to_str().ok()?)?.trim().parse().ok();
    let rank = launcher::places(number).next()?.rank;
    let step = || Some(format!("{}.{}", text("SLURM_JOB_ID")?, text("SLURM_STEP_ID")?));
    let job = text("PMIX_NAMESPACE").or_else(step).unwrap_or_else(|| os::parent_id().to_string());
    Some(Worker { job, rank })
}

/// Whether the trace at `path` is from other ranks of this job, and not from an earlier job.
pub(super) fn is_from_siblings(path: &Path) -> bool {
    let Some(own) = this_worker().filter(|_| Content::of(path) == Content::Trace) else {
        return false;
    };
    let Ok(trace) = Trace::open(&[path.to_owned()]) else { return false };
    let workers = || trace.processes.iter().filter_map(|process| process.header().worker.as_ref());
    workers().any(|other| other.job == own.job) && workers().all(|other| *other != own)
}

/// A run for one rank has only that rank, so its summary must not say that the others are missing.
pub(super) fn expect_no_other_ranks(profile: &mut Profile) {
    let Some(own) = this_worker() else { return };
    if profile.processes.iter().filter_map(|process| process.rank).all(|rank| rank == own.rank) {
        for process in &mut profile.processes {
            process.metadata.retain(|key, _| ![keys::SIZE, keys::MPI_SIZE].contains(&key.as_str()));
        }
    }
}
