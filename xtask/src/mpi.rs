//! MPI: the tools that its tests need, and the interposer's benchmark.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};

use crate::shell::{self, Run, cargo, command};
use crate::tools::{self, Source, Tool};

/// Debian's own mpi4py is older than large counts, and is built for Open MPI only.
const WHEEL: &str = "mpi4py==4.1.2";

pub(crate) const MPI4PY: Tool = Tool {
    name: "mpi4py",
    test: "mpi4py.mpich -c 'import mpi4py'",
    source: Source::Cached {
        install: install_mpi4py,
        by_hand: "install Python's pip, with which `cargo xtask test` fetches it",
    },
};

/// Makes the commands `mpi4py.openmpi` and `mpi4py.mpich`: Python, with mpi4py on that MPI.
fn install_mpi4py() -> Result<()> {
    tools::require(&["pip", "mpich"])?;
    let home = shell::cache().join("mpi4py");
    let _ = fs::remove_dir_all(&home);
    let mut pip = command("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
    pip.args(["--only-binary=:all:", WHEEL, "--target"]).arg(&home).run()?;
    // The wheel asks for MPICH by a name that Debian does not use.
    let mpich = command("cc").arg("-print-file-name=libmpich.so").read()?;
    std::os::unix::fs::symlink(mpich.trim(), home.join("libmpi.so.12"))?;

    fs::create_dir_all(shell::cache().join("bin"))?;
    for mpi in ["openmpi", "mpich"] {
        let script = format!(
            "#!/bin/sh\nhome=$(dirname \"$0\")/../mpi4py\n\
             PYTHONPATH=$home LD_LIBRARY_PATH=$home MPI4PY_MPIABI={mpi} exec python3 \"$@\"\n"
        );
        let path = shell::cache().join(format!("bin/mpi4py.{mpi}"));
        fs::write(&path, script)?;
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// One case of `benches/mpi/pingpong.c`, in nanoseconds per call.
pub(crate) struct Cost {
    pub(crate) case: String,
    pub(crate) idle: Pair,
    pub(crate) recording: Pair,
}

/// Times that alternated within one pair of processes, so that their difference means something.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) without: f64,
    pub(crate) with: f64,
}

/// Measures the interposer under Open MPI, over shared memory. `rounds` is at most 1000, and each
/// takes about a millisecond.
pub(crate) fn costs(rounds: u32) -> Result<Vec<Cost>> {
    tools::require(&["openmpi"])?;
    cargo("build --release --package rangemark-mpi").run()?;
    let directory = shell::target().join("bench/mpi");
    let (program, traces) = (directory.join("pingpong"), directory.join("traces"));
    fs::create_dir_all(&directory)?;
    let mut compile = command("mpicc.openmpi");
    compile
        .args(["-O2", "-Wall", "-Werror", "benches/mpi/pingpong.c", "-o"])
        .arg(&program)
        .run()?;

    let measure = |backend: &str| -> Result<Vec<(String, Pair)>> {
        let options = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader \
                       --mca oob_tcp_if_include lo -n 2";
        let mut launch = command("mpirun.openmpi");
        launch.args(options.split_whitespace()).arg(&program).arg(rounds.to_string());
        launch.env("LD_PRELOAD", shell::target().join("release/librangemark_mpi.so"));
        launch.env("RANGEMARK", backend).env("RANGEMARK_TRACE", &traces);
        let output =
            launch.env_remove("RANGEMARK_FILTER").env_remove("RANGEMARK_TRACE_LIMIT").read()?;
        let parse = |line: &str| {
            let [case, without, with] = line.split('\t').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some((
                case.to_owned(),
                Pair { without: without.parse().ok()?, with: with.parse().ok()? },
            ))
        };
        output
            .lines()
            .map(|line| parse(line).with_context(|| format!("cannot read {line:?}")))
            .collect()
    };
    let (idle, recording) = (measure("off")?, measure("recorder")?);
    fs::remove_dir_all(&traces).context("the recording run left no trace")?;
    let cases = idle.into_iter().zip(recording);
    Ok(cases.map(|((case, idle), (_, recording))| Cost { case, idle, recording }).collect())
}

/// `cargo xtask bench-mpi`.
pub(crate) fn bench() -> Result<()> {
    for Cost { case, idle, recording } in costs(400)? {
        for (state, Pair { without, with }) in [("idle", idle), ("recording", recording)] {
            let added = with - without;
            println!("{case:20} {state:9} {without:6.1} ns without, {with:6.1} with: {added:+.1}");
        }
    }
    Ok(())
}
