//! Finds out which rank waits for which, and why.
//!
//! Each rank's timeline is boiled down to a [`journal`] of what it ran and whom it met, on any core. The
//! journals lie in one temporary [`spool`]. [`replay`] then goes through all of them in the order of time,
//! and [`history`] follows each wait back to its cause. Without MPI's fields, [`meetings`] infers where the
//! ranks wait. Memory follows the ranks and the messages in flight, and not the length of the run.

mod diagnosis;
mod history;
mod journal;
mod meetings;
mod names;
mod outcome;
mod rank;
mod replay;
mod spool;

use std::ops::Range;

use anyhow::Result;
use rangemark_format::keys;
use rayon::prelude::*;

use self::journal::{Journal, Plan};
use self::names::Names;
use self::rank::Rank;
use self::spool::Spool;
use crate::clocks::Clocks;
use crate::model::{Obstacle, Profile, Timeline, Waits};
use crate::observer::Task;
use crate::trace::Trace;

/// The system times of hosts are taken to agree within this, where nothing tells better.
const SYSTEM_TIME_DOUBT_NS: u64 = 2_500_000;
/// Waits must be this many times as long as the clocks are uncertain.
const CLEAR: u64 = 4;

/// Adds to the `profile` of `trace` what its ranks wait for. `windows` has each process's stretch.
pub(crate) fn explain(trace: &Trace, profile: &mut Profile, windows: &[Range<u64>]) -> Result<()> {
    let all = trace.processes.iter().zip(&profile.processes).zip(windows);
    let ranks = all.filter_map(|((process, summary), asked)| {
        let steady = summary
            .steps
            .as_ref()
            .filter(|_| !profile.query.has_window())
            .map(|it| it.steady.clone());
        let judged = steady.unwrap_or_else(|| asked.clone());
        Some(Rank { number: summary.rank?, process, summary, asked: asked.clone(), judged })
    });
    let mut ranks = Vec::from_iter(ranks);
    if ranks.len() < 2 || !profile.is_one_run() {
        return Ok(());
    }
    ranks.sort_by_key(|rank| rank.number);
    let (waits, times) = follow(trace, profile, &ranks)?;
    for process in &mut profile.processes {
        let own = process.rank.and_then(|rank| times.get(rank as usize));
        process.time.waiting =
            own.filter(|_| process.is_mpi_rank()).map(|&time| time.min(process.time.in_messages()));
    }
    profile.waits = Some(waits);
    Ok(())
}

/// Also gives each rank's time in waiting, if that is known.
fn follow(trace: &Trace, profile: &Profile, ranks: &[Rank]) -> Result<(Waits, Vec<u64>)> {
    // Messages are matched by counting them, which works only from the start of the run.
    let has_start =
        |rank: &Rank| !rank.summary.was_on_standby && rank.process.header().excerpt.is_none();
    let is_matched =
        ranks.iter().all(|it| has_start(it) && it.summary.metadata.contains_key(keys::MPI_MATCHED));
    let (clocks, names, spool) = (Clocks::line_up(trace)?, Names::default(), Spool::default());
    let obstacle = obstacle(profile, ranks);
    let inferred = (!is_matched && obstacle.is_none())
        .then(|| meetings::find(trace, ranks, &clocks))
        .transpose()?;
    let (progress, spool_if_needed) =
        (trace.meter(Task::Matching), obstacle.is_none().then_some(&spool));
    let plan = Plan {
        query: &profile.query,
        meetings: inferred.as_ref(),
        size: ranks.len() as u32,
        names: &names,
        spool: spool_if_needed,
    };
    let journals = ranks
        .par_iter()
        .map(|rank| Journal::write(rank, clocks.shift(rank.process), &plan, &progress));
    let mut journals = journals.collect::<Result<Vec<_>>>()?;
    drop(progress);
    let stands = journals.iter_mut().zip(ranks).filter(|(_, rank)| rank.summary.ending.is_in_job);
    let stands = stands.map(|(journal, _)| std::mem::take(&mut journal.stand)).collect();
    let without_cause = |obstacle, stands| {
        Ok((Waits { obstacle: Some(obstacle), stands, ..Waits::default() }, Vec::new()))
    };
    if let Some(obstacle) = obstacle {
        return without_cause(obstacle, stands);
    }

    let names = names.finish();
    let outcome = replay::run(&journals, &spool, &names, None)?;
    let doubt = |(rank, journal): (&Rank, &Journal)| {
        let by_barriers =
            clocks.shift(rank.process).doubt(journal.own_span.start, journal.own_span.end);
        // Ranks that are seen to leave ranges together have system times that agree.
        by_barriers
            .or(inferred.as_ref().filter(|found| !found.is_empty()).map(|_| SYSTEM_TIME_DOUBT_NS))
    };
    let doubt =
        ranks.iter().zip(&journals).map(doubt).try_fold(0, |most, doubt| Some(doubt?.max(most)));
    if doubt.is_none_or(|doubt| {
        doubt.saturating_mul(CLEAR) > outcome.typical_wait() && outcome.waits_much()
    }) {
        return without_cause(Obstacle::Clocks, stands);
    }
    if outcome.has_strays() {
        return without_cause(
            if clocks.hosts() > 1 { Obstacle::Clocks } else { Obstacle::Unmatched },
            stands,
        );
    }
    let what_if = |change| Ok(replay::run(&journals, &spool, &names, Some(change))?.gain);
    let waits = diagnosis::of(&outcome, &journals, &names, what_if)?;
    let times = if is_matched { outcome.waiting } else { Vec::new() };
    Ok((Waits { stands, is_matched, strips: outcome.strips, ..waits }, times))
}

/// Why the timelines cannot tell a cause, if that is plain from the start.
fn obstacle(profile: &Profile, ranks: &[Rank]) -> Option<Obstacle> {
    let is_whole_job = !profile.lacks_traces
        && profile.missing == 0
        && profile.missing_ranks().is_none()
        && (0..)
            .zip(ranks)
            .all(|(place, rank)| rank.number == place && !rank.summary.ending.was_running);
    let has_calls = |Rank { process, summary, asked, .. }: &Rank| {
        let has_start = matches!(summary.timeline, Timeline::First { .. })
            && summary.timeline.covers(process, asked);
        summary.has_whole_timeline || has_start
    };
    match ranks.iter().all(|rank| rank.summary.has_whole_totals && !rank.summary.has_breaks()) {
        false => Some(Obstacle::NotWhole),
        _ if !is_whole_job => Some(Obstacle::NotWhole),
        _ => (!ranks.iter().all(has_calls)).then_some(Obstacle::ShortTimeline),
    }
}
