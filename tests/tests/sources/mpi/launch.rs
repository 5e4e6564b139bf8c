//! Building and launching MPI programs, on shared memory and loopback.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::{Run, Scenario, build};

/// One of Debian's MPIs, by the suffix of its commands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Mpi(&'static str);

pub(crate) const OPEN_MPI: Mpi = Mpi("openmpi");
pub(crate) const MPICH: Mpi = Mpi("mpich");
pub(crate) const BOTH: [Mpi; 2] = [OPEN_MPI, MPICH];

pub(crate) fn interposer() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        build::artifact(&["--package", "rangemark-mpi"], "debug/librangemark_mpi.so")
    });
    &PATH
}

/// The interposer is preloaded, into the launcher too.
pub(crate) fn preloaded() -> Scenario {
    Scenario::new().env("LD_PRELOAD", interposer())
}

/// And the logging NVTX tool listens.
pub(crate) fn watched() -> Scenario {
    preloaded().nvtx()
}

/// Or the recorder writes to the directory `traces`.
pub(crate) fn recording() -> Scenario {
    preloaded().env("RANGEMARK_TRACE", "traces")
}

/// Runs `command` while no other launch does, since waiting ranks spin.
#[track_caller]
pub(crate) fn alone(scenario: Scenario, command: &mut Command) -> Run {
    let _lock = build::lock("mpirun");
    scenario.command(command)
}

impl Mpi {
    pub(crate) fn tool(self, name: &str) -> String {
        format!("{name}.{}", self.0)
    }

    /// Compiles `tests/mpi/{source}`.
    pub(crate) fn compile(self, source: &str, flags: &[&str]) -> PathBuf {
        let (name, extension) = source.split_once('.').unwrap();
        let (compiler, own): (_, &[_]) = match extension {
            "cpp" => ("mpicxx", &["-DOMPI_SKIP_MPICXX"]),
            "F90" => ("mpifort", &["-ffree-line-length-none"]),
            // GCC takes MPICH's sentinel addresses for empty arrays.
            _ => ("mpicc", &["-pthread", "-Wno-stringop-overread", "-Wno-stringop-overflow"]),
        };
        let flags = [own, flags].concat();
        build::compile(&self.tool(compiler), &format!("tests/mpi/{source}"), name, &flags)
    }

    /// The launcher, to which a program is still to be added.
    pub(crate) fn launcher(self, ranks: u32) -> Command {
        let options = match self {
            OPEN_MPI => {
                "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 \
                 --mca btl self,vader --mca osc sm,pt2pt --mca oob_tcp_if_include lo \
                 --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0"
            }
            _ => "-launcher fork -hosts 127.0.0.1 -iface lo -genv UCX_TLS self,sm",
        };
        let mut launcher = Command::new(self.tool("mpirun"));
        launcher.args(options.split_whitespace()).args(["-n", &ranks.to_string()]);
        launcher
    }

    /// Runs a scene of `scenes.c`.
    #[track_caller]
    pub(crate) fn scene(self, scenario: Scenario, ranks: u32, arguments: &[&str]) -> Run {
        alone(scenario, self.launcher(ranks).arg(self.compile("scenes.c", &[])).args(arguments))
    }
}

/// The ranges that the NVTX tool got on each thread, by the thread's name, as in `MPI_Send 12`.
/// Checks that each has the interposer's attributes, and closes before the next opens.
#[track_caller]
pub(crate) fn ranges(run: &Run) -> Vec<(String, Vec<String>)> {
    let log = read(run, ".log");
    let mut threads = BTreeMap::<_, (String, Vec<_>)>::new();
    for line in log.lines().filter_map(|line| line.strip_prefix("nvtx\t")) {
        let (id, call) = line.split_once('\t').unwrap();
        let (name, calls) = threads.entry(id).or_default();
        match call.split_once(' ') {
            Some(("thread", given)) => *name = given.to_owned(),
            Some(("push" | "pop", _)) => calls.push(call),
            _ => {}
        }
    }
    let range = |pair: &[&str]| {
        assert_eq!(pair.get(1), Some(&"pop MPI"), "after {}", pair[0]);
        let push = pair[0].strip_prefix("push MPI@").and_then(|push| push.strip_suffix(" #"));
        let parts = push.and_then(|push| push.split_once(" color=FFFFAA00 category=999"));
        let (name, payload) = parts.unwrap_or_else(|| panic!("{} is not ours", pair[0]));
        format!("{name}{}", payload.replace("payload=u64:", ""))
    };
    let mut threads: Vec<_> = threads
        .into_values()
        .map(|(name, calls)| (name, calls.chunks(2).map(range).collect()))
        .collect();
    threads.sort();
    threads
}

/// What `ranges` gives if each of two ranks has the comma-separated `calls(rank)`.
pub(crate) fn on_each_rank(calls: impl Fn(u32) -> String) -> Vec<(String, Vec<String>)> {
    let list = |rank| calls(rank).split(',').map(|call| call.trim().to_owned()).collect();
    (0..2).map(|rank| (format!("MPI Rank {rank}"), list(rank))).collect()
}

#[track_caller]
pub(crate) fn read(run: &Run, file: &str) -> String {
    fs::read_to_string(run.directory.path().join(file)).unwrap()
}

/// Runs `program` on two ranks: bare, with the interposer idle, recording, and watched, which is the
/// run that it gives. Checks that all four compute the same.
#[track_caller]
pub(crate) fn unchanged(mpi: Mpi, program: &[&Path]) -> Run {
    let [bare, idle, recorded, run] = [Scenario::new(), preloaded(), recording(), watched()]
        .map(|scenario| alone(scenario, mpi.launcher(2).args(program)));
    for (other, file) in
        [&idle, &recorded, &run].iter().flat_map(|run| [(run, "results.0"), (run, "results.1")])
    {
        assert_eq!(read(other, file), read(&bare, file), "{file} of {program:?} on {mpi:?}");
        assert!(!other.stderr.contains("rangemark"), "{}", other.stderr);
    }
    run
}

/// Checks a program that uses `expect.h` against what it says of itself.
#[track_caller]
pub(crate) fn as_expected(mpi: Mpi, source: &str) -> Run {
    let run = unchanged(mpi, &[&mpi.compile(source, &[])]);
    let expected = |rank| read(&run, &format!("expected.{rank}")).trim().replace(" -1", "");
    assert_eq!(ranges(&run), on_each_rank(|rank| expected(rank).replace('\n', ",")), "{mpi:?}");
    run
}
