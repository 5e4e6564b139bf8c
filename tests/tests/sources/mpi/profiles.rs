//! From real MPI programs to what the user sees: in the report, in Perfetto and in Nsight Systems.

use std::path::{Path, PathBuf};
use std::process::Command;

use rangemark_tests::perfetto::Timeline;
use rangemark_tests::{Scenario, build, cli, nsys};

use super::launch::{BOTH, OPEN_MPI, alone, interposer, recording};

/// The Rust example, which is built for Open MPI.
fn halo() -> PathBuf {
    let arguments = ["--config", "env.MPICC='mpicc.openmpi'", "--package", "rangemark-examples"];
    build::artifact(&[&arguments[..], &["--features=mpi", "--bin=halo"]].concat(), "debug/halo")
}

/// The events of a rank's main thread, with only the names and payloads of MPI's.
fn events(timeline: &Timeline, rank: u32) -> String {
    let name = format!("MPI Rank {rank}");
    let events = timeline.events_where(|slice| slice.process == name && slice.thread == name);
    events.join(", ").replace(" color=FFFFAA00 category=MPI", "").replace("MPI@", "")
}

#[test]
#[ignore = "needs openmpi, libclang, perfetto"]
fn the_example_nests_its_calls_and_the_report_finds_its_slow_rank() {
    // The command looks for the library beside itself.
    let prefix = tempfile::tempdir_in(build::directory()).unwrap();
    for file in [cli::path(), interposer()] {
        std::fs::hard_link(file, prefix.path().join(file.file_name().unwrap())).unwrap();
    }
    let launcher = OPEN_MPI.launcher(3);
    let mut command = Command::new(prefix.path().join("rangemark"));
    command.args(["run", "--mpi", "-o", "halo.pftrace", "--"]).arg(launcher.get_program());
    let run = alone(Scenario::new(), command.args(launcher.get_args()).arg(halo()));
    assert!(run.stdout.starts_with("after 20 steps"), "{}", run.stdout);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);

    let trace = run.directory.path().join("halo.pftrace");
    let timeline = Timeline::import(&trace);
    let swap = "push MPI_Sendrecv payload=8, mark message received, pop MPI";
    let step = format!(
        "push step, push exchange, {swap}, {swap}, pop, push relax, pop, \
         push converge color=FF0000FF, push MPI_Allreduce payload=8, pop MPI, pop, pop, "
    );
    for (rank, after_finalize) in [(0, ", push print, pop"), (1, ""), (2, "")] {
        let expected = format!(
            "push MPI_Init_thread, pop MPI, push MPI_Barrier payload=0, pop MPI, {}\
             push MPI_Finalize, pop MPI{after_finalize}",
            step.repeat(20)
        );
        assert_eq!(events(&timeline, rank), expected);
    }

    let rows = cli::rows(&cli::report(&trace, &[]), "ranks", &["name", "ranks", "count", "bytes"]);
    for row in ["MPI_Sendrecv 0-2 120 960", "MPI_Allreduce 0-2 60 480", "print 0 1 null"] {
        assert!(rows.contains(&row.to_owned()), "{rows:?}");
    }
    // It has eight times the work of the others.
    let verdict =
        run.stderr.lines().find(|line| line.starts_with("- The ranks wait")).expect(&run.stderr);
    assert!(
        verdict.contains("always for rank 1") && verdict.contains("\"relax\""),
        "{}",
        run.stderr
    );
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn a_run_that_never_finalizes_leaves_every_ranks_trace() {
    for mpi in BOTH {
        let run = mpi.scene(recording().may_fail(), 2, &["abort"]);
        assert!(!run.status.success());
        let timeline = Timeline::import(&run.directory.path().join("traces"));
        let start = "push MPI_Init, pop MPI, push MPI_Barrier payload=0, pop MPI";
        assert_eq!(
            events(&timeline, 0),
            format!("{start}, push MPI_Probe, pop MPI, push MPI_Abort")
        );
        assert_eq!(events(&timeline, 1), format!("{start}, push MPI_Ssend payload=4"));
    }
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn hosts_with_equal_pids_and_clocks_apart_are_lined_up() {
    let other_host = build::standin("other_host.c", "libother_host.so", &[]);
    let preload = format!("LD_PRELOAD={}:{}", interposer().display(), other_host.display());
    for mpi in BOTH {
        let program = mpi.compile("scenes.c", &[]);
        let rank = |host| ["env", host, &preload, program.to_str().unwrap(), "barrier"];
        let mut launcher = mpi.launcher(1);
        launcher.args(rank("STANDIN_HOST=0")).args([":", "-n", "1"]).args(rank("STANDIN_HOST=1"));
        let run = alone(recording(), &mut launcher);

        let traces = run.directory.path().join("traces");
        let names = ["scenes-node0-4242.pftrace", "scenes-node1-4242.pftrace"];
        assert_eq!(cli::files(&traces), names.map(|name| traces.join(name)));
        let mut barriers = Timeline::import(&traces).slices;
        barriers.retain(|slice| slice.name == "MPI_Barrier");
        let [one, other] = barriers.try_into().unwrap();
        assert!(one.pid != other.pid && one.process != other.process, "{one:?} {other:?}");
        assert!(one.start <= other.end() && other.start <= one.end(), "{one:?} {other:?}");
    }
}

/// Profiles two ranks, and gives each kind of range on each thread, with every name that the thread got.
fn in_nsight(mut launcher: Command, program: &Path, arguments: &[&str]) -> Vec<String> {
    let _lock = build::lock("mpirun");
    let profile =
        nsys::profile(launcher.arg(program).args(arguments).env("LD_PRELOAD", interposer()));
    profile.query(
        "select (select group_concat(text) from events where kind = 'thread' and globalTid = e.globalTid),
            domain, name, count(*), iif(color, printf('%X', color), ''), category,
            sum(ifnull(uint64Value, json_extract(jsonText, '$.bytes')))
        from events e where kind = 'range' group by globalTid, name order by 1, min(start)",
    )
}

#[test]
#[ignore = "needs openmpi, mpich, nsys, sqlite3"]
fn nsight_shows_the_calls_and_the_ranks() {
    for mpi in BOTH {
        let found = in_nsight(mpi.launcher(2), &mpi.compile("scenes.c", &[]), &["barrier"]);
        let calls = [("MPI_Init", ""), ("MPI_Barrier", "0"), ("MPI_Finalize", "")];
        let expected = [0, 1].map(|rank| {
            calls.map(|(name, bytes)| {
                format!("MPI Rank {rank}|MPI calls|{name}|1|FFFFAA00|999|{bytes}")
            })
        });
        assert_eq!(found, expected.concat(), "{mpi:?}");
    }
}

/// The program's own copy of rangemark starts after `MPI_Init`, and would call the thread `main`.
#[test]
#[ignore = "needs openmpi, libclang, nsys, sqlite3"]
fn nsight_keeps_the_ranks_name_in_a_rust_program() {
    let mut found = in_nsight(OPEN_MPI.launcher(2), &halo(), &[]);
    found.retain(|row| row.contains("|relax|") || row.contains("|MPI_Sendrecv|"));
    let rows = ["MPI calls|MPI_Sendrecv|40|FFFFAA00|999|320", "default|relax|20|||"];
    assert_eq!(found, [0, 1].map(|rank| rows.map(|row| format!("MPI Rank {rank}|{row}"))).concat());
}
