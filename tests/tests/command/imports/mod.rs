//! Other tools' traces, in the commands that read.

mod chrome;
mod writers;

use std::fs;

use rangemark_tests::{Run, Scenario, cli};
use serde_json::Value;

/// Runs the command on a file called `input` that holds `bytes`.
fn on(bytes: impl AsRef<[u8]>, arguments: &[&str]) -> Run {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("input"), bytes).unwrap();
    Scenario::new().may_fail().command(cli::command(arguments).arg("input").current_dir(&directory))
}

/// The report, and what was said beside it.
#[track_caller]
fn report(bytes: impl AsRef<[u8]>, options: &[&str]) -> (Value, String) {
    let run = on(bytes, &[&["report", "--format=json"], options].concat());
    (serde_json::from_str(&run.stdout).expect(&run.stderr), run.stderr)
}

fn ranges(report: &Value) -> Vec<String> {
    cli::sorted_rows(report, "ranges", &["path", "count", "total_ns"])
}
