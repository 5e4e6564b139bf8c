//! Entering and exiting spans, under both `init()` and `layer()`.

use std::sync::Barrier;

use rangemark_tests::Scenario;
use tracing::{Instrument, Span, info, info_span, trace_span};

use super::on_both;

#[test]
fn every_entry_is_a_range() {
    let runs = on_both(Scenario::new().nvtx(), || {
        let span = trace_span!("stored", ignored = 1);
        (0..100).for_each(|_| span.in_scope(|| ()));
    });
    for run in runs {
        assert_eq!(run.calls("nvtx")[1], "register stored");
        assert_eq!(run.calls("nvtx")[2..], ["push stored #", "pop"].repeat(100));
    }
}

#[test]
fn a_span_may_be_entered_again_here_or_on_another_thread() {
    let runs = on_both(Scenario::new().nvtx(), || {
        let (span, barrier) = (info_span!("s"), Barrier::new(2));
        let twice = || span.in_scope(|| span.in_scope(|| barrier.wait()));
        std::thread::scope(|scope| (scope.spawn(twice), twice()).1);
    });
    for run in runs {
        assert_eq!(run.threads("nvtx"), [["push s", "push s", "pop", "pop"]; 2]);
        run.assert_warnings(&[]);
    }
}

#[test]
fn many_live_spans_and_reused_ids_keep_their_names() {
    let runs = on_both(Scenario::new().nvtx(), || {
        let make = |i: u32| match i % 3 {
            0 => info_span!("a"),
            1 => info_span!("b"),
            _ => info_span!("c", payload = 1),
        };
        for round in 0..2 {
            let spans: Vec<_> = (round..round + 99).map(make).collect();
            spans.iter().for_each(|span| span.in_scope(|| ()));
            std::thread::spawn(|| drop(spans)).join().unwrap();
        }
    });
    for run in runs {
        let pushes = ["push a", "push b", "push c payload=i64:1"];
        let events: Vec<_> = (0..99).chain(1..100).flat_map(|i| [pushes[i % 3], "pop"]).collect();
        assert_eq!(run.events("nvtx"), events);
    }
}

#[test]
fn the_survivors_of_an_early_exit_stay_open() {
    let runs = on_both(Scenario::new().nvtx(), || {
        let _outer = info_span!("outer").entered();
        let a = info_span!("a").entered();
        let _b = info_span!("b", payload = 1).entered();
        let _c = info_span!("c").entered();
        drop(a);
        info!("in c");
    });
    for run in runs {
        let b_and_c = "push b payload=i64:1, push c";
        let events = format!(
            "push outer, push a, {b_and_c}, pop, pop, pop, {b_and_c}, mark in c, pop, pop, pop"
        );
        assert_eq!(run.events("nvtx").join(", "), events);
        run.assert_warnings(&[]);
    }
}

#[test]
fn exiting_inside_spans_leaves_them_open() {
    let runs = on_both(Scenario::new().nvtx(), || {
        let _spans = (info_span!("a").entered(), info_span!("b").entered());
        let _range = rangemark::range!("c");
        std::process::exit(0);
    });
    for run in runs {
        assert_eq!(run.events("nvtx"), ["push a", "push b", "push c"]);
        run.assert_warnings(&[]);
    }
}

#[test]
fn events_are_marks_with_their_message() {
    let runs = on_both(Scenario::new().nvtx(), || {
        info!("cache miss for {}", 42);
        info!(key = "k", color = "red", payload = 2.5, "with attributes");
        info!(name: "no message", key = 1);
        info!(message = "as a field");
    });
    for run in runs {
        let second = "mark with attributes color=FFFF0000 payload=f64:2.5";
        assert_eq!(
            run.events("nvtx"),
            ["mark cache miss for 42", second, "mark no message", "mark as a field"]
        );
    }
}

#[test]
fn the_current_span_is_the_innermost_and_spans_of_one_call_site_differ() {
    let runs = on_both(Scenario::new().nvtx(), || {
        assert!(Span::current().is_none());
        let make = || info_span!("a");
        let (first, between, second) = (make(), info_span!("b", payload = 1), make());
        assert_ne!(first, second);
        assert_ne!(first.id(), std::thread::spawn(make).join().unwrap().id());
        let (in_first, in_between, in_second) = (first.enter(), between.enter(), second.enter());
        drop(in_first);
        assert_eq!(Span::current(), second);
        drop(in_second);
        let current = Span::current();
        assert_eq!((&current, current.metadata().unwrap().name()), (&between, "b"));
        drop(in_between);
        assert!(Span::current().is_none());
        drop(between);
        drop(info_span!("takes its place if it is free", payload = 2));
        current.in_scope(|| ());
    });
    let b = "push b payload=i64:1";
    let events = format!("push a, {b}, push a, pop, pop, pop, {b}, push a, pop, pop, {b}, pop");
    for run in runs {
        assert_eq!(run.events("nvtx").join(", "), events);
    }
}

#[test]
fn futures_keep_their_own_values_as_they_change_threads() {
    let runs = on_both(Scenario::new().nvtx(), || {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(4).build().unwrap();
        let task = |id: u64| async move {
            for _ in 0..5 {
                info!("{id}");
                tokio::task::yield_now().await;
            }
        };
        let spawn = |id| runtime.spawn(task(id).instrument(info_span!("task", payload = id)));
        for round in 0..4 {
            let tasks: Vec<_> = (round * 200..).take(200).map(spawn).collect();
            tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
        }
    });
    for run in runs {
        let mut polls = [0; 800];
        for thread in run.threads("nvtx") {
            for poll in thread.split_inclusive(|event| event == "pop") {
                let id = poll[0].strip_prefix("push task payload=u64:").unwrap();
                assert!(poll[1..] == ["pop"] || poll[1..] == [&format!("mark {id}"), "pop"]);
                polls[id.parse::<usize>().unwrap()] += 1;
            }
        }
        // `tracing` also enters the span for the last poll, and to drop the future.
        assert_eq!(polls, [7; 800]);
    }
}

#[test]
fn scopes_of_the_profiling_crate_have_their_real_names() {
    struct Painter;
    impl Painter {
        fn paint(&self) {
            profiling::function_scope!();
            profiling::scope!("tessellate", "text");
        }
    }
    fn submit() {
        profiling::function_scope!("queue 1");
    }
    let runs = on_both(super::with_fields(), || {
        (0..2).for_each(|_| Painter.paint());
        submit();
        for name in ["a", "b"] {
            info_span!("function_scope", "{name}").in_scope(|| ());
        }
    });
    let path = "sources::tracing::spans::scopes_of_the_profiling_crate_have_their_real_names";
    let paint = format!("push {path}::Painter::paint, push tessellate {{tag='text'}}, pop, pop");
    let submit = format!("push {path}::submit {{tag='queue 1'}}, pop");
    for run in runs {
        let events = format!("{paint}, {paint}, {submit}, push a, pop, push b, pop");
        assert_eq!(run.events("nvtx").join(", "), events);
    }
}
