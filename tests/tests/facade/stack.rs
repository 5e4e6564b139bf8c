//! Balance: a backend gets a pop exactly when it got that push.

use rangemark::{Domain, mark, pause, pop, push, range, resume, start};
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
fn a_surplus_pop_names_the_last_range() {
    for name in ["literal", "formatted 1"] {
        let run = both().env("NAME", name).run(|| {
            let one = 1;
            drop(range!("earlier {one}"));
            let is_literal = std::env::var("NAME").unwrap() == "literal";
            drop(if is_literal { range!("literal") } else { range!("formatted {one}") });
            mark!("not a range {one}");
            pop();
        });
        run.assert_warnings(&[&format!("the last range on this thread was {name:?}")]);
    }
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
