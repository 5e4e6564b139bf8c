//! Which of a job's workers this process is, by what its launcher says.

use std::ffi::CStr;

use super::variables;

/// The variables for the rank and the size: torchrun's, Open MPI's, MPICH's, PMIx's and Slurm's.
/// Slurm is last, because it often starts one of the others on each node.
const VARIABLES: [(&CStr, Option<&CStr>); 5] = [
    (c"RANK", Some(c"WORLD_SIZE")),
    (c"OMPI_COMM_WORLD_RANK", Some(c"OMPI_COMM_WORLD_SIZE")),
    (c"PMI_RANK", Some(c"PMI_SIZE")),
    (c"PMIX_RANK", None),
    (c"SLURM_PROCID", Some(c"SLURM_NTASKS")),
];

/// The rank and the size. A rank `in_mpi` is never torchrun's. Any other needs a size, or its
/// variable may mean something else.
pub fn launcher_rank(in_mpi: bool) -> Option<(u32, Option<u32>)> {
    let number = |name| variables::text(name).parse::<u32>().ok();
    // A batch script has the variables of task 0, though it is no task.
    let is_script = number(c"SLURM_JOB_ID").is_some() && number(c"SLURM_STEP_ID").is_none();
    let launchers = VARIABLES.iter().take(VARIABLES.len() - usize::from(is_script));
    launchers
        .skip(in_mpi.into())
        .filter_map(|&(rank, size)| Some((number(rank)?, size.and_then(number))))
        .find(|(_, size)| in_mpi || size.is_some())
}
