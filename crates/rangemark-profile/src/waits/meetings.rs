//! Infers in which ranges the ranks of a job wait for each other, where no call says so.
//!
//! Ranks come to such a range at different times, and leave it together.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rangemark_format::Role;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::rank::Rank;
use crate::clocks::Clocks;
use crate::observer::Task;
use crate::trace::{Event, Kind, Place, Step, Trace, family};

/// The ends of its calls must lie this many times closer together than their begins.
const CLOSER: u64 = 3;
/// It takes this many calls to rule chance out, unless the range is known to be a wait.
const REPEATS: u64 = 3;
const MOST_NAMES: usize = 1024;

/// What all ranks have of one family of names.
#[derive(Default)]
struct Evidence {
    /// The least and the most calls that a rank has, and how many ranks have any.
    counts: Option<(u64, u64, usize)>,
    is_wait: bool,
    /// For some numbers of calls: how many ranks have it, and the first and last of its begins and ends.
    calls: FxHashMap<u64, (usize, [(u64, u64); 2])>,
    /// The families that it has been inside.
    inside: FxHashSet<u64>,
}

/// The families of those ranges.
pub(super) fn find(trace: &Trace, ranks: &[Rank], clocks: &Clocks) -> Result<Vec<u64>> {
    let (progress, all) =
        (trace.meter(Task::Matching), Mutex::new(FxHashMap::<u64, Evidence>::default()));
    ranks.par_iter().try_for_each(|rank| {
        let (shift, mut counts) = (clocks.shift(rank.process), FxHashMap::<u64, u64>::default());
        // Each open range has its track, its family, its number, its start and whether it is a wait.
        let mut stacks = FxHashMap::<usize, Vec<(Place, u64, u64, u64, bool)>>::default();
        rank.process.read(&progress, |step| {
            let Step::Event(event) = step else { return };
            let stack = stacks.entry(event.thread).or_default();
            match event.kind {
                Kind::Begin(place @ (Place::Thread | Place::Stack(_))) => {
                    let key = key_of(event);
                    let has_room = counts.len() < MOST_NAMES || counts.contains_key(&key);
                    let number = if has_room {
                        *counts.entry(key).and_modify(|it| *it += 1).or_insert(1)
                    } else {
                        0
                    };
                    stack.push((
                        place,
                        key,
                        number,
                        event.time,
                        event.role == Some(Role::Communication),
                    ));
                }
                Kind::End(place) => {
                    let Some(at) = stack.iter().rposition(|open| open.0 == place) else { return };
                    let (_, key, number, start, is_wait) = stack.remove(at);
                    if is_sampled(number) && rank.judged.contains(&start) {
                        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
                        let (evidence, times) = (
                            all.entry(key).or_default(),
                            [start, event.time].map(|it| shift.apply(it)),
                        );
                        let (ranks, edges) =
                            evidence.calls.entry(number).or_insert((0, times.map(|it| (it, it))));
                        *ranks += 1;
                        edges
                            .iter_mut()
                            .zip(times)
                            .for_each(|(edge, time)| *edge = (edge.0.min(time), edge.1.max(time)));
                        evidence.is_wait = is_wait;
                        evidence
                            .inside
                            .extend(stack.iter().map(|open| open.1).filter(|&outer| outer != key));
                    }
                }
                _ => {}
            }
        })?;
        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
        for (key, count) in counts {
            let (least, most, ranks) =
                all.entry(key).or_default().counts.get_or_insert((count, count, 0));
            (*least, *most, *ranks) = (count.min(*least), count.max(*most), *ranks + 1);
        }
        anyhow::Ok(())
    })?;
    let mut all = all.into_inner().unwrap_or_else(PoisonError::into_inner);
    all.retain(|_, evidence| evidence.is_meeting(ranks.len()));
    // A range around a meeting ends together with it.
    let is_innermost = |key: &u64| all.values().all(|other| !other.inside.contains(key));
    Ok(all.keys().copied().filter(is_innermost).collect())
}

/// What the calls of one meeting share. A barrier of the whole job has a payload, and others have none.
pub(super) fn key_of(event: &Event) -> u64 {
    let has_payload = event.role == Some(Role::Communication) && event.payload().is_some();
    family(event.name().unwrap_or_default(), event.domain()) ^ u64::from(has_payload)
}

/// All ranks sample the same calls: the first 32, and then 16 of each twice as long stretch.
fn is_sampled(number: u64) -> bool {
    number != 0 && number >> number.trailing_zeros() < 32
}

impl Evidence {
    fn is_meeting(&self, size: usize) -> bool {
        let shared =
            || self.calls.values().filter(|(ranks, _)| *ranks == size).map(|(_, edges)| edges);
        let [begins, ends] = [0, 1]
            .map(|edge| shared().map(|it| it[edge].1 - it[edge].0).fold(0, u64::saturating_add));
        let overlaps = shared().filter(|[begins, ends]| begins.1 <= ends.0).count();
        self.counts.is_some_and(|(least, most, ranks)| least == most && ranks == size)
            && shared().count() as u64 >= if self.is_wait { 1 } else { REPEATS }
            && overlaps * 4 >= shared().count() * 3
            && ends < begins / CLOSER
    }
}
