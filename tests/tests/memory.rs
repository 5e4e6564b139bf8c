//! Annotations allocate nothing per event, are safe in an allocator, and use bounded memory.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rangemark::{Category, Color, Domain, counter, mark, range, start};
use rangemark_tests::Scenario;

static D: Domain = Domain::new("d");
static IO: Category = Category::new(7, "io");

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static ANNOTATES: Cell<bool> = const { Cell::new(false) };
}

struct Counting;

// SAFETY: `System` does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        let _range = ANNOTATES.get().then(|| range!(domain: D, "alloc {}", layout.size()));
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn annotate_in_every_way(i: usize) {
    let _literal = range!("literal");
    let _formatted = range!(domain: D, category: IO, color: Color::RED, payload: i, "{i:>300}");
    let _started = start!("request {i}");
    rangemark::push("pushed");
    mark!("mark");
    counter!("counter", i);
    rangemark::pop();
}

fn resident_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

#[test]
fn the_global_allocator_is_never_called() {
    for scenario in [Scenario::new(), Scenario::new().nvtx().roctx().env("RANGEMARK_LOG", "1")] {
        scenario.run(|| {
            let before = ALLOCATIONS.get();
            rangemark::name_thread("t");
            (0..3).for_each(annotate_in_every_way);
            rangemark::pop();
            assert_eq!(ALLOCATIONS.get(), before);
            drop(std::hint::black_box(Box::new(0)));
            assert_eq!(ALLOCATIONS.get(), before + 1);
        });
    }
}

#[test]
fn an_allocator_may_annotate() {
    let run = Scenario::new().nvtx().run(|| {
        ANNOTATES.set(true);
        let name = std::hint::black_box(String::from("abc"));
        // This name allocates while it is formatted.
        mark!("{}", std::fmt::from_fn(|f| f.write_str(&name.to_uppercase())));
        ANNOTATES.set(false);
    });
    assert_eq!(run.events("nvtx"), ["push d@alloc 3", "pop d", "mark ABC"]);
}

/// This also covers the C allocator, which the test above does not see.
#[test]
fn a_million_names_and_many_threads_leave_memory_flat() {
    for scenario in [Scenario::new(), Scenario::new().nvtx().env("STANDIN_NVTX", "empty")] {
        scenario.run(|| {
            let on_a_thread = || {
                let work = || {
                    rangemark::name_thread(&"x".repeat(4000));
                    annotate_in_every_way(0);
                };
                std::thread::spawn(work).join().unwrap();
            };
            on_a_thread();
            annotate_in_every_way(0);
            let before = resident_kib();
            (0..1_000_000).for_each(|i| drop(range!("name {i}")));
            (0..1000).for_each(|_| on_a_thread());
            let growth = resident_kib().saturating_sub(before);
            assert!(growth < 512, "grew by {growth} KiB");
        });
    }
}
