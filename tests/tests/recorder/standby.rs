//! The recorder on standby, and `rangemark capture`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use rangemark_tests::perfetto::Timeline;
use rangemark_tests::recording::{probe, record};
use rangemark_tests::{build, cli};
use tempfile::TempDir;

/// A program on standby that does as it is told.
struct Program {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Program {
    fn start(directory: &TempDir, keep: &str) -> Self {
        Self::start_with(probe(&["obey"]), directory, keep)
    }

    fn start_with(mut command: Command, directory: &TempDir, keep: &str) -> Self {
        command.env("RANGEMARK_TRACE", traces(directory)).env("RANGEMARK_STANDBY", "1");
        command.env("RANGEMARK_TRACE_KEEP", keep).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
        answers.next().unwrap().unwrap();
        Self { child, answers }
    }

    /// Says whether the last of the comma-separated orders evaluated its argument.
    fn tell(&mut self, orders: &str) -> bool {
        let answers = orders.split(", ").map(|order| {
            writeln!(self.child.stdin.as_ref().unwrap(), "{order}").unwrap();
            self.answers.next().unwrap().unwrap() != "0"
        });
        answers.fold(false, |_, last| last)
    }

    /// Marks `probe` until that is recorded, or until it is not.
    fn wait_until_awake_is(&mut self, wanted: bool) {
        let is_reached = (0..3000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            self.tell("mark probe") == wanted
        });
        assert!(is_reached);
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.child.stdin.take();
        self.child.wait().unwrap();
    }
}

fn traces(directory: &TempDir) -> PathBuf {
    directory.path().join("traces")
}

fn capture(directory: &TempDir, length: &str) -> (Child, PathBuf) {
    let output = directory.path().join("window.pftrace");
    let mut command = cli::command(&["capture", "--for", length, "-o"]);
    command.arg(&output).arg(traces(directory)).stdout(Stdio::null()).stderr(Stdio::piped());
    (command.spawn().unwrap(), output)
}

/// The events on one track of the process `pid`, but for the probes.
fn events(timeline: &Timeline, pid: u32, track: &str) -> Vec<String> {
    timeline.events_where(|slice| slice.pid == pid && slice.track == track && slice.name != "probe")
}

#[test]
#[ignore = "needs perfetto"]
fn only_the_programs_own_windows_are_recorded() {
    let directory = tempfile::tempdir().unwrap();
    let mut program = Program::start(&directory, "");
    assert!(!program.tell("push before, mark asleep"));
    assert!(program.tell("capture, pop, push across, capture, release, mark awake"));
    assert!(!program.tell("release, push after, pop, pop, mark asleep"));
    let pid = program.child.id();
    drop(program);
    let table = build::output(cli::command(&["report"]).arg(traces(&directory)));
    assert!(table.contains("only the capture windows"), "{table}");
    let timeline = Timeline::import(&traces(&directory));
    assert_eq!(events(&timeline, pid, ""), ["push across", "mark awake payload=1", "pop"]);
    assert_eq!(events(&timeline, pid, "start/end ranges"), ["push started across", "pop"]);
}

#[test]
#[ignore = "needs perfetto"]
fn each_capture_has_its_own_window_of_every_process() {
    for keep in ["", "first"] {
        let directory = tempfile::tempdir().unwrap();
        let mut programs = [(); 2].map(|()| Program::start(&directory, keep));
        for round in ["one", "two"] {
            assert!(!programs[0].tell("mark asleep"));
            let (capture, output) = capture(&directory, "2s");
            for program in &mut programs {
                program.wait_until_awake_is(true);
                // The first pop ends the range that the last window left open.
                program.tell(&format!("pop, push {round}, pop, push open {round}"));
            }
            let outcome = capture.wait_with_output().unwrap();
            assert!(outcome.status.success(), "{outcome:?}");

            let timeline = Timeline::import(&output);
            timeline.assert_report_agrees(&output);
            for pid in programs.iter().map(|program| program.child.id()) {
                for (track, kind) in [("", ""), ("start/end ranges", "started ")] {
                    let expected = [
                        &format!("push {kind}{round}"),
                        "pop",
                        &format!("push {kind}open {round}"),
                    ];
                    assert_eq!(events(&timeline, pid, track), expected);
                }
            }
        }
    }
}

