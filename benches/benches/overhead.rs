//! Times the subject named in `SUBJECT` with criterion, whose estimates xtask then reads.
//!
//! With `THREADS` set, that many threads run the subject at once. With `PROGRAM` set, the subject is
//! a loop of that C program.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use rangemark_benches::{Loop, spaced, subject};

/// Makes a given number of annotations, and gives the time that they took.
type Timer = Box<dyn FnMut(u64) -> Duration>;

fn main() {
    let Ok(name) = env::var("SUBJECT") else {
        return println!("Each subject needs a process and a listener: run `cargo xtask bench`.");
    };
    let mut timer: Timer = match (env::var("PROGRAM"), env::var("THREADS")) {
        (Ok(program), _) => in_program(&program, &name),
        (_, Ok(threads)) => on_threads(subject(&name), threads.parse().expect("a count")),
        _ if name == "spaced" => Box::new(spaced::timer()),
        _ => {
            let annotate = subject(&name);
            Box::new(move |count| time(&annotate, count))
        }
    };
    // The first annotation starts the backends, which is a case of its own.
    timer(1);

    let mut criterion = Criterion::default().nresamples(1001).configure_from_args();
    let mut group = criterion.benchmark_group("overhead");
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("subject", |bencher| bencher.iter_custom(&mut timer));
    group.finish();
}

fn time(annotate: &Loop, count: u64) -> Duration {
    let start = Instant::now();
    annotate(count);
    start.elapsed()
}

/// Gives the mean time of `threads` threads that start at the same moment.
fn on_threads(annotate: Loop, threads: u32) -> Timer {
    Box::new(move |count| {
        let barrier = Barrier::new(threads as usize);
        let work = || {
            annotate(1);
            barrier.wait();
            time(&annotate, count)
        };
        std::thread::scope(|scope| {
            let running: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            running.into_iter().map(|thread| thread.join().unwrap()).sum::<Duration>() / threads
        })
    })
}

/// Has a C program time its loop `name`: it reads counts, and answers each in nanoseconds.
#[allow(clippy::zombie_processes, reason = "the program ends with its input, as this one exits")]
fn in_program(program: &str, name: &str) -> Timer {
    let mut command = Command::new(program);
    command.args(["time", name]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let child = command.spawn().expect("xtask has built the program");
    let mut counts = child.stdin.unwrap();
    let mut times = BufReader::new(child.stdout.unwrap()).lines();
    Box::new(move |count| {
        writeln!(counts, "{count}").unwrap();
        Duration::from_nanos(times.next().expect("an answer").unwrap().parse().unwrap())
    })
}
