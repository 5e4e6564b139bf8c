//! The NVTX backend, against a strict stand-in tool.

use std::process::Command;
use std::sync::Barrier;

use rangemark::{Category, Domain, counter, mark, range, source, start};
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
