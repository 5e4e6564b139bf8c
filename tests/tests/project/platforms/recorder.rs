//! The recorder. What it writes on another platform is read here, by the command and by Perfetto.

use std::path::Path;
use std::process::Stdio;

use rangemark_tests::Platform::{self, Aarch64, Native, Windows};
use rangemark_tests::perfetto::Timeline;
use rangemark_tests::recording::Recorded;
use rangemark_tests::{Scenario, Writer, cli};

use super::{FEATURES, probe};

#[test]
#[ignore = "needs perfetto"]
fn natively() {
    records(Native);
}

#[test]
#[ignore = "needs aarch64, perfetto"]
fn recorded_on_arm() {
    records(Aarch64);
    // Grace has pages of this size.
    let scenario =
        Scenario::on(Aarch64).env("RANGEMARK_TRACE", "traces").env("QEMU_PAGESIZE", "65536");
    let scenario = scenario.env("QEMU_STRACE", "1").env("QEMU_LOG_FILENAME", "calls");
    let recorded = Recorded::by(scenario, &mut probe(Aarch64, "portable", &["work"]));
    // The 120,000 events read the counter, and the system's clock only calibrates it.
    let calls = std::fs::read(recorded.run.directory.path().join("calls")).unwrap();
    let readings = String::from_utf8_lossy(&calls).matches("clock_gettime").count();
    assert!((1..60_000).contains(&readings), "{readings}");
    recorded.run.assert_warnings(&[]);
    Timeline::import(&recorded.file()).assert_report_agrees(&recorded.file());
}

#[test]
#[ignore = "needs windows, perfetto"]
fn recorded_on_windows() {
    records(Windows);
    let traces = tempfile::tempdir().unwrap();
    let directory = format!("Z:{}\\a/b\\", traces.path().display());
    let scenario = Scenario::on(Windows).env("RANGEMARK_TRACE", directory);
    scenario.command(&mut probe(Windows, "everything", &[])).assert_warnings(&[]);
    assert_eq!(cli::files(&traces.path().join("a/b")).len(), 1);
}

#[test]
#[ignore = "needs windows"]
fn a_dll_with_its_own_copy_joins_the_recording_and_outlasts_being_freed() {
    let arguments = ["--package=rangemark-probes", "--example=second_copy", "--features", FEATURES];
    let library = Windows.artifact(&arguments, "debug/examples/second_copy.dll");
    let scenario = Scenario::on(Windows).env("WINEPATH", library.parent().unwrap());
    let scenario = scenario.env("RANGEMARK_TRACE", "traces");
    let recorded = Recorded::by(scenario, &mut probe(Windows, "portable", &["plug-in"]));
    recorded.run.assert_warnings(&[]);
    assert_eq!(recorded.sorted_ranges(&[], &["depth", "name"]), ["0 outer", "1 second", "2 inner"]);
}

fn records(platform: Platform) {
    let record = |keep, scene| {
        let scenario = Scenario::on(platform).env("RANGEMARK_TRACE", "traces");
        let scenario = scenario.env("RANGEMARK_TRACE_KEEP", keep);
        let recorded = Recorded::by(scenario, &mut probe(platform, "portable", &[scene]));
        recorded.run.assert_warnings(&[]);
        recorded
    };
    assert!(record("first", "unnoticed").run.stdout.contains("recorder  on"));
    for keep in ["first", "last", "totals"] {
        let recorded = record(keep, "work");
        let ranges = recorded.sorted_ranges(&[], &["name", "count"]);
        assert_eq!(ranges, ["all é 1", "sleep 1", "step 60000"], "{keep}");
        // The counter's time lies between what the program asked for and what it measured.
        let totals =
            cli::rows(&cli::report(&recorded.traces, &[]), "ranges", &["name", "total_ns"]);
        let slept = totals.iter().find_map(|row| row.strip_prefix("sleep ")?.parse::<u64>().ok());
        let measured: u64 = recorded.run.stdout.trim().parse().unwrap();
        assert!((198_000_000..measured + measured / 100).contains(&slept.unwrap()), "{totals:?}");
        if keep == "first" {
            Timeline::import(&recorded.file()).assert_report_agrees(&recorded.file());
        }
    }

    let scenario = Scenario::on(platform).env("RANGEMARK_TRACE", ".out/traces");
    let run = scenario.command(&mut probe(platform, "portable", &["unnoticed"]));
    run.assert_warnings(&[".out"]);

    a_killed_writer_leaves_a_whole_trace(platform);
}

fn a_killed_writer_leaves_a_whole_trace(platform: Platform) {
    let directory = tempfile::tempdir().unwrap();
    let mut writer = platform.command(probe(platform, "portable", &[]).get_program());
    writer.arg("killed").current_dir(&directory).env("RANGEMARK_TRACE", "é/traces");
    writer.env("RANGEMARK_TRACE_LIMIT", "1MiB").env("RANGEMARK_TRACE_KEEP", "last");
    let mut writer = Writer::spawn(writer.stdout(Stdio::null()).stderr(Stdio::null()));
    super::wait_until_ready(&mut writer, directory.path());
    assert!(!writer.kill().success());

    let traces: &Path = &directory.path().join("é/traces");
    let rows = cli::rows(&cli::report(traces, &[]), "ranges", &["name", "count", "unfinished"]);
    assert!(rows.contains(&"done 1000 0".into()) && rows[0].starts_with("open "), "{rows:?}");
    assert!(rows[0].ends_with(" 1"), "{rows:?}");
    Timeline::import(&cli::files(traces)[0]);
}
