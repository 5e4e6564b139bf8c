//! Which of a job's processes this is, by the variables that its launcher has set.

use core::ffi::CStr;

/// The variables for the rank and the size: torchrun's, Open MPI's, MPICH's, PMIx's, those of Cray's
/// PALS, Flux's and Slurm's. Slurm is last, because it often starts one of the others on each node.
const VARIABLES: [(&CStr, Option<&CStr>); 7] = [
    (TORCHRUN, Some(c"WORLD_SIZE")),
    (c"OMPI_COMM_WORLD_RANK", Some(c"OMPI_COMM_WORLD_SIZE")),
    (c"PMI_RANK", Some(c"PMI_SIZE")),
    (c"PMIX_RANK", None),
    (c"PALS_RANKID", None),
    (c"FLUX_TASK_RANK", Some(c"FLUX_JOB_SIZE")),
    (SLURM, Some(c"SLURM_NTASKS")),
];
const TORCHRUN: &CStr = c"RANK";
const SLURM: &CStr = c"SLURM_PROCID";
/// Slurm's numbers from here on stand for no step, but for a batch script or the shell of `salloc`.
const FIRST_PSEUDO_STEP: u32 = 0xFFFF_FFF0;

/// What one launcher says of this process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    /// Its number, from 0.
    pub rank: u32,
    /// How many processes there are, if the launcher says.
    pub size: Option<u32>,
    /// Whether this launcher starts MPI jobs, so that the rank can be that of MPI.
    pub starts_mpi: bool,
}

/// What each launcher around this process says, the innermost first. `number` reads a variable.
pub fn places(number: impl Fn(&CStr) -> Option<u32>) -> impl Iterator<Item = Place> {
    // A batch script has the variables of task 0, though it is no task.
    let is_script = number(c"SLURM_JOB_ID").is_some()
        && number(c"SLURM_STEP_ID").is_none_or(|step| step >= FIRST_PSEUDO_STEP);
    let launchers = VARIABLES.into_iter().filter(move |&(rank, _)| !(is_script && rank == SLURM));
    launchers.filter_map(move |(rank, size)| {
        let starts_mpi = rank != TORCHRUN;
        Some(Place { rank: number(rank)?, size: size.and_then(&number), starts_mpi })
    })
}
