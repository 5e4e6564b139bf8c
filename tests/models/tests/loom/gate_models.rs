//! The gate.

use loom::thread::spawn;

use crate::gate::{self, Gate};
use crate::set::{AtomicSet, Set};
use crate::shim::{check, check_only_that_it_holds};
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};

const BACKEND: Set = Set::only(0);

/// Stands for what start-up writes for a backend, such as a tool's functions.
static IS_SET_UP: AtomicBool = AtomicBool::new(false);

/// Stands for the sets that start-up enters a backend in.
static SHOWING_FIELDS: AtomicSet = AtomicSet::new();

fn use_each_atomic() {
    let _ = (Gate::load(), SHOWING_FIELDS.get(), IS_SET_UP.load(Relaxed));
}

fn start_up() {
    IS_SET_UP.store(true, Relaxed);
    SHOWING_FIELDS.add(BACKEND);
    Gate::update(|gate| {
        Some(Gate { listeners: (gate.listeners | BACKEND) - Set::UNSTARTED, ..gate })
    });
}

fn pause() {
    Gate::update(|gate| Some(Gate { pauses: gate.pauses + 1, ..gate }));
}

#[test]
fn whoever_sees_a_listener_sees_it_set_up_even_through_another_change() {
    check(|| {
        use_each_atomic();
        let threads = [spawn(start_up), spawn(pause)];
        let is_ready = || IS_SET_UP.load(Relaxed) && SHOWING_FIELDS.get() == BACKEND;
        let sees = || Gate::if_open().unwrap_or_else(|| Gate::load().listeners).overlaps(BACKEND);
        let annotator = spawn(move || !sees() || is_ready());
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(annotator.join().unwrap());
    });
}

#[test]
fn a_claim_keeps_the_gate_from_opening_for_a_backend_that_is_starting() {
    check_only_that_it_holds(|| {
        use_each_atomic();
        let starter = spawn(start_up);
        Gate::update(Gate::claimed);
        let listeners = Gate::if_open();
        starter.join().unwrap();
        assert_eq!(listeners, None);
    });
}

#[test]
fn no_change_is_lost_and_the_gate_is_never_idle_on_the_way_to_a_listener() {
    check_only_that_it_holds(|| {
        use_each_atomic();
        let threads = [spawn(start_up), spawn(pause)];
        Gate::update(Gate::claimed);
        assert!(!gate::is_idle());
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        let Gate { listeners, pauses, claims, .. } = Gate::load();
        assert_eq!((listeners, pauses, claims), (BACKEND, 1, 1));
    });
}
