//! Tools that come from PyPI, and need only a launcher.

use std::path::Path;

use anyhow::Result;

use super::{Packages, Recipe, Source, Tool};
use crate::shell::{Run, command};

const fn pypi(packages: &'static str, commands: &'static [(&'static str, &'static str)]) -> Recipe {
    Recipe { needs: &["pip"], packages: Packages::Pypi(packages), commands, ..Recipe::NOTHING }
}

/// Python, with NVIDIA's `nvtx` package.
pub(super) const NVTX: Tool = Tool {
    name: "nvtx-python",
    probe: "nvtx-python -c 'import numpy, nvtx; nvtx.mark(\"probe\")'",
    source: Source::Cached(pypi(
        "nvtx==0.2.17 numpy==2.2.6",
        &[("nvtx-python", r#"PYTHONPATH=$home exec python3 "$@""#)],
    )),
};

/// `mpi4py.openmpi` and `mpi4py.mpich`: Python, with mpi4py on that MPI. Debian's own is older than
/// large counts, and is built for Open MPI only.
pub(super) const MPI4PY: Tool = Tool {
    name: "mpi4py",
    probe: "export MPI4PY_RC_INITIALIZE=0; code='from mpi4py import MPI; print(MPI.get_vendor())'; \
            mpi4py.mpich -c \"$code\" | grep MPICH && mpi4py.openmpi -c \"$code\" | grep 'Open MPI'",
    source: Source::Cached(Recipe {
        needs: &["pip", "mpich", "openmpi"],
        packages: Packages::Pypi("mpi4py==4.1.2"),
        finish: name_mpich,
        commands: &[
            ("mpi4py.openmpi", r#"PYTHONPATH=$home MPI4PY_MPIABI=openmpi exec python3 "$@""#),
            (
                "mpi4py.mpich",
                r#"PYTHONPATH=$home LD_LIBRARY_PATH=$home MPI4PY_MPIABI=mpich exec python3 "$@""#,
            ),
        ],
    }),
};

/// The wheel asks for MPICH by a name that Debian does not use.
fn name_mpich(home: &Path) -> Result<()> {
    let mpich = command("cc").arg("-print-file-name=libmpich.so").read()?;
    Ok(std::os::unix::fs::symlink(mpich.trim(), home.join("libmpi.so.12"))?)
}

/// NVIDIA's CUPTI with its headers. The command of that name prints where they are.
macro_rules! cupti {
    ($name:literal, $packages:literal) => {
        Tool {
            name: $name,
            probe: concat!("ls \"$(", $name, ")\"/nvidia/*/include/cupti.h"),
            source: Source::Cached(pypi($packages, &[($name, r#"echo "$home""#)])),
        }
    };
}

pub(super) const CUPTI_11: Tool =
    cupti!("cupti-11", "nvidia-cuda-cupti-cu11==11.8.87 nvidia-cuda-runtime-cu11==11.8.89");
pub(super) const CUPTI_12: Tool =
    cupti!("cupti-12", "nvidia-cuda-cupti-cu12==12.9.79 nvidia-cuda-runtime-cu12==12.9.79");
pub(super) const CUPTI_13: Tool =
    cupti!("cupti-13", "nvidia-cuda-cupti==13.5.76 nvidia-cuda-runtime==13.5.76");

/// The Fortran linter.
pub(super) const FORTITUDE: Tool = Tool {
    name: "fortitude",
    probe: "fortitude check .",
    source: Source::Cached(pypi(
        "fortitude-lint==0.10.0",
        &[("fortitude", r#"exec "$home/bin/fortitude" "$@""#)],
    )),
};

/// `wheel-tool`, which packs a directory as a wheel.
pub(super) const WHEEL: Tool = Tool {
    name: "wheel",
    probe: "wheel-tool pack --help",
    source: Source::Cached(pypi(
        "wheel==0.45.1",
        &[("wheel-tool", r#"PYTHONPATH=$home exec python3 -m wheel "$@""#)],
    )),
};

/// `torch-python`: the oldest Python that the wheel supports, with PyTorch for the CPU and pandas.
/// PyPI's PyTorch would bring gigabytes of CUDA.
pub(super) const TORCH: Tool = Tool {
    name: "torch",
    probe: "torch-python -c 'import pandas, torch'",
    source: Source::Cached(Recipe {
        packages: Packages::Conda("python=3.10 pytorch=2.10.0=cpu_generic* pandas"),
        commands: &[("torch-python", r#"exec "$home/bin/python" "$@""#)],
        ..Recipe::NOTHING
    }),
};

/// Python's linter and formatter.
pub(super) const RUFF: Tool = Tool {
    name: "ruff",
    probe: "ruff --version",
    source: Source::Cached(pypi("ruff==0.14.0", &[("ruff", r#"exec "$home/bin/ruff" "$@""#)])),
};

/// Python's type checker.
pub(super) const MYPY: Tool = Tool {
    name: "mypy",
    probe: "mypy-1.18 --version",
    source: Source::Cached(pypi(
        "mypy==1.18.2",
        &[("mypy-1.18", r#"PYTHONPATH=$home exec python3 -m mypy "$@""#)],
    )),
};
