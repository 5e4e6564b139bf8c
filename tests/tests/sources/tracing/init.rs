//! What only `init()` does.

use std::process::Command;

use rangemark_tests::{Log, Scenario, assert_says, build};
use rangemark_tracing::init;
use tracing::{Id, Span, debug, info, info_span, trace_span, warn};
use tracing_subscriber::Registry;
use tracing_subscriber::prelude::*;

use super::with_fields;

#[test]
fn init_disables_spans_until_a_listener_comes() {
    let run = Scenario::new().run(|| {
        init();
        let make = || info_span!("s");
        assert!(make().is_disabled());
        assert_eq!(
            tracing::level_filters::LevelFilter::current(),
            tracing::level_filters::LevelFilter::OFF
        );
        Log::install("custom");
        make().in_scope(|| ());
        init();
    });
    assert_eq!(run.events("custom"), ["push s", "pop"]);
    run.assert_warnings(&[]);
}

#[test]
fn a_subscriber_that_was_set_first_stays() {
    let run = Scenario::new().nvtx().run(|| {
        tracing_subscriber::registry().init();
        init();
        init();
        info!("not for us");
    });
    assert!(run.events("nvtx").is_empty());
    run.assert_warnings(&["has set a tracing subscriber"]);
}

#[test]
fn a_subscriber_that_is_set_later_fares_alike_profiled_or_not() {
    for is_after_a_span in ["no", "yes"] {
        let outcomes = [Scenario::new(), Scenario::new().nvtx()].map(|scenario| {
            let run = scenario.env("IS_AFTER_A_SPAN", is_after_a_span).run(|| {
                init();
                if std::env::var("IS_AFTER_A_SPAN").unwrap() == "yes" {
                    drop(info_span!("early"));
                }
                print!("{} ", tracing_subscriber::registry().try_init().is_ok());
                info_span!("later").with_subscriber(|(_, it)| print!("{}", it.is::<Registry>()));
            });
            run.stdout
        });
        let is_set = (is_after_a_span == "no").to_string();
        assert!(outcomes.iter().all(|it| it.starts_with(&is_set)), "{outcomes:?}");
        assert_eq!(outcomes.map(|it| it.ends_with(" true")), [is_after_a_span == "no"; 2]);
    }
}

#[test]
fn the_log_crate_gets_the_same_lines_with_init_as_without() {
    let program = build::probe("logging", "nvtx,log");
    let lines = |scenario: Scenario, arguments: &[&str]| {
        scenario.command(Command::new(&program).args(arguments))
    };
    for level in ["info", "trace"] {
        let expected = lines(Scenario::new(), &[level]).stdout;
        assert_says(
            &expected,
            &["ERROR logging failed n=3 kind=\"x\"", "INFO logging load; rows=5"],
        );
        assert_eq!(lines(Scenario::new(), &[level, "init"]).stdout, expected);
        let profiled =
            lines(Scenario::new().nvtx().env("RANGEMARK_SPANS", "info"), &[level, "init"]);
        assert_eq!(profiled.stdout, expected);
        assert_eq!(profiled.events("nvtx"), ["push load", "mark failed", "pop"]);
    }
}

#[test]
fn the_variable_selects_by_level_and_target() {
    let all = "app, app detail, h2, h2 warning";
    let cases: [(&str, &str, &[&str]); 11] = [
        ("", all, &[]),
        ("info,h2=off", "app", &[]),
        (" \"INFO, h2 = Warn,\" ", "app, h2 warning", &[]),
        ("h2=off", "app, app detail", &[]),
        ("my-app=debug", "app, app detail", &[]),
        ("my_app::db=trace,warn", "app detail, h2 warning", &[]),
        ("off", "", &[]),
        ("h2", "h2, h2 warning", &["\"h2\" is not a level, so it is read as a target"]),
        ("1", all, &["\"1\" is not understood"]),
        ("info,h2=", "app, h2 warning", &["\"h2=\" is not understood"]),
        ("h2[frame]=off,h2=loud", all, &["\"h2[frame]=off\" is not", "\"h2=loud\" is not"]),
    ];
    for (text, names, warnings) in cases {
        let run = Scenario::new().nvtx().env("RANGEMARK_SPANS", text).run(|| {
            init();
            info_span!(target: "my_app", "app").in_scope(|| ());
            debug!(target: "my_app::db", "app detail");
            trace_span!(target: "h2::codec", "h2").in_scope(|| ());
            warn!(target: "h2", "h2 warning");
        });
        let events = run.events("nvtx");
        let shown: Vec<_> = events.iter().filter_map(|e| Some(e.split_once(' ')?.1)).collect();
        assert_eq!(shown.join(", "), names, "{text}");
        run.assert_warnings(warnings);
    }
}

#[test]
fn the_id_of_a_closed_span_does_not_touch_a_newer_one() {
    let run = with_fields().run(|| {
        init();
        let make = |n: i32| info_span!("s", n);
        let closed = make(1).id().unwrap();
        let newer = make(2);
        tracing::dispatcher::get_default(|subscriber| {
            for id in [closed.clone(), Id::from_u64(u64::MAX), Id::from_u64(1 << 16)] {
                subscriber.enter(&subscriber.clone_span(&id));
                subscriber.exit(&id);
                assert!(!subscriber.try_close(id.clone()) && !subscriber.try_close(id));
            }
        });
        make(3).in_scope(|| newer.in_scope(|| assert_eq!(Span::current(), newer)));
    });
    assert_eq!(run.events("nvtx"), ["push s", "pop", "push s {n=3}", "push s {n=2}", "pop", "pop"]);
}
