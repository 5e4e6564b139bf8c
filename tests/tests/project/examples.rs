//! The Rust examples run, and make the ranges that they say they do.

use std::process::Command;

use rangemark_tests::{Run, Scenario, build, cli, nsys, recording};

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
fn the_server_has_a_life_for_each_request() {
    let run = Scenario::new().nvtx().command(&mut example("server", ""));
    let starts = ["start request", "end request", "start query", "end query", "mark cache miss"];
    assert_eq!(starts.map(|start| count(&run, start)), [1000, 1000, 1000, 1000, 1]);
    run.assert_warnings(&[]);
}

#[test]
#[ignore = "needs perfetto"]
fn the_servers_slow_request_is_found_from_its_trace() {
    let run = recording::scenario().command(&mut example("server", ""));
    let fields =
        ["id", "route", "rows"].map(|key| format!("extract_arg(r.arg_set_id, 'debug.{key}')"));
    let from = "slice r join slice anchor on anchor.parent_id = r.id join flow on slice_out = anchor.id
        join slice child on child.id = slice_in where r.name = 'request' order by r.dur desc limit 1";
    let columns = [&fields[0], &fields[1], &fields[2], "child.name", "child.dur >= 5e8"];
    assert_eq!(recording::perfetto_rows(&run, &columns, from), ["617 /search 7 query 1"]);

    let report = cli::report(&run.directory.path().join("traces"), &["--slowest", "1"]);
    let expected = serde_json::json!({ "id": 617, "route": "/search", "rows": 7 });
    assert_eq!(report["slowest"][0]["fields"], expected);
}

#[test]
#[ignore = "needs nsys, sqlite3"]
fn the_servers_slow_request_is_found_in_nsight() {
    let slowest = nsys::profile(&example("server", "")).query(
        "select json_extract(jsonText, '$.id'), json_extract(jsonText, '$.route') from events
        where name = 'request' order by end - start desc limit 1",
    );
    assert_eq!(slowest, ["617|/search"]);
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
