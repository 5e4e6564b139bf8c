//! Runs programs with the recorder on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{Run, Scenario, build, cli, perfetto};

/// A scenario that records into the directory `traces`.
pub fn scenario() -> Scenario {
    Scenario::new().env("RANGEMARK_TRACE", "traces")
}

/// The program `tests/probes/src/bin/recording`.
pub fn probe(arguments: &[&str]) -> Command {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| build::probe("recording", "recorder"));
    let mut command = Command::new(&*PATH);
    command.args(arguments);
    command
}

/// A library with a copy of rangemark of its own, for that program's scene `copies`.
pub fn second_copy() -> PathBuf {
    let arguments =
        ["--package", "rangemark-probes", "--example", "second_copy", "--features", "recorder"];
    build::artifact(&arguments, "debug/examples/libsecond_copy.so")
}

/// Records that program.
#[track_caller]
pub fn record(arguments: &[&str]) -> Recorded {
    Recorded::by(scenario(), &mut probe(arguments))
}

/// The rows of a query on the run's one trace, which must import with no fault.
#[track_caller]
pub fn perfetto_rows(run: &Run, columns: &[&str], from: &str) -> Vec<String> {
    let [file] = cli::files(&run.directory.path().join("traces")).try_into().unwrap();
    let faults = (&["name"][..], "stats where value > 0 and severity != 'info'");
    let [faults, rows] = perfetto::select(&file, [faults, (columns, from)]);
    assert!(faults.is_empty(), "{faults:?}");
    rows.iter().map(|row| row.join(" ")).collect()
}

/// A run and its traces.
#[derive(Debug)]
pub struct Recorded {
    /// What the process did.
    pub run: Run,
    /// The directory of traces.
    pub traces: PathBuf,
}

impl Recorded {
    /// Runs `command` in a scenario that came from [`scenario`].
    #[track_caller]
    pub fn by(scenario: Scenario, command: &mut Command) -> Self {
        let run = scenario.command(command);
        Self { traces: run.directory.path().join("traces"), run }
    }

    /// The only trace.
    #[track_caller]
    pub fn file(&self) -> PathBuf {
        let [file] = cli::files(&self.traces).try_into().expect("there is one trace");
        file
    }

    /// The range rows of the report with `options`, as [`cli::rows`] shows them, sorted.
    #[track_caller]
    pub fn sorted_ranges(&self, options: &[&str], keys: &[&str]) -> Vec<String> {
        cli::sorted_rows(&cli::report(&self.traces, options), "ranges", keys)
    }
}

/// Asserts that a strict parser, which knows nothing of fillers, reads the file to its end.
#[track_caller]
pub fn assert_is_protobuf(path: &Path) {
    #[derive(prost::Message)]
    struct Trace {
        #[prost(message, repeated, tag = "1")]
        packets: Vec<()>,
    }
    <Trace as prost::Message>::decode(&*std::fs::read(path).unwrap()).unwrap();
}

/// The JSON report on the traces of a run whose scenario came from [`scenario`].
#[track_caller]
pub fn report(run: &Run, options: &[&str]) -> serde_json::Value {
    cli::report(&run.directory.path().join("traces"), options)
}

/// Its rows of ranges, as [`cli::rows`] shows them, sorted.
#[track_caller]
pub fn ranges(run: &Run, keys: &[&str]) -> Vec<String> {
    cli::sorted_rows(&report(run, &[]), "ranges", keys)
}
