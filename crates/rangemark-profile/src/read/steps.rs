//! Decides which of a process's ranges is its step, and where its warm-up ends.
//!
//! A step repeats on one thread, at a steady pace, for a good part of the run. A service's requests
//! come when they please, and on any thread.

use std::cmp::Reverse;

use rangemark_format::Role;

use super::series::{Call, FIRST, REPEATS, Series};
use crate::model::{Sample, Steps, is_of_service, is_of_step};
use crate::statistics::{median, spread};

/// At a steady pace, one period mostly differs from the next by less than this share.
const UNSTEADY: f64 = 0.35;
/// A step of the warm-up takes this many times as long as a steady one.
const FAR_SLOWER: f64 = 1.5;
/// A compiler may come back in any of the first steps, so a quick one among them does not end the warm-up.
const EARLY: usize = 5;

/// Ranges that take turns under one parent, equally often, in the order of their first calls.
struct Sequence<'a>(Vec<&'a Series>);

/// The steps among the `series` of a process whose events have this `span`.
pub(super) fn find(series: &[Series], span: (u64, u64), uses_gpu: bool) -> Option<Steps> {
    let length = span.1 - span.0;
    if let Some(chosen) =
        series.iter().filter(|it| it.is_chosen && it.count() > 0).max_by_key(|it| it.total)
    {
        return Some(Sequence(vec![chosen]).steps(span.0));
    }
    let least = |it: &Series| if is_of_step(&it.name) { 3 } else { REPEATS };
    let mut candidates: Vec<_> = series.iter().filter(|it| it.count() >= least(it)).collect();
    // An epoch comes after the steps inside it, and the driver's calls after the program's own ranges.
    let standing = |it: &Series| (it.role == Some(Role::DeviceWait), it.is_epoch());
    candidates.sort_by_key(|it| (standing(it), Reverse(it.total)));
    let sequences = candidates.iter().take(64).map(|main| Sequence::around(main, &candidates));
    let mut steps = sequences.filter(|it| it.is_step(series, length, uses_gpu));
    let first = steps.next()?;
    // A range that takes less time may still span the run, as one does that only launches work.
    let longer = steps.find(|it| {
        it.length() / 2 > first.length()
            && !it.0[0].is_epoch()
            && standing(it.0[0]).0 <= standing(first.0[0]).0
    });
    Some(longer.unwrap_or(first).steps(span.0))
}

