//! `rangemark::testing`, as a library's own tests use it.

use std::sync::Barrier;
use std::thread;

use rangemark::testing::{Kind, events};
use rangemark::{Color, Domain, counter, mark, range, start};
use rangemark_tests::Scenario;

#[test]
fn each_kind_of_annotation_is_seen_with_what_it_carries() {
    static FFT: Domain = Domain::new("fft");
    Scenario::new().run(|| {
        let outer = range!("begun before");
        let seen = events(|| {
            let request = start!("request {}", 7);
            let step = range!(domain: FFT, color: Color::RED, fields: [rows = 5], "step");
            step.record("status", "ok");
            counter!("depth", 3);
            drop(step);
            drop(request);
            drop(outer);
        });
        let kinds = [Kind::Start, Kind::Push, Kind::Counter, Kind::Pop, Kind::End];
        assert_eq!(Vec::from_iter(seen.iter().map(|event| event.kind)), kinds);
        assert_eq!(seen[0], "start request 7");
        assert_eq!((&*seen[1].name, seen[1].color), ("step", Some(Color::RED)));
        assert_eq!(seen[4], "end request 7");
    });
}

#[test]
fn tests_that_run_at_once_see_only_their_own_events() {
    Scenario::new().run(|| {
        let turns = Barrier::new(8);
        let test = |number: u32| {
            let seen = events(|| {
                turns.wait();
                let _work = range!("work {number}");
                turns.wait();
            });
            assert_eq!(seen, [&*format!("push work {number}"), &*format!("pop work {number}")]);
        };
        thread::scope(|scope| (0..8).for_each(|number| _ = scope.spawn(move || test(number))));
    });
}

#[test]
fn the_events_are_seen_whatever_the_environment_selects() {
    let run = Scenario::new().nvtx().env("RANGEMARK", "off").run(|| {
        mark!("before");
        assert_eq!(events(|| mark!("inside")), ["mark inside"]);
    });
    assert_eq!(run.calls("nvtx"), [""; 0]);
}
