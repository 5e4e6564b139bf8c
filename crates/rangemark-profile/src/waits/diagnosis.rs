//! Picks the main cause of waiting, tells its pattern, and works out what removing it would gain.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use super::history::Caused;
use super::journal::Journal;
use super::names::Activity;
use super::outcome::Outcome;
use super::replay::Change;
use crate::model::{Diagnosis, Pattern, WaitCause, Waits, is_file_call};
use crate::statistics::median;

/// The waiting that a group of activities has caused, and the time and the index of the largest of them.
type Summed = (Caused, (u64, u32));

const MOST_CAUSES: usize = 100;
/// One stretch is a stall if it has caused this share of its activity's waiting.
const STALL: f64 = 0.6;
/// The late ranks are the fewest that have caused this share of it.
const MOST_OF_IT: f64 = 0.8;
/// They are always late if they spend this many times as long in the activity as the others do.
const LONGER: f64 = 1.1;
/// Work is in series if less than this share of the waiting is due to stretches of unusual length.
const UNUSUAL: f64 = 0.25;

/// A range or an MPI call by its number, or all time outside ranges.
type Group = Option<u32>;

/// What the ranks of a job wait for. `what_if` gives the gain from a change.
pub(super) fn of(
    outcome: &Outcome,
    journals: &[Journal],
    names: &[Activity],
    what_if: impl FnOnce(Change) -> Result<u64>,
) -> Result<Waits> {
    let group = |activity: u32| {
        (!matches!(names[activity as usize], Activity::Outside(..))).then_some(activity)
    };
    let name = |activity: u32| match &names[activity as usize] {
        Activity::Range(name) | Activity::Call(name) => Some(name.clone()),
        Activity::Outside(..) => None,
    };
    // By group and rank: the sum, and the activity that has most of it.
    let mut sums = BTreeMap::<(Group, u32), (Caused, (u64, u32))>::new();
    for (&(rank, activity), caused) in &outcome.blame.caused {
        let (sum, largest) =
            sums.entry((group(activity), rank)).or_insert((Caused::default(), (0, activity)));
        let worst = if caused.worst.0 > sum.worst.0 { caused.worst } else { sum.worst };
        *sum =
            Caused { time: sum.time + caused.time, by_long: sum.by_long + caused.by_long, worst };
        *largest = (caused.time as u64, activity).max(*largest);
    }
    let cause = |(&(group, rank), &(sum, (_, activity))): (&(Group, u32), &Summed)| {
        let [after, before] = match names[activity as usize] {
            Activity::Outside(after, before) => [after, before].map(|call| name(call?)),
            _ => [None, None],
        };
        WaitCause {
            rank,
            name: group.and_then(name),
            after,
            before,
            caused: sum.time.round() as u64,
        }
    };
    let mut causes = Vec::from_iter(sums.iter().map(cause).filter(|cause| cause.caused > 0));
    causes.sort_by(|one, other| {
        (other.caused, one.rank, &one.name).cmp(&(one.caused, other.rank, &other.name))
    });
    causes.truncate(MOST_CAUSES);

    let size = journals.len() as u64;
    let calls = outcome.calls.iter().filter_map(|(&call, &time)| Some((name(call)?, time / size)));
    let mut calls = Vec::from_iter(calls);
    calls.sort_by(|one, other| (other.1, &one.0).cmp(&(one.1, &other.0)));
    let (time, waiting) = (outcome.time / size, outcome.judged_waiting / size);
    let waits = Waits { causes, time, waiting, calls, ..Waits::default() };

    // Ranks that leave a transfer at different times wait for each other, but it is the transfer that costs.
    let is_work = |group: Group| {
        group.is_none_or(|it| !matches!(&names[it as usize], Activity::Call(name) if name.starts_with("MPI_") && !is_file_call(name)))
    };
    let mut by_group = BTreeMap::<Group, f64>::new();
    sums.iter().for_each(|((group, _), (sum, _))| *by_group.entry(*group).or_default() += sum.time);
    let main = by_group
        .into_iter()
        .filter(|&(group, _)| is_work(group))
        .max_by_key(|&(_, time)| time as u64);
    let Some((main, caused)) = main.filter(|_| outcome.waits_much()) else { return Ok(waits) };

    let mut culprits = Vec::from_iter(sums.iter().filter(|((group, _), _)| *group == main));
    culprits.sort_by_key(|(_, (sum, _))| Reverse(sum.time as u64));
    let total = |rank: u32| {
        let own =
            journals[rank as usize].totals.iter().filter(|(activity, _)| group(**activity) == main);
        own.map(|(_, (time, _))| *time as f64).sum::<f64>()
    };
    let mut so_far = 0.0;
    let is_needed = |(_, (sum, _)): &&(_, &(Caused, _))| {
        so_far += sum.time;
        so_far - sum.time < MOST_OF_IT * caused
    };
    let late = Vec::from_iter(culprits.iter().take_while(is_needed).map(|((_, rank), _)| *rank));
    let usual = median((0..size as u32).filter(|rank| !late.contains(rank)).map(total));
    let stall = culprits
        .iter()
        .max_by_key(|(_, (sum, _))| sum.worst.0 as u64)
        .copied()
        .unwrap_or(culprits[0]);
    let (&(_, stalled), &(Caused { worst, .. }, (_, activity))) = stall;
    let stretches = journals[stalled as usize].totals.get(&activity).map_or(0, |total| total.1);
    let by_long = culprits.iter().map(|(_, (sum, _))| sum.by_long).sum::<f64>();

    let (pattern, gain, first) = if worst.0 >= STALL * caused && stretches > 2 {
        let usual = ((total(stalled) - worst.1 as f64).max(0.0) / (stretches - 1) as f64) as u64;
        let start = worst.2.saturating_sub(worst.1).saturating_sub(outcome.span.start);
        (Pattern::Stall { start, length: worst.1 }, worst.1.saturating_sub(usual), stall)
    } else if let Some(usual) =
        usual.filter(|&usual| 2 * late.len() as u64 <= size && total(late[0]) > LONGER * usual)
    {
        let longer =
            culprits.iter().map(|((_, rank), _)| *rank).filter(|&rank| total(rank) > usual);
        let of_rank = |rank: u32| {
            let (activities, cut) =
                (journals[rank as usize].totals.keys(), 1.0 - usual / total(rank));
            activities
                .filter(|&&it| group(it) == main)
                .map(move |&activity| ((rank, activity), cut))
        };
        let gain = what_if(longer.flat_map(of_rank).collect())?;
        let (own, others) = (total(late[0]) as u64, usual as u64);
        (Pattern::Always { ranks: late.iter().copied().collect(), own, others }, gain, culprits[0])
    } else if by_long < UNUSUAL * caused {
        (Pattern::Series, caused as u64 / size, culprits[0])
    } else {
        (Pattern::InTurn, caused as u64 / (size - 1), culprits[0])
    };
    let diagnosis = Diagnosis {
        cause: cause(first),
        caused: caused as u64 / size,
        pattern,
        gain: gain.min(time),
    };
    Ok(Waits { diagnosis: Some(diagnosis), ..waits })
}
