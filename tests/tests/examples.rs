//! The Rust examples run, and make the ranges that they say they do.

use std::process::Command;

use rangemark_tests::{Run, Scenario, build};

fn example(name: &str, features: &str) -> Command {
    let arguments = ["--package=rangemark-examples", "--bin", name, "--features", features];
    Command::new(build::artifact(&arguments, &format!("debug/{name}")))
}

fn count(run: &Run, start: &str) -> usize {
    run.events("nvtx").iter().filter(|event| event.starts_with(start)).count()
}

#[test]
fn the_pipeline_follows_each_tile() {
    let run = Scenario::new().nvtx().command(&mut example("pipeline", ""));
    for start in ["start tile", "push render ", "push filters@transpose", "push encode", "end tile"]
    {
        assert_eq!(count(&run, start), if start.contains('@') { 128 } else { 64 }, "{start}");
    }
    run.assert_warnings(&[]);
}

#[test]
fn the_server_has_a_life_for_each_task() {
    let run = Scenario::new().nvtx().command(&mut example("server", ""));
    assert_eq!(["start client", "end client", "push sieve"].map(|s| count(&run, s)), [8, 8, 32]);
    run.assert_warnings(&[]);
}

#[test]
fn the_annotator_totals_each_name() {
    let run = Scenario::new().command(&mut example("annotator", ""));
    let rows: Vec<_> = run.stdout.lines().map(|line| &line[..23]).collect();
    assert_eq!(
        rows,
        ["heap sort      10 calls", "stable sort    10 calls", "unstable sort  10 calls"]
    );
}

#[test]
#[ignore = "needs hip"]
fn the_hip_example_says_when_there_is_no_gpu() {
    let mut hip = example("hip", "hip");
    let run = Scenario::new().roctx().may_fail().command(hip.env("HIP_VISIBLE_DEVICES", "-1"));
    assert_eq!(run.status.code(), Some(1));
    assert!(run.stderr.contains("this example needs an AMD GPU, and found none"), "{}", run.stderr);
    assert_eq!(run.events("roctx"), ["push find devices", "pop"]);
}
