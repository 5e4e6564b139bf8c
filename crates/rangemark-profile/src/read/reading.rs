//! Reads the processes of a trace on every core, and adds their profiles together.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::fields::Values;
use super::sums::Sums;
use super::tally::Tally;
use super::workers::Causes;
use super::{ends, helpers, messages, slowest, totals};
use crate::model::{Fold, ProcessSummary, Profile, Query, Steps, Timeline};
use crate::observer::{Meter, Task};
use crate::small::lock;
use crate::trace::proto::{Excerpt, Keep};
use crate::trace::{Process, Skipped, Trace};

/// A batch of processes is added up before the next is read, which bounds the memory.
const PROCESSES_A_CORE: usize = 8;

/// A timeline gets one batch of events read beforehand for each so many bytes, which is about 3% of it.
const BYTES_A_PREVIEWED_BATCH: u64 = 8 << 20;

/// What the first reading has inferred of each process, by its key.
type Inferred = Mutex<FxHashMap<(u64, Excerpt), Arc<Causes>>>;

/// What the readings of one trace have in common.
pub(super) struct Reading {
    inferred: Inferred,
    /// Whether the first reading has inferred something else than it went by.
    is_misled: AtomicBool,
    /// The system time from which the run's times count.
    pub(super) origin: i128,
    /// Whether this is the first, which takes the whole run whatever steps the query asks for.
    is_whole: bool,
    /// Whether only the ranges in the window matter, and nothing that comes after it.
    stops_early: bool,
}

impl Reading {
    pub(super) fn new(trace: &mut Trace) -> Self {
        trace.processes.iter_mut().for_each(|process| process.steps = None);
        Self {
            inferred: Inferred::default(),
            is_misled: AtomicBool::new(false),
            origin: trace.start(),
            is_whole: true,
            stops_early: false,
        }
    }

    /// Ends the first reading, which has found the run's first event at `origin`.
    pub(super) fn go_on_from(&mut self, origin: i128) {
        (self.origin, self.is_whole) = (origin, false);
    }

    /// Reads as often as it takes for what one reading finds out to be in the figures.
    pub(super) fn settled(&self, trace: &mut Trace, query: &Query) -> Result<Profile> {
        let mut profile = self.once(trace, query, Profile::default)?;
        if self.is_whole {
            if helpers::mark(trace, &profile) | self.is_misled.load(Relaxed) {
                profile = self.once(trace, query, profile.molds(false))?;
            }
            if ends::settle(trace, &profile) {
                profile = self.once(trace, query, profile.molds(false))?;
            }
        }
        if profile.needs_recount {
            let molds = std::mem::take(&mut profile).molds(true);
            profile = self.once(trace, &Query { fold: Fold::Never, ..query.clone() }, molds)?;
        }
        for (summary, process) in profile.processes.iter_mut().zip(&trace.processes) {
            summary.ending.was_killed = process.was_killed();
        }
        Ok(Profile { query: query.clone(), origin: self.origin, ..profile })
    }

    /// The part that `query` asks for, of a run whose steps `known` has.
    pub(super) fn part(
        &self,
        trace: &mut Trace,
        known: &Profile,
        query: &Query,
    ) -> Result<Profile> {
        self.in_steps(trace, known, query, |steps| {
            let all = steps.start..steps.steady.end;
            let numbered = if query.steps.is_some() { steps.numbered.clone()? } else { all };
            Some(
                numbered.start.max(if query.steady { steps.steady.start } else { 0 })..numbered.end,
            )
        })
    }

    /// Reads the `times` of each process's steps. One that has none gets those of the others.
    fn in_steps(
        &self,
        trace: &mut Trace,
        known: &Profile,
        query: &Query,
        times: impl Fn(&Steps) -> Option<Range<u64>>,
    ) -> Result<Profile> {
        let mut hull = None::<(i128, i128)>;
        for (process, summary) in trace.processes.iter_mut().zip(&known.processes) {
            process.steps = summary.steps.as_ref().and_then(&times);
            if let Some(own) = &process.steps {
                let [start, end] =
                    [own.start, own.end].map(|it| i128::from(it) + process.system_offset());
                hull = Some(
                    hull.map_or((start, end), |(first, last)| (first.min(start), last.max(end))),
                );
            }
        }
        for process in trace.processes.iter_mut().filter(|process| process.steps.is_none()) {
            process.steps = hull.map(|(start, end)| process.own_time(start)..process.own_time(end));
        }
        let mut part = self.settled(trace, query)?;
        part.processes
            .iter_mut()
            .zip(&known.processes)
            .for_each(|(it, known)| it.steps.clone_from(&known.steps));
        Ok(part)
    }

