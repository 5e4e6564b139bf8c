//! The flags of `run`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use crate::output::output_file;

#[derive(Debug, Args)]
pub(crate) struct Run {
    /// The trace to write [default: a new PROGRAM.pftrace]
    #[arg(short, long, value_name = "FILE", value_parser = output_file())]
    pub(crate) output: Option<PathBuf>,
    /// Record MPI calls too
    #[arg(long)]
    pub(crate) mpi: bool,
    /// Record Kokkos kernels, regions and allocations too
    #[arg(long)]
    pub(crate) kokkos: bool,
    /// Record the ranges of code that uses NVTX too
    #[arg(long)]
    pub(crate) nvtx: bool,
    /// Record the ranges of code that uses ROCTX too
    #[arg(long)]
    pub(crate) roctx: bool,
    /// Record the GPU's kernels and copies too
    #[arg(long)]
    pub(crate) cuda: bool,
    /// Record PyTorch's modules, loaders and optimizers too
    #[arg(long)]
    pub(crate) torch: bool,
    /// What to keep at the limit: first, last or totals
    #[arg(long, value_name = "PART", value_parser = ["first", "last", "totals"])]
    #[arg(hide_possible_values = true)]
    pub(crate) keep: Option<String>,
    /// The most that a process records, or none [default: 2GiB]
    #[arg(long, value_name = "SIZE")]
    pub(crate) limit: Option<String>,
    /// Record only in the windows of `rangemark capture`
    #[arg(long)]
    pub(crate) standby: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub(crate) command: Vec<OsString>,
}
