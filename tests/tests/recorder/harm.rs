//! The recorder does its program no harm, gives nothing away, and owns up to each loss.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Barrier, LazyLock};

use rangemark::{range, source, start};
use rangemark_tests::recording::{Recorded, probe, ranges, record, report, scenario};
use rangemark_tests::{Scenario, assert_says, build, cli, prefix};
use serde_json::json;

fn harm(arguments: &[&str]) -> Command {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| prefix::compile("harm", "cc tests/programs/harm.c -lrangemark"));
    let mut command = Command::new(&*PATH);
    command.args(arguments);
    command
}

#[test]
fn a_truncated_trace_is_replaced_and_the_programs_own_sigbus_is_as_it_was() {
    for (way, output, signal) in [
        ("partly", "alive\n", None),
        ("blocked", "alive\n", None),
        ("unhandled", "alive\n", Some(libc::SIGBUS)),
        ("sent", "alive\n", Some(libc::SIGBUS)),
        ("handled first", "alive\nrecovered\n", None),
        ("handled later", "alive\nrecovered\n", None),
        ("chained", "alive\npassed on\n", Some(libc::SIGBUS)),
    ] {
        for keep in ["first", "last", "totals"] {
            let scenario = scenario().env("RANGEMARK_TRACE_KEEP", keep).may_fail();
            let run = scenario.command(&mut harm(&["truncated", way]));
            assert_eq!((&*run.stdout, run.status.signal()), (output, signal), "{way}, {keep}");
            run.assert_warnings(&["was truncated, so what follows goes into a new file"]);
            assert!(ranges(&run, &["path", "count"]).contains(&"around/after 7".to_owned()));
            assert_says(&report(&run, &[])["gaps"].to_string(), &["deleted or truncated"]);
        }
    }
}

#[test]
fn a_deleted_trace_is_replaced_and_its_space_is_freed() {
    for keep in ["first", "last", "totals"] {
        let run = scenario().env("RANGEMARK_TRACE_KEEP", keep).run(|| {
            let _around = range!("around");
            (0..5000).for_each(|_| drop(range!("before")));
            let old = fs::File::open(&cli::files("traces".as_ref())[0]).unwrap();
            fs::remove_dir_all("traces").unwrap();
            std::thread::sleep(std::time::Duration::from_millis(30));
            drop(range!("noticed"));
            (0..7).for_each(|_| drop(range!("after")));
            assert_eq!(old.metadata().unwrap().len(), 4096);
        });
        run.assert_warnings(&["was deleted, so what follows goes into a new file"]);
        let rows = ranges(&run, &["path", "count", "unfinished"]);
        assert_eq!(rows, ["around 1 0", "around/after 7 0", "around/noticed 1 0"]);
        assert_eq!(report(&run, &[])["incomplete"], true);
    }
}

#[test]
fn live_threads_take_no_mappings_of_the_programs() {
    for keep in ["first", "last"] {
        let scenario = scenario().env("RANGEMARK_TRACE_KEEP", keep);
        let run = scenario.command(&mut harm(&["crowd", "3000"]));
        assert!(run.stdout.trim().parse::<i32>().unwrap() < 1000, "{}", run.stdout);
        assert_eq!(ranges(&run, &["name", "count"]), ["stay 3000"]);
    }
}

#[test]
fn a_thread_that_is_stopped_holds_up_no_other_in_a_flight_recorder() {
    let small =
        scenario().env("RANGEMARK_TRACE_KEEP", "last").env("RANGEMARK_TRACE_LIMIT", "400kB");
    let run = small.command(&mut harm(&["stopped", "300"]));
    run.assert_warnings(&[]);
    let report = report(&run, &[]);
    assert_eq!((&report["dropped_events"], &report["incomplete"]), (&json!(0), &json!(false)));
    assert_eq!(cli::figure(&report, "new", "count") as u64, 300_000);
}

#[test]
fn a_thread_of_low_priority_that_is_set_aside_while_it_appends_holds_up_no_other() {
    let recorded = record(&["low-priority"]);
    assert_eq!(recorded.run.stdout, "appended 0 times\n");
    assert!(recorded.sorted_ranges(&[], &["name", "count"]).contains(&"normal 2001".to_owned()));
}

#[test]
fn a_first_annotation_fits_the_stack_of_a_fiber() {
    // A debug build's frames are much larger.
    let program =
        build::artifact(&["--release", "--package", "rangemark-c"], "release/librangemark_c.so");
    for scenario in [Scenario::new(), scenario()] {
        let mut fiber = harm(&["fiber", "8192"]);
        // The loader takes some kilobytes to bind the program's own call lazily.
        scenario.env("LD_PRELOAD", &program).env("LD_BIND_NOW", "1").command(&mut fiber);
    }
}

#[test]
fn each_annotation_of_a_signal_handler_is_recorded_or_counted() {
    for flag in ["", "no defer"] {
        let run = scenario().command(&mut harm(&["interrupted", flag]));
        let report = report(&run, &[]);
        let recorded = report["marks"][0]["count"].as_u64().unwrap_or(0);
        let dropped = report["dropped_events"].as_u64().unwrap();
        assert_eq!((recorded + dropped).to_string(), run.stdout.trim());
        assert_says(&report["gaps"].to_string(), &["a signal handler"]);
    }
}

