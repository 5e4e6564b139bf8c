//! Balance: a backend gets a pop exactly when it got that push.

use std::sync::{Arc, Mutex};

use rangemark::{Annotator, Domain, Event, mark, pause, pop, push, range, resume, start};
use rangemark_tests::{Log, Run, Scenario};

static A: Domain = Domain::new("A");

/// A scenario with NVTX and ROCTX listening. Both stand-ins abort on a surplus pop.
fn both() -> Scenario {
    Scenario::new().nvtx().roctx()
}

#[track_caller]
fn check(run: &Run, events: &[&str], warnings: &[&str]) {
    assert_eq!(run.events("nvtx"), events);
    assert_eq!(run.events("roctx"), events);
    run.assert_warnings(warnings);
}

#[test]
fn a_surplus_pop_reaches_no_tool() {
    let run = both().run(|| {
        push("a");
        pop();
        pop();
        push("b");
        pop();
        pop();
        assert_eq!(rangemark::status().misuses(), 2);
        assert!(rangemark::status().to_string().ends_with("pop without a matching push: 2"));
    });
    check(&run, &["push a", "pop", "push b", "pop"], &["pop without a matching push"]);
}

#[test]
fn a_surplus_pop_does_not_close_a_guard() {
    let run = both().run(|| {
        let _a = range!("a");
        pop();
        mark!("inside");
    });
    check(&run, &["push a", "mark inside", "pop"], &["pop without a matching push"]);
}

#[test]
fn a_pop_before_an_inner_guard_ends_closes_both() {
    let run = both().run(|| {
        push("a");
        let _b = range!("b");
        pop();
        mark!("outside");
    });
    check(&run, &["push a", "push b", "pop", "pop", "mark outside"], &["open inside it"]);
}

#[test]
fn guards_dropped_out_of_order_close_once() {
    let run = both().run(|| {
        let _outer = range!("outer");
        let (a, b) = (range!("a"), range!("b"));
        drop(a);
        let _c = range!("c");
        let _d = range!("d");
        drop(b);
        mark!("inside d");
        assert_eq!(rangemark::status().misuses(), 1);
    });
    let opened = ["push outer", "push a", "push b", "pop", "pop", "push c", "push d"];
    let events = [&opened[..], &["mark inside d", "pop", "pop", "pop"]].concat();
    check(&run, &events, &["open inside it"]);
}

#[test]
fn a_range_pushed_in_a_pause_or_claim_is_not_popped() {
    for silence in ["pause", "claim"] {
        let run = both().env("SILENCE", silence).run(|| {
            push("a");
            silenced(|| {
                push("b");
                pop();
            });
            mark!("in a");
            silenced(pop);
            silenced(|| push("c"));
            push("d");
            pop();
            mark!("in c");
            pop();
        });
        check(&run, &["push a", "mark in a", "pop", "push d", "pop", "mark in c"], &[]);
    }
}

fn silenced(code: fn()) {
    if std::env::var("SILENCE").unwrap() == "claim" {
        let _claim = rangemark::claim("test");
        code();
    } else {
        pause();
        code();
        resume();
    }
}

#[test]
fn a_start_gets_its_end_whatever_the_gate_does() {
    let run = both().run(|| {
        let (a, b) = (start!("a"), start!("b"));
        pause();
        let c = start!("c");
        std::thread::spawn(|| drop(a)).join().unwrap();
        resume();
        drop((c, b));
    });
    check(&run, &["start a", "start b", "end a", "end b"], &[]);
}

#[test]
fn unwinding_closes_a_bare_push_inside_a_guard() {
    let run = both().run(|| {
        let panic = std::panic::catch_unwind(|| {
            let _a = range!("a");
            push("b");
            std::panic::resume_unwind(Box::new(()));
        });
        assert!(panic.is_err());
        mark!("after");
    });
    check(&run, &["push a", "push b", "pop", "pop", "mark after"], &[]);
}

#[test]
fn an_annotator_installed_inside_a_range_gets_no_pop_for_it() {
    let run = Scenario::new().run(|| {
        let _idle = range!("idle");
        Log::install("first");
        let _a = range!(domain: A, "a");
        Log::install("second");
        let _b = range!("b");
    });
    assert_eq!(run.events("first"), ["push A@a", "push b", "pop", "pop A"]);
    assert_eq!(run.events("second"), ["push b", "pop"]);
    run.assert_warnings(&[]);
}

