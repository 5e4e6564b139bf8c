//! Which rank of which job this is, when a launcher starts one `run` for each.

use std::ffi::CStr;
use std::path::Path;

use rangemark_format::launcher;
use rangemark_profile::{Content, Trace, Worker};

use crate::os;
use crate::tools::setting;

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
    let Ok(trace) = Trace::open(&[path]) else { return false };
    trace.workers().any(|other| other.job == own.job) && trace.workers().all(|other| *other != own)
}
