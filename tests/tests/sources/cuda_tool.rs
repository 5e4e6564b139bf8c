//! librangemark as a CUDA tool, under stand-ins for the driver and CUPTI.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use rangemark_tests::perfetto::{self, Timeline};
use rangemark_tests::recording::{self, Recorded};
use rangemark_tests::{Scenario, build, cli, prefix};

/// A release of CUDA, as its packages on PyPI have it.
struct Release {
    major: u32,
    file: &'static str,
    /// The numbers of the records that it writes: kernel, copy, copy between GPUs, and set.
    records: [u32; 4],
    version: &'static str,
}

const RELEASES: [Release; 3] = [
    Release { major: 11, file: "libcupti.so.11.8", records: [8, 5, 4, 4], version: "18" },
    Release { major: 12, file: "libcupti.so.12", records: [9, 6, 4, 4], version: "28" },
    Release { major: 13, file: "libcupti.so.13", records: [13, 7, 5, 5], version: "130501" },
];
const NEWEST: &Release = &RELEASES[2];

impl Release {
    /// The directories called `part` in NVIDIA's packages, CUPTI's first.
    fn directories(&self, part: &str) -> [PathBuf; 2] {
        let home = build::output(&mut Command::new(format!("cupti-{}", self.major)));
        let packages = if self.major < 13 { ["cuda_cupti", "cuda_runtime"] } else { ["cu13"; 2] };
        packages.map(|package| Path::new(home.trim()).join("nvidia").join(package).join(part))
    }

    fn standin(&self) -> PathBuf {
        let [kernel, copy, peer, set] = self.records;
        let mut flags = vec![
            format!("-DKERNEL_RECORD=CUpti_ActivityKernel{kernel}"),
            format!("-DCOPY_RECORD=CUpti_ActivityMemcpy{copy}"),
            format!("-DPEER_RECORD=CUpti_ActivityMemcpyPtoP{peer}"),
            format!("-DSET_RECORD=CUpti_ActivityMemset{set}"),
        ];
        flags.extend(self.directories("include").map(|path| format!("-isystem{}", path.display())));
        build::standin("cupti.c", self.file, &flags.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn scenario(&self) -> Scenario {
        injected().env("LD_LIBRARY_PATH", self.standin().parent().unwrap())
    }
}

fn program(scene: &str) -> Command {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let driver = build::standin("cuda_driver.c", "libcuda.so.1", &["-ldl"]);
        let (file, directory) = (driver.display(), driver.parent().unwrap().display());
        let line = format!("cc tests/programs/cuda.c -lrangemark {file} -Wl,-rpath,{directory}");
        prefix::compile("cuda", &line)
    });
    let mut command = Command::new(&*PATH);
    command.arg(scene);
    command
}

fn injected() -> Scenario {
    recording::scenario().env("CUDA_INJECTION64_PATH", prefix::library())
}

fn record(scenario: Scenario, scene: &str) -> (Recorded, Timeline) {
    let recorded = Recorded::by(scenario, &mut program(scene));
    let timeline = Timeline::import(&recorded.traces);
    (recorded, timeline)
}

fn on_gpu(timeline: &Timeline) -> Vec<&str> {
    let works = timeline.slices.iter().filter(|slice| slice.track.starts_with("GPU"));
    works.map(|slice| slice.name.as_str()).collect()
}