#[test]
fn a_forked_worker_that_cannot_write_its_trace_fails_the_gate() {
    let recorded = Recorded::by(scenario(), &mut harm(&["helpless"]));
    let merged = cli::merge(&recorded.traces);
    assert_says(&cli::report(&merged, &[])["gaps"].to_string(), &["A forked process could not"]);
    let diff = cli::command(&["diff", "--fail-above=10%"]).args([&merged; 2]).output().unwrap();
    assert_eq!(diff.status.code(), Some(2));
}

#[test]
#[ignore = "needs unshare"]
fn the_program_can_still_write_once_the_recorder_has_filled_its_share_of_the_disk() {
    for keep in ["first", "last"] {
        let script = "mkdir disk && mount -t tmpfs -o size=4m none disk &&
            RANGEMARK_TRACE=disk \"$0\" ranges 200000 && cp -r disk traces &&
            head -c 1500000 /dev/zero > disk/result";
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", script]);
        unshare.arg(probe(&[]).get_program());
        let run = scenario().env("RANGEMARK_TRACE_KEEP", keep).command(&mut unshare);
        run.assert_warnings(&["the disk is nearly full"]);
        assert_eq!(ranges(&run, &["name", "count"]), ["step 200000"]);
    }
}

#[test]
fn traces_are_private_and_an_output_keeps_its_mode() {
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let recorded = record(&["ranges", "3"]);
    let merged = cli::merge(&recorded.traces);
    assert_eq!(
        [&recorded.traces, &recorded.file(), &merged].map(|it| mode(it)),
        [0o700, 0o600, 0o600]
    );
    fs::set_permissions(&merged, fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(mode(&cli::merge(&recorded.traces)), 0o640);
    let mut run = cli::command(&["run", "-o"]);
    run.arg(&merged).args(["--", "sh", "-c", "stat -c %a $RANGEMARK_TRACE && $0 ranges 3 >&2"]);
    assert_eq!(Scenario::new().command(run.arg(probe(&[]).get_program())).stdout, "700\n");
    assert_eq!(mode(&merged), 0o640);
}

#[test]
fn a_secret_reaches_no_backend() {
    let run = scenario().nvtx().run(|| {
        use tracing_subscriber::prelude::*;
        let layer = rangemark_tracing::layer().with_fields(true);
        tracing_subscriber::registry().with(layer).init();
        let login = range!(fields: [password = "hunter2", pin_passcode = 73_737_373, tokens = 5, token = 6], "login");
        login.record("Authorization", "hunter2");
        tracing::info_span!("call", api_key = "hunter2", cookie = ?["hunter2"]).in_scope(|| {
            tracing::info!(access_token = "hunter2", "sent");
        });
        source::metadata("client_secret", "hunter2");
    });
    let trace = fs::read(&cli::files(&run.directory.path().join("traces"))[0]).unwrap();
    let all = format!("{} {:?}", String::from_utf8_lossy(&trace), run.calls("nvtx"));
    assert_says(&all, &["!hunter2", "call{api_key=(secret) cookie=(secret)}"]);
    let hidden = "(secret)";
    let expected = json!({
        "password": hidden, "pin_passcode": hidden, "tokens": 5, "token": 6, "Authorization": hidden
    });
    assert_eq!(report(&run, &["--slowest=1"])["slowest"][0]["fields"], expected);
}

#[test]
fn fields_that_were_recorded_on_open_ranges_outlast_a_kill() {
    for keep in ["first", "last"] {
        let run = scenario().env("RANGEMARK_TRACE_KEEP", keep).may_fail().run(|| {
            rangemark_tracing::init();
            let (outer, job) = (range!(fields: [id = 1], "outer"), start!("job"));
            let span = tracing::info_span!("span", rows = tracing::field::Empty).entered();
            rangemark::push("pushed");
            source::record("stage", "load");
            span.record("rows", 3);
            outer.record("id", 2);
            std::thread::scope(|scope| drop(scope.spawn(|| job.record("worker", true))));
            std::process::abort();
        });
        let merged = cli::merge(&run.directory.path().join("traces"));
        let rows = cli::sorted_rows(
            &cli::report(&merged, &["--slowest=9"]),
            "slowest",
            &["name", "fields"],
        );
        let expected = [
            r#"job {"worker":true}"#,
            r#"outer {"id":2}"#,
            r#"pushed {"stage":"load"}"#,
            r#"span {"rows":3}"#,
        ];
        assert_eq!(rows, expected);
    }
}

#[test]
fn no_row_of_the_totals_has_only_some_threads_calls_of_its_name() {
    let run = scenario().env("RANGEMARK_TRACE_KEEP", "totals").run(|| {
        let both = Barrier::new(2);
        let visit = |is_backwards| {
            for step in 0..100 {
                drop(range!("shard {}", if is_backwards { 99 - step } else { step }));
                drop(range!("layer {}", step % 2));
            }
            both.wait();
        };
        std::thread::scope(|scope| drop([false, true].map(|way| scope.spawn(move || visit(way)))));
    });
    let rows = cli::sorted_rows(&report(&run, &["--no-fold"]), "ranges", &["name", "count"]);
    assert_eq!(rows, ["layer 0 100", "layer 1 100", "shard # 200"]);
}
