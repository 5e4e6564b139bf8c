//! Annotates for Caliper and for Kokkos tools, which care about threads and exit. The argument
//! picks what it does.
#![allow(unsafe_code)]

use std::sync::Barrier;
use std::thread;

use rangemark::{Domain, counter, mark, range, source, start};

static FFT: Domain = Domain::new("dtFFT");

fn main() {
    match std::env::args().nth(1).as_deref() {
        None => nested(),
        Some("everything") => everything(),
        Some("worker") => {
            thread::spawn(|| std::mem::forget(range!("left open"))).join().unwrap();
            thread::spawn(|| drop(range!("worker"))).join().unwrap();
            drop(range!("main"));
        }
        Some("threads") => threads(),
        Some("exit") => exit(),
        Some("deep") => {
            (0..2000).for_each(|_| rangemark::push("deep"));
            (0..1999).for_each(|_| rangemark::pop());
            mark!("in the first");
            rangemark::pop();
        }
        Some("fork") => fork(),
        Some(other) => panic!("no such scenario: {other}"),
    }
    println!("{}", rangemark::status());
}

fn nested() {
    let _step = range!("step");
    drop(range!(domain: FFT, "layer {}", std::hint::black_box(1)));
}

fn everything() {
    let (first, second) = (start!("first"), start!("second"));
    nested();
    drop((first, second));
    mark!("checkpoint");
    counter!("depth", 12);
    source::metadata("mesh", "rod");
    drop(range!(""));
    rangemark::pop();
}

fn threads() {
    let (_main, barrier) = (range!("main"), Barrier::new(4));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                barrier.wait();
                for _ in 0..50 {
                    let _work = range!("work");
                    mark!("working");
                }
            });
        }
    });
}

/// Exits inside a range, with a thread that keeps annotating, and a handler that runs last.
fn exit() {
    extern "C" fn last_words() {
        drop(range!("at exit"));
        thread::sleep(std::time::Duration::from_millis(20));
    }
    // SAFETY: the handler is a function of the program.
    unsafe { libc::atexit(last_words) };
    let _open = range!("open");
    thread::spawn(|| {
        loop {
            let _busy = range!("busy");
            mark!("busy");
        }
    });
    thread::sleep(std::time::Duration::from_millis(5));
    std::process::exit(0);
}

fn fork() {
    let _parent = range!("parent");
    // SAFETY: the process has one thread.
    if unsafe { libc::fork() } == 0 {
        drop(range!("child"));
        std::process::exit(0);
    }
    // SAFETY: the status may be null.
    unsafe { libc::wait(std::ptr::null_mut()) };
}