#[test]
fn a_file_system_that_refuses_exclusive_locks_to_readers_hides_no_process() {
    let directory = tempfile::tempdir().unwrap();
    let mut program = Program::start(&directory, "");
    let output = directory.path().join("window.pftrace");
    let mut capture = cli::command(&["capture", "--for=2s", "-o"]);
    capture.env("LD_PRELOAD", build::standin("nfs_locks.c", "libnfs_locks.so", &[]));
    let mut capture = capture.arg(&output).arg(traces(&directory)).spawn().unwrap();
    program.wait_until_awake_is(true);
    assert!(capture.wait().unwrap().success() && output.exists());
}

#[test]
#[ignore = "needs perfetto"]
fn captures_of_one_process_add_up_and_no_event_counts_twice() {
    let directory = tempfile::tempdir().unwrap();
    let mut program = Program::start(&directory, "");
    let [one, two] = ["one", "two"].map(|round| {
        let (capture, output) = capture(&directory, "2s");
        program.wait_until_awake_is(true);
        program.tell(&format!("pop, push {round}, pop, push open"));
        assert!(capture.wait_with_output().unwrap().status.success());
        std::fs::rename(&output, output.with_file_name(round)).unwrap();
        output.with_file_name(round)
    });
    drop(program);
    let (own, merged) = (traces(&directory), directory.path().join("merged"));
    for inputs in [&[&one, &own, &two][..], &[&one, &two], &[&merged, &two, &one, &one]] {
        build::output(cli::command(&["merge", "-o"]).arg(&merged).args(inputs));
        let mut rows = cli::rows(&cli::report(&merged, &[]), "ranges", &["path", "count"]);
        rows.retain(|row| row.contains("one") || row.contains("two"));
        rows.sort();
        assert_eq!(rows, ["one 1", "started one 1", "started two 1", "two 1"], "{inputs:?}");
        Timeline::import(&merged).assert_report_agrees(&merged);
    }
}

#[test]
fn ranks_get_a_verdict_on_one_window_and_none_across_two() {
    for windows in [1, 2] {
        let directory = tempfile::tempdir().unwrap();
        for rank in ["0", "1"] {
            let mut command = probe(&["obey"]);
            command.env("PMI_RANK", rank).env("PMI_SIZE", "2");
            let mut program = Program::start_with(command, &directory, "");
            (0..windows).for_each(|_| _ = program.tell("capture, push step, pop, release"));
        }
        let table = build::output(cli::command(&["report"]).arg(traces(&directory)));
        assert!(table.contains("Time per rank"), "{table}");
        for words in ["no verdict on the ranks", "time between them"] {
            assert_eq!(table.contains(words), windows == 2, "{table}");
        }
    }
}

#[test]
fn a_window_that_does_not_fit_says_so_then_and_in_its_report() {
    for keep in ["", "first"] {
        let (directory, mut command) = (tempfile::tempdir().unwrap(), probe(&["obey"]));
        command.env("RANGEMARK_TRACE_LIMIT", "1MB").stderr(Stdio::null());
        let mut program = Program::start_with(command, &directory, keep);
        let (capture, output) = capture(&directory, "3s");
        program.wait_until_awake_is(true);
        program.tell("flood");
        let said = String::from_utf8(capture.wait_with_output().unwrap().stderr).unwrap();
        assert!(said.contains("the window did not fit"), "{said}");
        let table = build::output(cli::command(&["report"]).arg(&output));
        let cause = table.split_once("Cause: ").expect(&table).1.replace('\n', " ");
        assert!(cause.contains("RANGEMARK_TRACE_LIMIT"), "{table}");
    }
}

#[test]
#[ignore = "needs perfetto"]
fn a_forked_child_wakes_with_its_parent() {
    let directory = tempfile::tempdir().unwrap();
    let mut program = Program::start(&directory, "");
    assert!(!program.tell("fork, mark asleep"));
    let (capture, output) = capture(&directory, "2s");
    program.wait_until_awake_is(true);
    program.tell("mark child");
    assert!(capture.wait_with_output().unwrap().status.success());
    assert!(!program.tell("mark asleep"));
    assert_ne!(Timeline::import(&output).slice("child").pid, program.child.id());
}

