//! Puts the hosts' clocks on one timeline.
//!
//! The processes of a host share its clock. Hosts are lined up by their system time, and then by
//! the collectives that act as barriers of the world: no rank leaves one before all have entered it.

use std::collections::BTreeMap;

use anyhow::Result;
use rangemark_format::{Role, keys};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::observer::{Task, Warning};
use crate::statistics::median;
use crate::trace::{Event, Kind, Place, Process, Step, Trace, Value};

/// Clocks drift apart, so each stretch of this length gets a correction of its own.
const STRETCH_NS: i128 = 1_000_000_000;
/// The barriers kept of a rank. Of more, every second is kept, then every fourth, and so on.
const MOST_BARRIERS: usize = 2048;

/// Clocks drift apart by up to one part in this many.
const DRIFT_PARTS: u64 = 50_000;
/// Ranks leave a barrier some messages apart, so hosts are lined up no closer than this.
const LEAST_DOUBT_NS: u64 = 10_000;

type HostKey = (String, String);

#[derive(Debug)]
pub(crate) struct Clocks {
    shifts: FxHashMap<HostKey, Shift>,
    /// What to add to a merged time to get the system time.
    system_offset: i128,
}

/// What to add to a host's times: pairs of a time and an amount, joined by straight lines.
#[derive(Debug)]
pub(crate) struct Shift(
    Vec<(i128, i128)>,
    /// How far the barriers scatter around that, if it goes by any.
    Option<u64>,
);

impl Shift {
    #[inline]
    pub(crate) fn apply(&self, time: u64) -> u64 {
        match self.0[..] {
            [(_, first), (_, last)] if first == last => clamp(i128::from(time) + first),
            _ => clamp(i128::from(time) + self.at(time.into())),
        }
    }

    /// How far off it may be over the times from `first` to `last`, if that is known.
    pub(crate) fn doubt(&self, first: u64, last: u64) -> Option<u64> {
        let beyond =
            (self.0.first()?.0 - i128::from(first)).max(i128::from(last) - self.0.last()?.0);
        Some(self.1?.saturating_add(clamp(beyond) / DRIFT_PARTS))
    }

    fn at(&self, time: i128) -> i128 {
        let next = self.0.partition_point(|&(knot, _)| knot <= time);
        let (from, amount) = self.0[next.saturating_sub(1)];
        match self.0.get(next) {
            Some(&(to, then)) if next > 0 => {
                amount + (then - amount).saturating_mul(time - from) / (to - from)
            }
            _ => amount,
        }
    }
}

fn clamp(time: i128) -> u64 {
    time.clamp(0, i64::MAX.into()) as u64
}

fn host_of(process: &Process) -> HostKey {
    (process.header().host.clone(), process.header().boot_id.clone())
}

impl Clocks {
    pub(crate) fn line_up(trace: &Trace) -> Result<Self> {
        let mut offsets = FxHashMap::default();
        for process in &trace.processes {
            offsets.entry(host_of(process)).or_insert(process.system_offset());
        }
        let mut barriers = if offsets.len() > 1 { barriers(trace)? } else { FxHashMap::default() };

        // The host with the most barriers keeps its clock.
        let hosts = trace.processes.iter().rev().map(host_of);
        let reference = hosts.max_by_key(|host| barriers.get(host).map_or(0, BTreeMap::len));
        let reference = reference.expect("a trace has a process");
        let reference_barriers = barriers.remove(&reference).unwrap_or_default();
        let system_offset = offsets[&reference];
        let shifts = offsets.into_iter().map(|(host, offset)| {
            let own = barriers.remove(&host).unwrap_or_default();
            let shift = match host == reference {
                true => Shift(vec![(0, 0), (i64::MAX.into(), 0)], Some(0)),
                false => refine(offset - system_offset, &own, &reference_barriers),
            };
            (host, shift)
        });
        let mut clocks = Self { shifts: shifts.collect(), system_offset };

        // A process may have started before the reference host did, and times cannot be negative.
        let starts = trace.processes.iter().flat_map(|process| {
            let starts = process.sources.iter().map(|source| i128::from(source.header.start_ns));
            starts.map(|start| start + clocks.shift(process).at(start))
        });
        let lift = -starts.min().unwrap_or(0).min(0);
        clocks.shifts.values_mut().flat_map(|shift| &mut shift.0).for_each(|knot| knot.1 += lift);
        clocks.system_offset -= lift;
        Ok(clocks)
    }

    pub(crate) fn hosts(&self) -> usize {
        self.shifts.len()
    }

    pub(crate) fn shift(&self, process: &Process) -> &Shift {
        &self.shifts[&host_of(process)]
    }

    pub(crate) fn system_time(&self, merged: u64) -> u64 {
        clamp(i128::from(merged) + self.system_offset)
    }
}

/// When the last of a host's ranks entered a barrier, and when the first left it.
#[derive(Clone, Copy, Debug)]
struct Barrier {
    entered: i128,
    left: i128,
}

/// A host's world barriers, by their number in the run.
type Barriers = BTreeMap<u64, Barrier>;

