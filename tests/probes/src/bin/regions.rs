//! Annotates for Caliper, ROCTX and Kokkos tools, which care about threads, nesting and exit. The
//! argument picks what it does.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::Barrier;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::thread;

use rangemark::source::{Annotation, Role};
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
        Some("worker exit") => {
            let _main = range!("main");
            let exit = || {
                let _worker = range!("worker");
                std::process::exit(0)
            };
            thread::spawn(exit).join().unwrap();
        }
        Some("own region") => leave_a_region_of_the_programs_open(),
        Some("empty") => empty_names(),
        Some("values") => values(),
        Some("mpi calls") => mpi_calls(),
        Some("mpi lifetime") => mpi_lifetime(),
        Some("pool") => pool(),
        Some("stall") => stall(),
        Some("load") => load(),
        Some("window") => window(),
        Some("intervals") => intervals(),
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

fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: the name is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    assert!(!address.is_null());
    address
}

fn leave_a_region_of_the_programs_open() {
    rangemark::push("ours");
    // SAFETY: Caliper gives it this type.
    let begin: extern "C" fn(*const c_char) =
        unsafe { std::mem::transmute(symbol(c"cali_begin_region")) };
    begin(c"the program's".as_ptr());
    rangemark::push("inside");
}

/// The second one moves to the front of the names when the range beneath it ends.
fn empty_names() {
    drop(range!(""));
    let beneath = Annotation::new(b"beneath").domain(&FFT).start_stacked();
    let _empty = range!("{}", std::hint::black_box(""));
    drop(beneath);
}

fn values() {
    let _step = range!("step");
    for residual in [0.5, 0.25] {
        counter!("residual", residual);
    }
    counter!("region", 3);
    for key in ["mesh", "mesh", "region", "residual", "mpi.rank"] {
        source::metadata(key, "rod");
    }
    counter!("mesh", -1);
    (0..200).for_each(|index| counter!("queue {index}", index));
}

/// The second call is made as if from within Caliper's wrapper.
fn mpi_calls() {
    let call = |name| Annotation::new(name).role(Role::Communication).range();
    let _step = range!("step");
    drop(call("MPI_Send"));
    // SAFETY: it is an `int` that no other thread uses.
    unsafe { symbol(c"standin_is_in_mpi").cast::<i32>().write(1) };
    let _call = call("MPI_Reduce");
    drop(range!("operator"));
}

/// Takes the stand-in's MPI through the states in the remaining arguments.
fn mpi_lifetime() {
    let _main = range!("main");
    mark!("early");
    for state in std::env::args().skip(2) {
        // SAFETY: there is no other thread.
        unsafe { std::env::set_var("STANDIN_MPI", &state) };
        drop(range!("{state}"));
    }
}

/// A thread of a pool works before the main thread, while that does, and after it.
fn pool() {
    let barrier = Barrier::new(2);
    thread::scope(|scope| {
        scope.spawn(|| {
            drop(range!("first job"));
            let second = range!("second job");
            barrier.wait();
            barrier.wait();
            drop(range!("inside the second"));
            drop(second);
            drop(range!("third job"));
            barrier.wait();
        });
        barrier.wait();
        nested();
        barrier.wait();
        barrier.wait();
        drop(range!("main again"));
    });
}

/// Opens the library in the next argument with the flags in the one after, and then annotates.
fn load() {
    let argument = |index| std::env::args().nth(index).unwrap();
    let (name, scope) = (CString::new(argument(2)).unwrap(), argument(3).parse::<i32>().unwrap());
    // SAFETY: the name is a C string.
    assert!(!unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | scope) }.is_null());
    nested();
}

fn window() {
    drop(range!("before"));
    let (outer, inner) = (rangemark::capture(), rangemark::capture());
    drop(inner);
    drop(range!("inside"));
    drop(outer);
    drop(range!("after"));
}

fn intervals() {
    let (first, second) = (start!("first"), start!("request {}", std::hint::black_box(2)));
    drop(first);
    thread::spawn(|| drop(second)).join().unwrap();
}

/// Runs `work` as soon as another thread is inside the stand-in for Caliper.
fn while_caliper_is_busy(work: fn()) {
    let is_slow = symbol(c"standin_is_slow");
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

/// Annotates while another thread is stuck in the Kokkos tool.
fn stall() {
    let before = range!("before");
    let stuck = thread::spawn(|| mark!("stall"));
    while !std::fs::exists("stall").unwrap() {
        thread::yield_now();
    }
    drop((range!("missed"), before));
    std::fs::remove_file("stall").unwrap();
    stuck.join().unwrap();
    drop(range!("after"));
}