impl<'a> Sequence<'a> {
    /// `main`, with the siblings that take turns with it, unless it stands for the step by itself.
    fn around(main: &'a Series, all: &[&'a Series]) -> Self {
        let takes_turns = |it: &&Series| {
            let shared = it.end().min(main.end()).saturating_sub(it.start().max(main.start()));
            (it.thread, it.parent) == (main.thread, main.parent)
                && it.count().abs_diff(main.count()) <= 1
                && shared >= (main.end() - main.start()).min(it.end() - it.start()) / 4
        };
        let mut members: Vec<_> = all.iter().copied().filter(takes_turns).collect();
        members.sort_by_key(|it| it.start());
        let is_alone = members.len() < 2
            || (is_of_step(&main.name) && main.total / 4 >= Self(members.clone()).total() / 5);
        Self(if is_alone { vec![main] } else { members })
    }

    fn total(&self) -> u64 {
        self.0.iter().fold(0, |sum, it| sum.saturating_add(it.total))
    }

    fn end(&self) -> u64 {
        self.0.iter().map(|it| it.end()).max().unwrap_or(0)
    }

    fn length(&self) -> u64 {
        self.end() - self.0[0].start()
    }

    fn is_step(&self, all: &[Series], length: u64, uses_gpu: bool) -> bool {
        let first = self.0[0];
        let is_named = self.0.iter().any(|it| is_of_step(&it.name));
        let is_wait = |it: &&Series| it.role == Some(Role::DeviceWait);
        // Threads that work in step each have as many calls. Those of a pool do not, unless they split
        // a loop evenly. So one range that nothing else shows to be a step is taken for such a loop's.
        let may_be_item = self.0.len() == 1 && !is_named && !uses_gpu && first.role.is_none();
        let is_shared_out = all.iter().any(|it| {
            it.family == first.family
                && it.thread != first.thread
                && (may_be_item || it.count().abs_diff(first.count()) > 1)
                && it.total > first.total / 10
        });
        if is_shared_out || self.0.iter().any(|it| is_of_service(&it.name) && !is_named) {
            return false;
        }
        // The program's work may lie between the ranges.
        let has_work_between =
            uses_gpu || first.role == Some(Role::Communication) || self.0.iter().any(is_wait);
        let fills_time = self.total() >= self.length() / 2 || has_work_between;
        let matters = self.length() >= length / if is_named || uses_gpu { 1000 } else { 10 };
        matters && (is_named || (fills_time && self.has_steady_pace()))
    }

    fn has_steady_pace(&self) -> bool {
        let periods = self.0[0].calls.iter().take(FIRST as usize).filter_map(|call| call.period);
        let periods: Vec<_> = periods.map(|period| period as f64).collect();
        let changes = periods
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).abs() / pair[0].max(pair[1]).max(1.0));
        median(changes).is_some_and(|change| change <= UNSTEADY)
    }

    fn steps(&self, first_event: u64) -> Steps {
        let first = self.0[0];
        // A call of MPI or a wait for the GPU only marks a step, whose work lies between such calls.
        let is_period =
            self.0.len() > 1 || matches!(first.role, Some(Role::Communication | Role::DeviceWait));
        // A loader is asked once more than there are steps.
        let count = self.0.iter().map(|it| it.count()).min().unwrap_or(0);
        let last_end =
            self.0.iter().filter(|it| it.count() == count).map(|it| it.end()).max().unwrap_or(0);
        let sample = |&Call { number, start, duration, period }: &Call| {
            let time = match period.filter(|_| number < count) {
                _ if !is_period => duration,
                Some(period) => period,
                None => last_end.saturating_sub(start),
            };
            (number <= count).then_some(Sample { number, start, time })
        };
        let mut samples: Vec<_> = first.calls.iter().filter_map(sample).collect();
        let is_spread = |it: &Sample| it.number.trailing_zeros() >= first.thinned;
        let warm_up = warm_up(&samples, &times(samples.iter().filter(|it| is_spread(it))));
        let steady_start = samples.get(warm_up).map_or(first.start(), |it| it.start);
        let early = samples[..warm_up].to_vec();
        let warm_up = warm_up.checked_sub(1).map_or(0, |last| samples[last].number);
        samples.retain(|it| it.number > warm_up && is_spread(it));
        let slowest = first.slowest[usize::from(is_period)].iter().filter_map(sample);
        let last_sample = first.calls.iter().rev().find_map(sample);
        let [from, to] = first.numbered.map(|call| sample(&call?).or(last_sample));
        Steps {
            name: Vec::from_iter(self.0.iter().map(|it| &*it.name)).join(", "),
            count,
            warm_up,
            median: median(times(&samples)).unwrap_or(0.0) as u64,
            members: self.0.iter().map(|it| it.family).collect(),
            is_period,
            before: first.start().saturating_sub(first_event),
            start: first.start(),
            steady: steady_start..last_end.max(steady_start),
            numbered: from.zip(to).map(|(from, to)| from.start..to.start.saturating_add(to.time)),
            slowest: slowest.filter(|it| it.number > warm_up).collect(),
            samples,
            early,
        }
    }
}

fn times<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> Vec<f64> {
    samples.into_iter().map(|sample| sample.time as f64).collect()
}

/// How many of the first `samples` are far slower than is usual among the `times` of the whole run.
fn warm_up(samples: &[Sample], times: &[f64]) -> usize {
    // The warm-up may be more than half of a short run, so the later half says what is usual.
    let later = &times[times.len() / 2..];
    let Some(usual) = median(later.iter().copied()) else { return 0 };
    let bar = (usual * FAR_SLOWER).max(usual + 4.0 * spread(later));
    let is_slow = |sample: &Sample| sample.time as f64 > bar;
    let early = &samples[..EARLY.min(samples.len() / 3)];
    let start = early
        .iter()
        .rposition(is_slow)
        .filter(|_| samples.first().is_some_and(is_slow))
        .unwrap_or(0);
    let slow = samples[start..]
        .iter()
        .take(FIRST as usize - start - 1)
        .take_while(|it| is_slow(it))
        .count();
    (start + slow).min(samples.len() - 1)
}
