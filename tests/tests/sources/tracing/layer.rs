//! What only `layer()` does.

use std::sync::{Arc, Mutex};

use rangemark::Domain;
use rangemark_tests::{Log, Scenario};
use rangemark_tracing::layer;
use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, info, info_span, trace, trace_span};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Layer, registry};

use super::with_fields;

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
fn a_span_from_before_the_listener_takes_recorded_fields() {
    let run = Scenario::new().run(|| {
        registry().with(layer()).init();
        let span = info_span!("early", payload = 1);
        Log::install("custom");
        span.record("payload", 2).in_scope(|| ());
    });
    assert_eq!(run.events("custom"), ["push early payload=i64:2", "pop"]);
}

#[test]
fn the_names_of_attributes_can_be_given_no_meaning() {
    let run = with_fields().run(|| {
        registry().with(layer().with_attributes(false)).init();
        let span = info_span!("s", color = "midnight", category = 3, payload = 1);
        span.in_scope(|| info!(color = "red", "e"));
    });
    let events = ["push s {category=3 payload=1 color='midnight'}", "mark e {color='red'}", "pop"];
    assert_eq!(run.events("nvtx"), events);
    run.assert_warnings(&[]);
}

#[test]
fn a_life_has_the_fields_from_its_start_and_those_recorded_since() {
    let run = with_fields().run(|| {
        registry().with(layer().with_lifetimes(true).with_fields(true)).init();
        // This one leaves the next a place that has been recorded in.
        info_span!("s", n = 1).record("n", 2);
        let span = info_span!("s", id = 7, status = Empty);
        span.in_scope(|| span.record("status", 500));
    });
    let events = [
        "start s{n=1} {n=1}",
        "end s{n=1} {n=2}",
        "start s{id=7} {id=7}",
        "push s{id=7} {id=7}",
        "pop {status=500}",
        "end s{id=7} {status=500}",
    ];
    assert_eq!(run.events("nvtx"), events);
}

#[test]
fn a_layer_that_is_left_out_while_nobody_listens_raises_no_level() {
    for (scenario, level) in [(Scenario::new(), "warn"), (Scenario::new().nvtx(), "trace")] {
        let run = scenario.run(|| {
            let own = Other::default().with_filter(LevelFilter::WARN);
            registry().with(own).with(rangemark::source::enabled().then(layer)).init();
            print!("{}", LevelFilter::current());
        });
        assert_eq!(run.stdout, level);
    }
}
