//! The NVTX backend, against a strict stand-in tool.

use std::process::Command;
use std::sync::Barrier;

use rangemark::{Category, Domain, Fields, counter, mark, range, source, start};
use rangemark_tests::{Scenario, build};

const EVERYTHING: &[&str] = &[
    "thread main",
    "register step",
    "push step #",
    "push layer 0",
    "domain dtFFT",
    "register transpose",
    "category dtFFT@7 io",
    "push dtFFT@transpose color=FFFF0000 category=7 payload=u64:42 #",
    "pop dtFFT",
    "pop",
    "push layer 1",
    "push dtFFT@transpose color=FFFF0000 category=7 payload=u64:42 #",
    "pop dtFFT",
    "pop",
    "register checkpoint é",
    "mark checkpoint é payload=i64:-1 #",
    "register queue depth",
    "mark queue depth payload=f64:1.5 #",
    "push pushed",
    "pop",
    "device 0 rank 3",
    "register request 7",
    "start dtFFT@request 7 #",
    "thread a-worker-with-a-long-name",
    "end dtFFT@request 7",
    "thread io",
    "mark on io",
    "pop",
];

#[test]
fn every_attribute_reaches_the_tool() {
    let run = Scenario::new().nvtx().command(&mut Command::new(build::probe("everything", "nvtx")));
    assert_eq!(run.calls("nvtx"), EVERYTHING);
    run.assert_warnings(&[]);
}

/// Building this also checks our layouts against NVIDIA's.
#[test]
#[ignore = "needs libclang"]
fn the_sdk_gives_the_tool_the_same_calls() {
    let program = build::probe("everything", "nvtx-sdk");
    let run = Scenario::new().nvtx().command(&mut Command::new(&program));
    assert_eq!(run.calls("nvtx"), EVERYTHING);
    let run = Scenario::new().command(&mut Command::new(&program));
    assert!(run.stdout.contains("nvtx      off: no tool is attached"), "{}", run.stdout);
}

#[test]
fn payloads_keep_their_type() {
    let run = Scenario::new().nvtx().run(|| {
        counter!("n", u64::MAX);
        counter!("n", i64::MIN);
        counter!("n", 0.25f64);
        counter!("n", u32::MAX);
        counter!("n", -7);
        counter!("n", 0.5f32);
        counter!("n", true);
        counter!("n", 3usize);
    });
    let payloads = [
        "u64:18446744073709551615",
        "i64:-9223372036854775808",
        "f64:0.25",
        "u32:4294967295",
        "i32:-7",
        "f32:0.5",
        "i32:1",
        "u64:3",
    ];
    assert_eq!(run.events("nvtx"), payloads.map(|payload| format!("mark n payload={payload}")));
}

#[test]
fn names_are_set_up_once_in_each_domain() {
    static A: Domain = Domain::new("a");
    static ALSO_A: Domain = Domain::new("a");
    static IO: Category = Category::new(7, "io");
    let run = Scenario::new().nvtx().run(|| {
        rangemark::name_thread("t");
        for _ in 0..2 {
            mark!(category: IO, "x");
            mark!(domain: A, category: IO, "x");
            mark!(category: IO, domain: ALSO_A, "x");
            source::Annotation::new("y").domain(source::domain("a")).category(&IO).mark();
        }
    });
    let mut set_up = run.calls("nvtx");
    set_up.retain(|call| !call.starts_with("mark"));
    assert_eq!(
        set_up,
        ["thread t", "register x", "category 7 io", "domain a", "register x", "category a@7 io"]
    );
}

#[test]
fn threads_that_race_to_start_lose_nothing_and_repeat_nothing() {
    static RACE: Domain = Domain::new("race");
    let run = Scenario::new().nvtx().env("STANDIN_NVTX", "slow").run(|| {
        let barrier = Barrier::new(8);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    barrier.wait();
                    drop(range!(domain: RACE, "first"));
                });
            }
        });
    });
    assert_eq!(run.threads("nvtx"), [["push race@first", "pop race"]; 8]);
    assert_eq!(run.calls("nvtx")[..2], ["domain race", "register first"]);
    assert_eq!(run.calls("nvtx").len(), 2 + 16);
}

#[test]
fn a_tool_may_leave_slots_empty_or_decline() {
    for (mode, calls, status) in [
        ("plain", &["thread t", "push a", "start b", "end b", "pop"][..], "on: the tool is"),
        ("empty", &[], "on: the tool is"),
        ("decline", &[], "declined to start"),
    ] {
        let run = Scenario::new().nvtx().env("STANDIN_NVTX", mode).run(|| {
            rangemark::name_thread("t");
            let _a = range!("a");
            let _b = start!("b");
            println!("{}", rangemark::status());
        });
        assert_eq!(run.calls("nvtx"), calls);
        assert!(run.stdout.contains(status), "{}", run.stdout);
    }
}

