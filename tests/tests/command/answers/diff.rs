//! `rangemark diff`.

use super::script::Script;
use super::{Desk, MS, assert_says};

/// `main` with these ranges inside it, each with its time in microseconds.
fn run(number: u64, ranges: &[(&str, u64)]) -> Script {
    let mut script = Script::starting_at(number, number * 10_000 * MS);
    script.push("main");
    ranges.iter().for_each(|(name, time)| _ = script.range(name, time * 1000));
    script.pop();
    script
}

/// The files `a` and `b`.
fn pair(before: &Script, after: &Script) -> Desk {
    let desk = Desk::new();
    desk.put("a", &before.bytes());
    desk.put("b", &after.bytes());
    desk
}

fn example() -> Desk {
    let before = [("solve", 60_000), ("io", 30_000), ("old", 10_000)];
    let after = [("solve", 45_000), ("solve", 45_000), ("io", 15_000), ("fresh", 1000)];
    pair(&run(0, &before), &run(1, &after))
}

fn code(desk: &Desk, options: &str) -> i32 {
    desk.shell(&format!("rangemark diff {options}")).status.code().unwrap()
}

#[test]
fn each_call_path_has_its_change_and_those_that_came_or_went_are_there() {
    let desk = example();
    let keys = "path status before_ns after_ns change before_self_ns before_count after_count";
    let expected = [
        "main both 100000000 106000000 0.06 0 1 1",
        "main/solve both 60000000 90000000 0.5 60000000 1 2",
        "main/io both 30000000 15000000 -0.5 30000000 1 1",
        "main/old gone 10000000 0 -1.0 10000000 1 0",
        "main/fresh new 0 1000000 null 0 0 1",
    ];
    assert_eq!(desk.rows("rangemark diff a b", "ranges", keys), expected);
    let expected = "\
Before: app: 8 events from 1 thread in 100 ms
After: app: 10 events from 1 thread in 106 ms

Ranges     before    after  change    self ±  count
───────────────────────────────────────────────────
main       100 ms   106 ms   +6.0%                1
├─ solve  60.0 ms  90.0 ms  +50.0%  +30.0 ms  1 → 2
├─ io     30.0 ms  15.0 ms  -50.0%  -15.0 ms      1
├─ old    10.0 ms             gone  -10.0 ms  1 → 0
└─ fresh           1.00 ms     new  +1.00 ms  0 → 1

New: \"fresh\".
Gone: \"old\".
";
    assert_eq!(desk.table("rangemark diff a b"), expected);
    let csv = desk.shell("rangemark diff a b --format csv").stdout;
    assert_says(&csv, &["range,solve,,1,main > solve,both,false,60000000,90000000,0.5,"]);
    assert_eq!(desk.rows("rangemark diff a b --under io", "ranges", "path change"), ["io -0.5"]);
    assert_eq!(
        desk.rows("rangemark diff a b --from 50ms --top 1", "ranges", "name"),
        ["main", "solve"]
    );
}

#[test]
fn markdown_starts_with_the_outcome_and_names_stay_text() {
    let run_of = |number, time| run(number, &[("a|b `c` <i> @all", time), ("x\\|y\n", 1000)]);
    let desk = pair(&run_of(0, 1000), &run_of(1, 3000));
    let run = desk.shell("rangemark diff a b --format markdown --fail-above 150%");
    let expected = "\
**Failed: slower by more than 150%.**

- `` main > a|b `c` <i> @all `` takes 200.0% longer: 1.00 ms → 3.00 ms.

| Ranges | before | after | change | self ± | count |
| :-- | --: | --: | --: | --: | --: |
| `main` | 2.00 ms | 4.00 ms | **+100.0%** |  | 1 |
| &emsp;`` a\\|b `c` <i> @all `` | 1.00 ms | 3.00 ms | **+200.0%** | +2.00 ms | 1 |
| &emsp;`x\\\u{200b}\\|y\\n` | 1.00 ms | 1.00 ms | 0% |  | 1 |

- Before: app: 6 events from 1 thread in 2.00 ms
- After: app: 6 events from 1 thread in 4.00 ms

";
    assert_eq!(run.stdout, expected);
    run.assert_warnings(&["Failed: slower by more than 150%."]);
}

