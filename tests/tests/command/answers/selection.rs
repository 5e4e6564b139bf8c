//! `--slowest`, `--from`, `--to` and `--under`.

use rangemark_tests::recording::{Recorded, scenario};
use rangemark_tests::{build, cli};
use serde_json::json;

use super::script::Script;
use super::{Desk, MS, assert_says};

/// 100 ms of warm-up, and then ten requests of 10 ms, of which the eighth takes 110.
fn server() -> Desk {
    let mut script = Script::new(0);
    script.push("main").push("warm-up").mark("cold").range("query", 100 * MS).pop();
    for id in 0..10 {
        script.push_with("handle", &[("id", id), ("status", 0)]).mark("hit");
        script.range("query", 4 * MS).interval("reply", if id == 7 { 106 * MS } else { 6 * MS });
        script.pop_with(&[("status", 200 + id)]);
    }
    script.pop();
    Desk::with([script])
}

#[test]
fn the_slowest_ranges_come_with_all_that_is_known_of_them() {
    let desk = server();
    let keys = "path duration_ns start_ns thread fields";
    let expected = [
        "main 300000000 0 t1 {}",
        r#"main/handle 110000000 170000000 t1 {"id":7,"status":207}"#,
        "reply 106000000 174000000 t1 {}",
    ];
    assert_eq!(desk.rows("rangemark report t --slowest 3", "slowest", keys), expected);
    let table = desk.table("rangemark report t --under handle --slowest 1");
    assert_says(&table, &["handle 110 ms 170 ms t1 1 id = 7, status = 207"]);
    let csv = desk.shell("rangemark report t --slowest 2 --format csv").stdout;
    assert_says(&csv, &[r#"110000000,170000000,false,,,"{""id"":7,""status"":207}""#]);
}

#[test]
fn the_slowest_are_picked_from_all_processes_and_keep_their_numbers() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut all = Vec::new();
    let processes = [0, 1, 2].map(|rank| {
        let mut script = Script::rank(rank, 3);
        for number in 0..500 {
            let (name, time) = (format!("request {number}"), random.u64(1..1 << 40));
            script.range(&name, time);
            all.push((time, format!("{name} {rank} {time}")));
        }
        script
    });
    all.sort();
    let expected: Vec<_> = all.into_iter().rev().take(7).map(|(_, row)| row).collect();
    let line = "rangemark report t --fold --slowest 7";
    assert_eq!(Desk::with(processes).rows(line, "slowest", "name rank duration_ns"), expected);
}

#[test]
fn a_recorded_range_has_its_location_and_every_kind_of_field() {
    let mut probe = std::process::Command::new(build::probe("fields", "recorder"));
    let recorded = Recorded::by(scenario(), &mut probe);
    let report = cli::report(&recorded.traces, &["--slowest=9"]);
    let slowest = report["slowest"].as_array().unwrap();
    let request = slowest.iter().find(|row| row["fields"]["id"] == 7).unwrap();
    let fields = json!({"id": 7, "path": "/\"é\"", "load": 0.5, "hit": true, "status": 200});
    assert_eq!(request["fields"], fields);
    assert_eq!(request["location"], "tests/probes/src/bin/fields.rs:9");
    assert_eq!(slowest.iter().find(|row| row["name"] == "copy").unwrap()["payload"], 42);
}

#[test]
fn a_stretch_cuts_the_ranges_that_cross_its_edges() {
    let desk = server();
    let line = "rangemark report t --from 102ms --to 0.125";
    let expected = [
        "main 1 23000000 0 null",
        "main/handle 3 23000000 13000000 10000000",
        "main/handle/query 3 10000000 10000000 4000000",
        "reply 3 13000000 13000000 6000000",
    ];
    assert_eq!(desk.rows(line, "ranges", "path count total_ns self_ns mean_ns"), expected);
    assert_eq!(desk.rows(line, "marks", "name count"), ["hit 2"]);
    assert_eq!(desk.json(line)["wall_ns"], 23 * MS);
    let slowest = desk.rows(&format!("{line} --slowest 2"), "slowest", "name duration_ns clipped");
    assert_eq!(slowest, ["main 23000000 true", "handle 10000000 false"]);
    assert_says(&desk.table(line), &["Only from 102 ms up to 125 ms.", "!warm-up"]);
    desk.table("rangemark flame t --from '100 ms' -o out.svg");
    assert_says(
        &desk.read("out.svg"),
        &["<title>main · 200 ms · 100.0% (200,000,000 ns", "!warm-up"],
    );
}

#[test]
fn a_stretch_is_the_same_for_processes_that_start_apart() {
    let processes = [0, 1].map(|number| {
        let mut script = Script::starting_at(number, (5 + 10 * number) * MS);
        script.range(&format!("process {number}"), 20 * MS);
        script
    });
    let rows =
        Desk::with(processes).rows("rangemark report t --from 15ms", "ranges", "name total_ns");
    assert_eq!(rows, ["process 1 15000000", "process 0 5000000"]);
}

#[test]
fn under_a_name_is_that_subtree_wherever_it_is() {
    let desk = server();
    let line = "rangemark report t --under handle";
    let expected = ["handle 10 200000000", "handle/query 10 40000000", "reply 10 160000000"];
    assert_eq!(desk.rows(line, "ranges", "path count total_ns"), expected);
    assert_eq!(desk.rows(line, "marks", "name"), ["hit"]);
    assert_eq!(desk.rows("rangemark report t --under query", "ranges", "path count"), ["query 11"]);
    assert_eq!(desk.rows("rangemark report t --under reply", "ranges", "path count"), ["reply 10"]);

    let mut script = Script::new(0);
    (0..30).for_each(|step| _ = script.push(&format!("step {step}")).range("MPI_Wait", step).pop());
    let desk = Desk::with([script]);
    let under = |name| {
        desk.rows(&format!("rangemark report t --fold --under '{name}'"), "ranges", "name total_ns")
    };
    assert_eq!(under("step 7"), ["step 7 7", "MPI_Wait 7"]);
    assert_eq!(under("step #"), ["step # 435", "MPI_Wait 435"]);
    assert_eq!(under("MPI_Wait [MPI]"), ["MPI_Wait 435"]);
}

#[test]
fn a_selection_that_leaves_nothing_says_why() {
    let desk = server();
    for (options, message) in [
        ("--under handler", "no range is called \"handler\""),
        ("--under warm-up --from 0.2s", "no range in that stretch is called"),
        ("--from 2min", "the last event is at 300 ms"),
        ("--from 2s --to 1s", "--to must be later than --from"),
        ("--from soon", "expected a time such as"),
    ] {
        let run = desk.shell(&format!("rangemark report t {options}"));
        assert!(!run.status.success());
        assert_says(&run.stderr, &[message]);
    }
}
