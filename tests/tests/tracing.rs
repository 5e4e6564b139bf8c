//! The tracing layer.

use std::sync::{Arc, Barrier, Mutex};

use rangemark::Domain;
use rangemark_tests::{Log, Scenario};
use rangemark_tracing::{init, layer};
use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, info, info_span, trace, trace_span};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Layer, registry};

#[test]
fn every_entry_is_a_range() {
    let run = Scenario::new().nvtx().run(|| {
        init();
        let span = trace_span!("stored", ignored = 1);
        (0..100).for_each(|_| span.in_scope(|| ()));
    });
    assert_eq!(run.calls("nvtx")[1], "register stored");
    assert_eq!(run.calls("nvtx")[2..], ["push stored #", "pop"].repeat(100));
}

#[test]
fn a_span_may_be_entered_again_here_or_on_another_thread() {
    let run = Scenario::new().nvtx().run(|| {
        init();
        let (span, barrier) = (info_span!("s"), Barrier::new(2));
        let twice = || span.in_scope(|| span.in_scope(|| barrier.wait()));
        std::thread::scope(|scope| (scope.spawn(twice), twice()).1);
    });
    assert_eq!(run.threads("nvtx"), [["push s", "push s", "pop", "pop"]; 2]);
    run.assert_warnings(&[]);
}