#[test]
fn ranges_past_the_depth_limit_are_dropped_in_pairs() {
    let run = Scenario::new().nvtx().run(|| {
        (0..16384 + 5).for_each(|_| push("r"));
        drop(range!("too deep"));
        (0..5).for_each(|_| pop());
        mark!("at the limit");
        (0..16384).for_each(|_| pop());
        assert_eq!(rangemark::status().misuses(), 6);
    });
    let events = [vec!["push r"; 16384], vec!["mark at the limit"], vec!["pop"; 16384]].concat();
    assert_eq!(run.events("nvtx"), events);
    run.assert_warnings(&["more than 16384 deep"]);
}

/// Keeps the open ranges' domains and names.
#[derive(Default)]
struct Open(Mutex<Vec<(&'static str, String)>>);

impl Annotator for Open {
    fn push(&self, event: &Event) {
        self.0.lock().unwrap().push((event.domain().name(), event.name().into()));
    }
    fn pop(&self, domain: &Domain) {
        // A failure poisons the lock, and so fails the test.
        assert_eq!(self.0.lock().unwrap().pop().unwrap().0, domain.name());
    }
    fn mark(&self, _: &Event) {}
    fn name_thread(&self, _: &str) {}
}

#[test]
fn any_sequence_leaves_every_backend_balanced() {
    static HIDDEN: Domain = Domain::new("hidden");
    let run = both().env("RANGEMARK_FILTER", "-hidden").run(|| {
        let open = Arc::new(Open::default());
        rangemark::install(Arc::clone(&open)).unwrap();
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let outer = range!("outer");
            let (mut guards, mut claims, mut pauses) = (Vec::new(), Vec::new(), 0);
            // Each open range: its step, whether it is bare, and its domain if it was sent.
            let mut model: Vec<(usize, bool, Option<&str>)> = Vec::new();
            for step in 0..60 {
                let sent = |domain| (pauses == 0).then_some(domain);
                let mut guard = |range, domain| {
                    guards.push((step, range));
                    model.push((step, false, domain));
                };
                match rng.u8(..12) {
                    0 => guard(range!("{step}"), sent("default")),
                    1 => guard(range!(domain: A, "{}", step), sent("A")),
                    2 => guard(range!(domain: HIDDEN, "literal"), None),
                    3 | 4 => {
                        push(&step.to_string());
                        model.push((step, true, sent("default")));
                    }
                    5 | 6 => {
                        pop();
                        model.truncate(model.iter().rposition(|open| open.1).unwrap_or(usize::MAX));
                    }
                    7 | 8 if !guards.is_empty() => {
                        let (step, _) = guards.remove(rng.usize(..guards.len()));
                        model.truncate(
                            model.iter().position(|open| open.0 == step).unwrap_or(usize::MAX),
                        );
                    }
                    9 if pauses == 0 || rng.u8(..4) == 0 => (pause(), pauses += 1).0,
                    9 | 10 if pauses > 0 => (resume(), pauses -= 1).0,
                    _ if claims.is_empty() => claims.push(rangemark::claim("test")),
                    _ => claims.clear(),
                }
                let expected =
                    model.iter().filter_map(|&(step, _, domain)| Some((domain?, step.to_string())));
                assert_eq!(
                    open.0.lock().unwrap()[1..],
                    expected.collect::<Vec<_>>(),
                    "seed {seed}"
                );
            }
            drop((outer, guards, claims));
            (0..pauses).for_each(|_| resume());
            assert_eq!(*open.0.lock().unwrap(), []);
            mark!("all closed");
        }
    });

    for listener in ["nvtx", "roctx"] {
        let (mut open, mut pushes) = (Vec::new(), 0);
        for event in run.events(listener) {
            match event.split_once(' ').unwrap_or((&event, "")) {
                ("push", name) => {
                    open.push(name.split_once('@').map_or("", |(domain, _)| domain).to_owned());
                    pushes += 1;
                }
                ("pop", domain) => assert_eq!(open.pop().as_deref(), Some(domain)),
                _ => assert!(open.is_empty(), "{listener} still has {open:?}"),
            }
        }
        assert!(pushes > 1000, "{listener} got only {pushes} pushes");
    }
}