#[test]
fn a_window_is_saved_though_the_job_ends_and_its_directory_is_removed() {
    let directory = tempfile::tempdir().unwrap();
    let mut program = Program::start(&directory, "");
    let (capture, output) = capture(&directory, "1h");
    program.wait_until_awake_is(true);
    program.tell("push last, pop");
    drop(program);
    std::fs::remove_dir_all(traces(&directory)).unwrap();
    let outcome = capture.wait_with_output().unwrap();
    assert!(outcome.status.success(), "{outcome:?}");
    let rows = cli::rows(&cli::report(&output, &[]), "ranges", &["name", "count"]);
    assert!(rows.contains(&"last 1".to_owned()), "{rows:?}");
}

#[test]
fn a_capture_that_is_killed_does_not_leave_the_window_open() {
    let directory = tempfile::tempdir().unwrap();
    let mut program = Program::start(&directory, "");
    let (mut capture, _) = capture(&directory, "1h");
    program.wait_until_awake_is(true);
    capture.kill().unwrap();
    capture.wait().unwrap();
    program.wait_until_awake_is(false);
}

#[test]
fn a_capture_with_nothing_to_wake_says_why() {
    let says = |directory: &TempDir, why: &str| {
        let (capture, output) = capture(directory, "10ms");
        let outcome = capture.wait_with_output().unwrap();
        let message = String::from_utf8(outcome.stderr).unwrap();
        assert!(
            !outcome.status.success() && !output.exists() && message.contains(why),
            "{message}"
        );
    };
    let directory = tempfile::tempdir().unwrap();
    says(&directory, "cannot list");
    drop(Program::start(&directory, ""));
    says(&directory, "no live process");
    let program = Program::start(&directory, "totals");
    says(&directory, "no timeline");
    drop(program);
    let _program = Program::start(&directory, "");
    says(&directory, "nothing was recorded");

    // The trace of a process that is not on standby stays as it is.
    let recorded = record(&["ranges", "3"]);
    let before = std::fs::read(recorded.file()).unwrap();
    says(&recorded.run.directory, "RANGEMARK_STANDBY");
    assert!(std::fs::read(recorded.file()).unwrap() == before);
    build::output(cli::command(&["report"]).arg(&recorded.traces));
}

#[test]
fn captures_that_overlap_each_get_their_own_window() {
    let directory = tempfile::tempdir().unwrap();
    let mut program = Program::start(&directory, "");
    let (mut long, _) = capture(&directory, "1h");
    program.wait_until_awake_is(true);
    program.tell("push before, pop, push across");
    let (mut short, output) = capture(&directory, "500ms");
    while short.try_wait().unwrap().is_none() {
        assert!(program.tell("push inside, pop, mark probe"));
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(program.tell("mark probe"));
    long.kill().and_then(|()| long.wait()).unwrap();
    let report = cli::report(&output, &["--slowest=100000"]);
    assert_eq!(cli::sorted_rows(&report, "ranges", &["path"]), ["inside", "started inside"]);
    let starts =
        report["slowest"].as_array().unwrap().iter().map(|it| it["start_ns"].as_u64().unwrap());
    assert!(starts.max().unwrap() <= 500_000_000);
}

#[test]
fn a_process_can_be_captured_after_its_trace_was_deleted_or_truncated() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = probe(&["obey"]);
    command.stderr(Stdio::null());
    let mut program = Program::start_with(command, &directory, "");
    for round in ["deleted", "truncated"] {
        if round == "deleted" {
            std::fs::remove_dir_all(traces(&directory)).unwrap();
        } else {
            std::fs::write(&cli::files(&traces(&directory))[0], "").unwrap();
            program.wait_until_awake_is(false);
            program.tell("mark probe, mark probe");
        }
        let (capture, output) = capture(&directory, "2s");
        program.wait_until_awake_is(true);
        program.tell(&format!("mark probe, push {round}, pop"));
        let outcome = capture.wait_with_output().unwrap();
        assert!(outcome.status.success(), "{outcome:?}");
        let report = cli::report(&output, &[]);
        assert_eq!(
            (cli::figure(&report, round, "count") as u64, &report["incomplete"]),
            (1, &false.into())
        );
    }
}
