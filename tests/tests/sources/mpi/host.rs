//! The interposer leaves the program, its launcher and other tools as they were.

use std::process::Command;

use rangemark_tests::{Scenario, build, cli, prefix};

use super::launch::{
    BOTH, MPICH, OPEN_MPI, alone, interposer, on_each_rank, preloaded, ranges, watched,
};

const BARRIER: &str = "MPI_Init, MPI_Barrier 0, MPI_Finalize";

#[test]
fn programs_without_mpi_are_left_alone() {
    let scenario = watched().env("RANGEMARK_TRACE", "traces").env("RANGEMARK_LOG", "1");
    let run = scenario.command(Command::new("sh").args(["-c", "ls; ls"]));
    assert_eq!((&*run.stdout, &*run.stderr, run.calls("nvtx")), ("", "", vec![]));

    let program = build::compile("cc", "tests/mpi/without_mpi.c", "without_mpi", &[]);
    let run = preloaded().command(&mut Command::new(program));
    assert_eq!(run.stdout, "serial\n");
    run.assert_warnings(&["MPI_Init fails, because no MPI library"]);
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn a_later_pmpi_tool_sees_the_programs_calls_and_none_of_ours() {
    for mpi in BOTH {
        let (compiler, flags) = (mpi.tool("mpicc"), ["-shared", "-fPIC"]);
        let tool = build::compile(&compiler, "tests/standins/pmpi_tool.c", "libpmpi.so", &flags);
        let preload = format!("LD_PRELOAD={}:{}", interposer().display(), tool.display());
        let mut launcher = mpi.launcher(2);
        launcher.args(["env", &preload]).arg(mpi.compile("scenes.c", &[])).arg("barrier");
        let run = alone(Scenario::new().nvtx(), &mut launcher);
        assert_eq!(run.calls("pmpi"), ["MPI_Barrier"; 2], "{mpi:?}");
        assert_eq!(ranges(&run), on_each_rank(|_| BARRIER.into()), "{mpi:?}");
    }
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn a_rank_may_run_without_it() {
    for mpi in BOTH {
        let (program, mut launcher) = (mpi.compile("every_call.c", &[]), mpi.launcher(1));
        launcher
            .args(["env", "-u", "LD_PRELOAD"])
            .arg(&program)
            .args([":", "-n", "1"])
            .arg(program);
        let threads = ranges(&alone(watched(), &mut launcher));
        assert_eq!(threads.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["MPI Rank 1"]);
    }
}

#[test]
#[ignore = "needs openmpi"]
fn it_can_be_linked_instead() {
    let directory = interposer().parent().unwrap().display();
    let (search, path) = (format!("-L{directory}"), format!("-Wl,-rpath,{directory}"));
    let flags = [&search, &path, "-Wl,--no-as-needed", "-lrangemark_mpi"];
    let program = OPEN_MPI.compile("scenes.c", &flags);
    for scenario in [Scenario::new().nvtx(), watched()] {
        let run = alone(scenario, OPEN_MPI.launcher(2).arg(&program).arg("barrier"));
        assert_eq!(ranges(&run), on_each_rank(|_| BARRIER.into()));
    }
}

#[test]
#[ignore = "needs openmpi"]
fn a_program_with_address_sanitizer_runs_and_keeps_its_options() {
    let mut launcher = OPEN_MPI.launcher(2);
    launcher.arg(OPEN_MPI.compile("scenes.c", &["-fsanitize=address"])).arg("barrier");
    // Without this, Open MPI's leaks would fail it.
    let scenario = Scenario::new().env("ASAN_OPTIONS", "detect_leaks=0");
    let run = alone(scenario, &mut prefix::run("--mpi", &launcher));
    let report = cli::report(&run.directory.path().join("trace.pftrace"), &[]);
    assert!(cli::rows(&report, "ranges", &["name", "count"]).contains(&"MPI_Barrier 2".into()));
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn a_run_for_each_rank_gives_one_trace_of_them_all() {
    for mpi in BOTH {
        let run = prefix::run("--mpi", Command::new(mpi.compile("scenes.c", &[])).arg("barrier"));
        let mut launcher = mpi.launcher(3);
        let run = alone(Scenario::new(), launcher.arg(run.get_program()).args(run.get_args()));
        let report = cli::report(&run.directory.path().join("trace.pftrace"), &[]);
        let mut ranks = cli::rows(&report, "processes", &["rank"]);
        ranks.sort();
        assert_eq!(ranks, ["0", "1", "2"], "{mpi:?}");
    }
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn nothing_is_asked_of_mpi_after_finalize() {
    for mpi in BOTH {
        // The program's own mistake ends it, and must be the first that MPI hears of.
        let run = mpi.scene(watched().may_fail(), 1, &["late"]);
        let last = run.events("nvtx").pop();
        assert_eq!(last.unwrap(), "push MPI@MPI_Bcast color=FFFFAA00 category=999", "{mpi:?}");
        assert!(!run.status.success() && !run.stderr.contains("Type_size"), "{}", run.stderr);
    }
}

#[test]
#[ignore = "needs mpich"]
fn a_filter_drops_the_calls_and_keeps_the_names() {
    let run = MPICH.scene(watched().env("RANGEMARK_FILTER", "-MPI"), 1, &["barrier"]);
    assert_eq!(run.calls("nvtx"), ["thread MPI Rank 0"]);
}

#[test]
#[ignore = "needs mpich"]
fn the_gpu_in_use_is_named_and_no_other() {
    let named = ["device 4 MPI Rank 1", "device 5 MPI Rank 0"];
    for libraries in [&["libcuda.so.1"][..], &["libamdhip64.so.6", "libhsa-runtime64.so.1"]] {
        let paths = libraries.iter().map(|name| build::standin("gpu.c", name, &[]));
        let paths: Vec<_> = paths.map(|path| path.display().to_string()).collect();
        for (scene, expected) in [("gpu", &named[..]), ("unused gpu", &[])] {
            let arguments = [scene].into_iter().chain(paths.iter().map(String::as_str));
            let run = MPICH.scene(watched(), 2, &arguments.collect::<Vec<_>>());
            let mut devices = run.calls("nvtx");
            devices.retain(|call| call.starts_with("device"));
            devices.sort();
            assert_eq!(devices, expected, "{libraries:?}");
        }
    }
}

#[test]
#[ignore = "needs mpich"]
fn roctx_gets_the_calls_and_the_rank() {
    let roctx = build::roctx("librocprofiler-sdk-roctx.so.1");
    let preload = format!("{}:{}", interposer().display(), roctx.display());
    let run = MPICH.scene(Scenario::new().env("LD_PRELOAD", preload), 1, &["barrier"]);
    let calls =
        "push MPI_Init, pop, thread MPI Rank 0, push MPI_Barrier, pop, push MPI_Finalize, pop";
    assert_eq!(run.calls("roctx").join(", "), calls);
}

#[test]
fn with_no_mpi_to_ask_the_rank_is_the_launchers() {
    let program = build::compile("cc", "tests/mpi/without_mpi.c", "without_mpi", &[]);
    for (variables, expected) in [
        ("SLURM_JOB_ID=9 SLURM_PROCID=2 SLURM_STEP_ID=0", &["thread MPI Rank 2"][..]),
        ("SLURM_JOB_ID=9 SLURM_PROCID=0", &[]),
        ("RANK=1 WORLD_SIZE=2 PMIX_RANK=3", &["thread MPI Rank 3"]),
    ] {
        let mut command = Command::new(&program);
        command.envs(variables.split(' ').map(|pair| pair.split_once('=').unwrap()));
        let run = Scenario::new().nvtx().env("LD_PRELOAD", interposer()).command(&mut command);
        let mut names = run.calls("nvtx");
        names.retain(|call| call.contains("MPI Rank"));
        assert_eq!(names, expected, "{variables}");
    }
}

#[test]
#[ignore = "needs mpich"]
fn caliper_is_not_started_inside_mpi_init() {
    let libraries = [interposer(), &rangemark_tests::regions::caliper()]
        .map(|path| path.as_os_str().to_owned())
        .join(" ".as_ref());
    let scenario =
        Scenario::new().env("LD_PRELOAD", libraries).env("CALI_CONFIG", "runtime-report");
    let run = alone(scenario, MPICH.launcher(1).arg(MPICH.compile("scenes.c", &[])).arg("barrier"));
    assert_eq!(run.calls("caliper")[0], "init");
    // The scene finalizes in an exit handler that runs after Caliper has ended.
    let expected = ["push MPI_Barrier", "pop MPI_Barrier"];
    let mut events = run.events("caliper");
    events.retain(|event| !event.starts_with("metadata"));
    assert_eq!(events, expected);
}
