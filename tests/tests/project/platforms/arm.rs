//! What only Linux has, on Arm.

use std::fs;
use std::process::Command;

use rangemark_tests::{Platform, Scenario, build};

const ARM: Platform = Platform::Aarch64;

/// Each test program, with the modules of it to run.
const SUITES: [(&str, &[&str]); 2] = [
    ("facade", &["annotator::", "balance::", "gate::", "names::", "stack::"]),
    ("backends", &["nvtx::", "roctx::"]),
];

/// Their tests that start more than themselves, probes and stand-ins. qemu does not follow `exec`.
const NATIVE_ONLY: [&str; 1] = ["a_library_with_no_profiler_does_not_keep_run_from_recording"];

#[test]
#[ignore = "needs aarch64"]
fn the_suites_of_the_facade_and_of_nvtx_and_roctx_pass() {
    for (program, modules) in SUITES {
        let mut test = ARM.cargo("test");
        test.env(Platform::EMULATED, "1").args(["--package=rangemark-tests", "--test", program]);
        test.args(["--", "--format=pretty"])
            .args(modules)
            .args(NATIVE_ONLY.map(|name| format!("--skip={name}")));
        let output = build::output(&mut test);
        for module in modules {
            assert!(output.contains(&format!("test {module}")), "{output}");
        }
    }
}

#[test]
#[ignore = "needs aarch64"]
fn the_c_library_gives_the_same_events() {
    let library = ARM.artifact(&["--package=rangemark-c"], "debug/librangemark_c.so");
    let source = build::root().join("tests/fixtures/release-0.1/program.c");
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(&library, directory.path().join("librangemark.so.0")).unwrap();
    let mut compile = Command::new(ARM.cc());
    compile.arg("-I").arg(build::root().join("crates/rangemark-c/include"));
    build::output(compile.arg(&source).arg(library).current_dir(&directory));

    let scenario = Scenario::on(ARM).nvtx().roctx().env("LD_LIBRARY_PATH", directory.path());
    let run = scenario.command(&mut Command::new(directory.path().join("a.out")));
    let expected = fs::read_to_string(source.with_added_extension("events")).unwrap();
    assert_eq!(run.events("nvtx"), Vec::from_iter(expected.lines()));
    assert_eq!(run.events("roctx").len(), expected.lines().count());
    run.assert_warnings(&[]);
}
