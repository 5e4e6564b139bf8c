//! `--by` and `--sum`.

use serde_json::json;

use super::script::Script;
use super::{Desk, MS, assert_says};

fn service(slow: u64) -> Script {
    let mut script = Script::new(0);
    for request in 0..30 {
        let time = if request % 3 == 2 { slow } else { MS };
        script
            .push_with("request", &[("route", request % 3), ("misses", 100)])
            .range("query", time);
        script.pop_with(&[("misses", request), ("status", 200 + request % 2)]);
    }
    script.range("request", MS).clone()
}

#[test]
fn each_value_of_a_field_gets_a_row_even_if_it_came_late() {
    let desk = Desk::with([service(9 * MS)]);
    let rows = desk.rows("rangemark report t --by route", "ranges", "path count max_ns");
    assert_eq!(rows[..2], ["request{route=2} 10 9000000", "request{route=2}/query 10 9000000"]);
    assert_eq!((rows.len(), &*rows[6]), (7, "request 1 1000000"));
    let rows = desk.rows("rangemark report t --by status --flat", "ranges", "name count");
    assert_eq!(rows[2..], ["request{status=200} 15", "request{status=201} 15"]);
    desk.put("slower", &service(18 * MS).bytes());
    assert_eq!(
        desk.rows("rangemark diff t slower --by route", "ranges", "name change")[0],
        "request{route=2} 1.0"
    );
    assert_says(
        &desk.shell("rangemark report t --by rout").stderr,
        &["has a field called \"rout\""],
    );
}

#[test]
fn values_that_never_repeat_are_bounded_like_names() {
    let mut script = Script::new(0);
    (0..70_000).for_each(|id| _ = script.push_with("request", &[("id", id)]).wait(10).pop());
    let report = Desk::with([script]).json("rangemark report t --by id");
    let rows = report["ranges"].as_array().unwrap();
    assert!(rows.len() < 5, "{}", rows.len());
    assert_eq!(rows.iter().map(|row| row["count"].as_u64().unwrap()).sum::<u64>(), 70_000);
}

#[test]
fn a_sum_takes_the_last_value_of_each_call() {
    let desk = Desk::with([service(MS)]);
    let report = desk.json("rangemark report t --sum misses --sum route");
    assert_eq!(report["ranges"][0]["sums"], json!({"misses": 435, "route": 30}));
    assert_says(&desk.table("rangemark report t --sum misses"), &["misses", " 435"]);
    assert_says(&desk.shell("rangemark report t --sum hits").stderr, &["a field called \"hits\""]);
}
