//! The ROCTX backend, against stand-ins for both of AMD's libraries.

use std::path::{Path, PathBuf};
use std::process::Command;

use rangemark_tests::regions::{assert_status, probe};
use rangemark_tests::{Run, Scenario, build, cli, prefix};

const SDK: &str = "librocprofiler-sdk-roctx.so.1";
const LEGACY: &str = "libroctx64.so.4";

fn everything(scenario: Scenario) -> Run {
    scenario.command(&mut Command::new(build::probe("everything", "roctx")))
}

/// A scenario with a sign of rocprofv3, which preloads no ROCTX library in ROCm 6.2.
fn rocprofv3() -> Scenario {
    Scenario::new().env("ROCP_TOOL_LIBRARIES", "/opt/rocm/lib/librocprofiler-sdk-tool.so")
}

fn search_path(libraries: &[PathBuf]) -> std::ffi::OsString {
    std::env::join_paths(libraries.iter().map(|library| library.parent().unwrap())).unwrap()
}

/// Which library got the events.
fn chosen(run: &Run) -> &'static str {
    match (run.events("roctx").is_empty(), run.events("roctx-legacy").is_empty()) {
        (false, true) => SDK,
        (true, false) => LEGACY,
        (true, true) => "neither",
        (false, false) => "both",
    }
}

#[test]
fn each_library_gets_all_that_it_can_show() {
    let mut calls = vec![
        "thread main",
        "push step",
        "push layer 0",
        "push transpose",
        "pop",
        "pop",
        "push layer 1",
        "push transpose",
        "pop",
        "pop",
        "mark checkpoint é",
        "mark queue depth = 1.5",
        "push pushed",
        "pop",
        "device 0 rank 3",
        "start request 7",
        "thread a-worker-with-a-long-name",
        "end request 7",
        "thread io",
        "mark on io",
        "pop",
    ];
    let with =
        |name| everything(rocprofv3().env("LD_LIBRARY_PATH", search_path(&[build::roctx(name)])));
    assert_eq!(with(SDK).calls("roctx"), calls);
    calls.retain(|call| !call.starts_with("thread") && !call.starts_with("device"));
    assert_eq!(with(LEGACY).calls("roctx-legacy"), calls);
}

#[test]
fn the_library_is_the_one_that_the_profiler_hears() {
    let (sdk, legacy) = (build::roctx(SDK), build::roctx(LEGACY));
    let both = Scenario::new().env("LD_LIBRARY_PATH", search_path(&[legacy.clone(), sdk.clone()]));
    for (variable, value, library) in [
        ("UNRELATED", Path::new("1"), "neither"),
        ("ROCP_TOOL_ATTACH", "0".as_ref(), "neither"),
        ("ROCP_TOOL_ATTACH", "1".as_ref(), SDK),
        ("ROCP_TOOL_LIBRARIES", "libtool.so".as_ref(), SDK),
        ("ROCPROF_MARKER_API_TRACE", "1".as_ref(), SDK),
        ("RANGEMARK", "roctx".as_ref(), SDK),
        ("RANGEMARK_ROCTX_LIBRARY", &sdk, SDK),
        ("ROCPROFILER_ROCTX_TRACE", "1".as_ref(), LEGACY),
        ("ROCTRACER_DOMAIN", "hip:roctx".as_ref(), LEGACY),
        ("HSA_TOOLS_LIB", "libroctracer_tool.so".as_ref(), LEGACY),
        ("LD_PRELOAD", &legacy, "neither"),
        ("RANGEMARK_ROCTX_LIBRARY", &legacy, LEGACY),
    ] {
        assert_eq!(chosen(&everything(both.clone().env(variable, value))), library, "{variable}");
    }
    let preloaded = both.env("ROCTRACER_DOMAIN", "roctx").env("LD_PRELOAD", &sdk);
    assert_eq!(chosen(&everything(preloaded)), LEGACY);
}

#[test]
fn with_no_sign_of_a_profiler_the_sdk_library_is_not_loaded() {
    let path = search_path(&[build::roctx(SDK)]);
    let scenario = Scenario::new().env("LD_LIBRARY_PATH", path).env("STANDIN_NO_SDK", "1");
    let run = scenario.command(&mut probe(&[]));
    assert_status(&run, "roctx     off: found no sign of an AMD profiler");
    run.assert_warnings(&[]);
}

#[test]
fn a_copy_that_the_program_has_loaded_is_no_sign_and_is_passed_over_if_nobody_hears_it() {
    let (local, global) = (libc::RTLD_LOCAL.to_string(), libc::RTLD_GLOBAL.to_string());
    for (scenario, loaded, scope, library) in [
        (rocprofv3(), LEGACY, &local, SDK),
        (rocprofv3(), LEGACY, &global, SDK),
        (Scenario::new().env("ROCTRACER_DOMAIN", "roctx"), SDK, &local, LEGACY),
        (Scenario::new(), SDK, &local, "neither"),
        (Scenario::new(), LEGACY, &global, "neither"),
    ] {
        let path = search_path(&[build::roctx(SDK), build::roctx(LEGACY)]);
        let run =
            scenario.env("LD_LIBRARY_PATH", path).command(&mut probe(&["load", loaded, scope]));
        assert_eq!(chosen(&run), library, "{loaded} {scope}");
    }
}