/// The shift that makes a host's barriers meet the reference host's.
fn refine(by_system_time: i128, own: &Barriers, reference: &Barriers) -> Shift {
    let pairs: Vec<_> =
        own.iter().filter_map(|(number, own)| Some((*own, *reference.get(number)?))).collect();
    let mut knots = Vec::<(i128, i128)>::new();
    let (mut rest, mut scatters) = (&pairs[..], Vec::new());
    while let Some((first, _)) = rest.first() {
        let near = rest.iter().take_while(|(own, _)| own.left - first.left < STRETCH_NS).count();
        let (stretch, later) = rest.split_at(near);
        rest = later;

        // Ranks leave at about the same time, give or take a message and the odd preemption.
        let mut gaps: Vec<_> = stretch.iter().map(|(own, other)| other.left - own.left).collect();
        gaps.sort_unstable();
        let mut amount = gaps[gaps.len() / 2];
        scatters.push((gaps[gaps.len() * 3 / 4] - gaps[gaps.len() / 4]) as f64 / 2.0);
        let least = stretch.iter().map(|(own, other)| other.entered - own.left).max();
        let most = stretch.iter().map(|(own, other)| other.left - own.entered).min();
        if let Some((least, most)) = least.zip(most).filter(|(least, most)| least <= most) {
            amount = amount.clamp(least, most);
        }
        // A knot close to the last would turn the error of either into a steep slope.
        let time = stretch[near / 2].0.left;
        if knots.last().is_none_or(|&(last, _)| time - last >= STRETCH_NS / 2) {
            knots.push((time, amount));
        }
    }
    if knots.is_empty() {
        knots.push((0, by_system_time));
    }
    Shift(knots, median(scatters).map(|scatter| LEAST_DOUBT_NS.max(scatter as u64)))
}

/// Reads the world barriers of each host.
fn barriers(trace: &Trace) -> Result<FxHashMap<HostKey, Barriers>> {
    let progress = trace.meter(Task::FindingBarriers);
    let mut hosts = FxHashMap::<_, Barriers>::default();
    let mut ranks = FxHashSet::default();
    for process in &trace.processes {
        let mut finder = Finder::default();
        let details = process.read(&progress, |step| {
            if let Step::Event(event) = step {
                finder.add(event);
            }
        })?;
        let Some(rank) = details.rank().filter(|_| !finder.found.is_empty()) else { continue };
        if !ranks.insert(rank) {
            drop(progress);
            trace.observer.warn(Warning::RepeatedRank(rank));
            return Ok(FxHashMap::default());
        }
        // Barriers are matched by their number, which only a count from the start gives.
        if process.is_overwritten() || process.header().excerpt.is_some() {
            continue;
        }
        let host = hosts.entry(host_of(process)).or_default();
        for (number, barrier) in finder.found {
            let known = host.entry(number).or_insert(barrier);
            known.entered = known.entered.max(barrier.entered);
            known.left = known.left.min(barrier.left);
        }
    }
    Ok(hosts)
}

/// Collects one rank's world barriers.
#[derive(Default)]
struct Finder {
    found: Vec<(u64, Barrier)>,
    seen: u64,
    /// One barrier in two to this power is kept.
    thinning: u32,
    /// The thread that is in a barrier, since when, and how many ranges are open inside it.
    inside: Option<(usize, u64, usize)>,
}

impl Finder {
    fn add(&mut self, event: &Event) {
        match (event.kind, &mut self.inside) {
            (_, Some((thread, ..))) if *thread != event.thread => {}
            (Kind::Begin(Place::Thread), None) if is_world_barrier(event) => {
                self.inside = Some((event.thread, event.time, 0));
            }
            (Kind::Begin(Place::Thread), Some((.., depth))) => *depth += 1,
            (Kind::End(Place::Thread), Some((_, entered, 0))) => {
                let barrier = Barrier { entered: (*entered).into(), left: event.time.into() };
                self.inside = None;
                self.keep(barrier);
            }
            (Kind::End(Place::Thread), Some((.., depth))) => *depth -= 1,
            _ => {}
        }
    }

    fn keep(&mut self, barrier: Barrier) {
        if self.seen.trailing_zeros() >= self.thinning {
            self.found.push((self.seen, barrier));
        }
        self.seen += 1;
        if self.found.len() > MOST_BARRIERS {
            self.thinning += 1;
            self.found.retain(|(number, _)| number.trailing_zeros() >= self.thinning);
        }
    }
}

/// Whether no rank can leave the call that begins with `event` before every rank has entered it.
fn is_world_barrier(event: &Event) -> bool {
    let bytes = || event.payload().and_then(Value::whole);
    event.role == Some(Role::Communication)
        && match event.name() {
            // The interposer gives a payload only to those on `MPI_COMM_WORLD`.
            Some("MPI_Barrier") => bytes() == Some(0),
            Some("MPI_Allreduce" | "MPI_Allgather" | "MPI_Alltoall") => {
                bytes() > Some(0)
                    && event.field(keys::COMM_SIZE).is_some()
                    && event.field(keys::COMM).is_none()
            }
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn barriers(times: impl Iterator<Item = i128>) -> Barriers {
        (0..).zip(times.map(|left| Barrier { entered: left - 20_000, left })).collect()
    }

    #[test]
    fn barriers_meet_over_an_hour_of_drift() {
        let times = || (1..36_000).map(|tenth| tenth * 100_000_000);
        // 5 s ahead and 20 ppm fast: 72 ms by the end.
        let skewed = |time: i128| time + 5_000_000_000 + time / 50_000;
        let shift = refine(0, &barriers(times().map(skewed)), &barriers(times()));
        for time in times() {
            assert!(shift.apply(skewed(time) as u64).abs_diff(time as u64) <= 20_000, "at {time}");
        }
    }

    #[test]
    fn a_rank_that_left_late_is_not_moved_before_the_others_entered() {
        let reference = [(0, 1000), (2000, 2010), (3000, 4000)];
        let own = [(990, 1500), (1900, 2012), (3990, 4500)];
        let numbered = |all: [(i128, i128); 3]| {
            (0..).zip(all.map(|(entered, left)| Barrier { entered, left })).collect()
        };
        assert_eq!(refine(77, &numbered(own), &numbered(reference)).at(0), -12);
    }
}
