//! What was written against a release keeps working. `tests/fixtures` has programs for each
//! release, with what they gave under it, and a trace of each format.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rangemark_tests::{Scenario, build, prefix};

const FIRST: &str = "tests/fixtures/release-0.1";

fn fixture(name: &str) -> String {
    fs::read_to_string(build::root().join(FIRST).join(name)).unwrap()
}

fn check(program: PathBuf, source: &str) -> String {
    let run = Scenario::new().nvtx().command(&mut Command::new(program));
    // One result was corrected on purpose: the methods of different types shared a name.
    let expected =
        fixture(&format!("{source}.events")).replace("push method", "push Solver::method");
    assert_eq!(run.events("nvtx"), Vec::from_iter(expected.lines()));
    run.assert_warnings(&[]);
    run.stdout
}

#[test]
fn the_rust_program_of_the_first_release_gives_the_same_events() {
    let stdout = check(build::probe("first_release", "first-release"), "program.rs");
    assert_eq!(stdout, fixture("program.rs.stdout"));
}

#[test]
fn the_c_program_of_the_first_release_gives_the_same_events_with_either_header() {
    for (name, include) in [("rebuilt", String::new()), ("as-built-then", format!("-I{FIRST}"))] {
        let line = format!("cc -std=c99 -pedantic {include} {FIRST}/program.c -lrangemark");
        check(prefix::compile(name, &line), "program.c");
    }
}

#[test]
fn exported_symbols_only_grow() {
    for library in ["librangemark", "librangemark_mpi"] {
        let mut nm = Command::new("nm");
        nm.args(["--dynamic", "--defined-only", "--format=just-symbols"]);
        let exported = build::output(nm.arg(prefix::path().join(format!("lib/{library}.so"))));
        let released = fixture(&format!("{library}.symbols"));
        let mut lost: Vec<_> = released.split_whitespace().collect();
        assert!(lost.len() > 50);
        lost.retain(|symbol| !exported.lines().any(|line| line == *symbol));
        assert_eq!(lost, [""; 0], "{library} has lost symbols");
    }
}

#[test]
fn features_only_grow() {
    let arguments = ["metadata", "--format-version=1", "--no-deps"];
    let metadata: serde_json::Value =
        build::output(build::cargo().args(arguments)).parse().unwrap();
    let backends = "noop nvtx nvtx-sdk roctx recorder caliper kokkos custom";
    for (name, more) in [("rangemark", "macros"), ("rangemark-tracing", "")] {
        let mut packages = metadata["packages"].as_array().unwrap().iter();
        let features = &packages.find(|package| package["name"] == name).unwrap()["features"];
        for feature in backends.split(' ').chain(more.split_whitespace()) {
            assert!(features.get(feature).is_some(), "{name} has lost {feature}");
        }
    }
}
