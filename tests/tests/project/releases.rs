//! What was written against a release keeps working. `tests/fixtures` has programs for each
//! release, with what they gave under it, and a trace of each format.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rangemark_tests::{Scenario, build, cli, prefix};
use serde_json::Value;

const FIRST: &str = "tests/fixtures/release-0.1";
const SECOND: &str = "tests/fixtures/release-0.1.1";

fn fixture(release: &str, name: &str) -> String {
    fs::read_to_string(build::root().join(release).join(name)).unwrap()
}

fn check(program: PathBuf, source: &str) -> String {
    let run = Scenario::new().nvtx().command(&mut Command::new(program));
    // One result was corrected on purpose: the methods of different types shared a name.
    let expected =
        fixture(FIRST, &format!("{source}.events")).replace("push method", "push Solver::method");
    assert_eq!(run.events("nvtx"), Vec::from_iter(expected.lines()));
    run.assert_warnings(&[]);
    run.stdout
}

#[test]
fn the_rust_program_of_the_first_release_gives_the_same_events() {
    let stdout = check(build::probe("first_release", "first-release"), "program.rs");
    assert_eq!(stdout, fixture(FIRST, "program.rs.stdout"));
}

#[test]
fn the_c_program_of_the_first_release_gives_the_same_events_with_either_header() {
    for (name, include) in [("rebuilt", String::new()), ("as-built-then", format!("-I{FIRST}"))] {
        let line = format!("cc -std=c99 -pedantic {include} {FIRST}/program.c -lrangemark");
        check(prefix::compile(name, &line), "program.c");
    }
}

/// The second release added fields, which only a tool with NVTX's extensions gets.
fn check_second(program: PathBuf, source: &str) -> String {
    let scenario = Scenario::new().nvtx().env("STANDIN_NVTX", "extensions");
    let run = scenario.command(&mut Command::new(program));
    let expected = fixture(SECOND, &format!("{source}.events"));
    assert_eq!(run.events("nvtx"), Vec::from_iter(expected.lines()), "{source}");
    run.assert_warnings(&[]);
    run.stdout
}

#[test]
fn the_rust_program_of_the_second_release_gives_the_same_events() {
    let stdout = check_second(build::probe("second_release", "first-release,itt"), "program.rs");
    assert_eq!(stdout, fixture(SECOND, "program.rs.stdout"));
}

#[test]
#[ignore = "needs g++, gfortran"]
fn the_other_programs_of_the_second_release_give_the_same_events_with_either_header() {
    for (name, headers) in [("today", "PREFIX/include"), ("then", SECOND)] {
        for (source, compiler) in [
            ("program.c", format!("cc -std=c99 -pedantic -I{headers}")),
            ("program.cpp", format!("g++ -std=c++14 -I{headers}")),
            ("program.f90", format!("gfortran {headers}/rangemark.f90")),
        ] {
            let line = format!("{compiler} {SECOND}/{source} -lrangemark");
            check_second(prefix::compile(&format!("{name}-{source}"), &line), source);
        }
    }
}

/// Objects may have gained keys, and nothing else may differ.
fn assert_keeps(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then {
                let now = now.get(key).unwrap_or_else(|| panic!("{place} has lost {key}"));
                assert_keeps(now, then, &format!("{place}.{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_keeps(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// `program` is the Rust program. `job` has two MPI ranks, of which rank 1 is late in each step.
#[test]
fn the_traces_of_the_second_release_give_the_figures_that_it_reported() {
    for name in ["program", "job"] {
        let now = cli::report(&build::root().join(format!("{SECOND}/{name}.pftrace")), &[]);
        assert_keeps(&now, &fixture(SECOND, &format!("{name}.json")).parse().unwrap(), name);
    }
}

#[test]
fn exported_symbols_only_grow() {
    for library in ["librangemark", "librangemark_mpi"] {
        let mut nm = Command::new("nm");
        nm.args(["--dynamic", "--defined-only", "--format=just-symbols"]);
        let exported = build::output(nm.arg(prefix::path().join(format!("lib/{library}.so"))));
        // Each release lists the symbols that it added.
        let released =
            [FIRST, SECOND].map(|it| fixture(it, &format!("{library}.symbols"))).concat();
        let mut lost: Vec<_> = released.split_whitespace().collect();
        assert!(lost.len() > 50);
        lost.retain(|symbol| !exported.lines().any(|line| line == *symbol));
        assert_eq!(lost, [""; 0], "{library} has lost symbols");
    }
}

#[test]
fn features_only_grow() {
    let arguments = ["metadata", "--format-version=1", "--no-deps"];
    let metadata: Value = build::output(build::cargo().args(arguments)).parse().unwrap();
    let backends = "noop nvtx nvtx-sdk roctx recorder caliper kokkos itt custom";
    for (name, more) in [("rangemark", "macros"), ("rangemark-tracing", "")] {
        let mut packages = metadata["packages"].as_array().unwrap().iter();
        let features = &packages.find(|package| package["name"] == name).unwrap()["features"];
        for feature in backends.split(' ').chain(more.split_whitespace()) {
            assert!(features.get(feature).is_some(), "{name} has lost {feature}");
        }
    }
}
