//! The fields of spans and events, under both `init()` and `layer()`.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rangemark_tests::Scenario;
use tracing::field::Empty;
use tracing::{Span, error, info, info_span, instrument};

use super::{on_both, with_fields};

#[test]
fn fields_set_the_attributes() {
    let runs = on_both(Scenario::new().nvtx(), || {
        rangemark::name_thread("t");
        info!(color = 0xDDAA33, payload = true, category = 3, "a");
        info!(color = 0x80DDAA33_u32, payload = -1, category = "io", "b");
        info!(color = "#010203", payload = "text", "c");
        info!(color = "tea", "d");
        let span = info_span!("s", color = "Blue", payload = Empty);
        span.in_scope(|| span.record("payload", 7_u64));
        span.in_scope(|| ());
    });
    for run in runs {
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
}

#[test]
fn spans_and_events_carry_fields_of_every_type() {
    #[instrument]
    fn handle(id: u32, offset: i128, load: f64, hit: bool, path: &str, range: Option<u8>) {
        info!(bytes = 9, peer = %"b", "sent");
        info!(huge = u128::MAX, log.file = "from the log crate", log.own = 1, "odd");
        error!(error = &fmt::Error as &dyn std::error::Error, "failed");
        error!(level = 3, "own level");
        info!(log.line = -1, log.file = 2, "own origin");
    }
    let events = [
        "push handle {id=7u offset=-1 load=0.5 hit=true path='/é'} {range='Some(3)'}",
        "mark sent {bytes=9 peer='b'}",
        &format!("mark odd {{log.own=1 huge='{}'}}", u128::MAX),
        &format!("mark failed {{level='ERROR'}} {{error='{}'}}", fmt::Error),
        "mark own level {level=3}",
        "mark own origin {log.line=-1 log.file=2}",
        "pop",
    ];
    for run in on_both(with_fields(), || handle(7, -1, 0.5, true, "/é", Some(3))) {
        assert_eq!(run.events("nvtx"), events);
        run.assert_warnings(&[]);
    }
}

#[test]
fn numbers_keep_their_names_whatever_else_a_call_site_has_or_had() {
    fn varying(a: impl tracing::Value, b: impl tracing::Value) -> Span {
        info_span!("varying", a, b)
    }
    let runs = on_both(with_fields(), || {
        let spans: [fn() -> Span; 11] = [
            || info_span!("types", a = 1_u8, b = -2, c = 0.5, d = true),
            || varying(1, 2),
            || varying(0.5, Empty),
            || varying(None::<u8>, 3),
            || varying(4, "text"),
            || varying(5, 6),
            || info_span!("mixed", a = 1, b = "text", c = 3),
            || info_span!("twice", a = 1, b = 2, a = 3),
            || info_span!("long", a = 1, more_than_15_bytes = 2, c = 3),
            || info_span!("nine", a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9),
            || info_span!("none", a = Empty),
        ];
        for span in spans {
            span().in_scope(|| ());
        }
        let span = info_span!("later", a = 1, b = 2, c = Empty);
        span.in_scope(|| _ = span.record("c", 3).record("a", 4));
        span.in_scope(|| ());
    });
    let pushes = [
        "push types {a=1u b=-2 c=0.5 d=true}",
        "push varying {a=1 b=2}",
        "push varying {a=0.5}",
        "push varying {b=3}",
        "push varying {a=4 b='text'}",
        "push varying {a=5 b=6}",
        "push mixed {a=1 c=3 b='text'}",
        "push twice {a=3 b=2}",
        "push long {a=1 more_than_15_bytes=2 c=3}",
        "push nine {a=1 b=2 c=3 d=4 e=5 f=6 g=7 h=8 i=9}",
        "push none",
    ];
    let later = ["push later {a=1 b=2}", "pop {a=4 c=3}", "push later {a=4 b=2 c=3}", "pop"];
    let events: Vec<_> = pushes.into_iter().flat_map(|push| [push, "pop"]).chain(later).collect();
    for run in runs {
        assert_eq!(run.events("nvtx"), events);
        run.assert_warnings(&[]);
    }
}

#[test]
fn a_recorded_field_reaches_every_range_that_is_open_and_all_later_ones() {
    let runs = on_both(with_fields(), || {
        let span = info_span!("s", id = 1, status = Empty, payload = Empty);
        span.record("payload", 7);
        let outer = span.enter();
        Span::current().record("status", "slow").record("payload", 8);
        let inner = (span.enter(), info_span!("inside").entered());
        std::thread::scope(|scope| _ = scope.spawn(|| _ = span.clone().record("status", 500)));
        drop((inner.1, inner.0, outer));
        span.in_scope(|| ());
    });
    let events = [
        "push s {id=1 payload=7}",
        "push s {id=1 payload=8 status='slow'}",
        "push inside",
        "pop",
        "pop {status=500}",
        "pop {payload=8 status=500}",
        "push s {id=1 status=500 payload=8}",
        "pop",
    ];
    for run in runs {
        assert_eq!(run.events("nvtx"), events);
    }
}

#[test]
fn threads_may_record_on_one_span_while_others_enter_it() {
    let runs = on_both(with_fields(), || {
        let span = info_span!("s", a = Empty, b = Empty, c = Empty);
        span.record("a", 0).record("b", 0).record("c", 0);
        std::thread::scope(|scope| {
            for name in ["a", "b", "c"] {
                let span = span.clone();
                scope.spawn(move || (1..=500).for_each(|n| span.record(name, n).in_scope(|| ())));
            }
        });
        span.in_scope(|| ());
    });
    for run in runs {
        assert_eq!(run.events("nvtx")[3000..], ["push s {a=500 b=500 c=500}", "pop"]);
    }
}

#[test]
fn a_parameter_with_the_name_of_an_attribute_keeps_its_value() {
    let runs = on_both(with_fields(), || {
        info_span!("s", color = "red").in_scope(|| ());
        info_span!("s", color = "midnight", payload = 1).in_scope(|| ());
        info_span!("s", color = -1, category = 0.5, payload = "body").in_scope(|| ());
        info_span!("s", color = 5, category = 3, payload = 1, n = 2).in_scope(|| ());
        // Here the attributes say it all.
        info_span!("s", color = "red", category = 3, payload = 1).in_scope(|| ());
    });
    let pushes = [
        "push s color=FFFF0000 {color='red'}",
        "push s color=FFFFFFFF {payload=1 color='midnight'}",
        "push s {color=-1 category=0.5 payload='body'}",
        "push s color=FF000005 category=3 {color=5 category=3 n=2 payload=1}",
        "push s color=FFFF0000 category=3 payload=i64:1",
    ];
    for run in runs {
        assert_eq!(run.events("nvtx"), pushes.map(|push| [push, "pop"]).concat());
    }
}

#[test]
fn a_value_is_formatted_once_up_to_the_cap_and_only_if_it_is_shown() {
    let off = with_fields().env("RANGEMARK_FIELDS", "off");
    let field = format!(" {{endless='{}'}}", "€".repeat(85));
    for (scenario, writes, field) in
        [(with_fields(), "172", &*field), (off, "0", ""), (Scenario::new().nvtx(), "0", "")]
    {
        let runs = on_both(scenario, || {
            static WRITES: AtomicUsize = AtomicUsize::new(0);
            let counted = || std::iter::repeat_with(|| WRITES.fetch_add(1, Relaxed));
            let endless = fmt::from_fn(|f| counted().try_for_each(|_| f.write_str("€")));
            let span = info_span!("s", %endless, payload = Empty);
            span.in_scope(|| span.in_scope(|| info!(%endless, "e")));
            print!("{}", WRITES.load(Relaxed));
        });
        let (push, mark) = (format!("push s{field}"), format!("mark e{field}"));
        for run in runs {
            assert_eq!(run.stdout, writes);
            assert_eq!(run.events("nvtx"), [&push, &push, &mark, "pop", "pop"]);
        }
    }
}

#[test]
fn debug_code_may_panic_or_be_instrumented_itself() {
    struct Node;
    impl fmt::Debug for Node {
        #[instrument(skip(f))]
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            Span::current().record("self", tracing::field::debug(self));
            f.write_str("node")
        }
    }
    let runs = on_both(with_fields(), || {
        let panics = fmt::from_fn(|f| {
            f.write_str("so far").and_then(|()| std::panic::resume_unwind(Box::new(())))
        });
        info_span!("s", %panics, node = ?Node).in_scope(|| ());
    });
    for run in runs {
        let events = ["push s {panics='so far'} {node='node'}", "pop"];
        assert_eq!(run.events("nvtx"), events);
    }
}