#[test]
#[ignore = "needs cupti-11, cupti-12, cupti-13, perfetto"]
fn each_kind_of_work_is_on_its_stream_and_linked_to_its_launch_in_each_release() {
    for release in &RELEASES {
        let (recorded, timeline) = record(release.scenario(), "everything");
        recorded.run.assert_warnings(&[]);
        assert_eq!(timeline.metadata["cuda.cupti"], release.version);
        assert_eq!(timeline.metadata["cuda.device.1"], "Model 1");
        assert_eq!(timeline.metadata["cuda.device.1.uuid"], "a1".repeat(16));

        let copy =
            |name| [format!("mark CUDA@{name}"), format!("push CUDA@{name}"), "pop CUDA".into()];
        let launches = ["MemsetD8Async", "LaunchKernel", "LaunchKernelEx", "GraphLaunch"];
        let expected = [
            &["push main".to_owned()][..],
            &copy("cuMemcpyHtoD"),
            &launches.map(|name| format!("mark CUDA@cu{name}")),
            &copy("cuMemcpyPeerAsync"),
            &copy("cuMemcpyDtoHAsync"),
            &["push CUDA@cuStreamSynchronize", "pop CUDA", "pop"].map(String::from),
        ];
        assert_eq!(timeline.events("cuda"), expected.concat());

        let argument = |key| format!("extract_arg(s.arg_set_id, 'debug.{key}')");
        let [grid, block, bytes] = ["grid", "block", "bytes"].map(argument);
        let columns = ["s.name", "track.name", "s.dur", &grid, &block, &bytes, "before.name"];
        let from = "slice s join track on track.id = s.track_id join flow on slice_in = s.id
            join slice before on before.id = slice_out order by s.ts";
        let [rows] = perfetto::select(&recorded.file(), [(&columns, from)]);
        assert_eq!(
            rows.iter().map(|row| row.join("|")).collect::<Vec<_>>(),
            [
                "copy host to device|GPU 0 stream 7|100|||5000000000|cuMemcpyHtoD",
                "set|GPU 0 stream 7|200|||64|cuMemsetD8Async",
                "solver::axpy<float, 4>|GPU 0 stream 7|300|2,3,4|32,8,1||cuLaunchKernel",
                "f|GPU 1 stream 13|400|2,3,4|32,8,1||cuLaunchKernelEx",
                "first|GPU 0 stream 8|500|2,3,4|32,8,1||cuGraphLaunch",
                // A graph's flow goes on from kernel to kernel.
                "_Zbroken|GPU 0 stream 9|600|2,3,4|32,8,1||first",
                "copy peer to peer|GPU 1 stream 13|700|||128|cuMemcpyPeerAsync",
                "copy device to host|GPU 0 stream 7|800|||4|cuMemcpyDtoHAsync",
            ]
        );
    }
}

#[test]
#[ignore = "needs cupti-13, perfetto"]
fn a_pause_leaves_out_only_the_work_that_was_launched_during_it() {
    let (recorded, timeline) = record(NEWEST.scenario(), "paused");
    recorded.run.assert_warnings(&[]);
    assert_eq!(on_gpu(&timeline), ["before", "after"]);
    let report = build::output(cli::command(&["report"]).arg(&recorded.traces));
    assert!(report.contains("launched in a pause") && report.contains(NO_VERDICT), "{report}");
}

const NO_VERDICT: &str = "no verdict on the GPU, since part of its timeline is missing";

#[test]
#[ignore = "needs cupti-13, perfetto"]
fn on_standby_the_work_that_was_launched_in_a_window_is_recorded() {
    for (scene, windows) in [("window", 1), ("windows", 2)] {
        let (recorded, timeline) = record(NEWEST.scenario().env("RANGEMARK_STANDBY", "1"), scene);
        recorded.run.assert_warnings(&[]);
        assert_eq!(on_gpu(&timeline), vec!["during"; windows]);
        // Between two, the GPU only seems idle.
        let report = build::output(cli::command(&["report"]).arg(&recorded.traces));
        assert_eq!(report.contains(NO_VERDICT), windows == 2, "{report}");
    }
}

#[test]
#[ignore = "needs cupti-13, perfetto"]
fn a_window_that_opens_during_a_launch_is_not_taken_for_a_pause() {
    let (_, timeline) = record(NEWEST.scenario().env("RANGEMARK_STANDBY", "1"), "flickers");
    assert_eq!(on_gpu(&timeline).last(), Some(&"during"));
    assert_eq!(timeline.metadata.get("cuda.paused"), None);
}

#[test]
#[ignore = "needs cupti-13"]
fn each_capture_of_launches_alone_is_saved_and_gets_a_verdict() {
    let directory = tempfile::tempdir().unwrap();
    let [traces, window] = ["traces", "window.pftrace"].map(|name| directory.path().join(name));
    let mut server = program("serves");
    server.env("CUDA_INJECTION64_PATH", prefix::library());
    server.env("LD_LIBRARY_PATH", NEWEST.standin().parent().unwrap());
    server.env("RANGEMARK_TRACE", &traces).env("RANGEMARK_STANDBY", "1");
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    server.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    for _ in 0..2 {
        build::output(cli::command(&["capture", "--for", "1s", "-o"]).arg(&window).arg(&traces));
        let report = build::output(cli::command(&["report"]).arg(&window));
        assert!(report.contains("\nDevices ") && !report.contains("no verdict"), "{report}");
    }
    assert!(server.wait().unwrap().success());
    let report = build::output(cli::command(&["report"]).arg(&traces));
    assert!(report.contains(NO_VERDICT), "{report}");
}

#[test]
#[ignore = "needs cupti-11, cupti-12, cupti-13"]
fn a_gpu_that_migrates_memory_is_not_idle() {
    for release in &RELEASES {
        let recorded = Recorded::by(release.scenario(), &mut program("migrates"));
        let report = cli::report(&recorded.traces, &[]);
        assert_eq!(cli::rows(&report, "devices", &["busy_ns"]), ["1000"]);
    }
}

