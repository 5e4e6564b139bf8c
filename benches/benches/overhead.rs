//! Times the subject named in `SUBJECT` with criterion, on `THREADS` threads at once.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use rangemark_benches::{Loop, subject};

/// With threads, criterion asks for so few iterations that single turns could add up to less than
/// the nanosecond that a `Duration` resolves. xtask divides by this again.
const TURNS_PER_ITERATION: f64 = 1000.0;

fn main() {
    let Ok(name) = std::env::var("SUBJECT") else {
        return println!("Each subject needs a process and a listener: run `cargo xtask bench`.");
    };
    let threads = std::env::var("THREADS").map_or(0, |threads| threads.parse().expect("a count"));
    let annotate = subject(&name);
    annotate(1);
    // Threads run this many turns, since criterion would take their start for part of each turn.
    // One slow try must not decide. With too few turns, criterion's doubling count would overflow.
    let is_enough =
        |&count: &u64| (0..3).all(|_| time(&annotate, count) > Duration::from_millis(3));
    let turns = (threads > 0)
        .then(|| (10..).map(|power| 1 << power).find(is_enough).expect("the loop takes time"));

    let mut criterion = Criterion::default().nresamples(1001).configure_from_args();
    let mut group = criterion.benchmark_group("overhead");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.bench_function("subject", |bencher| {
        bencher.iter_custom(|count| match turns {
            None => time(&annotate, count),
            Some(turns) => time_together(&annotate, turns, threads)
                .mul_f64(count as f64 * TURNS_PER_ITERATION / turns as f64),
        });
    });
    group.finish();
}

fn time(annotate: &Loop, count: u64) -> Duration {
    let start = Instant::now();
    annotate(count);
    start.elapsed()
}

/// The mean time of `threads` threads that start at the same moment.
fn time_together(annotate: &Loop, count: u64, threads: u32) -> Duration {
    let barrier = Barrier::new(threads as usize);
    let work = || {
        annotate(1);
        barrier.wait();
        time(annotate, count)
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).sum::<Duration>() / threads
    })
}