    /// Reads the steady steps and the slowest of them, as far as findings need those.
    pub(super) fn explain(&mut self, trace: &mut Trace, profile: &mut Profile) -> Result<()> {
        let has_timeline = profile.processes.iter().all(|process| process.has_whole_timeline);
        let Some(steps) =
            profile.steps().filter(|_| has_timeline && profile.steps_held().is_some())
        else {
            return Ok(());
        };
        let Query { under, by, step, .. } = profile.query.clone();
        let query = Query { steady: true, under, by, step, ..Query::default() };
        let has_warm_up = steps.steady.start - steps.start > (steps.steady.end - steps.start) / 100;
        // Ranks wait for each other as they start, which must not count against their steps.
        let is_all_steady = |process: &ProcessSummary| {
            process.steps.as_ref().zip(process.span).is_some_and(|(steps, (first, last))| {
                100 * i128::from(steps.steady.end - steps.steady.start) >= 99 * (last - first)
            })
        };
        let has_set_up =
            profile.processes.len() > 1 && !profile.processes.iter().all(is_all_steady);
        let differs = has_warm_up || has_set_up || profile.has_gpu_work();
        if differs && !profile.query.has_steps() {
            profile.steady = Some(self.part(trace, profile, &query)?.into());
        }
        if let Some(&slowest) = profile.slow_steps().first() {
            let leader = profile.steps().map(std::ptr::from_ref);
            let times = |steps: &Steps| {
                (leader == Some(steps))
                    .then(|| slowest.start..slowest.start.saturating_add(slowest.time))
            };
            self.stops_early = true;
            profile.slowest_step = Some(self.in_steps(trace, profile, &query, times)?.into());
        }
        Ok(())
    }

    fn once(
        &self,
        trace: &mut Trace,
        query: &Query,
        empty: impl Fn() -> Profile + Sync,
    ) -> Result<Profile> {
        let progress = trace.meter(Task::Reading);
        let (mut profile, mut skipped) = (empty(), Skipped::default());
        let read = |process: &Process| self.process(process, &empty, query, &progress);
        for batch in trace.processes.chunks_mut(PROCESSES_A_CORE * rayon::current_num_threads()) {
            let batch = batch.par_iter_mut().with_max_len(1);
            let parts: Vec<_> = batch.map(|process| process.read_what_is_good(read)).collect();
            for part in parts {
                let (part, bad) = part?;
                skipped.append(bad);
                part.into_iter().for_each(|part| profile.add(part, query));
            }
        }
        drop(progress);
        trace.go_on_without(skipped)?;
        profile.tidy(query.fold, &mut []);
        messages::keep_busiest(&mut profile.pairs);
        slowest::keep(&mut profile.slowest, query.slowest);
        let headers = || trace.processes.iter().flat_map(Process::headers);
        let is_damaged = headers().any(|header| header.is_damaged);
        let missing = headers().fold(0, |flags, header| flags | header.missing as u8);
        let (cut_off, lacks_traces) = (trace.cut_off, trace.lacks_traces);
        Ok(Profile { cut_off, lacks_traces, is_damaged, missing, ..profile })
    }