#[test]
#[ignore = "needs cupti-12, cupti-13, torch"]
fn torchs_profiler_is_told_when_cupti_has_no_room_for_it() {
    let script = "import ctypes, sys, torch\n\
        driver = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)\n\
        driver.cuInit(0)\n\
        def launch(): driver.standin_call(b'cuLaunchKernel', None, ctypes.c_size_t(0))\n\
        launch(); print('profiling', file=sys.stderr)\n\
        with torch.profiler.profile(): launch(); launch()";
    for (release, driver, warnings) in
        [(&RELEASES[1], "13050", 1), (NEWEST, "13000", 1), (NEWEST, "13050", 0)]
    {
        let mut python = Command::new("torch-python");
        python.args(["-c", script]).arg(build::standin("cuda_driver.c", "libcuda.so.1", &["-ldl"]));
        let stderr = release.scenario().env("STANDIN_DRIVER", driver).command(&mut python).stderr;
        let (before, after) = stderr.split_once("profiling\n").unwrap();
        let count = |text: &str| text.matches("torch.profiler gets no kernels").count();
        assert_eq!((count(before), count(after)), (0, warnings), "{stderr}");
    }
}

#[test]
#[ignore = "needs cupti-13, perfetto"]
fn a_forked_child_exits_without_touching_cupti() {
    let (recorded, timeline) = record(NEWEST.scenario(), "forks");
    recorded.run.assert_warnings(&[]);
    assert_eq!(on_gpu(&timeline), ["before", "after"]);
}

#[test]
#[ignore = "needs cupti-13, perfetto"]
fn records_that_were_dropped_or_never_timed_are_counted() {
    let (recorded, timeline) = record(NEWEST.scenario(), "loses");
    recorded.run.assert_warnings(&["the GPU's tracing lost records"]);
    assert_eq!(on_gpu(&timeline), ["kept"]);
    assert_eq!(
        cli::rows(&cli::report(&recorded.traces, &[]), "processes", &["dropped_events"]),
        ["3"]
    );
}

#[test]
#[ignore = "needs cupti-13, perfetto"]
fn work_outlasts_a_kill() {
    let (_, timeline) = record(NEWEST.scenario().may_fail(), "killed");
    assert_eq!(on_gpu(&timeline), ["early"; 1500]);
}

#[test]
#[ignore = "needs cupti-13"]
fn run_sums_up_a_training_loop() {
    let directory = NEWEST.standin().with_file_name("");
    let scenario = || Scenario::new().env("LD_LIBRARY_PATH", &directory);
    let run = scenario().command(&mut prefix::run("--cuda", &program("trains")));
    assert!(
        run.stderr.contains("\n- Bound by ") && !run.stderr.contains("rangemark: "),
        "{}",
        run.stderr
    );
    let report = cli::report(&run.directory.path().join("trace.pftrace"), &[]);
    let mut rows = cli::rows(&report, "ranges", &["path", "gpu_ns", "gpu_inferred_ns", "kernels"]);
    rows.sort();
    let expected = [
        "main 27000000 0 6",
        "main/backward 18000000 18000000 3",
        "main/forward 9000000 0 3",
        "main/log null null null",
        "main/log/cuStreamSynchronize null null null",
    ];
    assert_eq!(rows, expected);

    let run = scenario().command(&mut prefix::run("--nvtx", &program("trains")));
    assert!(run.stderr.contains("these times are the host's"), "{}", run.stderr);
}

#[test]
#[ignore = "needs cupti-11, cupti-12, cupti-13"]
fn the_ranges_of_a_graphs_capture_get_its_nodes_time_under_each_replay() {
    for (release, keep) in RELEASES.iter().zip(["first", "totals", "first"]) {
        let scenario = release.scenario().env("RANGEMARK_TRACE_KEEP", keep);
        let recorded = Recorded::by(scenario, &mut program("graphs"));
        let mut rows = recorded.sorted_ranges(&[], &["path", "gpu_ns", "gpu_self_ns"]);
        rows.retain(|row| !row.ends_with("null"));
        let expected = [
            "main 2468 0",
            "main/replay 2468 0",
            "main/replay/head 68 68",
            "main/replay/layer 2400 400",
            "main/replay/layer/attention 2000 2000",
        ];
        assert_eq!(rows, expected, "{keep}");
    }
}

