//! `stress THREADS EVENTS`: annotates from everywhere at once, and checks that all stays balanced.
//!
//! Beside the workers, threads come and go, the process forks, the gate flips and the allocator
//! annotates. It prints how many events its own annotator got, and its peak memory.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use rangemark::{Annotator, Domain, Event, counter, mark, range, start};

static HEAP: Domain = Domain::new("heap");

struct Annotating;

// SAFETY: `System` does the work.
unsafe impl GlobalAlloc for Annotating {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let _range = range!(domain: HEAP, payload: layout.size(), "alloc");
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        mark!(domain: HEAP, "free");
        // SAFETY: the caller's promise is passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Annotating = Annotating;

static EVENTS: AtomicU64 = AtomicU64::new(0);
static STARTED: AtomicI64 = AtomicI64::new(0);
thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });

struct Balance;

impl Annotator for Balance {
    fn push(&self, event: &Event) {
        DEPTH.set(DEPTH.get() + 1);
        self.mark(event);
    }
    fn pop(&self, _: &Domain) {
        DEPTH.set(DEPTH.get().checked_sub(1).expect("a surplus pop"));
    }
    fn mark(&self, _: &Event) {
        EVENTS.fetch_add(1, Relaxed);
    }
    fn start(&self, event: &Event) -> u64 {
        self.mark(event);
        STARTED.fetch_add(1, Relaxed) as u64
    }
    fn end(&self, _: &Domain, _: u64) {
        STARTED.fetch_sub(1, Relaxed);
    }
    fn name_thread(&self, _: &str) {}
}

/// Makes `events` annotations, ten at a time.
fn work(events: u64) {
    for i in 0..events / 10 {
        let _request = start!("request {}", i % 100);
        let _outer = range!("outer");
        rangemark::push("pushed");
        for _ in 0..3 {
            let _inner = range!("inner");
        }
        rangemark::pop();
        mark!("name {i}");
        counter!("turn", i);
        drop(std::hint::black_box(Box::new(i)));
    }
    assert_eq!(DEPTH.get(), 0);
}

fn fork_and_work() {
    // SAFETY: the child only annotates and allocates, which the C library allows.
    let child = unsafe { libc::fork() };
    if child == 0 {
        work(100);
        // SAFETY: this has no precondition.
        unsafe { libc::_exit(0) };
    }
    let mut status = -1;
    // SAFETY: `status` is writable.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
}

fn flip_the_gate() {
    let claim = rangemark::claim("stress");
    rangemark::pause();
    drop(claim);
    rangemark::resume();
}

fn main() {
    let numbers: Vec<u64> = std::env::args().skip(1).map(|word| word.parse().unwrap()).collect();
    let (threads, events) = (numbers[0], numbers[1]);
    // With no second backend, a built-in one takes its shortcuts.
    if cfg!(feature = "custom") {
        rangemark::install(Balance).unwrap();
    }

    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let churn = || thread::spawn(|| work(50)).join().unwrap();
        let ways = [(flip_the_gate as fn(), 20), (churn, 100), (fork_and_work, 50_000)];
        let disturbers = ways.map(|(disturb, micros)| {
            let is_done = &is_done;
            scope.spawn(move || {
                while !is_done.load(Relaxed) {
                    disturb();
                    thread::sleep(Duration::from_micros(micros));
                }
            })
        });
        let workers: Vec<_> =
            (0..threads).map(|_| scope.spawn(|| work(events / threads))).collect();
        let all_passed = workers.into_iter().all(|worker| worker.join().is_ok());
        is_done.store(true, Relaxed);
        // The scope would wait too, but by a fence, which ThreadSanitizer does not see.
        disturbers.into_iter().for_each(|disturber| disturber.join().unwrap());
        assert!(all_passed);
    });
    assert_eq!((STARTED.load(Relaxed), rangemark::status().misuses()), (0, 0));
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    println!("{} events, {peak}", EVENTS.load(Relaxed));
}
