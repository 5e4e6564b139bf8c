//! Annotates for Caliper and for Kokkos tools, which care about threads and exit. The argument
//! picks what it does.
#![allow(unsafe_code)]

use std::sync::Barrier;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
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
        Some("busy fork") => while_caliper_is_busy(fork_and_annotate),
        Some("busy exit") => while_caliper_is_busy(|| {
            thread::spawn(|| std::process::exit(0)).join().unwrap();
        }),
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

/// Runs `work` as soon as another thread is inside the stand-in for Caliper.
fn while_caliper_is_busy(work: fn()) {
    // SAFETY: the name is a C string.
    let is_slow = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"standin_is_slow".as_ptr()) };
    // SAFETY: it is an `atomic_int`.
    let is_slow = unsafe { is_slow.cast::<AtomicI32>().as_ref() }.unwrap();
    thread::spawn(|| {
        loop {
            drop(range!("slow"));
        }
    });
    while is_slow.load(SeqCst) == 0 {
        thread::yield_now();
    }
    work();
}

fn fork() {
    let _parent = range!("parent");
    fork_and_annotate();
}

fn fork_and_annotate() {
    // SAFETY: the child only annotates and exits.
    if unsafe { libc::fork() } == 0 {
        // SAFETY: this call has no precondition.
        unsafe { libc::alarm(20) };
        drop(range!("child"));
        std::process::exit(0);
    }
    let mut status = -1;
    // SAFETY: the status is writable.
    unsafe { libc::wait(&mut status) };
    assert_eq!(status, 0, "the child hung or crashed");
}
