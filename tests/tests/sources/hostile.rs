//! C programs that an annotation could easily harm: short of memory, cancelled, or with closed files.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::recording::{self, Recorded};
use rangemark_tests::{build, cli, prefix};

fn program() -> &'static PathBuf {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| prefix::compile("hostile", "cc tests/programs/hostile.c -lrangemark"));
    &PATH
}

#[track_caller]
fn record(what: &str) -> Recorded {
    Recorded::by(recording::scenario(), Command::new(program()).arg(what))
}

/// How many events the trace says were dropped, and the line in which the report says why.
fn dropped(recorded: &Recorded) -> (u64, String) {
    let table = build::output(cli::command(&["report"]).arg(&recorded.traces));
    let cause = table.replace('\n', " ").split_once("Cause: ").unwrap_or_default().1.to_owned();
    (cli::report(&recorded.traces, &[])["dropped_events"].as_u64().unwrap(), cause)
}

#[test]
fn with_no_memory_left_a_range_is_counted_as_dropped() {
    let recorded = record("no-memory");
    recorded.run.assert_warnings(&["no memory left: annotations are dropped"]);
    let (count, cause) = dropped(&recorded);
    assert!(count == 1 && cause.starts_with("no memory left"), "{count}: {cause}");
}

#[test]
fn where_address_space_is_limited_a_thread_takes_at_most_a_mebibyte_of_it() {
    for (what, ranges) in [("many-threads", "work 1000"), ("busy-threads", "work 800000")] {
        let mut shell = Command::new("sh");
        shell.args(["-c", "ulimit -v 64000000; exec \"$0\" \"$1\""]).arg(program()).arg(what);
        let recorded = Recorded::by(recording::scenario(), &mut shell);
        let kib: u32 = recorded.run.stdout.trim().parse().unwrap();
        assert!(kib <= 1024, "{what}: {kib} KiB a thread");
        assert_eq!(recorded.sorted_ranges(&[], &["name", "count"]), [ranges]);
    }
}

#[test]
fn no_annotation_is_a_cancellation_point_and_a_surplus_pop_names_the_last_range() {
    let run = record("cancelled").run;
    assert_eq!(run.stdout, "survived 1, then cancelled 1\n");
    run.assert_warnings(&["ignored; the last range on this thread was \"first\""]);
}

#[test]
fn a_warning_stays_out_of_a_file_that_took_the_place_of_stderr() {
    for redirection in ["", "2>&-"] {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec \"$0\" data-file-as-stderr {redirection}")]);
        let run = recording::scenario().command(shell.arg(program()));
        assert_eq!(std::fs::read_to_string(run.directory.path().join("data")).unwrap(), "mine");
    }
}

#[test]
fn the_trace_never_takes_the_place_of_stdout() {
    assert_eq!(record("closed-stdout").sorted_ranges(&[], &["name", "count"]), ["work 1"]);
}

#[test]
fn events_after_a_jump_out_of_an_annotation_are_counted() {
    let recorded = record("jumped-out");
    recorded.run.assert_warnings(&["annotation left unfinished, as by siglongjmp"]);
    let (count, cause) = dropped(&recorded);
    assert!(count == 10 && cause.contains("siglongjmp"), "{count}: {cause}");
}