#[test]
fn a_tool_that_cannot_be_used_gets_one_warning() {
    for (path, warning) in [
        ("/no/such/tool.so", "cannot load NVTX_INJECTION64_PATH: /no/such/tool.so"),
        ("libm.so.6", "libm.so.6, which is not an NVTX tool"),
    ] {
        let run = Scenario::new().env("NVTX_INJECTION64_PATH", path).run(|| {
            drop(range!("a"));
            mark!("b");
            assert!(!rangemark::status().is_on("nvtx"));
        });
        run.assert_warnings(&[warning]);
    }
}

#[test]
fn fields_and_counters_go_through_the_extensions() {
    fields_and_counters_arrive("nvtx");
}

#[test]
#[ignore = "needs libclang"]
fn the_sdk_has_the_extensions_too() {
    fields_and_counters_arrive("nvtx-sdk");
}

fn fields_and_counters_arrive(feature: &str) {
    let mut program = Command::new(build::probe("fields", feature));
    let run = Scenario::new().nvtx().env("STANDIN_NVTX", "extensions").command(&mut program);
    let mut calls = run.calls("nvtx");
    calls.retain(|call| !call.starts_with("register"));
    assert_eq!(
        calls,
        [
            "thread main",
            "enum",
            "schema id",
            "push handle {id=-1 load=0.5 hit=false path='/'} #",
            "schema status",
            "pop {status=200}",
            "push handle {id=7 load=0.5 hit=true path='/\"é\"'} #",
            "pop {status=200}",
            "push late only #",
            "schema reason",
            "pop {reason='none'}",
            "domain net",
            "schema size",
            "schema to",
            "start net@copy {size=18446744073709551615u payload=42 from='a'} {to=''} #",
            "schema status",
            "end net@copy {status=500}",
            "schema payload",
            "mark both {payload=1 event payload=2.5} #",
            "new counter depth",
            "counter depth i64:3",
            "mark depth payload=u64:3 #",
            "counter depth i64:-4",
            "mark depth payload=i32:-4 #",
            "new counter loss",
            "counter loss f64:0.25",
            "mark loss payload=f64:0.25 #",
        ]
    );
    run.assert_warnings(&[]);
}

#[test]
fn a_tool_without_the_extensions_gets_no_fields_and_none_is_evaluated() {
    let run = Scenario::new().nvtx().run(|| {
        let never = || -> u8 { std::process::abort() };
        range!(payload: 1, fields: [id = never()], "a").record("late", 2);
        start!(fields: [id = never()], "b").record("late", 2);
    });
    assert_eq!(run.events("nvtx"), ["push a payload=i32:1", "pop", "start b", "end b"]);
}

#[test]
fn late_fields_become_a_mark_where_the_tool_cannot_end_with_them() {
    let run = Scenario::new().nvtx().env("STANDIN_NVTX", "no-end").run(|| {
        start!("b").record("late", 2);
    });
    let events = run.events("nvtx");
    assert_eq!([&events[0], &events[2]], ["start b", "end b"]);
    assert!(events[1].starts_with("mark late fields {late=2 range id="), "{events:?}");
}

#[test]
fn the_largest_fields_fit() {
    let run = Scenario::new().nvtx().env("STANDIN_NVTX", "extensions").run(|| {
        let long = |i| format!("{i:x}").repeat(300);
        let texts = |fields: &mut Fields| (0..16).for_each(|i| fields.add(&i.to_string(), long(i)));
        source::Annotation::new("texts").payload(1).fields(&texts).mark();
        let names = |fields: &mut Fields| (0..16).for_each(|i| fields.add(&long(i), i));
        source::Annotation::new("names").payload(1).fields(&names).mark();
    });
    let long = |i| format!("{i:x}").repeat(256);
    let texts: Vec<_> = (0..16).map(|i| format!("{i}='{}'", long(i))).collect();
    let names: Vec<_> = (0..16).map(|i| format!("{}={i}", long(i))).collect();
    assert_eq!(
        run.events("nvtx"),
        [
            format!("mark texts {{payload=1 {}}}", texts.join("} {")),
            format!("mark names {{{} payload=1}}", names.join(" ")),
        ]
    );
}

#[test]
fn schemas_are_bounded_and_a_range_outlives_its_fields() {
    let run = Scenario::new().nvtx().env("STANDIN_NVTX", "extensions").run(|| {
        for i in 0..4100 {
            range!("a").record(&format!("n{i}"), 1);
        }
        drop(range!(payload: 7, fields: [new = 1], "b"));
        drop(range!(fields: [n0 = 2], "c"));
    });
    assert_eq!(run.calls("nvtx").iter().filter(|call| call.starts_with("schema")).count(), 4096);
    assert_eq!(
        run.events("nvtx")[8198..],
        ["push a", "pop", "push b payload=i32:7", "pop", "push c {n0=2}", "pop"]
    );
    run.assert_warnings(&["no room for another set of field names"]);
}
