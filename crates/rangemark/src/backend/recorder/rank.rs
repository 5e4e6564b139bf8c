//! Whether this process is one of a job's workers. It needs no MPI.

use crate::model::launcher::launcher_rank;

/// The rank and the number of workers, if there are several.
pub(super) fn from_launcher() -> Option<(u32, u32)> {
    let (rank, Some(size)) = launcher_rank(false)? else { return None };
    (rank < size && size > 1).then_some((rank, size))
}