#[test]
fn a_library_with_no_profiler_does_not_keep_run_from_recording() {
    for (option, features) in [("--nvtx", "nvtx,roctx"), ("--kokkos", "kokkos,roctx")] {
        let program = Command::new(build::probe("regions", features));
        let scenario = Scenario::new().env("LD_LIBRARY_PATH", search_path(&[build::roctx(LEGACY)]));
        let run = scenario.command(&mut prefix::run(option, &program));
        let report = cli::report(&run.directory.path().join("trace.pftrace"), &[]);
        assert_eq!(cli::rows(&report, "ranges", &["name", "count"]), ["step 1", "layer 1 1"]);
        assert_eq!(run.events("roctx-legacy"), [""; 0]);
    }
}

#[test]
fn rocprof_sys_gets_marks_in_place_of_start_and_stop() {
    // Any library will do under this name.
    let preload = build::standin("gpu.c", "librocprof-sys-dl.so", &[]);
    let scenario = Scenario::new().env("LD_LIBRARY_PATH", search_path(&[build::roctx(SDK)]));
    let run = scenario.env("LD_PRELOAD", preload).command(&mut probe(&["intervals"]));
    let main = vec!["mark start: first", "mark start: request 2", "mark end: first"];
    assert_eq!(run.threads("roctx"), [main, vec!["mark end: request 2"]]);
    assert_status(&run, "as two marks");
}

#[test]
fn marks_and_counters_are_left_out_where_they_would_name_kernels() {
    for (value, marks) in [("1", &[][..]), ("0", &["mark checkpoint", "mark depth = 12"])] {
        let scenario = rocprofv3().roctx().env("ROCPROF_KERNEL_RENAME", value);
        let ranges = ["push step", "push layer 1", "pop", "pop", "end first", "end second"];
        let expected = [&["start first", "start second"], &ranges[..], marks, &["push ", "pop"]];
        assert_eq!(
            scenario.command(&mut probe(&["everything"])).events("roctx"),
            expected.concat()
        );
    }
}

#[test]
fn a_capture_window_selects_a_region_but_does_not_end_a_whole_runs_profile() {
    let calls = |scenario: Scenario| {
        scenario.roctx().command(&mut probe(&["window"])).calls("roctx").join(", ")
    };
    assert_eq!(
        calls(rocprofv3().env("ROCPROF_SELECTED_REGIONS", "1")),
        "thread main, resume 0, push inside, pop, pause 0"
    );
    assert_eq!(
        calls(rocprofv3()),
        "thread main, push before, pop, push inside, pop, push after, pop"
    );
}

#[test]
fn older_names_are_found_under_rocm_path() {
    for (name, library) in [("librocprofiler-sdk-roctx.so.0", SDK), ("libroctx64.so.1", LEGACY)] {
        let rocm = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(build::roctx(name).parent().unwrap(), rocm.path().join("lib"))
            .unwrap();
        assert_eq!(chosen(&everything(rocprofv3().env("ROCM_PATH", rocm.path()))), library);
    }
}

#[test]
fn a_missing_or_incomplete_library_is_passed_over() {
    let run = everything(Scenario::new());
    assert_eq!(chosen(&run), "neither");
    run.assert_warnings(&[]);

    let broken = build::standin("roctx.c", SDK, &["-DSDK=1", "-DBROKEN"]);
    let path = search_path(&[broken.clone(), build::roctx(LEGACY)]);
    let run = everything(rocprofv3().env("LD_LIBRARY_PATH", path));
    assert_eq!(chosen(&run), LEGACY);
    run.assert_warnings(&[]);

    let run = everything(Scenario::new().env("RANGEMARK_ROCTX_LIBRARY", broken));
    assert_eq!(chosen(&run), "neither");
    run.assert_warnings(&["which lacks \"roctxRangeStop\""]);
}

#[test]
fn a_range_that_outlives_its_window_ends_where_it_ends() {
    let run = rocprofv3().env("ROCPROF_SELECTED_REGIONS", "1").roctx().run(|| {
        let window = rangemark::capture();
        let outer = rangemark::range!("outer");
        drop(window);
        let skipped = rangemark::range!("skipped");
        drop(rangemark::range!("skipped too"));
        let _window = rangemark::capture();
        drop((rangemark::range!("inner"), skipped));
        rangemark::mark!("still in outer");
        drop(outer);
    });
    assert_eq!(
        run.events("roctx"),
        ["push outer", "push inner", "pop", "mark still in outer", "pop"]
    );
}
