//! Reads the processes of a trace on every core, and adds their profiles together.

use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::sums::Sums;
use super::tally::Tally;
use super::workers::Causes;
use super::{ends, helpers, messages, slowest, totals};
use crate::model::{Fold, Profile, Query, Timeline};
use crate::observer::{Meter, Task};
use crate::text::duration;
use crate::trace::proto::{Excerpt, Keep};
use crate::trace::{Process, Skipped, Trace};

/// A batch of processes is added up before the next is read, which bounds the memory.
const PROCESSES_A_CORE: usize = 8;

/// What the first reading has inferred of each process, by its key.
type Inferred = Mutex<FxHashMap<(u64, Excerpt), Arc<Causes>>>;

impl Profile {
    /// Sums up the part of `trace` that `query` asks for, on every core.
    ///
    /// The trace learns which of its files are damaged and when its processes ended, so that what
    /// it [writes](Trace::write) afterwards gives the same figures. It is an error if the query
    /// selects nothing.
    pub fn read(trace: &mut Trace, query: &Query) -> Result<Self> {
        let is_in_order = query.to.is_none_or(|to| query.from.unwrap_or_default() < to);
        ensure!(is_in_order, "the stretch of the run must end later than it begins");
        let inferred = Inferred::default();
        let mut profile = Self::read_once(trace, query, &inferred, Self::default)?;
        let has_causes = !inferred.lock().expect("no holder panics").is_empty();
        if helpers::mark(trace, &profile) | has_causes {
            profile = Self::read_once(trace, query, &inferred, profile.molds(false))?;
        }
        if ends::settle(trace, &profile) {
            profile = Self::read_once(trace, query, &inferred, profile.molds(false))?;
        }
        if profile.needs_recount {
            let settled = Query { fold: Fold::Never, ..query.clone() };
            let molds = std::mem::take(&mut profile).molds(true);
            profile = Self::read_once(trace, &settled, &inferred, molds)?;
        }
        for (summary, process) in profile.processes.iter_mut().zip(&trace.processes) {
            summary.ending.was_killed = process.was_killed();
        }
        profile.query = query.clone();
        profile.check_selection(trace.start())?;
        Ok(profile)
    }

    /// A selection that leaves nothing is a mistake, and an empty table would not say which.
    fn check_selection(&self, start: i128) -> Result<()> {
        let last = self.processes.iter().filter_map(|process| process.ending.last_event).max();
        let length = last.map_or(0, |last| (last - start).try_into().unwrap_or(0));
        let is_empty = self.processes.iter().all(|process| process.span.is_none());
        if let Some(note) = self.short_timeline().filter(|_| self.query.has_window() && is_empty) {
            bail!("the timeline has nothing in that stretch. {note}");
        }
        ensure!(
            !(self.query.has_window() && is_empty),
            "nothing was recorded in that stretch; the last event is at {}",
            duration(length)
        );
        if let Some(name) = &self.query.under {
            let there = if self.query.has_window() { " in that stretch" } else { "" };
            let hint = "give the whole name, with # for any number";
            ensure!(self.tree.paths() > 0, "no range{there} is called \"{name}\"; {hint}");
        }
        Ok(())
    }

    fn read_once(
        trace: &mut Trace,
        query: &Query,
        inferred: &Inferred,
        empty: impl Fn() -> Self + Sync,
    ) -> Result<Self> {
        let (start, progress) = (trace.start(), trace.meter(Task::Reading));
        let (mut profile, mut skipped) = (empty(), Skipped::default());
        let read =
            |process: &Process| read_process(process, &empty, (query, inferred), start, &progress);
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
        Ok(Self { cut_off, lacks_traces, is_damaged, missing, ..profile })
    }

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

/// Fills an `empty` profile from one process of a run that began at the system time `start`.
fn read_process(
    process: &Process,
    empty: impl Fn() -> Profile,
    (query, inferred): (&Query, &Inferred),
    start: i128,
    progress: &Meter,
) -> Result<Profile> {
    let window = query.window(process, start);
    let mut needs_totals =
        !process.has_whole_timeline() && process.keep() != Keep::Timeline && !query.has_window();
    // The timeline is read in any case, for the names, the slowest ranges and the pairs of ranks.
    let lock = || inferred.lock().expect("no holder panics");
    let known = lock().get(&process.header().key()).cloned().unwrap_or_default();
    let mut tally = Tally::new(Sums::new(empty(), query, process), window.clone(), &known);
    let mut details = process.read(progress, |step| tally.step(step))?;
    let (mut sums, causes) = tally.finish(process, &details, start);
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
    if causes.are_any() && !needs_totals {
        lock().entry(process.header().key()).or_insert_with(|| causes.into());
    }
    Ok(sums.finish(process, details))
}
