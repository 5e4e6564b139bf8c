//! The `rangemark` command.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::build;

/// The executable, alone in its directory.
pub fn path() -> &'static Path {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| build::artifact(&["--package", "rangemark-cli"], "debug/rangemark"));
    &PATH
}

/// The command with these arguments, as it behaves away from a terminal.
pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(path());
    command.args(arguments).env_remove("COLUMNS").env_remove("CLICOLOR_FORCE");
    command
}

/// What `rangemark report --format json` says of a file or directory.
#[track_caller]
pub fn report(traces: &Path, options: &[&str]) -> Value {
    let mut report = command(&["report", "--format=json"]);
    serde_json::from_str(&build::output(report.arg(traces).args(options))).unwrap()
}

/// The rows of one `section` of a report, each as the values of `keys` between spaces. A path is
/// joined by `/`.
#[track_caller]
pub fn rows(report: &Value, section: &str, keys: &[&str]) -> Vec<String> {
    fn show(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Array(parts) => parts.iter().map(show).collect::<Vec<_>>().join("/"),
            other => other.to_string(),
        }
    }
    let row = |row: &Value| keys.iter().map(|&key| show(&row[key])).collect::<Vec<_>>().join(" ");
    report[section].as_array().unwrap().iter().map(row).collect()
}

/// The same, sorted.
#[track_caller]
pub fn sorted_rows(report: &Value, section: &str, keys: &[&str]) -> Vec<String> {
    let mut rows = rows(report, section, keys);
    rows.sort();
    rows
}

/// Merges a directory of traces into a file beside it.
#[track_caller]
pub fn merge(traces: &Path) -> PathBuf {
    let merged = traces.with_added_extension("pftrace");
    build::output(command(&["merge", "-o"]).arg(&merged).arg(traces));
    merged
}

/// The files in a directory of traces, by name.
#[track_caller]
pub fn files(traces: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = traces.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// The names in a directory, besides the harness's own, and with no random part.
#[track_caller]
pub fn names(directory: impl AsRef<Path>) -> Vec<String> {
    let files = files(directory.as_ref());
    let names = files.iter().map(|file| file.file_name().unwrap().to_str().unwrap());
    let names = names.filter(|name| ![".out", ".err"].contains(name));
    names
        .map(|name| if name.starts_with("rangemark-parts-") { "PARTS" } else { name }.into())
        .collect()
}

/// The number under `key` in the row of ranges whose path is `path`, joined by `/`.
#[track_caller]
pub fn figure(report: &Value, path: &str, key: &str) -> f64 {
    let place = rows(report, "ranges", &["path"]).iter().position(|known| known == path);
    let figure = place.and_then(|place| report["ranges"][place][key].as_f64());
    figure.unwrap_or_else(|| panic!("{path} has no {key} in {:#}", report["ranges"]))
}
