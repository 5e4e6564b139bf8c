//! The command, on Windows.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use rangemark_tests::Platform::{Native, Windows};
use rangemark_tests::{Run, Scenario, Writer, build, cli, with_default_signals};

use super::probe;

static PATH: LazyLock<PathBuf> =
    LazyLock::new(|| Windows.program("rangemark-cli", "rangemark", ""));

/// Runs the Windows command in `directory`.
fn rangemark(directory: &Path, arguments: &[&str]) -> Run {
    let mut command = Command::new(&*PATH);
    Scenario::on(Windows).may_fail().command(command.args(arguments).current_dir(directory))
}

/// A directory that holds the probe as `app.exe`.
fn project() -> tempfile::TempDir {
    let directory = tempfile::Builder::new().prefix("a project é").tempdir().unwrap();
    let program = probe(Windows, "portable", &[]);
    fs::copy(program.get_program(), directory.path().join("app.exe")).unwrap();
    directory
}

fn ranges(trace: &Path) -> Vec<String> {
    cli::sorted_rows(&cli::report(trace, &[]), "ranges", &["name", "count"])
}

#[test]
#[ignore = "needs windows"]
fn run_records_sums_up_and_saves() {
    let project = project();
    let here = project.path();
    let run = rangemark(here, &["run", "--", ".\\app.exe", "work"]);
    assert!(run.status.success() && !run.stderr.contains("warning"), "{}", run.stderr);
    assert!(run.stderr.contains("60,000") && run.stderr.contains("report app.pftrace"));
    assert_eq!(ranges(&here.join("app.pftrace")), ["all é 1", "sleep 1", "step 60000"]);

    let run = rangemark(here, &["run", "-o", "app.pftrace", "--", ".\\app.exe", "exit"]);
    assert_eq!(run.status.code(), Some(3), "{}", run.stderr);
    assert_eq!(ranges(&here.join("app.pftrace")), ["kept 1"]);

    for (arguments, code, message) in [
        (&["run", "--", "missing"][..], 127, "cannot run missing"),
        (&["run", "--nvtx", "--", ".\\app.exe"], 125, "need Linux"),
        (&["run", "-o", "APP.EXE", "--", ".\\app.exe"], 125, "is part of the command"),
    ] {
        let run = rangemark(here, arguments);
        assert!(run.status.code() == Some(code) && run.stderr.contains(message), "{}", run.stderr);
    }
    assert_eq!(cli::names(here), ["app.exe", "app.pftrace"]);
}

#[test]
#[ignore = "needs windows"]
fn run_saves_the_trace_of_a_program_that_is_terminated() {
    let project = project();
    let run = rangemark(project.path(), &["run", "--", ".\\app.exe", "terminated"]);
    assert!(!run.status.success() && run.stderr.contains("Saved"), "{}", run.stderr);
    assert!(ranges(&project.path().join("app.pftrace")).contains(&"done 1000".into()));
    assert_eq!(cli::names(project.path()), ["app.exe", "app.pftrace"]);
}

#[test]
#[ignore = "needs windows, script"]
fn run_saves_the_trace_after_ctrl_c() {
    let project = project();
    // `script` makes a terminal, of which Wine makes a console.
    let typist = "for _ in $(seq 3000); do [ -e ready ] || sleep 0.1; done; printf '\\003'; \
                  for _ in $(seq 3000); do [ -e done ] || sleep 0.1; done";
    let line = r#"trap : INT; run-windows "$RUN" run --limit=1MiB -- ./app.exe killed; touch done"#;
    let mut shell = with_default_signals(&Command::new("sh"));
    shell.args([
        "-c",
        &format!("({typist}) | SHELL=/bin/sh script --quiet --command \"$0\" /dev/null"),
        line,
    ]);
    let run = Scenario::new().env("RUN", &*PATH).command(shell.current_dir(&project));
    assert_eq!(
        cli::names(project.path()),
        ["app.exe", "app.pftrace", "done", "ready"],
        "{}",
        run.stdout
    );
    assert!(ranges(&project.path().join("app.pftrace")).contains(&"done 1000".into()));
}

#[test]
#[ignore = "needs windows"]
fn capture_wakes_a_live_writer_and_knows_a_dead_one() {
    let project = project();
    let here = project.path();
    let mut writer = Windows.command(here.join("app.exe"));
    writer.arg("killed").current_dir(here).stdout(Stdio::null()).stderr(Stdio::null());
    writer.envs([("RANGEMARK_TRACE", "traces"), ("RANGEMARK_STANDBY", "1")]);
    let mut writer = Writer::spawn(&mut writer);
    super::wait_until_ready(&mut writer, here);
    let capture = || rangemark(here, &["capture", "traces", "--for", "500ms", "-o", "a.pftrace"]);
    let run = capture();
    writer.kill();
    assert!(run.status.success(), "{}", run.stderr);
    let rows = ranges(&here.join("a.pftrace"));
    assert!(rows.len() == 1 && rows[0].starts_with("more "), "{rows:?}");
    assert!(capture().stderr.contains("have ended"));
}

#[test]
#[ignore = "needs windows"]
fn traces_from_linux_give_the_same_output_as_there() {
    let mut program = probe(Native, "everything", &[]);
    let recorded = Scenario::new().env("RANGEMARK_TRACE", "traces").command(&mut program);
    let here = recorded.directory.path();
    fs::copy(build::root().join("tests/fixtures/format-1.pftrace"), here.join("old.pftrace"))
        .unwrap();
    for line in [
        "report traces --format=json",
        "report old.pftrace --format=csv",
        "diff old.pftrace traces --format=json",
        "flame traces -o out",
        "view traces -o out",
        "merge traces old.pftrace -o out",
    ] {
        let arguments: Vec<_> = line.split(' ').collect();
        let take = |run: Run| {
            let output = fs::read(here.join("out")).unwrap_or(run.stdout.into());
            let _ = fs::remove_file(here.join("out"));
            assert!(output.len() > 100, "{line}: {}", run.stderr);
            (run.status.code(), output)
        };
        let mut native = cli::command(&arguments);
        let native = take(Scenario::new().may_fail().command(native.current_dir(here)));
        assert!(take(rangemark(here, &arguments)) == native, "{line}");
    }
    // The output may be one of the inputs, which is open.
    let run = rangemark(here, &["merge", "old.pftrace", "traces", "-o", "old.pftrace"]);
    assert!(run.status.success(), "{}", run.stderr);
}
