//! The ITT backend, against Intel's reference collector, which ships in the `ittapi-sys` crate.
#![allow(unsafe_code)]

use std::process::Command;

use rangemark::{Domain, counter, mark, range, start};
use rangemark_tests::{Platform, Run, Scenario, build, itt, prefix};

static FFT: Domain = Domain::new("dtFFT");

fn scenario(more: bool) -> Scenario {
    let scenario = Scenario::new().env("INTEL_LIBITTNOTIFY_LOG_DIR", ".");
    scenario.env_built("INTEL_LIBITTNOTIFY64", || itt::collector(Platform::Native, more))
}

/// The collector's log, with each line cut down to the function and its arguments.
fn calls(run: &Run) -> Vec<String> {
    let short = |line: &str| {
        let (function, arguments) = line.strip_prefix("[INFO] __itt_")?.split_once("(...) - ")?;
        let arguments = arguments.strip_prefix("function args:").unwrap_or_default();
        Some(format!("{function}{}", arguments.split(" (").next()?))
    };
    itt::log(run).lines().map(|line| short(line).expect(line)).collect()
}

#[test]
fn ranges_are_tasks_and_each_name_is_registered_once() {
    extern "C" fn after_the_collector_has_ended() {
        drop(range!("too late"));
    }
    let run = scenario(false).run(|| {
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(after_the_collector_has_ended) };
        let _window = rangemark::capture();
        for i in 0..2 {
            let _step = range!("step");
            range!(domain: FFT, payload: 42u64, "layer {}", i / 2).record("norm", -0.5);
            counter!("depth", 3u64 + i);
            // This collector has no function for these.
            drop((mark!("step"), start!("step")));
        }
        assert!(rangemark::status().is_on("itt"));
    });
    let calls = calls(&run);
    let (created, events): (Vec<_>, Vec<_>) =
        calls.iter().partition(|call| call.contains("create"));
    let turn = |depth| {
        [
            "task_begin domain=default handle=step".into(),
            "task_begin domain=dtFFT handle=layer 0".into(),
            "metadata_add domain=dtFFT metadata_size=1 metadata[]=42;".into(),
            "metadata_add domain=dtFFT metadata_size=1 metadata[]=-0.500000;".into(),
            "task_end domain=dtFFT".into(),
            format!("counter_set_value_v3 counter_name=depth counter_value={depth}"),
            "task_end domain=default".into(),
        ]
    };
    let expected = [&["resume".into()][..], &turn(3), &turn(4)].concat();
    assert_eq!(events, Vec::from_iter(&expected));
    assert_eq!(
        created,
        [
            "domain_create name=default",
            "string_handle_create name=step",
            "domain_create name=dtFFT",
            "string_handle_create name=layer 0",
            "string_handle_create name=payload",
            "string_handle_create name=norm",
            "counter_create_v3 name=depth, domain=default, type=1",
        ]
    );
    assert_eq!(run.stdout, "");
    run.assert_warnings(&[]);
}

#[test]
fn marks_intervals_text_and_thread_names_have_intels_signatures() {
    let run = scenario(true).run(|| {
        rangemark::name_thread("worker");
        let (a, b) = (start!(fields: [route = "/users"], "a"), start!(domain: FFT, "b"));
        mark!("m");
        std::thread::spawn(|| drop((a, b))).join().unwrap();
    });
    assert_eq!(
        run.calls("itt"),
        [
            "thread worker",
            "start default@a 1",
            "text 1 route=/users",
            "start dtFFT@b 2",
            "mark default@m",
            "end default 1",
            "end dtFFT 2"
        ]
    );
}

#[test]
fn the_end_of_a_window_pauses_only_a_vtune_that_started_paused() {
    let program = build::probe("regions", "itt");
    for (flag, expected) in [("-start-paused", &["resume", "pause"][..]), ("-collect", &["resume"])]
    {
        let mut vtune = Command::new("sh");
        vtune.args(["-c", "\"$0\" window; true"]).arg(&program).arg(flag);
        let mut calls = calls(&scenario(false).command(&mut vtune));
        calls.retain(|call| !call.contains(' '));
        assert_eq!(calls, expected);
    }
}

#[test]
fn names_that_never_repeat_do_not_fill_the_collector() {
    let run = scenario(true).run(|| (0..5000).for_each(|i| drop(range!("name {i}"))));
    let calls = calls(&run);
    assert_eq!(calls.iter().filter(|call| call.starts_with("string_handle")).count(), 4096 + 2);
    assert_eq!(calls[calls.len() - 2], "task_begin domain=default handle=(other names)");
    assert_eq!(run.calls("itt").last(), Some(&"text 0 name=name 4999"));
}

#[test]
fn a_counter_that_finds_the_table_full_is_counted() {
    let run = scenario(false).run(|| {
        counter!("early", 1);
        (0..4096).for_each(|i| drop(range!("name {i}")));
        (0..3).for_each(|i| counter!("late", i));
        counter!("early", 2);
        println!("{}", rangemark::status());
    });
    run.assert_warnings(&["ITT gets no new counter"]);
    let line = run.stdout.lines().find(|line| line.contains("too many"));
    assert!(line.is_some_and(|line| line.ends_with(": 3")), "{}", run.stdout);
    assert_eq!(calls(&run).iter().filter(|call| call.starts_with("counter_set")).count(), 2);
}

#[test]
fn librangemark_has_it_too() {
    let program = prefix::compile("itt-worker", "cc tests/programs/worker.c -lrangemark");
    let calls = calls(&scenario(false).command(&mut Command::new(program)));
    let tasks =
        calls.iter().filter_map(|call| call.strip_prefix("task_begin domain=default handle="));
    assert_eq!(tasks.collect::<Vec<_>>(), ["early", "main", "late"]);
}

#[test]
fn a_collector_that_is_missing_or_is_none_gets_one_warning() {
    for (path, warning) in [
        ("/no/such.so", "cannot load INTEL_LIBITTNOTIFY64: /no/such.so"),
        ("libm.so.6", "not a usable collector: it has no __itt_api_init"),
    ] {
        let run = Scenario::new().env("INTEL_LIBITTNOTIFY64", path).run(|| drop(range!("r")));
        run.assert_warnings(&[warning]);
    }
}
