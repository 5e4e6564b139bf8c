//! Programs whose ranges have a known shape.

use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use rangemark::source::{self, Annotation};
use rangemark::{Color, counter, mark, range, start};

pub(crate) fn sleep(milliseconds: u64) {
    thread::sleep(Duration::from_millis(milliseconds));
}

/// Two ranges that cross, twice, with a mark in each gap to pin their times down.
pub(crate) fn overlap() {
    for _ in 0..2 {
        let a = start!("A");
        mark!("only A");
        let b = start!("B");
        mark!("both");
        drop(a);
        mark!("only B");
        drop(b);
        mark!("neither");
    }
}

pub(crate) fn recursion() {
    fn direct(levels: u32) {
        let _range = range!("direct");
        if levels > 1 { direct(levels - 1) } else { sleep(10) }
    }
    fn mutual(levels: u32) {
        let (_ping, _pong) = (range!("ping"), range!("pong"));
        if levels > 1 { mutual(levels - 1) } else { sleep(10) }
    }
    let _all = range!("all");
    direct(10);
    mutual(3);
}

/// Ranges of two domains that cross each other and the thread's own.
pub(crate) fn stacked() {
    let open = |domain, name| Annotation::new(name).domain(source::domain(domain)).start_stacked();
    let outer = open("one", "outer");
    let own = range!("own");
    let other = open("two", "other");
    drop(open("one", "inner"));
    drop((own, outer, other));
}

/// The longest of everything, and more literals than the recorder interns.
pub(crate) fn extremes() {
    let long = "é".repeat(3000);
    let category = source::category(None, &long).unwrap();
    for length in (100..140).chain([0, 4096]) {
        let name = "x".repeat(length);
        let event = || Annotation::new(&name).color(Color::argb(u32::MAX)).payload(i64::MIN);
        event().mark();
        drop(event().domain(source::domain(&long)).category(category).start());
    }
    source::metadata(&long, &long);
    Annotation::new("numbered")
        .category(source::category(Some(9), "").unwrap())
        .payload(0.5)
        .mark();
    for value in [0, u64::MAX] {
        counter!("unsigned", value);
    }
    counter!("signed", -3);
    for number in 0..16_500 {
        let domain = source::domain(&format!("d{}", number % 200));
        let site = source::site(domain, &format!("site {number}")).unwrap();
        // The second time takes the quick way.
        (0..2).for_each(|_| drop(Annotation::at(site).range()));
    }
}

pub(crate) fn names(names: &[String]) {
    for name in names {
        rangemark::name_thread(name);
        let _range = Annotation::new(name).domain(source::domain(name)).range();
        Annotation::new(name).mark();
        Annotation::new(name).payload(1).counter();
        sleep(1);
    }
}

/// Prints the most memory that the process has held, in kB.
pub(crate) fn ranges(count: u32) {
    for _ in 0..count {
        let _range = range!("step");
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    println!("{}", peak.trim_end_matches("kB").trim());
}

/// Short threads, one after another.
pub(crate) fn threads(count: u32) {
    for number in 0..count {
        let thread = thread::Builder::new().name(format!("t{number}"));
        thread.spawn(move || drop(range!(payload: number, "task"))).unwrap().join().unwrap();
    }
}

/// Threads that are all alive at once.
pub(crate) fn crowd(count: u32) {
    let all_there = Barrier::new(count as usize);
    thread::scope(|scope| {
        for _ in 0..count {
            scope.spawn(|| {
                let _outer = range!("outer");
                all_there.wait();
                (0..3).for_each(|_| drop(range!("inner")));
                mark!("{:200}", "long");
            });
        }
    });
}

/// More names and more depth than a report has rows for.
pub(crate) fn flood() {
    (0..10_500).for_each(|number| drop(range!("request {number}")));
    drop(range!("late literal"));
    rangemark::counter!("late counter", 1);
    (0..100).for_each(|_| std::mem::forget((range!("even"), range!("odd"))));
}

/// Few names, in more combinations than a report has rows for.
pub(crate) fn paths() {
    for outer in 0..260 {
        let _outer = range!("outer {outer}");
        (0..400).for_each(|inner| drop(range!("inner {inner}")));
    }
}

/// A thread that gets its name from another, before its own first event.
pub(crate) fn named() {
    let (tid, barrier) = (AtomicU32::new(0), Barrier::new(2));
    thread::scope(|scope| {
        scope.spawn(|| {
            tid.store(unsafe { libc::gettid() } as u32, Relaxed);
            (0..2).for_each(|_| _ = barrier.wait());
            mark!("hello");
        });
        barrier.wait();
        source::name_other_thread(tid.load(Relaxed), "given");
        barrier.wait();
    });
}
