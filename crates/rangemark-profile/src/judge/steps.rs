//! What the times of the steps tell: a long start-up, a drift, and single slow steps.

use std::cmp::Reverse;

use rangemark_format::Role;
use rustc_hash::FxHashMap;

use super::findings::{Finding, FindingKind, SHORTEST_NS};
use crate::model::{NodeId, Profile, Sample, Steps};
use crate::small::hash;
use crate::statistics::{median, spread};
use crate::text::{count, counted, duration, percent, place};

/// Start-up matters from one part in this many of the run.
const START_UP_PARTS: u64 = 5;
/// The last steps must take this many times as long as the first, among at least `FEWEST_FOR_DRIFT`.
const DRIFT: f64 = 1.2;
const FEWEST_FOR_DRIFT: usize = 12;
/// A slow step takes this many times as long as the `NEIGHBOURS` on each side of it.
const SLOW: f64 = 3.0;
const NEIGHBOURS: usize = 5;
/// Slow steps matter from one part in this many of the steady ones' time.
const SLOW_PARTS: u64 = 50;

/// One step, as a point of a chart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepTime {
    /// From 1.
    pub number: u64,
    /// When it began, counted from the start of the run.
    pub start: u64,
    /// How long it took. From totals, it may be the mean of several steps that end with it.
    pub time: u64,
    /// How it compares with the others.
    pub pace: Pace,
}

/// How a step compares with the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// It is one of the first, which are far slower than the rest.
    WarmUp,
    /// It is like its neighbours.
    Usual,
    /// It is steady, but takes at least three times as long as its neighbours.
    Outlier,
}

impl Steps {
    /// The median time of the steps around `step`.
    fn usual_near(&self, step: &Sample) -> u64 {
        let place = self.samples.partition_point(|it| it.number < step.number);
        let near =
            self.samples.iter().skip(place.saturating_sub(NEIGHBOURS)).take(2 * NEIGHBOURS + 1);
        median(near.map(|it| it.time as f64)).map_or(self.median, |time| time as u64)
    }

    /// How much longer than its neighbours `step` took, if it is one of the slow ones.
    pub(crate) fn excess(&self, step: &Sample) -> Option<u64> {
        let usual = self.usual_near(step);
        (step.time as f64 >= SLOW * usual as f64).then(|| step.time - usual)
    }
}

impl Profile {
    /// The [steps](Self::steps) in their order. Of a long run it has the warm-up, the slowest, and about a
    /// thousand that are evenly spread.
    pub fn step_times(&self) -> Vec<StepTime> {
        let Some((steps, leader)) = self.steps().zip(self.leader()) else { return Vec::new() };
        let shift = self.processes[leader].system_offset - self.origin;
        let point = |it: &Sample| StepTime {
            number: it.number,
            start: (i128::from(it.start) + shift).try_into().unwrap_or(0),
            time: it.time,
            pace: match steps.excess(it) {
                _ if it.number <= steps.warm_up => Pace::WarmUp,
                Some(1..) => Pace::Outlier,
                _ => Pace::Usual,
            },
        };
        let all = steps.slowest.iter().chain(&steps.early).chain(&steps.samples);
        let mut all: Vec<_> = all.map(point).collect();
        all.sort_by_key(|it| it.number);
        all.dedup_by_key(|it| it.number);
        all
    }

    /// The steps, unless the query leaves any steady ones out.
    fn all_steady_steps(&self) -> Option<&Steps> {
        let query = &self.query;
        self.steps().filter(|_| query.from.is_none() && query.to.is_none() && query.steps.is_none())
    }

    pub(super) fn start_up(&self) -> Option<Finding> {
        let steps =
            self.steps().filter(|_| !self.query.has_window() && self.query.under.is_none())?;
        // The table of ranks sets the start of MPI apart, and the program can do nothing about it.
        let time = self.processes[self.leader()?].time;
        let before = steps.before.saturating_sub(time.init);
        let warm_up = (steps.steady.start - steps.start)
            .saturating_sub(steps.warm_up.saturating_mul(steps.median));
        let cost = before.saturating_add(warm_up);
        if cost < SHORTEST_NS.max(time.active() / START_UP_PARTS) {
            return None;
        }
        let parts = [
            (before, format!("{} before the first step", duration(before))),
            (
                warm_up,
                format!(
                    "{} extra in {} of warm-up",
                    duration(warm_up),
                    counted(steps.warm_up, "step")
                ),
            ),
        ];
        let parts =
            parts.into_iter().filter(|(time, _)| *time >= cost / 10).map(|(_, words)| words);
        let text = format!(
            "Start-up takes {} of the run: {}. A longer run pays it only once, and `--steady` leaves it out.",
            percent(cost, time.active()),
            Vec::from_iter(parts).join(", and "),
        );
        Some(Finding::new(FindingKind::StartUp, cost, text).about(&[&steps.name]))
    }

