//! Which range is the step, where the warm-up ends, and the options that select steps.

use serde_json::{Value, json};

use super::script::Script;
use super::{Desk, MS, assert_says};

fn steps_of(script: &Script) -> Value {
    let steps = &Desk::with([script.clone()]).json("rangemark report t")["steps"];
    if steps.is_null() {
        Value::Null
    } else {
        json!([steps["name"], steps["count"], steps["warm_up"], steps["median_ns"]])
    }
}

/// Adds 20 steps of `load` and `solve`. The first `cold` of them take ten times as long.
fn train(script: &mut Script, cold: u64) -> &mut Script {
    for step in 0..20 {
        let solve = if step < cold { 98 } else { 8 };
        script.push("round").range("load", 2 * MS).range("solve", solve * MS).pop();
    }
    script
}

#[test]
fn the_range_that_repeats_is_the_step_and_its_slow_first_calls_are_warm_up() {
    let mut script = Script::new(0);
    train(script.push("main").range("set up", 30 * MS), 3).pop();
    assert_eq!(steps_of(&script), json!(["round", 20, 3, 10 * MS]));
    let line = "20 steps of \"round\", 3 of them warm-up. A steady step takes 10.0 ms: \"solve\" 8.00 ms, \"load\" 2.00 ms.";
    assert_says(&Desk::with([script]).table("rangemark report t"), &[line]);
    assert_eq!(steps_of(train(&mut Script::new(0), 0)), json!(["round", 20, 0, 10 * MS]));
}

#[test]
fn a_sequence_numbered_names_and_the_batches_of_epochs_are_steps_too() {
    let [mut sequence, mut numbered, mut epochs] = [0; 3].map(Script::new);
    for step in 0..12 {
        let cold = if step == 0 { 100 * MS } else { 0 };
        sequence
            .range("load", MS)
            .range("forward", 3 * MS + cold)
            .range("backward", 5 * MS)
            .wait(MS);
        numbered.range(&format!("step {step}"), 4 * MS);
    }
    for _ in 0..6 {
        (0..10).fold(epochs.push("epoch"), |epoch, _| epoch.range("batch", 2 * MS)).pop();
    }
    assert_eq!(steps_of(&sequence), json!(["load, forward, backward", 12, 1, 10 * MS]));
    assert_eq!(steps_of(&numbered), json!(["step #", 12, 0, 4 * MS]));
    assert_eq!(steps_of(&epochs), json!(["batch", 60, 0, 2 * MS]));
}

#[test]
fn the_parts_of_a_step_add_up_to_it_when_threads_take_steps_side_by_side() {
    let mut script = Script::new(0);
    train(&mut script, 0);
    train(script.thread().wait(5 * MS), 0);
    let table = Desk::with([script]).table("rangemark report t --step round");
    assert_says(&table, &["A steady step takes 10.0 ms: \"solve\" 8.00 ms, \"load\" 2.00 ms."]);
}

#[test]
fn a_service_and_a_program_that_runs_once_through_have_no_steps() {
    let (mut random, [mut sparse, mut pool, mut once]) =
        (fastrand::Rng::with_seed(1), [0; 3].map(Script::new));
    for _ in 0..200 {
        sparse.wait(random.u64(..20 * MS)).range("lookup", random.u64(MS..2 * MS));
    }
    for calls in [90, 100, 110] {
        (0..calls).fold(pool.thread(), |thread, _| thread.range("job", MS));
    }
    once.range("read", 50 * MS).range("solve", 500 * MS).range("write", 20 * MS);
    assert_eq!([&sparse, &pool, &once].map(steps_of), [Value::Null, Value::Null, Value::Null]);
    assert_says(
        &Desk::with([once]).shell("rangemark report t --steady").stderr,
        &["no steps; name one with --step"],
    );
}

#[test]
fn the_items_of_a_loop_that_threads_split_evenly_are_no_steps() {
    let on_four_threads = |name| {
        let mut script = Script::new(0);
        for _ in 0..4 {
            (0..10).fold(script.thread(), |thread, _| thread.range(name, MS));
        }
        steps_of(&script)
    };
    assert_eq!(["tile", "step"].map(on_four_threads), [Value::Null, json!(["step", 10, 0, MS])]);
}

#[test]
fn steps_are_selected_in_every_command_and_for_each_rank() {
    let rank = |rank, cold| train(Script::rank(rank, 2).wait(rank * 7 * MS), cold).clone();
    let desk = Desk::with([rank(0, 2), rank(1, 4)]);
    for (options, expected) in [
        ("--steady", "34 272000000"),
        ("--steps 4..10", "14 202000000"),
        ("--steps ..1", "2 196000000"),
        ("--steps 20..", "2 16000000"),
        ("--steps 4..10 --steady", "13 104000000"),
        ("--step solve --steps 5", "2 16000000"),
    ] {
        let rows = desk.rows(
            &format!("rangemark report t --under solve {options}"),
            "ranges",
            "count total_ns",
        );
        assert_eq!(rows, [expected], "{options}");
    }
    assert_says(&desk.table("rangemark report t --steps 4..10"), &["Only steps 4 to 10."]);
    desk.table("rangemark flame t/0.pftrace --steady -o out.svg");
    assert_says(&desk.read("out.svg"), &["144,000,000 ns"]);
    for (options, why) in [
        ("--steps 21..", "has only 20 steps"),
        ("--steps 0..3", "count from 1"),
        ("--steps 5..4", "after the last"),
        ("--step missing", "no range or mark is called \"missing\""),
    ] {
        assert_says(&desk.shell(&format!("rangemark report t {options}")).stderr, &[why]);
    }
}

#[test]
fn times_count_from_the_first_event_and_a_name_matches_without_its_numbers() {
    let mut script = Script::new(0);
    script.wait(900 * MS).range("first", 10 * MS).range("aten::linear, op_id = 7", 10 * MS);
    let desk = Desk::with([script.range("aten::linear_backward", MS).clone()]);
    assert_eq!(
        desk.rows("rangemark report t --from 4ms --to 9ms", "ranges", "name total_ns"),
        ["first 5000000"]
    );
    assert_eq!(
        desk.rows("rangemark report t --under aten::linear", "ranges", "total_ns"),
        ["10000000"]
    );
}
