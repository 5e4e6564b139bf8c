//! Everything at once, at a small size. docs/limits.md has the command for a large one.

use std::process::Command;

use rangemark_tests::{Run, Scenario, build};

const ALL: &str = "nvtx,roctx,recorder,custom";

fn recording() -> Scenario {
    Scenario::new().env("RANGEMARK_TRACE", "traces")
}

/// The program has checked its own annotator, and the stand-ins abort on a surplus pop.
#[track_caller]
fn assert_balanced(run: &Run, listener: &str) {
    run.assert_warnings(&[]);
    let events = run.events(listener);
    let count = |verb| events.iter().filter(|event| event.starts_with(verb)).count();
    assert!(count("push") > 100, "{listener} got only {} pushes", count("push"));
    assert_eq!([count("push"), count("start")], [count("pop"), count("end")]);
}

#[test]
fn every_backend_stays_balanced() {
    let mut stress = Command::new(build::probe("stress", ALL));
    let run = recording().nvtx().roctx().command(stress.args(["16", "40000"]));
    assert_balanced(&run, "nvtx");
    assert_balanced(&run, "roctx");
}

#[test]
fn one_backend_stays_balanced() {
    let mut stress = Command::new(build::probe("stress", "nvtx"));
    assert_balanced(&Scenario::new().nvtx().command(stress.args(["16", "40000"])), "nvtx");
}

#[test]
#[ignore = "needs valgrind"]
fn valgrind_finds_no_fault() {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--quiet", "--error-exitcode=9", "--fair-sched=yes"]);
    valgrind.arg(build::probe("stress", ALL)).args(["4", "4000"]);
    assert_balanced(&recording().nvtx().command(&mut valgrind), "nvtx");
}
