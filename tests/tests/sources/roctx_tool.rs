//! librangemark_roctx: a program's own ROCTX calls, in our trace and in other vendors' tools.

use std::process::Command;

use rangemark_tests::{Run, Scenario, assert_says, build, cli, prefix};

const LIBRARIES: [&str; 2] = ["libroctx64.so.4", "librocprofiler-sdk-roctx.so.1"];

/// The program, linked to the stand-in for one of AMD's libraries.
fn program(name: &str, library: &str, flags: &str) -> Command {
    let roctx = build::roctx(library);
    let (file, directory) = (roctx.display(), roctx.parent().unwrap().display());
    let line = format!("cc tests/programs/roctx_user.c {file} -Wl,-rpath,{directory} {flags}");
    Command::new(prefix::compile(&format!("{name}-{library}"), &line))
}

fn rows(run: &Run, section: &str, key: &str) -> Vec<String> {
    let report = cli::report(&run.directory.path().join("trace.pftrace"), &[]);
    cli::sorted_rows(&report, section, &[key, "count"])
}

#[test]
fn each_range_is_recorded_once_also_beside_our_own() {
    for library in LIBRARIES {
        let plain = ["outer 1", "outer/inner 1", "request 1"];
        let mixed = ["outer 1", "outer/ours 1", "outer/ours/inner 1", "request 1"];
        for (name, flags, expected) in
            [("plain", "", &plain[..]), ("mixed", "-DOURS -lrangemark", &mixed)]
        {
            let run = Scenario::new()
                .command(&mut prefix::run("--roctx", &program(name, library, flags)));
            assert_eq!(rows(&run, "ranges", "path"), expected);
            assert_eq!(rows(&run, "marks", "name"), ["half 1"]);
            assert_eq!(run.stdout, "0 1 1 0\n");
        }
    }
}

#[test]
fn a_rust_program_is_recorded_once_whatever_its_features() {
    for features in ["roctx", "nvtx,roctx", "recorder,roctx"] {
        let program = Command::new(build::probe("regions", features));
        let run = Scenario::new().command(&mut prefix::run("--roctx", &program));
        assert_eq!(rows(&run, "ranges", "name"), ["layer 1 1", "step 1"], "{features}");
    }
}

#[test]
fn the_ranges_reach_nsight_and_still_reach_rocprof() {
    let events =
        ["start request", "push outer", "push inner", "mark half", "pop", "pop", "end request"];
    let sdk = build::roctx(LIBRARIES[1]);
    let scenario = Scenario::new()
        .nvtx()
        .env("LD_PRELOAD", prefix::path().join("lib/librangemark_roctx.so"))
        .env("LD_LIBRARY_PATH", sdk.parent().unwrap())
        .env("ROCPROF_MARKER_API_TRACE", "1");
    let run = scenario.command(&mut program("passed-on", LIBRARIES[0], ""));
    assert_eq!([run.events("nvtx"), run.events("roctx")], [events; 2]);
}

#[test]
fn a_run_that_records_nothing_names_the_flag() {
    let run = Scenario::new()
        .command(&mut prefix::run("--nvtx", &program("unflagged", LIBRARIES[0], "")));
    assert_says(
        &run.stderr,
        &["nothing was recorded. The program seems to use ROCTX: add --roctx."],
    );
}
