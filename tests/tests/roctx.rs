//! The ROCTX backend, against stand-ins for both of AMD's libraries.

use std::path::{Path, PathBuf};
use std::process::Command;

use rangemark_tests::{Run, Scenario, build};

const SDK: &str = "librocprofiler-sdk-roctx.so.1";
const LEGACY: &str = "libroctx64.so.4";

fn everything(scenario: Scenario) -> Run {
    scenario.command(&mut Command::new(build::probe("everything", "roctx")))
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
    let with = |name| {
        everything(Scenario::new().env("LD_LIBRARY_PATH", search_path(&[build::roctx(name)])))
    };
    assert_eq!(with(SDK).calls("roctx"), calls);
    calls.retain(|call| !call.starts_with("thread") && !call.starts_with("device"));
    assert_eq!(with(LEGACY).calls("roctx-legacy"), calls);
}

#[test]
fn the_library_is_the_one_that_the_profiler_hears() {
    let (sdk, legacy) = (build::roctx(SDK), build::roctx(LEGACY));
    let both = Scenario::new().env("LD_LIBRARY_PATH", search_path(&[legacy.clone(), sdk.clone()]));
    for (variable, value, library) in [
        ("UNRELATED", Path::new("1"), SDK),
        ("ROCPROFILER_ROCTX_TRACE", "1".as_ref(), LEGACY),
        ("ROCTRACER_DOMAIN", "hip:roctx".as_ref(), LEGACY),
        ("HSA_TOOLS_LIB", "libroctracer_tool.so".as_ref(), LEGACY),
        ("LD_PRELOAD", &legacy, LEGACY),
        ("RANGEMARK_ROCTX_LIBRARY", &legacy, LEGACY),
    ] {
        assert_eq!(chosen(&everything(both.clone().env(variable, value))), library, "{variable}");
    }
    let preloaded = both.env("ROCTRACER_DOMAIN", "roctx").env("LD_PRELOAD", &sdk);
    assert_eq!(chosen(&everything(preloaded)), SDK);
}

#[test]
fn older_names_are_found_under_rocm_path() {
    for (name, library) in [("librocprofiler-sdk-roctx.so.0", SDK), ("libroctx64.so.1", LEGACY)] {
        let rocm = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(build::roctx(name).parent().unwrap(), rocm.path().join("lib"))
            .unwrap();
        assert_eq!(chosen(&everything(Scenario::new().env("ROCM_PATH", rocm.path()))), library);
    }
}

#[test]
fn a_missing_or_incomplete_library_is_passed_over() {
    let run = everything(Scenario::new());
    assert_eq!(chosen(&run), "neither");
    run.assert_warnings(&[]);

    let broken = build::standin("roctx.c", SDK, &["-DSDK=1", "-DBROKEN"]);
    let path = search_path(&[broken.clone(), build::roctx(LEGACY)]);
    let run = everything(Scenario::new().env("LD_LIBRARY_PATH", path));
    assert_eq!(chosen(&run), LEGACY);
    run.assert_warnings(&[]);

    let run = everything(Scenario::new().env("RANGEMARK_ROCTX_LIBRARY", broken));
    assert_eq!(chosen(&run), "neither");
    run.assert_warnings(&["which lacks \"roctxRangeStop\""]);
}