    /// Fills an `empty` profile from one process.
    fn process(
        &self,
        process: &Process,
        empty: impl Fn() -> Profile,
        query: &Query,
        progress: &Meter,
    ) -> Result<Profile> {
        let window = query.window(process, self.origin);
        let has_totals = process.keep() != Keep::Timeline
            && (self.is_whole && query.sums.is_empty() || !query.needs_timeline());
        let mut needs_totals = !process.has_whole_timeline() && has_totals;

        let known = lock(&self.inferred).get(&process.header().key()).cloned();
        let infers = known.is_none() && self.is_whole;
        let known = match known {
            None if infers && !needs_totals => preview(process, empty(), query)?.into(),
            known => known.unwrap_or_default(),
        };
        // The timeline is read in any case, for the names, the slowest ranges and the pairs of ranks.
        let mut tally = Tally::new(Sums::new(empty(), query, process), window.clone(), &known);
        let mut by = query.by.as_ref().map(|it| Values::find(process, it, progress)).transpose()?;
        let goes_on = |time| !self.stops_early || time <= window.end;
        let mut details = match by.as_mut().zip(query.by.as_ref()) {
            Some((values, field)) => process.read_while(goes_on, progress, |step| {
                values.rename(step, field, |step| tally.step_aside(step));
            }),
            None => process.read_while(
                goes_on,
                progress,
                #[inline(always)]
                |step| tally.step(step),
            ),
        }?;
        let (mut sums, causes) = tally.finish(process, &details);
        let nodes = if needs_totals { process.totals()? } else { Vec::new() };
        // Damage may have taken more of the totals than of the timeline.
        needs_totals &= !process.lacks_bytes() || totals::events(&nodes) > sums.events();
        if needs_totals {
            let Profile { slowest, pairs, .. } = sums.profile;
            sums = Sums::new(Profile { slowest, pairs, ..empty() }, query, process);
            sums.uncounted_events = process.uncounted_events();
            sums.has_whole_totals = sums.uncounted_events == 0 && !process.lacks_bytes();
            totals::add_totals(&mut sums, process, &nodes, &mut details, &causes);
        } else if Timeline::of(process, &details).covers(process, &window) {
            (sums.has_whole_totals, sums.uncounted_events) = (!process.lacks_bytes(), 0);
        }
        if infers && !needs_totals {
            self.is_misled.fetch_or(!causes.act_like(&known), Relaxed);
            lock(&self.inferred).insert(process.header().key(), causes.into());
        }
        Ok(sums.finish(process, details, self.origin))
    }
}

/// What can be inferred from the start of a large timeline. The rest usually bears that out, and one
/// reading is then enough.
fn preview(process: &Process, empty: Profile, query: &Query) -> Result<Causes> {
    let (mut batches, none) = (1..process.size() / BYTES_A_PREVIEWED_BATCH, Causes::default());
    if batches.is_empty() {
        return Ok(none);
    }
    let mut tally = Tally::new(Sums::new(empty, query, process), 0..u64::MAX, &none);
    process.read_while(
        |_| batches.next().is_some(),
        &Meter::silent(),
        |step| tally.step_aside(step),
    )?;
    Ok(tally.into_causes())
}

impl Profile {
    /// Adds the profile of one more process.
    fn add(&mut self, mut part: Self, query: &Query) {
        let place = self.processes.len();
        let threads = part.groups.iter_mut().filter_map(|group| group.thread.as_mut());
        threads.for_each(|thread| thread.process = place);
        part.slowest.iter_mut().for_each(|single| single.process = place);

        self.labels.folds.extend(&part.labels.folds);
        let fates = part.fates([].into_iter());
        let rows: FxHashSet<_> =
            self.take_rows(&mut part, &fates).nodes.into_iter().flatten().collect();
        for span in part.processes.iter().filter_map(|process| process.span) {
            rows.iter().for_each(|&row| self.tree[row].times.wall.add_process(span));
        }
        self.processes.append(&mut part.processes);
        self.has_lost_names |= part.has_lost_names;
        self.needs_recount |= part.needs_recount;
        if self.is_crowded() {
            self.tidy(query.fold, &mut []);
        }
        self.pair_count += part.pairs.len();
        self.pairs.append(&mut part.pairs);
        if self.pairs.len() > 2 * messages::MOST_PAIRS {
            messages::keep_busiest(&mut self.pairs);
        }
        self.slowest.append(&mut part.slowest);
        if self.slowest.len() / 2 > query.slowest {
            slowest::keep(&mut self.slowest, query.slowest);
        }
    }
}
