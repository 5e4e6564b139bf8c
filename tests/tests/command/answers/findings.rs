//! Each finding on the host, with a planted cause and with its near miss.

use super::script::Script;
use super::{Desk, MS, assert_says};

/// The kind and the name of each finding, and all their texts.
fn found(script: &Script) -> (Vec<String>, String) {
    let desk = Desk::with([script.clone()]);
    let rows = |keys| desk.rows("rangemark report t", "findings", keys);
    (rows("kind name"), rows("text").join(" "))
}

#[track_caller]
fn assert_finds(script: &Script, kinds: &[&str], words: &[&str]) {
    let (found, text) = found(script);
    assert_eq!(found, kinds, "{text}");
    assert_says(&text, words);
}

/// 100 steps, in which `solve` takes 8 ms and `write` 2 ms more than `extra` gives for the step's number.
fn steps(before: u64, extra: impl Fn(u64) -> u64) -> Script {
    let (mut script, mut random) = (Script::new(0), fastrand::Rng::with_seed(2));
    script.range("set up", before);
    for step in 1..=100 {
        let solve = 8 * MS + random.u64(..MS / 100);
        script.push("step").range("solve", solve).range("write", 2 * MS + extra(step)).pop();
    }
    script
}

#[test]
fn a_healthy_program_gets_no_alarm() {
    assert_finds(&steps(20 * MS, |step| step % 3 * MS), &[], &[]);
}

#[test]
fn start_up() {
    let cold = |time| move |step| if step < 3 { time } else { 0 };
    let words = [
        "takes 50% of the run: 400 ms before the first step, and 600 ms extra in 2 steps of warm-up",
    ];
    assert_finds(&steps(400 * MS, cold(300 * MS)), &["start_up step"], &words);
    assert_finds(&steps(100 * MS, cold(60 * MS)), &[], &[]);
}

#[test]
fn drift() {
    let words = [
        "11.3 ms in the first quarter, and 18.8 ms in the last",
        "`--steps 1..25` with `--steps 76..100`",
    ];
    assert_finds(&steps(0, |step| step * MS / 10), &["drift step"], &words);
    assert_finds(&steps(0, |step| step * MS / 50), &[], &[]);
    // A slow stretch in the middle is no drift.
    assert_finds(&steps(0, |step| if (30..60).contains(&step) { 10 * MS } else { 0 }), &[], &[]);
}

#[test]
fn single_slow_steps_and_the_child_that_made_them_slow() {
    let words = [
        "Step 57 takes 210 ms, where 10.0 ms is usual, with 200 ms more in \"step > write\"",
        "`--steps 57..57`",
    ];
    assert_finds(
        &steps(0, |step| if step == 57 { 200 * MS } else { 0 }),
        &["outlier write"],
        &words,
    );
    let words = ["20 steps are that slow, and cost 1.00 s"];
    assert_finds(
        &steps(0, |step| if step % 5 == 0 { 50 * MS } else { 0 }),
        &["outlier write"],
        &words,
    );
    assert_finds(&steps(0, |step| if step == 57 { 15 * MS } else { 0 }), &[], &[]);
}

/// `read` on the main thread, and then `map`, in which each of four workers has a `chunk`.
fn fork_and_join(read: u64, chunks: [u64; 4]) -> Script {
    let (mut script, longest) = (Script::new(0), chunks.into_iter().max().unwrap());
    script.push("main").range("read", read * MS).range("map", longest * MS + 2).pop();
    for time in chunks {
        script.thread().wait(read * MS + 1).range("chunk", time * MS);
    }
    script
}

#[test]
fn a_serial_phase() {
    let words =
        ["alone for 60% of the time, in \"main > read\", while 4.0 are busy", "gain up to 112 ms"];
    assert_finds(&fork_and_join(150, [100; 4]), &["serial read"], &words);
    assert_finds(&fork_and_join(25, [100; 4]), &[], &[]);
}

#[test]
fn uneven_threads() {
    let words =
        ["2.0 of 4 are busy on average, and the busiest takes 100% longer", "gain up to 100 ms"];
    assert_finds(&fork_and_join(5, [200, 50, 70, 80]), &["uneven_threads chunk"], &words);
    assert_finds(&fork_and_join(5, [120, 100, 90, 90]), &[], &[]);
}

#[test]
fn the_cost_of_the_annotations() {
    let polls = |name, time| {
        let mut script = Script::new(0);
        (0..30_000).fold(script.push("main"), |script, _| script.range(name, time)).pop();
        script
    };
    assert_finds(
        &polls("poll", 200),
        &["overhead poll"],
        &["most goes to \"poll\"", "give them a domain"],
    );
    assert_finds(
        &polls("MPI_Wtime", 200),
        &["overhead MPI_Wtime"],
        &["`RANGEMARK_FILTER=-MPI` drops them"],
    );
    assert_finds(&polls("poll", 2000), &[], &[]);
}

#[test]
fn time_outside_any_range() {
    let gap = |name, time| {
        Script::new(0).range(name, 10 * MS).wait(time * MS).range(name, 10 * MS).clone()
    };
    assert_finds(
        &gap("read", 80),
        &["outside null"],
        &["80% of the time is outside any range", "`range!`"],
    );
    assert_finds(&gap("read", 15), &[], &[]);
    assert_finds(&gap("handle_request", 80), &[], &[]);
}

#[test]
fn findings_close_a_summary_that_fits_a_screen_and_the_most_costly_comes_first() {
    let mut script = steps(900 * MS, |step| step * MS / 10 + if step == 20 { 100 * MS } else { 0 });
    for letter in ('a'..='z').chain('A'..='Z') {
        script
            .range(&format!("late {letter}"), 1)
            .mark(&format!("mark {letter}"))
            .interval(&format!("job {letter}"), 1);
    }
    assert_eq!(found(&script).0, ["start_up step", "drift step", "outlier write"]);
    let desk = Desk::with([script]);
    let table = desk.table("rangemark report t");
    assert!(table.lines().count() <= 56 && table.trim_end().ends_with("20..20`."), "{table}");
    assert_says(
        &desk.shell("rangemark report t --format csv").stdout,
        &["steps,step,,100,", ",drift,\"The steps get slower"],
    );
}

#[test]
fn the_start_of_a_large_trace_does_not_decide_whose_work_a_thread_does() {
    // With these names, the trace is large enough for its start to be read beforehand.
    let tile = "tile".repeat(50);
    let paths = |late_start: u64| {
        let mut script = Script::new(0);
        script.range("solve", 100 * MS);
        (0..20).for_each(|_| _ = script.range("output", 10 * MS));
        script.thread().wait(MS);
        (0..90_000).for_each(|_| _ = script.range(&tile, 1000));
        script.wait(late_start);
        (0..19).for_each(|_| _ = script.range("write", 8 * MS).wait(2 * MS));
        let rows = Desk::with([script]).rows("rangemark report t", "ranges", "path");
        Vec::from_iter(rows.iter().map(|row| row.replace(&tile, "tile")))
    };
    assert_eq!(paths(10 * MS), ["output", "output/write", "solve", "solve/tile"]);
    // This thread pays no heed to where the other's ranges begin and end.
    assert_eq!(paths(14 * MS), ["output", "write", "solve", "tile"]);
}