#[test]
fn many_live_spans_and_reused_ids_keep_their_names() {
    let run = Scenario::new().nvtx().run(|| {
        init();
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
    let pushes = ["push a", "push b", "push c payload=i64:1"];
    let events: Vec<_> = (0..99).chain(1..100).flat_map(|i| [pushes[i % 3], "pop"]).collect();
    assert_eq!(run.events("nvtx"), events);
}

#[test]
fn the_survivors_of_an_early_exit_stay_open() {
    let run = Scenario::new().nvtx().run(|| {
        init();
        let _outer = info_span!("outer").entered();
        let a = info_span!("a").entered();
        let _b = info_span!("b", payload = 1).entered();
        let _c = info_span!("c").entered();
        drop(a);
        info!("in c");
    });
    let b_and_c = "push b payload=i64:1, push c";
    let events = format!(
        "push outer, push a, {b_and_c}, pop, pop, pop, {b_and_c}, mark in c, pop, pop, pop"
    );
    assert_eq!(run.events("nvtx").join(", "), events);
    run.assert_warnings(&[]);
}

#[test]
fn a_future_has_a_range_for_each_poll_and_one_for_its_life() {
    let run = Scenario::new().nvtx().run(|| {
        registry().with(layer().with_lifetimes(true)).init();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(4).build().unwrap();
        let task = || async {
            for _ in 0..10 {
                info!("poll");
                tokio::task::yield_now().await;
            }
        };
        let tasks: Vec<_> =
            (0..20).map(|_| runtime.spawn(task().instrument(info_span!("task")))).collect();
        tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    });
    let count = |wanted| run.events("nvtx").iter().filter(|event| *event == wanted).count();
    assert_eq!([count("start task"), count("mark poll"), count("end task")], [20, 200, 20]);
    // `tracing` also enters the span for the last poll, and to drop the future.
    assert_eq!(count("push task"), 20 * 12);
    for thread in run.threads("nvtx") {
        let rest = thread.concat().replace("push taskmark pollpop", "").replace("push taskpop", "");
        assert_eq!(rest.replace("start task", "").replace("end task", ""), "");
    }
}

#[test]
fn events_are_marks_with_their_message() {
    let run = Scenario::new().nvtx().run(|| {
        init();
        info!("cache miss for {}", 42);
        info!(key = "k", color = "red", payload = 2.5, "with attributes");
        info!(name: "no message", key = 1);
        info!(message = "as a field");
    });
    let second = "mark with attributes color=FFFF0000 payload=f64:2.5";
    assert_eq!(
        run.events("nvtx"),
        ["mark cache miss for 42", second, "mark no message", "mark as a field"]
    );
}

#[test]
fn fields_set_the_attributes() {
    let run = Scenario::new().nvtx().run(|| {
        rangemark::name_thread("t");
        init();
        info!(color = 0xDDAA33, payload = true, category = 3, "a");
        info!(color = 0x80DDAA33_u32, payload = -1, category = "io", "b");
        info!(color = "#010203", payload = "text", "c");
        info!(color = "tea", "d");
        let span = info_span!("s", color = "Blue", payload = Empty);
        span.in_scope(|| span.record("payload", 7_u64));
        span.in_scope(|| ());
    });
    let io = rangemark::source::category(None, "io").unwrap().id();
    let calls = [
        "thread t",
        "mark a color=FFDDAA33 category=3 payload=i32:1",
        &format!("category {io} io"),
        &format!("mark b color=80DDAA33 category={io} payload=i64:-1"),
        "mark c color=FF010203",
        "mark d color=FFFFFFFF",
        "register s",
        "push s color=FF0000FF #",
        "pop",
        "push s color=FF0000FF payload=u64:7 #",
        "pop",
    ];
    assert_eq!(run.calls("nvtx"), calls);
    run.assert_warnings(&["unknown colour: \"tea\""]);
}

#[test]
fn options_apply_to_each_layer_on_its_own() {
    static FIXED: Domain = Domain::new("fixed");
    let run = Scenario::new().nvtx().run(|| {
        let labelled = layer().with_fields(true).with_domain_per_crate();
        registry().with(labelled).with(layer().with_domain(&FIXED).with_lifetimes(true)).init();
        let span =
            info_span!(target: "solver::cg", "s", n = 3, kind = "x", late = Empty, payload = 1);
        span.record("late", 1.5).record("n", 4);
        span.in_scope(|| info!(target: "net", bytes = 9, "sent"));
    });
    let (labelled, fixed) =
        ("push solver@s{n=4 kind=\"x\" late=1.5} payload=i64:1", "push fixed@s payload=i64:1");
    let events = [
        "start fixed@s payload=i64:1",
        labelled,
        fixed,
        "mark net@sent bytes=9",
        "mark fixed@sent",
        // The layers exit in the order in which they entered.
        "pop fixed",
        "pop solver",
        fixed,
        "pop fixed",
        "end fixed@s",
    ];
    assert_eq!(run.events("nvtx"), events);
}

/// Collects the names of the spans that it sees entered, and the levels of events.
#[derive(Clone, Default)]
struct Other(Arc<Mutex<Vec<&'static str>>>);

impl<S: tracing::Subscriber + for<'a> registry::LookupSpan<'a>> Layer<S> for Other {
    fn on_enter(&self, id: &tracing::Id, context: tracing_subscriber::layer::Context<'_, S>) {
        self.0.lock().unwrap().push(context.span(id).unwrap().name());
    }
    fn on_event(&self, event: &tracing::Event<'_>, _: tracing_subscriber::layer::Context<'_, S>) {
        self.0.lock().unwrap().push(event.metadata().level().as_str());
    }
}

#[test]
fn other_layers_see_everything() {
    for (scenario, events) in
        [(Scenario::new().nvtx(), &["push coarse", "mark kept", "pop"][..]), (Scenario::new(), &[])]
    {
        let run = scenario.run(|| {
            let other = Other::default();
            let ours = layer().with_filter(LevelFilter::INFO);
            registry()
                .with(EnvFilter::new("trace,noisy=off"))
                .with(ours)
                .with(other.clone())
                .init();
            let (_coarse, _fine) = (info_span!("coarse").entered(), trace_span!("fine").entered());
            trace!("dropped");
            info!(target: "noisy", "dropped by all");
            info!("kept");
            assert_eq!(*other.0.lock().unwrap(), ["coarse", "fine", "TRACE", "INFO"]);
        });
        assert_eq!(run.events("nvtx"), events);
    }
}

#[test]
fn init_disables_spans_until_a_listener_comes() {
    let run = Scenario::new().run(|| {
        init();
        let make = || info_span!("s");
        assert!(!tracing::dispatcher::has_been_set());
        assert!(make().is_disabled());
        Log::install("custom");
        make().in_scope(|| ());
        init();
    });
    assert_eq!(run.events("custom"), ["push s", "pop"]);
    run.assert_warnings(&["subscriber is set already"]);
}

#[test]
fn a_span_from_before_the_listener_keeps_its_name() {
    let run = Scenario::new().run(|| {
        registry().with(layer()).init();
        let span = info_span!("early", payload = 1).entered();
        Log::install("custom");
        span.exit().in_scope(|| ());
    });
    assert_eq!(run.events("custom"), ["push early", "pop"]);
    run.assert_warnings(&[]);
}

#[test]
fn odd_fields_make_a_label_and_do_no_harm() {
    let run = Scenario::new().nvtx().run(|| {
        let no_events = layer().with_events(false).with_domain(rangemark::source::domain("quiet"));
        registry().with(layer().with_fields(true)).with(no_events).init();
        let panics = std::fmt::from_fn(|_| std::panic::resume_unwind(Box::new(())));
        let endless = std::fmt::from_fn(|f| (0..).try_for_each(|_: u64| f.write_str("é")));
        drop(info_span!("s", %panics, %endless));
        info!(n = 1, message = "late message");
        info!(target: "net", n = 2);
        println!("{}", line!() - 1);
    });
    let no_message = format!("mark net:{} n=2", run.stdout.trim());
    assert_eq!(run.events("nvtx"), ["mark late message n=1", &no_message]);
}

#[test]
fn exiting_inside_spans_leaves_them_open() {
    let run = Scenario::new().nvtx().run(|| {
        init();
        let _spans = (info_span!("a").entered(), info_span!("b").entered());
        let _range = rangemark::range!("c");
        std::process::exit(0);
    });
    assert_eq!(run.events("nvtx"), ["push a", "push b", "push c"]);
    run.assert_warnings(&[]);
}