#[test]
fn the_flame_graph_is_red_where_slower_and_blue_where_faster() {
    let desk = example();
    desk.table("rangemark diff a b --flame out.svg");
    let svg = desk.read("out.svg");
    let fill = |title: &str| {
        let rest = svg.split_once(title).unwrap().1.split_once("fill=\"rgb(").unwrap().1;
        let parts = rest.split_once(')').unwrap().0.split(',');
        parts.map(|part| part.parse().unwrap()).collect::<Vec<u8>>()
    };
    let (slower, faster) = (fill("<title>solve · 90.0 ms"), fill("<title>io · 15.0 ms"));
    assert!(slower[0] > slower[2] && faster[0] < faster[2], "{slower:?} {faster:?}");
    assert_eq!(code(&desk, "a b --flame a"), 2);
    assert_eq!(code(&desk, "a b"), 0, "the trace is still there");
}

#[test]
fn the_gate_fails_past_the_bound_and_only_there() {
    let desk = example();
    let codes = ["a b", "a b --fail-above 50%", "a b --fail-above 49.9", "a a --fail-above 0%"];
    assert_eq!(codes.map(|options| code(&desk, options)), [0, 0, 1, 0]);
    let failed = desk.rows("rangemark diff a b --fail-above 10%", "ranges", "failed");
    assert_eq!(failed, ["false", "true", "false", "false", "false"]);
    let text = desk.shell("rangemark diff a b --fail-above 10%").stdout;
    assert_says(&text, &["\"main > solve\" takes 50.0% longer: 60.0 ms → 90.0 ms."]);
    // A reader that has gone does not change the outcome.
    let line = "{ sleep 0.2; rangemark diff a b --fail-above 10%; echo $? > code; } | true";
    desk.shell(line);
    assert_eq!(desk.read("code"), "1\n");
}

#[test]
fn the_gate_ignores_small_rows_but_not_their_sum() {
    let desk = pair(
        &run(0, &[("big", 99_900), ("tiny", 100)]),
        &run(1, &[("big", 99_900), ("tiny", 900)]),
    );
    assert_eq!(code(&desk, "a b --fail-above 10%"), 0);
    assert_eq!(code(&desk, "a b --fail-above 10% --ignore-below 0.5%"), 1);

    let steps = |number: u64, time| {
        let mut script = Script::new(number);
        (0..500).for_each(|step| _ = script.range(&format!("step {}", step + 1000 * number), time));
        script
    };
    let desk = pair(&steps(0, 1000), &steps(1, 1200));
    let rows = desk.rows("rangemark diff a b --fail-above 10%", "ranges", "name change failed");
    assert_eq!(rows, ["step # 0.2 true"]);

    // A new outermost range has no row to be compared with, and idle threads hide nothing.
    let (mut before, mut after) = (run(0, &[("work", 1000)]), run(1, &[("work", 1000)]));
    assert_eq!(code(&pair(&before, after.clone().range("extra", MS)), "a b --fail-above 10%"), 1);
    after = run(1, &[("work", 1500)]);
    for script in [&mut before, &mut after] {
        (0..100).for_each(|_| _ = script.thread().range("idle", MS));
    }
    assert_eq!(code(&pair(&before, &after), "a b --fail-above 10%"), 1);
}

#[test]
fn what_ranks_do_outside_their_ranges_is_judged_too() {
    let rank = |work| {
        Script::rank(0, 1).range("MPI_Init", MS).wait(work).range("MPI_Finalize", MS).clone()
    };
    let run = pair(&rank(10 * MS), &rank(20 * MS)).shell("rangemark diff a b --fail-above 10%");
    assert_says(&run.stdout, &["\"(outside these ranges)\" takes 100.0% longer"]);
    assert_eq!(run.status.code(), Some(1));
}

