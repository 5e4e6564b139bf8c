//! What only `init()` does.

use rangemark_tests::{Log, Scenario};
use rangemark_tracing::init;
use tracing::{Id, Span, debug, info, info_span, trace_span, warn};
use tracing_subscriber::prelude::*;

use super::with_fields;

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
    run.assert_warnings(&["subscriber is set already"]);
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
