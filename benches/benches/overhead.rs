//! Times the subject named in `SUBJECT` with criterion, on `THREADS` threads at once.
//!
//! It ends with a line for each thread in each of the `SAMPLES`: the nanoseconds of a turn, and of the
//! slower [`probe`] of the two around it.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use rangemark_benches::{Loop, probe, subject};

/// With threads, criterion asks for so few iterations that single turns could add up to less than
/// the nanosecond that a `Duration` resolves.
const TURNS_PER_ITERATION: f64 = 1000.0;

fn main() {
    let Ok(name) = std::env::var("SUBJECT") else {
        return println!("Each subject needs a process and a listener: run `cargo xtask bench`.");
    };
    let count = |name, usual| std::env::var(name).map_or(usual, |it| it.parse().expect("a count"));
    let (threads, samples) = (count("THREADS", 0), count("SAMPLES", 10));
    let annotate = subject(&name);
    annotate(1);
    // Threads run this many turns, since criterion would take their start for part of each turn.
    // One slow try must not decide. With too few turns, criterion's doubling count would overflow.
    let is_enough =
        |&count: &u64| (0..3).all(|_| time(&annotate, count).0 > Duration::from_millis(3));
    let turns = (threads > 0)
        .then(|| (10..).map(|power| 1 << power).find(is_enough).expect("the loop takes time"));

    let mut lines = Vec::new();
    let mut criterion = Criterion::default().nresamples(1001).configure_from_args();
    let mut group = criterion.benchmark_group("overhead");
    group.sampling_mode(SamplingMode::Flat).sample_size(samples);
    group.bench_function("subject", |bencher| {
        bencher.iter_custom(|count| {
            let each = match turns {
                None => vec![time(&annotate, count)],
                Some(turns) => time_together(&annotate, turns, threads),
            };
            let made = turns.unwrap_or(count) as f64;
            lines.extend(each.iter().map(|(time, probe)| (time.as_nanos() as f64 / made, *probe)));
            let scale = turns.map_or(1.0, |_| count as f64 * TURNS_PER_ITERATION / made);
            each[0].0.mul_f64(scale)
        });
    });
    group.finish();
    // Those before were the warm-up.
    for (time, probe) in lines.iter().rev().take(samples * threads.max(1)) {
        println!("{time} {}", probe.as_nanos());
    }
}

/// The time of `count` turns, and of the slower probe around them.
fn time(annotate: &Loop, count: u64) -> (Duration, Duration) {
    let (before, start) = (probe(), Instant::now());
    annotate(count);
    (start.elapsed(), before.max(probe()))
}

/// The [`time`] of each of `threads` threads that start at the same moment.
fn time_together(annotate: &Loop, count: u64, threads: usize) -> Vec<(Duration, Duration)> {
    let barrier = Barrier::new(threads);
    let work = || {
        annotate(1);
        barrier.wait();
        time(annotate, count)
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
