//! Ranges whose events are 50 µs apart, as those of a real program are.
//!
//! The gaps are a thousand times longer than the events, so timing the whole loop would show only
//! noise. Each event is timed by itself, and an empty stretch is timed beside it and subtracted.

use std::time::{Duration, Instant};

use rangemark::range;

const GAP: Duration = Duration::from_micros(50);

/// Gives a function that opens and closes that many ranges, and returns the time that they added.
pub fn timer() -> impl FnMut(u64) -> Duration {
    // A thread's chunks of the trace start small. This has them at full size, as in a long run.
    crate::subject("literal")(200_000);
    |count| {
        let (mut annotated, mut empty) = (Duration::ZERO, Duration::ZERO);
        for _ in 0..count {
            let range = after_gap(&mut annotated, &mut empty, || range!("step"));
            after_gap(&mut annotated, &mut empty, || drop(range));
        }
        // Criterion refuses a sample of no length.
        annotated.saturating_sub(empty).max(Duration::from_nanos(1))
    }
}

/// Stays busy for the gap. Then it adds the time of nothing to `empty`, and that of `event` to
/// `annotated`.
fn after_gap<T>(annotated: &mut Duration, empty: &mut Duration, event: impl FnOnce() -> T) -> T {
    let gap = Instant::now();
    while gap.elapsed() < GAP {}
    let (first, second) = (Instant::now(), Instant::now());
    let result = event();
    let third = Instant::now();
    *empty += second - first;
    *annotated += third - second;
    result
}
