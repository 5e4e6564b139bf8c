//! What spans under `init()` do to their process: its threads' ends, and its allocator.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use rangemark_tests::{Scenario, recording};
use rangemark_tracing::init;
use tracing::field::Empty;
use tracing::span::EnteredSpan;
use tracing::{Span, info, info_span};

use super::with_fields;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Plain,
    Failing,
    Instrumented,
}

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode::Plain) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}
static BYTES_IN_USE: AtomicIsize = AtomicIsize::new(0);

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn allocator_span(size: usize) -> Option<EnteredSpan> {
    (MODE.get() == Mode::Instrumented).then(|| info_span!("allocator", size = %size).entered())
}

// SAFETY: all memory is the system's.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if MODE.get() == Mode::Failing {
            return std::ptr::null_mut();
        }
        let _span = allocator_span(layout.size());
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        BYTES_IN_USE.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        let _span = allocator_span(layout.size());
        BYTES_IN_USE.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: likewise.
        unsafe { System.dealloc(memory, layout) };
    }
}

fn request() {
    let _request = info_span!("request", id = 7, path = %"/", status = Empty).entered();
    info_span!("parse").in_scope(|| info!(bytes = 9, "parsed"));
    Span::current().record("status", "ok");
}

const REQUEST: [&str; 5] = [
    "push request {id=7 path='/'}",
    "push parse",
    "mark parsed {bytes=9}",
    "pop",
    "pop {status='ok'}",
];

struct RequestOnDrop;

impl Drop for RequestOnDrop {
    fn drop(&mut self) {
        request();
    }
}

/// Has destructors that make spans run both before and after those of the subscriber.
fn work_on_a_thread() {
    thread_local! {
        static EARLY: RequestOnDrop = const { RequestOnDrop };
        static LATE: RequestOnDrop = const { RequestOnDrop };
        static HELD: RefCell<Option<EnteredSpan>> = const { RefCell::new(None) };
    }
    let work = || {
        EARLY.with(|_| ());
        HELD.take();
        HELD.set(Some(info_span!("thread", n = 1).entered()));
        LATE.with(|_| ());
    };
    std::thread::spawn(work).join().unwrap();
}

#[test]
fn spans_work_in_the_destructors_of_thread_locals() {
    let run = with_fields().run(|| {
        init();
        work_on_a_thread();
    });
    let events = [&["push thread {n=1}"][..], &REQUEST, &["pop"], &REQUEST].concat();
    assert_eq!(run.events("nvtx"), events);
    run.assert_warnings(&[]);
}

#[test]
fn memory_grows_with_neither_threads_nor_spans_that_change_threads() {
    let run = recording::scenario().run(|| {
        init();
        let round = || {
            let spans: Vec<_> = (0..100).map(|_| info_span!("sent", a = "a", b = "b")).collect();
            std::thread::spawn(|| drop(spans)).join().unwrap();
            work_on_a_thread();
        };
        (0..50).for_each(|_| round());
        let before = BYTES_IN_USE.load(Relaxed);
        (0..300).for_each(|_| round());
        // A place that is reused for another span may still get room for a text.
        let growth = BYTES_IN_USE.load(Relaxed) - before;
        assert!(growth < 3000, "{growth}");
    });
    run.assert_warnings(&[]);
}

#[test]
fn a_program_in_its_stride_allocates_nothing() {
    recording::scenario().run(|| {
        init();
        (0..10).for_each(|_| request());
        ALLOCATIONS.set(0);
        (0..1000).for_each(|_| request());
        assert_eq!(ALLOCATIONS.get(), 0);
    });
}

#[test]
fn an_allocator_may_make_spans() {
    let run = with_fields().run(|| {
        init();
        let work = || {
            MODE.set(Mode::Instrumented);
            drop(std::hint::black_box(Box::new(1_u8)));
            request();
        };
        std::thread::spawn(work).join().unwrap();
    });
    let events = run.events("nvtx").join(", ");
    let own = "push allocator {size='1'}, pop, ".repeat(2);
    assert!(events.starts_with(&(own + &REQUEST.join(", "))), "{events}");
}

#[test]
fn with_no_memory_left_the_loss_is_counted_and_the_program_goes_on() {
    let run = Scenario::new().nvtx().run(|| {
        init();
        let make = || info_span!("s", payload = 1);
        MODE.set(Mode::Failing);
        make().in_scope(|| ());
        MODE.set(Mode::Plain);
        make().in_scope(|| ());
        MODE.set(Mode::Failing);
        make().in_scope(|| make().in_scope(|| ()));
        MODE.set(Mode::Plain);
        assert_eq!(rangemark::status().misuses(), 3);
    });
    let whole = "push s payload=i64:1";
    assert_eq!(run.events("nvtx"), [whole, "pop", whole, whole, "pop", "pop"]);
    run.assert_warnings(&["no memory left"]);
}