#[test]
fn run_names_the_cause_if_cuda_never_calls_it() {
    let warnings = |scenario: Scenario, program: &Command| {
        let run = scenario.command(&mut prefix::run("--cuda", program));
        assert!(run.directory.path().join("trace.pftrace").exists(), "{}", run.stderr);
        let lines = run.stderr.lines().filter(|line| line.contains("CUDA"));
        lines.map(str::to_owned).collect::<Vec<_>>()
    };
    let taken = Scenario::new().env("CUDA_INJECTION64_PATH", "/no/other_tool.so");
    let [line] = &warnings(taken, &program("everything"))[..] else { panic!("not one line") };
    assert!(line.contains("already names another CUDA tool"), "{line}");

    // Which of the two it is depends on this machine.
    let causes = ["has no CUDA driver", "must use CUDA"];
    let lines = warnings(Scenario::new(), &recording::probe(&["metadata", "key", "value"]));
    assert!(lines.len() == 1 && causes.iter().any(|it| lines[0].contains(it)), "{lines:?}");
}

/// Asserts that the program's ranges, and nothing more, are recorded. Gives the calls of CUPTI.
#[track_caller]
fn assert_stands_down(scenario: Scenario, cause: &str) -> String {
    let recorded = Recorded::by(scenario, &mut program("everything"));
    recorded.run.assert_warnings(&[cause]);
    assert_eq!(recorded.sorted_ranges(&[], &["name", "count"]), ["main 1"]);
    recorded.run.calls("cupti").join(" ")
}

#[test]
#[ignore = "needs cupti-13"]
fn when_cupti_cannot_be_used_one_line_says_why_and_the_ranges_are_recorded() {
    let failing = |way| NEWEST.scenario().env("STANDIN_CUPTI", way);
    assert_eq!(
        assert_stands_down(failing("taken"), "another profiler or debugger is using CUPTI"),
        ""
    );
    assert_eq!(assert_stands_down(failing("old"), "too old (version 17)"), "");
    let calls = assert_stands_down(failing("incompatible"), "CUPTI_ERROR_NOT_COMPATIBLE");
    assert_eq!(calls, "subscribe unsubscribe subscribe unsubscribe");

    // The CUPTI of CUDA 13 is there, but does not suit these drivers.
    let driver = |version| NEWEST.scenario().env("STANDIN_DRIVER", version).env("PATH", "");
    assert_stands_down(driver("12080"), "`pip install nvidia-cuda-cupti-cu12`");
    assert_stands_down(driver("11040"), "the driver is too old");
}

/// It has every function that we need, and then finds that the driver is no real one.
#[test]
#[ignore = "needs cupti-11, cupti-12, cupti-13"]
fn the_real_cupti_of_each_release_is_found_and_its_refusal_is_passed_on() {
    for release in &RELEASES {
        let [directory, _] = release.directories("lib");
        let cause = "CUPTI would not start";
        assert_stands_down(injected().env("LD_LIBRARY_PATH", directory), cause);
    }
}

#[test]
#[ignore = "needs cupti-11, cupti-12, cupti-13"]
fn cupti_is_found_in_a_toolkit_and_where_pip_puts_it() {
    for (variable, value, place, release) in [
        ("CUDA_HOME", "", "extras/CUPTI/lib64", &RELEASES[0]),
        ("VIRTUAL_ENV", "", "lib/python3.12/site-packages/nvidia/cuda_cupti/lib", &RELEASES[1]),
        ("PATH", "bin", "lib/python3.11/dist-packages/nvidia/cu13/lib", NEWEST),
    ] {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir_all(home.path().join(place)).unwrap();
        fs::copy(release.standin(), home.path().join(place).join(release.file)).unwrap();
        let run = injected().env(variable, home.path().join(value)).command(&mut program("forks"));
        assert_eq!(run.calls("cupti"), ["subscribe"], "{variable}: {}", run.stderr);
    }
}

#[test]
#[ignore = "needs cupti-12, cupti-13, perfetto"]
fn the_programs_own_copy_of_cupti_comes_first() {
    let (_, timeline) = record(NEWEST.scenario().env("LD_PRELOAD", RELEASES[1].standin()), "forks");
    assert_eq!(timeline.metadata["cuda.cupti"], RELEASES[1].version);
}

#[test]
#[ignore = "needs cupti-13"]
fn with_nobody_listening_cupti_is_left_alone() {
    for (variable, value) in [("RANGEMARK", "off"), ("RANGEMARK_FILTER", "-CUDA")] {
        let run = NEWEST.scenario().env(variable, value).command(&mut program("everything"));
        run.assert_warnings(&[]);
        assert_eq!(run.calls("cupti"), [""; 0]);
    }
}
