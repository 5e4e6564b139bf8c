//! Time: `CLOCK_BOOTTIME`, at the price of reading the processor's counter.
//!
//! The counter is converted by a straight [`Line`] that holds for at most 10 ms. The next one is
//! anchored to the system's clock again, so no drift builds up and start-up waits for no
//! calibration. All threads and all copies of rangemark in a process use the same lines, since
//! events a few nanoseconds apart must come out in order.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use rangemark_os::clock::boot_time;
use rangemark_os::counter::{TICKS_ARE_BOOT_TIME, ticks};
use rangemark_os::identity::has_steady_counter;

const LONGEST_LINE_NS: u64 = 10_000_000;
/// Over less time than this, the rate cannot be told from the noise of reading two clocks.
const SHORTEST_BASELINE_NS: u64 = 20_000;
/// Over more, it misses the changes that NTP makes.
const LONGEST_BASELINE_NS: u64 = 1_000_000_000;

/// A conversion from ticks to time. The default one covers no tick.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Line {
    start_ticks: u64,
    start_ns: u64,
    /// How many ticks it covers.
    length: u64,
    /// Nanoseconds a tick, times 2^32.
    slope: u64,
}

impl Line {
    /// The time, unless this line has run out.
    #[inline]
    pub(crate) fn now(&self) -> Option<u64> {
        let elapsed = ticks().wrapping_sub(self.start_ticks);
        (elapsed < self.length).then(|| self.after(elapsed))
    }

    fn after(&self, ticks: u64) -> u64 {
        self.start_ns + ((ticks * self.slope) >> 32)
    }
}

/// The current line, and what the next is worked out from.
#[derive(Clone, Copy, Debug, Default)]
struct Calibration {
    line: Line,
    /// A reading of both clocks to measure the rate from.
    since: (u64, u64),
    /// The last rate measured, in the unit of [`Line::slope`].
    rate: u64,
}

impl Calibration {
    /// The calibration that follows a reading of both clocks.
    fn next(self, ticks: u64, ns: u64) -> Self {
        // A processor may read its counter early, and so find a line that is only just starting to
        // have run out. The next would start at its end, and time would leap there and stand still.
        if ticks.abs_diff(self.line.start_ticks) < self.line.length {
            return self;
        }
        // Time never steps back, even if the last line ran a little fast.
        let start_ns = ns.max(self.line.after(self.line.length));
        let point = Line { start_ticks: ticks, start_ns, length: 0, slope: 0 };
        let baseline = ns.saturating_sub(self.since.1);
        if baseline < SHORTEST_BASELINE_NS {
            return Self { line: point, ..self };
        }
        let counted = u128::from(ticks.saturating_sub(self.since.0).max(1));
        let rate = u64::try_from((u128::from(baseline) << 32) / counted).unwrap_or(u64::MAX).max(1);
        // After a suspend or a move to another machine, the baseline means nothing.
        let has_jumped = self.rate != 0 && rate.abs_diff(self.rate) > self.rate / 100;
        if self.since.1 == 0 || has_jumped {
            return Self { line: point, since: (ticks, ns), rate: 0 };
        }
        let duration = (baseline / 2).min(LONGEST_LINE_NS);
        let length = (duration << 32) / rate;
        // It ends on the system's clock, wherever it had to start.
        let slope = ((ns + duration).saturating_sub(start_ns) << 32) / length.max(1);
        let since = if baseline > LONGEST_BASELINE_NS { (ticks, ns) } else { self.since };
        Self { line: Line { length, slope, ..point }, since, rate }
    }
}

/// A calibration behind a seqlock. All zeroes is a fresh one.
///
/// It lies in the header of the process's first trace file, where other copies find it, so its
/// layout is part of the format.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SharedClock(pub(crate) &'static [AtomicU64; 8]);

impl SharedClock {
    /// How often to look again while another thread makes a change.
    const TRIES: usize = 64;

