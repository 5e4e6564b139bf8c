//! Numbered names, the limits on names, and which rows a summary shows.

use super::script::Script;
use super::{Desk, MS, assert_says};

/// A name with no digit in it, and another for each `number`.
fn word(number: u64) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect()
}

/// `count` steps with twelve layers in the first, and then a checkpoint as long as all of them.
fn training(count: u64) -> Script {
    let mut script = Script::new(0);
    for step in 0..count {
        script.push(&format!("step {step}"));
        for layer in 0..if step == 0 { 12 } else { 0 } {
            script.range(&format!("layer {layer}"), 50);
        }
        script.wait(if step == 0 { 400 } else { 1000 }).pop();
    }
    script.range("checkpoint", count * 1000);
    script
}

#[test]
fn past_the_limit_steps_share_a_row_and_layers_and_the_checkpoint_keep_theirs() {
    let desk = Desk::with([training(50_000)]);
    let layers = (0..12).map(|layer| format!("step #/layer {layer} 1 50"));
    let expected = ["step # 50000 50000000".into()].into_iter().chain(layers);
    let expected: Vec<_> = expected.chain(["checkpoint 1 50000000".into()]).collect();
    assert_eq!(desk.rows("rangemark report t", "ranges", "path count total_ns"), expected);
}

#[test]
fn many_fold_in_a_table_and_in_data_only_on_request() {
    let desk = Desk::with([training(100)]);
    let table = desk.table("rangemark report t");
    assert_says(&table, &["step # 100 100 µs", "layer 11 1", "# is any number"]);
    assert_says(
        &desk.table("rangemark report t --no-fold"),
        &["step 1 1", "!step # 100", "!any number"],
    );
    assert_eq!(desk.rows("rangemark report t", "ranges", "name").len(), 113);
    let folded = ["step # 100", "layer # 12", "checkpoint 1"];
    assert_eq!(desk.rows("rangemark report t --fold", "ranges", "name count"), folded);
    desk.table("rangemark flame t -o out.svg");
    assert_says(&desk.read("out.svg"), &["<title>step # · 100 µs", "<title>layer 11"]);
}

#[test]
fn the_calls_of_an_operator_add_up_as_pytorch_names_them() {
    let mut script = Script::new(0);
    for id in (0..30_000).step_by(3) {
        script.push(&format!("aten::linear, seq = {}, op_id = {id}", id / 3));
        script.range(&format!("aten::mm, seq = {}, op_id = {}", id / 3, id + 1), 700).pop();
        script.range(&format!("aten::conv{}d, op_id = {}", 1 + id % 2, id + 2), 10 + id % 2);
    }
    let rows =
        Desk::with([script]).rows("rangemark report t --flat", "ranges", "name count self_ns");
    let expected = [
        "aten::mm, seq = #, op_id = # 10000 7000000",
        "aten::conv2d, op_id = # 5000 55000",
        "aten::conv1d, op_id = # 5000 50000",
        "aten::linear, seq = #, op_id = # 10000 0",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn numbered_ranges_inside_each_other_count_once() {
    let mut script = Script::rank(0, 1);
    (0..20).for_each(|level| _ = script.push(&format!("level {level}")).wait(10));
    (0..20).for_each(|_| _ = script.pop());
    let desk = Desk::with([script]);
    let rows = desk.rows("rangemark report t --fold", "ranges", "path count total_ns self_ns");
    assert_eq!(rows, ["level # 20 200 200"]);
    assert_eq!(
        desk.rows("rangemark report t --fold", "ranks", "max_ns thread_max_ns"),
        ["200 200"]
    );
}

#[test]
fn names_that_are_many_only_over_all_ranks_are_compared_exactly() {
    let ranks = (0..20).map(|rank| {
        let mut script = Script::rank(rank, 20);
        script.range(&format!("block {rank}"), 10).range(&format!("block {}", rank + 20), rank);
        script
    });
    let keys = "name ranks count min_ns max_ns slowest_rank";
    let rows = Desk::with(ranks).rows("rangemark report t --fold", "ranks", keys);
    assert_eq!(rows, ["block # 0-19 40 10 29 19"]);
}

#[test]
fn past_the_limit_the_heaviest_keep_their_names_and_all_their_time() {
    let mut script = Script::new(0);
    // Too light to keep its name at first, and open while names are dropped later.
    script.range("late bloomer", 1);
    (0..22_000).for_each(|number| {
        script.range(&word(number), 10 + number % 7).mark(&format!("mark {}", number % 5));
    });
    script.push("late bloomer");
    (22_000..44_000).for_each(|number| _ = script.range(&word(number), 2));
    script.pop().range("last", 5000);
    let report = Desk::with([script]).json("rangemark report t --flat");
    let rows = report["ranges"].as_array().unwrap();
    let find = |name| rows.iter().find(|row| row["name"] == name).unwrap();
    assert_eq!([&find("late bloomer")["count"], &find("late bloomer")["total_ns"]], [2, 44_001]);
    assert_eq!(find("last")["total_ns"], 5000);
    let is_light = |row: &&serde_json::Value| row["total_ns"].as_u64() < Some(13);
    assert_eq!((rows.len(), rows.iter().find(is_light)), (10_001, None));
    let sum = |key| rows.iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!([sum("count"), sum("self_ns")], [44_003, report["wall_ns"].as_u64().unwrap()]);
    assert_eq!(report["marks"].as_array().unwrap().len(), 5);
}

#[test]
fn a_summary_is_short_and_has_the_hottest_range() {
    let mut script = Script::new(0);
    (0..40).for_each(|level| _ = script.push(&word(level)));
    script.range("hottest", 50 * MS);
    (0..40).for_each(|_| _ = script.pop());
    // This name is hotter still, in rows that are each too small to show.
    (100..400).for_each(|number| {
        script.push(&word(number)).range("everywhere", MS).pop().mark(&word(number));
    });
    let desk = Desk::with([script]);
    let table = desk.table("rangemark report t");
    assert!(table.lines().count() < 75, "{table}");
    assert_says(&table, &["└─ hottest 1 50.0 ms", "everywhere 300 300 ms", "and 600 smaller rows"]);
    assert_eq!(
        desk.rows("rangemark report t --top 3", "ranges", "name").last().unwrap(),
        "hottest"
    );
    assert_says(&desk.table("rangemark report t --top all"), &["!smaller row", "!Most self time"]);
}
