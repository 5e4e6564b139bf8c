//! What a long run is made for outlasts its timeline, and a kill.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use rangemark::{range, start};
use rangemark_tests::recording::{probe, report, scenario};
use rangemark_tests::{Scenario, assert_says, build, cli};
use serde_json::json;

fn small(keep: &str) -> Scenario {
    scenario().env("RANGEMARK_TRACE_KEEP", keep).env("RANGEMARK_TRACE_LIMIT", "300kB").may_fail()
}

#[test]
fn the_totals_keep_percentiles_and_the_slowest_call_with_its_fields() {
    for keep in ["first", "last", "totals"] {
        let run = small(keep).run(|| {
            for id in 0..60_000 {
                let (job, request) = (start!(fields: [id], "job"), range!(fields: [id], "request"));
                if id == 30_000 {
                    sleep(Duration::from_secs(1));
                    request.record("route", "/slow");
                }
                drop((request, job));
            }
            std::process::abort();
        });
        let report = report(&run, &["--slowest=2"]);
        let slowest = cli::sorted_rows(&report, "slowest", &["name", "fields"]);
        assert_eq!(
            slowest,
            [r#"job {"id":30000}"#, r#"request {"id":30000,"route":"/slow"}"#],
            "{keep}"
        );
        for row in report["ranges"].as_array().unwrap() {
            let figures =
                ["min_ns", "p50_ns", "p99_ns", "max_ns"].map(|key| row[key].as_u64().unwrap());
            assert!(figures.is_sorted() && figures[2] < figures[3] / 2, "{keep}: {row}");
        }
    }
}

#[test]
fn the_totals_keep_enough_steps_to_show_a_drift() {
    let run = small("totals").run(|| {
        for step in 0..80 {
            let _step = range!("step");
            sleep(Duration::from_millis(1 + step));
        }
        std::process::abort();
    });
    let report = report(&run, &[]);
    assert_eq!((&report["steps"]["name"], &report["steps"]["count"]), (&json!("step"), &json!(80)));
    assert_says(&cli::rows(&report, "findings", &["kind"]).join(" "), &["drift"]);
}

#[test]
fn a_frame_mark_ends_a_step() {
    let run = scenario().run(|| {
        rangemark_tracing::init();
        for _ in 0..7 {
            drop(range!("draw"));
            // This is what `profiling::finish_frame!` expands to.
            tracing::event!(tracing::Level::INFO, tracy.frame_mark = true);
        }
    });
    let steps = &report(&run, &[])["steps"];
    assert_eq!((&steps["name"], &steps["count"]), (&json!("frame"), &json!(7)));
}

#[test]
fn capture_saves_what_a_running_flight_recorder_holds() {
    let directory = tempfile::tempdir().unwrap();
    let (traces, saved) = (directory.path().join("traces"), directory.path().join("now.pftrace"));
    let mut program = probe(&["obey"]);
    program.env("RANGEMARK_TRACE", &traces).env("RANGEMARK_TRACE_KEEP", "last");
    let mut program = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    std::io::Write::write_all(program.stdin.as_mut().unwrap(), b"push done\npop\npush stuck\n")
        .unwrap();
    assert_eq!(BufReader::new(program.stdout.as_mut().unwrap()).lines().take(3).count(), 3);
    let mut capture = cli::command(&["capture", "-o"]);
    build::output(capture.arg(&saved).arg(&traces));
    let rows = cli::sorted_rows(&cli::report(&saved, &[]), "ranges", &["name", "unfinished"]);
    assert_eq!(rows, ["done 0", "started done 0", "started stuck 1", "stuck 1"]);
    assert!(program.wait().unwrap().success());
    assert_says(
        &String::from_utf8_lossy(&capture.output().unwrap().stderr),
        &["no running flight recorder", "--for"],
    );
}