    pub(super) fn drift(&self) -> Option<Finding> {
        let steps = self.all_steady_steps().filter(|it| it.samples.len() >= FEWEST_FOR_DRIFT)?;
        let (first, steady) = (steps.warm_up + 1, steps.count - steps.warm_up);
        let part = |quarters: u64| first.saturating_add(steady.saturating_mul(quarters) / 4);
        let numbers = |quarter: u64| part(quarter)..part(quarter + 1);
        let quarters = [0, 1, 2, 3].map(|quarter| {
            let inside = steps.samples.iter().filter(|it| numbers(quarter).contains(&it.number));
            Vec::from_iter(inside.map(|it| it.time as f64))
        });
        let [Some(early), Some(second), Some(third), Some(late)] =
            quarters.each_ref().map(|times| median(times.iter().copied()))
        else {
            return None;
        };
        let noise = |times: &Vec<f64>| spread(times) / (times.len() as f64).sqrt();
        let (rise, slack) = (late - early, (late - early) / 4.0);
        let is_steady_rise = [early, second, third, late].is_sorted_by(|a, b| *a <= b + slack);
        let cost = ((second + third + late - 3.0 * early).max(0.0) * steady as f64 / 4.0) as u64;
        let is_clear =
            late >= DRIFT * early && rise > 4.0 * noise(&quarters[0]).hypot(noise(&quarters[3]));
        // A host runs ahead of its GPU until the queue is full, and then its steps take the GPU's time.
        let on_gpu = self.typical_step().map_or(0.0, |step| step.gpu as f64);
        let fills_queue = early < on_gpu / DRIFT && late < on_gpu * DRIFT;
        if fills_queue || !(is_clear && is_steady_rise && cost >= SHORTEST_NS) {
            return None;
        }
        let [from, to] =
            [0, 3].map(|it| format!("`--steps {}..{}`", numbers(it).start, numbers(it).end - 1));
        let advice = match self.processes[self.leader()?].has_whole_timeline {
            true => format!("Compare {from} with {to} to see which range grows."),
            false => "Look for something that grows with each step.".to_owned(),
        };
        let (early, late) = (duration(early as u64), duration(late as u64));
        let text = format!(
            "The steps get slower: {early} in the first quarter, and {late} in the last. {advice}"
        );
        Some(Finding::new(FindingKind::Drift, cost, text).about(&[&steps.name]))
    }

    /// The steady steps that are far slower than their neighbours, slowest first, if together they matter.
    pub(crate) fn slow_steps(&self) -> Vec<Sample> {
        let Some(steps) = self.all_steady_steps() else { return Vec::new() };
        let slow =
            Vec::from_iter(steps.slowest.iter().copied().filter(|it| steps.excess(it).is_some()));
        let worst = slow.first().and_then(|it| steps.excess(it)).unwrap_or(0);
        let matters = self.slow_count_and_cost(&slow).1
            >= (steps.steady.end - steps.steady.start) / SLOW_PARTS;
        if matters && worst >= SHORTEST_NS { slow } else { Vec::new() }
    }

    /// How many slow steps there are, and their time beyond the usual. Where they are too many to be
    /// kept one by one, the samples stand for them.
    fn slow_count_and_cost(&self, slow: &[Sample]) -> (u64, u64) {
        let Some(steps) = self.steps() else { return (0, 0) };
        let sum = |all: &[Sample]| {
            all.iter()
                .filter_map(|it| steps.excess(it))
                .fold((0_u64, 0_u64), |sum, it| (sum.0 + 1, sum.1.saturating_add(it)))
        };
        let (kept, sampled) = (sum(slow), sum(&steps.samples));
        let stride = ((steps.count - steps.warm_up) / steps.samples.len().max(1) as u64).max(1);
        match slow.len() < steps.slowest.len() {
            true => kept,
            false => (
                kept.0.max(sampled.0.saturating_mul(stride)),
                kept.1.max(sampled.1.saturating_mul(stride)),
            ),
        }
    }

    pub(super) fn outliers(&self) -> Option<Finding> {
        let (steps, slow) = (self.steps()?, self.slow_steps());
        let (worst, (slow, cost)) = (*slow.first()?, self.slow_count_and_cost(&slow));
        let culprit =
            self.slowest_step.as_deref().and_then(|it| self.culprit(it, steps.excess(&worst)?));
        let (time, usual) = (duration(worst.time), duration(steps.usual_near(&worst)));
        let mut text = format!("Step {} takes {time}, where {usual} is usual", count(worst.number));
        if let Some((path, extra)) = &culprit {
            text += &format!(", with {} more {}", duration(*extra), place(path));
        }
        if slow > 1 {
            text +=
                &format!(". {} are that slow, and cost {}", counted(slow, "step"), duration(cost));
        }
        text += &format!(". See `--steps {0}..{0}`.", worst.number);
        let path = culprit.map_or_else(|| vec![&*steps.name], |(path, _)| path);
        Some(Finding::new(FindingKind::Outlier, cost, text).about(&path))
    }

    /// The innermost path that has most of the `excess` of the one step in `slow`, and its part of that.
    fn culprit<'a>(&self, slow: &'a Profile, excess: u64) -> Option<(Vec<&'a str>, u64)> {
        let key = |profile: &Profile, node: NodeId| {
            hash(Vec::from_iter(
                profile.tree.lineage(node).map(|label| profile.labels.family(label)),
            ))
        };
        let (all, mut times) = (self.judged(), FxHashMap::<u64, u64>::default());
        for node in all.tree.all() {
            crate::small::add(
                times.entry(key(all, node)).or_default(),
                all.tree[node].times.size(),
            );
        }
        let others = all.steps_held()?.saturating_sub(1).max(1);
        let extra = |node: NodeId| {
            let time = slow.tree[node].times.size();
            time.saturating_sub(
                times.get(&key(slow, node)).map_or(0, |all| all.saturating_sub(time)) / others,
            )
        };
        let Steps { members, is_period, .. } = self.steps()?;
        let is_in_step = |&node: &NodeId| {
            let outer = slow.tree.lineage(node).skip(usize::from(!is_period));
            matches!(slow.labels.role(slow.tree[node].label), None | Some(Role::Unwatched))
                && outer
                    .map(|label| slow.labels.family(label))
                    .any(|family| members.contains(&family))
        };
        let large = slow.tree.all().filter(is_in_step).filter(|&node| extra(node) >= excess / 2);
        let node =
            large.min_by_key(|&node| Reverse((slow.tree.lineage(node).count(), extra(node))))?;
        Some((slow.path(node), extra(node)))
    }
}
