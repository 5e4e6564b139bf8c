//! Tools that come from PyPI, and need only a launcher.

use std::fs;

use anyhow::Result;

use crate::shell::{self, Run, command};
use crate::tools::{self, Source, Tool};

const BY_HAND: &str = "install Python's pip, with which `cargo xtask` fetches it";

/// Python, with NVIDIA's `nvtx` package.
pub(crate) const NVTX_PYTHON: Tool = Tool {
    name: "nvtx-python",
    test: "nvtx-python -c 'import nvtx'",
    source: Source::Cached {
        install: || install("nvtx-python", "nvtx==0.2.17", "python3"),
        by_hand: BY_HAND,
    },
};

/// `mpi4py.openmpi` and `mpi4py.mpich`: Python, with mpi4py on that MPI. Debian's own is older than
/// large counts, and is built for Open MPI only.
pub(crate) const MPI4PY: Tool = Tool {
    name: "mpi4py",
    test: "mpi4py.mpich -c 'import mpi4py'",
    source: Source::Cached { install: install_mpi4py, by_hand: BY_HAND },
};

fn install_mpi4py() -> Result<()> {
    tools::require(&["mpich"])?;
    let python = |mpi| format!("env LD_LIBRARY_PATH=\"$home\" MPI4PY_MPIABI={mpi} python3");
    install("mpi4py.openmpi", "mpi4py==4.1.2", &python("openmpi"))?;
    install("mpi4py.mpich", "mpi4py==4.1.2", &python("mpich"))?;
    // The wheel asks for MPICH by a name that Debian does not use.
    let mpich = command("cc").arg("-print-file-name=libmpich.so").read()?;
    Ok(std::os::unix::fs::symlink(mpich.trim(), shell::cache().join("mpi4py.mpich/libmpi.so.12"))?)
}

/// The Fortran linter.
pub(crate) const FORTITUDE: Tool = Tool {
    name: "fortitude",
    test: "fortitude --version",
    source: Source::Cached {
        install: || install("fortitude", "fortitude-lint==0.10.0", "\"$home/bin/fortitude\""),
        by_hand: BY_HAND,
    },
};

/// Makes the command `name`, which runs `program` with `wheel` installed in `$home`.
fn install(name: &str, wheel: &str, program: &str) -> Result<()> {
    tools::require(&["pip"])?;
    let home = shell::cache().join(name);
    let _ = fs::remove_dir_all(&home);
    let mut pip = command("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
    pip.args(["--only-binary=:all:", wheel, "--target"]).arg(&home).run()?;

    let home = format!("home=$(dirname \"$0\")/../{name}");
    shell::add_command(
        name,
        &format!("#!/bin/sh\n{home}\nPYTHONPATH=$home exec {program} \"$@\"\n"),
    )
}
