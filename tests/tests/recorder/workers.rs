//! Work on other threads lies under the range that gave it out, and shares go by wall time.

use std::sync::{Barrier, mpsc};
use std::thread::{scope, sleep};
use std::time::Duration;

use rangemark::range;
use rangemark_tests::recording::{self, ranges, report};
use rangemark_tests::{assert_says, build, cli};
use rayon::prelude::*;

#[test]
fn a_stated_parent_holds_on_any_thread_and_after_it_has_closed() {
    for keep in ["first", "last", "totals"] {
        let run = recording::scenario().env("RANGEMARK_TRACE_KEEP", keep).run(|| {
            let all = Barrier::new(3);
            let work = |parent: rangemark::Parent, all: Option<&Barrier>| {
                let _inside = parent.enter();
                let _chunk = range!("chunk");
                all.map(Barrier::wait);
            };
            let stage = range!("stage");
            let parent = rangemark::current();
            scope(|scope| {
                (0..2).for_each(|_| _ = scope.spawn(|| work(parent, Some(&all))));
                work(parent, Some(&all));
            });
            drop(stage);
            let _other = range!("other");
            work(parent, None);
            work(rangemark::Parent::default(), None);
        });
        let rows = ["other 1 0", "other/chunk 1 0", "stage 1 0", "stage/chunk 4 0"];
        assert_eq!(ranges(&run, &["path", "count", "inferred"]), rows, "{keep}");
        // Totals do not say how far the chunks overlapped.
        let walls = ranges(&run, &["path", "wall_ns"]);
        assert_eq!(walls[3] == "stage/chunk null", keep == "totals", "{walls:?}");
    }
}

fn stages() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let all = Barrier::new(4);
    let _pipeline = range!("pipeline");
    for stage in ["parse", "transform"] {
        let _stage = range!("{stage}");
        pool.install(|| {
            (0..4).into_par_iter().with_max_len(1).for_each(|_| {
                for _ in 0..10 {
                    let _chunk = range!("chunk");
                    all.wait();
                    sleep(Duration::from_millis(2));
                }
            });
        });
    }
}

#[test]
fn a_pools_work_is_inferred_to_be_that_of_the_range_which_waits_for_it() {
    let run = recording::scenario().run(stages);
    let rows = [
        "pipeline 1 0 null",
        "pipeline/parse 1 0 null",
        "pipeline/parse/chunk 40 40 4",
        "pipeline/transform 1 0 null",
        "pipeline/transform/chunk 40 40 4",
    ];
    assert_eq!(ranges(&run, &["path", "count", "inferred", "threads"]), rows);
    let report = report(&run, &[]);
    let [stage, own] =
        ["wall_ns", "self_ns"].map(|key| cli::figure(&report, "pipeline/parse", key));
    let [wall, total, busy] = ["wall_ns", "total_ns", "busy_threads"]
        .map(|key| cli::figure(&report, "pipeline/parse/chunk", key));
    assert_eq!(own, stage - wall);
    assert!((busy - total / wall).abs() < 0.01 && busy > 1.0 && busy <= 4.0, "{busy}");

    let traces = run.directory.path().join("traces");
    let table = build::output(cli::command(&["report"]).arg(&traces));
    assert_says(&table, &["threads", "uneven", "chunk *", "inferred"]);
    let picture = run.directory.path().join("flame.svg");
    build::output(cli::command(&["flame", "--no-outside", "-o"]).arg(&picture).arg(&traces));
    let whole = cli::figure(&report, "pipeline", "wall_ns");
    assert_says(
        &std::fs::read_to_string(picture).unwrap(),
        &[&format!("total_samples=\"{whole}\"")],
    );
}

#[test]
fn totals_say_that_they_infer_no_parent() {
    let run = recording::scenario().env("RANGEMARK_TRACE_KEEP", "totals").run(stages);
    assert_eq!(ranges(&run, &["path", "count"])[0], "chunk 80");
    assert_says(&report(&run, &[])["caveats"].to_string(), &["no range's parent is inferred"]);
}

#[test]
fn a_background_thread_whose_calls_cross_the_edges_stays_a_root() {
    let run = recording::scenario().run(|| {
        let ((ask, asked), (answer, answered)) = (mpsc::channel(), mpsc::channel());
        scope(|scope| {
            scope.spawn(move || {
                // Every other call lies wholly in a step, and the rest cross from one to the next.
                while asked.recv().is_ok() {
                    drop(range!("flush"));
                    let _crossing = range!("flush");
                    answer.send(()).unwrap();
                    _ = asked.recv();
                }
            });
            let _main = range!("main");
            for step in 0..10 {
                let _step = range!("step");
                (step > 0).then(|| ask.send(()).unwrap());
                ask.send(()).unwrap();
                answered.recv().unwrap();
            }
            drop(ask);
        });
    });
    assert_eq!(ranges(&run, &["path", "count"]), ["flush 20", "main 1", "main/step 10"]);
}
