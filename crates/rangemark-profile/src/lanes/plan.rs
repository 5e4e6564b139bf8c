//! Chooses the processes and the stretches to draw, reads them on every core, and puts them together.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::canvas::Canvas;
use super::parts::{Focus, Lane, LaneKind, Lanes, RowCalls, Stretch, Track};
use super::rows::Index;
use super::stretch::Sketch;
use super::walk::Walk;
use crate::judge::{Pace, StepTime};
use crate::model::{NodeId, ProcessSummary, Profile, Timeline};
use crate::observer::{Meter, Task};
use crate::read::fields::Values;
use crate::trace::{Process, Trace};

/// About how many bytes the whole may take in a file, and each shorter stretch.
const WHOLE_BYTES: usize = 2_400_000;
const PART_BYTES: usize = 900_000;
const MOST_PROCESSES: usize = 16;
/// The lanes of threads, of all processes together.
const MOST_LANES: usize = 256;
/// How many of the slowest steps get a stretch.
const SLOW_STEPS: usize = 3;
/// The middle of a run is as long as this many events take, on average.
const MIDDLE_EVENTS: u64 = 10_000;

type Parts = Vec<(Focus, Range<u64>)>;

/// What the reading of one process gives.
struct Drawn {
    process: usize,
    kinds: Vec<(LaneKind, usize)>,
    canvas: Canvas,
    rows: Vec<(NodeId, RowCalls)>,
}

impl Lanes {
    /// Reads the part of `trace` that `profile` is of. That must have been read from it, with all
    /// threads [together](crate::Grouping::Together).
    pub fn read(trace: &Trace, profile: &Profile) -> Result<Self> {
        let is_of_trace = trace.processes.len() == profile.processes.len();
        ensure!(is_of_trace, "the profile is not of this trace");
        let spans = profile.processes.iter().filter_map(kept_span);
        let whole = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let Some(whole) = whole else { return Ok(Self::default()) };
        let (whole, index) = (in_run(whole, profile), Index::new(profile));
        let mut parts = vec![(Focus::Whole, whole.clone())];
        parts.extend(steps(profile, &whole));
        let mut lanes = Self::read_parts(trace, &index, &parts)?;
        if lanes.stretches[0].grain > 0 && parts.len() == 1 {
            // Which calls are the slowest is known only now.
            parts.extend(lanes.calls(profile, &whole));
            lanes = Self::read_parts(trace, &index, &parts)?;
        }
        lanes.stretches.retain(|it| it.focus == Focus::Whole || !it.tracks.is_empty());
        Ok(lanes)
    }

    /// What to keep in detail of a run that has no steps.
    fn calls(&self, profile: &Profile, whole: &Range<u64>) -> Parts {
        let times = |row: NodeId| &profile.tree[row].times;
        let repeated = self.rows.iter().filter(|(row, _)| times(**row).count > SLOW_STEPS as u64);
        let largest = repeated.max_by_key(|(row, _)| (times(**row).total, Reverse(**row)));
        let slow = largest.into_iter().flat_map(|(&row, calls)| {
            calls
                .slowest
                .iter()
                .map(move |it| (Focus::SlowCall(row), around(it.start, it.duration)))
        });
        let (length, events) = (whole.end - whole.start, profile.sum(|process| process.events));
        let time = (length / (events / MIDDLE_EVENTS).max(2)).max(1);
        [(Focus::Middle, around(whole.start + length / 2, time))].into_iter().chain(slow).collect()
    }

    fn read_parts(trace: &Trace, index: &Index, parts: &Parts) -> Result<Self> {
        let (progress, shown) = (trace.meter(Task::Reading), shown(index.profile));
        let read = |(place, process)| {
            let share = shown.len().max(1);
            let sketch = |(focus, span): &(Focus, Range<u64>)| {
                let bytes = if *focus == Focus::Whole { WHOLE_BYTES } else { PART_BYTES };
                Sketch::new(span.clone(), bytes / share)
            };
            let sketches = parts.iter().filter(|_| shown.contains(&place)).map(sketch).collect();
            draw(process, place, index, Canvas::new(sketches, MOST_LANES / share), &progress)
        };
        let (mut lanes, mut all) = (Self::default(), Vec::new());
        // A batch is added up before the next is read, which bounds the memory.
        let processes = Vec::from_iter(trace.processes.iter().enumerate());
        for batch in processes.chunks(4 * rayon::current_num_threads()) {
            for mut drawn in batch.par_iter().copied().map(read).collect::<Result<Vec<_>>>()? {
                for (row, calls) in std::mem::take(&mut drawn.rows) {
                    lanes.rows.entry(row).or_default().merge(calls);
                }
                all.extend((!drawn.kinds.is_empty()).then_some(drawn));
            }
        }
        all.sort_by_key(|it| shown.iter().position(|&place| place == it.process));
        let empty = |(focus, span)| Stretch { span, focus, grain: 0, tracks: Vec::new() };
        lanes.stretches = parts.iter().cloned().map(empty).collect();
        all.into_iter().for_each(|drawn| lanes.add(drawn));
        let with_events = index.profile.processes.iter().filter(|it| it.span.is_some());
        lanes.omitted_processes = with_events.count() - shown.len();
        Ok(lanes)
    }

