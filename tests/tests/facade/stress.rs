//! Everything at once, at a small size. docs/checked.md has the command for a large one.

use std::process::Command;

use rangemark_tests::{Run, Scenario, build, cli, recording};

const ALL: &str = "nvtx,roctx,recorder,custom";

/// The program has checked its own annotator, and the stand-ins abort on a surplus pop.
#[track_caller]
fn assert_balanced(run: &Run, listener: &str) {
    run.assert_warnings(&[]);
    let events = run.events(listener);
    let count = |verb| events.iter().filter(|event| event.starts_with(verb)).count();
    assert!(count("push") > 100, "{listener} got only {} pushes", count("push"));
    assert_eq!([count("push"), count("start")], [count("pop"), count("end")]);
}

/// Every range in the traces was closed, and they nest as the program nests them.
#[track_caller]
fn assert_recorded(run: &Run) {
    let report = cli::report(&run.directory.path().join("traces"), &[]);
    assert_eq!(report["dropped_events"], 0);
    let rows = cli::rows(&report, "ranges", &["path", "unfinished"]);
    assert!(rows.iter().any(|row| row == "outer/pushed/inner 0"), "{rows:#?}");
    // Where a pause hides what a thread does, it may look like another's worker.
    let inferred = cli::rows(&report, "ranges", &["path", "inferred"]);
    let inferred: Vec<_> = inferred.iter().filter_map(|row| row.strip_suffix(" true")).collect();
    let is_stated = |row: &&String| !inferred.iter().any(|path| row.starts_with(path));
    for row in rows.iter().filter(|row| !row.starts_with("request")).filter(is_stated) {
        // A pause may hide any of the ranges on a path, but never reorders them.
        let mut nesting = ["outer", "pushed", "inner", "alloc"].into_iter();
        let path = row.strip_suffix(" 0").unwrap_or_else(|| panic!("unfinished: {row}"));
        assert!(path.split('/').all(|name| nesting.any(|next| next == name)), "{row}");
    }
}

#[test]
fn every_backend_stays_balanced() {
    let mut stress = Command::new(build::probe("stress", ALL));
    let run = recording::scenario().nvtx().roctx().command(stress.args(["16", "40000"]));
    assert_balanced(&run, "nvtx");
    assert_balanced(&run, "roctx");
    assert_recorded(&run);
}

#[test]
fn one_backend_stays_balanced() {
    let mut stress = Command::new(build::probe("stress", "nvtx"));
    assert_balanced(&Scenario::new().nvtx().command(stress.args(["16", "40000"])), "nvtx");
}

#[test]
fn the_recorder_alone_stays_balanced() {
    let mut stress = Command::new(build::probe("stress", "recorder"));
    assert_recorded(&recording::scenario().command(stress.args(["16", "40000"])));
}

#[test]
#[ignore = "needs valgrind"]
fn valgrind_finds_no_fault() {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--quiet", "--error-exitcode=9", "--fair-sched=yes"]);
    valgrind.arg(build::probe("stress", ALL)).args(["4", "4000"]);
    assert_balanced(&recording::scenario().nvtx().command(&mut valgrind), "nvtx");
}
