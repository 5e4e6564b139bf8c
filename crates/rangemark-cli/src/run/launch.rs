//! Which rank of which job this is, when a launcher starts one `run` for each.

use std::ffi::CStr;
use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use rangemark_format::launcher;
use rangemark_profile::{Content, Trace, Worker};

use crate::os;
use crate::tools::setting;

/// How the variables end in which launchers that we do not know number their tasks.
const ENDINGS: [&str; 8] =
    ["RANK", "RANKID", "RANK_ID", "PROCID", "TASKID", "TASK_ID", "_INDEX", "_PE"];
/// How long after another machine has saved a trace a task of the same job may still begin, if some
/// variable numbers this task, and if none does.
const LATEST_START: [Duration; 2] = [Duration::from_secs(600), Duration::from_secs(60)];

fn text(variable: &str) -> Option<String> {
    setting(variable)?.into_string().ok()
}

fn number(variable: &str) -> Option<u32> {
    text(variable)?.trim().parse().ok()
}

pub(super) fn this_worker() -> Option<Worker> {
    let known = launcher::places(|variable: &CStr| number(variable.to_str().ok()?)).next();
    let rank = known.map(|place| place.rank).or_else(rank_by_unknown_launcher)?;
    let job = known.and_then(|_| named_job()).unwrap_or_else(|| os::parent_id().to_string());
    Some(Worker { job, rank })
}

fn rank_by_unknown_launcher() -> Option<u32> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    // Slurm's is known, and has been found to be no rank.
    let mut names = Vec::from_iter(names.filter(|name| name != "SLURM_PROCID"));
    names.sort_by_key(|name| (name.contains("LOCAL"), name.clone()));
    let with = |ending| names.iter().filter(move |name| name.ends_with(ending));
    ENDINGS.into_iter().flat_map(with).find_map(|name| number(name))
}

/// What the launcher calls this launch, on all of its machines.
fn named_job() -> Option<String> {
    let step = || Some(format!("{}.{}", text("SLURM_JOB_ID")?, text("SLURM_STEP_ID")?));
    ["PMIX_NAMESPACE", "PALS_APID", "FLUX_JOB_ID"].into_iter().find_map(text).or_else(step)
}

/// Whether the trace at `path` is from other ranks of this job, and not from an earlier job.
pub(super) fn is_from_siblings(path: &Path) -> bool {
    let trace = (Content::of(path) == Content::Trace).then(|| Trace::open(&[path]).ok());
    let (Some(trace), own) = (trace.flatten(), this_worker()) else { return false };
    if let Some(own) = &own
        && trace.workers().any(|other| other.job == own.job)
    {
        return trace.workers().all(|other| other != own);
    }
    // Nothing names the job, so what another machine has just saved may be a part of it.
    let age = fs::metadata(path)
        .and_then(|file| file.modified())
        .map(|time| time.elapsed().unwrap_or_default());
    let is_recent = age.is_ok_and(|age| age < LATEST_START[usize::from(own.is_none())]);
    is_recent && trace.has_other_machines() && (own.is_none() || named_job().is_none())
}