    fn add(&mut self, Drawn { process, kinds, mut canvas, .. }: Drawn) {
        self.omitted_calls += canvas.omitted;
        for (kind, own_lane) in kinds {
            let lane = self.lanes.len();
            self.lanes.push(Lane { process, kind });
            for (stretch, sketch) in self.stretches.iter_mut().zip(&mut canvas.sketches) {
                stretch.grain = stretch.grain.max(sketch.grain);
                let levels = sketch.tracks.get_mut(own_lane).map(std::mem::take);
                let levels = levels.into_iter().flatten().enumerate().filter(|it| !it.1.is_empty());
                stretch.tracks.extend(levels.map(|(level, slices)| Track { lane, level, slices }));
            }
        }
    }
}

fn draw(
    process: &Process,
    place: usize,
    index: &Index,
    canvas: Canvas,
    progress: &Meter,
) -> Result<Drawn> {
    let (profile, summary) = (index.profile, &index.profile.processes[place]);
    let Some(window) = summary.span.map(|span| in_run(span, profile)) else {
        return Ok(Drawn { process: place, kinds: Vec::new(), canvas, rows: Vec::new() });
    };
    let shift = process.system_offset() - profile.origin;
    let mut walk = Walk::new(index, canvas, shift, window.clone());
    let field = profile.query.by.as_ref();
    let mut values = field.map(|field| Values::find(process, field, progress)).transpose()?;
    let details = process.read(progress, |step| match values.as_mut().zip(field) {
        Some((values, field)) => values.rename(step, field, |step| walk.step(step)),
        None => walk.step(step),
    })?;
    // An open range lasted as long as the process did, unless its end was lost.
    walk.finish(if summary.has_whole_timeline { window.end.max(walk.now) } else { walk.now });

    let mut rows = BTreeMap::from_iter(walk.rows.calls.into_iter().map(|(row, it)| (row, it.1)));
    for single in rows.values_mut().flat_map(|calls| &mut calls.slowest) {
        let thread = &details.threads[single.thread];
        (single.process, single.tid) = (place, thread.tid);
        single.thread_name.clone_from(&thread.name.text);
    }
    let (kinds, rows) = (walk.canvas.kinds(&details), rows.into_iter().collect());
    Ok(Drawn { process: place, kinds, canvas: walk.canvas, rows })
}

/// The system times between which the timeline has the process's part of the query.
fn kept_span(process: &ProcessSummary) -> Option<(i128, i128)> {
    let ((first, last), time) = (process.span?, |since: u64| process.start + i128::from(since));
    let (first, last) = match process.timeline {
        Timeline::All => (first, last),
        Timeline::First { until_ns } => (first, last.min(time(until_ns))),
        Timeline::Last { from_ns } => (first.max(time(from_ns)), last),
        Timeline::None => return None,
    };
    (first <= last).then_some((first, last))
}

/// Two system times, counted from the start of the run.
fn in_run((first, last): (i128, i128), profile: &Profile) -> Range<u64> {
    let since = |time: i128| (time - profile.origin).clamp(0, i64::MAX.into()) as u64;
    since(first)..since(last.max(first))
}

/// A stretch with some room on each side.
fn around(start: u64, length: u64) -> Range<u64> {
    start.saturating_sub(length / 8)..start.saturating_add(length).saturating_add(length / 8)
}

/// A typical step and the slowest ones, of those in `whole`.
fn steps(profile: &Profile, whole: &Range<u64>) -> Parts {
    let mut steps = profile.step_times();
    steps.retain(|it| whole.contains(&it.start) && it.pace != Pace::WarmUp);
    let median = profile.steps().map_or(0, |steps| steps.median);
    let Some(&typical) = steps.iter().min_by_key(|it| it.time.abs_diff(median)) else {
        return Vec::new();
    };
    // A step that is about as long as the typical one shows nothing new.
    steps.retain(|it| it.time.saturating_sub(typical.time) > typical.time / 20);
    steps.sort_by_key(|it| Reverse(it.time));
    let part =
        |focus: fn(u64) -> Focus, it: &StepTime| (focus(it.number), around(it.start, it.time));
    let slow = steps.iter().take(SLOW_STEPS).map(|it| part(Focus::SlowStep, it));
    [part(Focus::TypicalStep, &typical)].into_iter().chain(slow).collect()
}

/// The processes that get lanes: the one whose steps stand for the run, the ranks that findings name, and
/// then the first ranks or the busiest processes.
fn shown(profile: &Profile) -> Vec<usize> {
    let named = Vec::from_iter(profile.findings().into_iter().filter_map(|finding| finding.rank));
    let (leader, all) = (profile.leader(), &profile.processes);
    let mut places = Vec::from_iter((0..all.len()).filter(|&place| all[place].span.is_some()));
    places.sort_by_key(|&place| {
        let rank = all[place].rank;
        let matters = Some(place) == leader || rank.is_some_and(|rank| named.contains(&rank));
        (!matters, rank.unwrap_or(u32::MAX), Reverse(all[place].events))
    });
    places.truncate(MOST_PROCESSES);
    places
}