#[test]
fn the_gate_never_passes_on_what_is_incomplete() {
    let whole = run(0, &[("solve", 1000)]);
    let desk = pair(&whole, &whole);
    desk.put("dropped", &whole.clone().drop_events(1).bytes());
    desk.put("cut", whole.bytes().split_last().unwrap().1);
    desk.put("lone rank", &whole.clone().metadata("mpi.rank", 0).metadata("mpi.size", 2).bytes());
    desk.put("crashed", &Script::new(2).push("main").range("solve", MS).bytes());
    desk.put("other", &Script::new(3).range("else", 1).bytes());
    desk.put("holed/good.pftrace", &whole.bytes());
    desk.put("holed/bad.pftrace", &[0; 100]);
    desk.table("rangemark merge holed -o 'merged holed' && rangemark merge cut -o 'merged cut'");
    for (name, why) in [
        ("dropped", "dropped at least 1 event"),
        ("cut", "cut off"),
        ("merged cut", "cut off"),
        ("holed", "could not be read"),
        ("merged holed", "could not be read"),
        ("lone rank", "1 of 2 ranks"),
        ("crashed", "unfinished in the other"),
        ("other", "no call path in common"),
        ("missing", "cannot open missing"),
    ] {
        for files in [format!("a '{name}'"), format!("'{name}' a")] {
            let run = desk.shell(&format!("rangemark diff {files} --fail-above 1000%"));
            assert_eq!(run.status.code(), Some(2), "{files}");
            assert_says(&(run.stdout + &run.stderr), &[why, "!Passed"]);
        }
    }
    assert_eq!(code(&desk, "a dropped"), 2);
    assert_eq!(desk.json("rangemark diff a dropped")["outcome"], "cannot_tell");
    assert_says(&desk.shell("rangemark diff a b --fail-above 0.1").stderr, &["with a % sign"]);
}

#[test]
fn a_report_on_separate_runs_suggests_diff() {
    let desk = example();
    assert_says(&desk.table("rangemark report b a"), &["To compare them: rangemark diff a b"]);
    let twice = Desk::with([run(0, &[("x", 1)]), run(1, &[("x", 1)])]);
    assert_says(&twice.table("rangemark report t"), &["rangemark diff t/0.pftrace t/1.pftrace"]);
    let together = [0, 1].map(|number| Script::new(number).range("x", MS).clone());
    assert_says(&Desk::with(together).table("rangemark report t/*"), &["!diff"]);
}

#[test]
fn any_two_runs_give_the_totals_of_their_reports() {
    let mut random = fastrand::Rng::with_seed(16);
    for round in 0..25 {
        let [before, after] = [0, 1].map(|number| {
            let mut script = Script::new(number);
            for _ in 0..random.usize(1..120) {
                let name = ["a", "b", "MPI_c", "d 1", "d 2"][random.usize(..5)];
                match random.u8(..12) {
                    0 => script.thread(),
                    1 => script.interval(name, random.u64(..1000)),
                    2..7 => script.push(name),
                    _ => script.pop(),
                }
                .wait(random.u64(..1000));
            }
            script.range("a", 1).clone()
        });
        let desk = pair(&before, &after);
        for (file, side, absent) in [("a", "before", "new"), ("b", "after", "gone")] {
            let keys = format!("status kind path {side}_count {side}_ns {side}_self_ns");
            let rows = desk.rows("rangemark diff a b", "ranges", &keys);
            let rows =
                rows.iter().filter_map(|row| row.split_once(' ').filter(|row| row.0 != absent));
            let mut found: Vec<_> = rows.map(|row| row.1.to_owned()).collect();
            let line = format!("rangemark report {file}");
            let mut expected = desk.rows(&line, "ranges", "kind path count total_ns self_ns");
            found.sort();
            expected.sort();
            assert_eq!(found, expected, "round {round}");
        }
    }
}