    fn now(self, line: &mut Line) -> Option<u64> {
        // The count of changes is odd during one.
        let [changes, shared @ ..] = self.0;
        let version = changes.load(Acquire);
        let [start_ticks, start_ns, length, slope, since_ticks, since_ns, rate] =
            shared.each_ref().map(|word| word.load(Relaxed));
        fence(Acquire);
        if version % 2 == 1 || changes.load(Relaxed) != version {
            return None;
        }
        *line = Line { start_ticks, start_ns, length, slope };
        if let Some(now) = line.now() {
            return Some(now);
        }

        changes.compare_exchange(version, version + 1, Acquire, Relaxed).ok()?;
        fence(Release);
        let (ticks, ns) = read_both();
        let next =
            Calibration { line: *line, since: (since_ticks, since_ns), rate }.next(ticks, ns);
        let Line { start_ticks, start_ns, length, slope } = next.line;
        let words = [start_ticks, start_ns, length, slope, next.since.0, next.since.1, next.rate];
        shared.iter().zip(words).for_each(|(word, value)| word.store(value, Relaxed));
        changes.store(version + 2, Release);
        *line = next.line;
        Some(line.after(ticks.saturating_sub(start_ticks)))
    }
}

/// The counter and the time at one instant: the tightest of a few tries, as one may be interrupted.
fn read_both() -> (u64, u64) {
    let tries = [(); 3].map(|()| {
        let (before, ns, after) = (ticks(), boot_time(), ticks());
        (after.wrapping_sub(before), after, ns)
    });
    let (width, after, ns) = tries.into_iter().min().unwrap_or_default();
    (after.wrapping_sub(width / 2), ns)
}

/// How a process tells the time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock(Option<SharedClock>);

impl Clock {
    /// With nowhere to share a calibration, or no steady counter, every reading asks the system.
    pub(crate) fn new(shared: Option<SharedClock>) -> Self {
        Self(shared.filter(|_| has_steady_counter()))
    }

    /// The time, for a thread whose `line` has run out. It gets the current one.
    pub(crate) fn renew(self, line: &mut Line) -> u64 {
        if let Some(shared) = self.0 {
            for _ in 0..SharedClock::TRIES {
                match shared.now(line) {
                    Some(now) => return now,
                    None => std::hint::spin_loop(),
                }
            }
        }
        let now = boot_time();
        if TICKS_ARE_BOOT_TIME {
            *line = Line { start_ticks: now, start_ns: now, length: 1 << 30, slope: 1 << 32 };
        }
        now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows a 3 GHz counter through `lines` lines, with up to 15 ns of noise in each reading.
    /// `truth` gives the time at a tick. Returns the largest error at the end of a line.
    fn follow(lines: u64, truth: impl Fn(u64) -> u64) -> u64 {
        let (mut calibration, mut ticks, mut worst) = (Calibration::default(), 1 << 40, 0);
        for round in 0..lines {
            let before = calibration.line.after(calibration.line.length);
            calibration = calibration.next(ticks, truth(ticks) + round * 7919 % 16);
            let line = calibration.line;
            assert!(line.start_ns >= before, "time stepped back");
            worst = worst.max(line.after(line.length).abs_diff(truth(ticks + line.length)));
            ticks += line.length + 300;
        }
        assert!(calibration.line.length > 1_000_000, "the lines stayed short");
        worst
    }

    #[test]
    fn an_hour_of_changing_drift_leaves_no_error() {
        // The system's clock gains 10 ppm on the counter in every other minute.
        let truth = |ticks: u64| {
            let (ns, minute) = (ticks / 3, 60_000_000_000);
            ns + (ns / (2 * minute) * minute + (ns % (2 * minute)).min(minute)) / 100_000
        };
        assert!(follow(400_000, truth) < 150);
    }

    #[test]
    fn a_line_that_has_just_begun_is_not_replaced() {
        let at = |calibration: Calibration, ticks: u64| calibration.next(ticks, ticks / 3);
        let fresh = [1 << 40, (1 << 40) + 90_000_000].into_iter().fold(Calibration::default(), at);
        let Line { start_ticks, start_ns, length, .. } = fresh.line;
        assert!(length > 0);
        for ticks in [start_ticks - 100, start_ticks + 100] {
            assert_eq!(at(fresh, ticks).line.start_ns, start_ns);
        }
    }

    #[test]
    fn a_suspend_does_not_throw_time_forward() {
        let asleep = (1 << 40) + 3_000_000_000;
        let mut calibration = Calibration::default();
        for ticks in (1 << 40..asleep + 300_000_000).step_by(31_000_000) {
            let ns = ticks / 3 + if ticks > asleep { 3_600_000_000_000 } else { 0 };
            calibration = calibration.next(ticks, ns);
            let line = calibration.line;
            assert!(line.after(line.length).abs_diff(ns + line.length / 3) < 10);
        }
        assert!(calibration.line.length > 0);
    }
}
