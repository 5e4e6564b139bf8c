//! Who waited for whom, in a job that never ended.

use std::collections::BTreeMap;

use super::findings::{Finding, FindingKind};
use super::ranks::ranks;
use crate::model::{Profile, RankSet, Stand};
use crate::text::{duration, quoted_name};

/// A rank that had been in its call for less than one part in this many of the run was only passing through.
const STUCK_PARTS: u64 = 10;
const STUCK_NS: u64 = 1_000_000_000;
const MOST_GROUPS: usize = 4;

impl Profile {
    pub(super) fn hang(&self) -> Option<Finding> {
        let left_in = self.rank_times().filter(|(_, process)| process.ending.is_in_job);
        let left_in = Some(RankSet::from_iter(left_in.map(|(rank, _)| rank)))
            .filter(|set| set.count() > 0)?;
        let stands = self.waits.as_ref().map_or(&[][..], |waits| &waits.stands);
        let longest =
            stands.iter().filter(|it| it.call.is_some()).map(|it| it.length).max().unwrap_or(0);
        if longest < STUCK_NS.min(self.wall_time() / STUCK_PARTS).max(1) {
            let text = format!("The job did not end: {} never left MPI.", ranks(&left_in));
            return Some(Finding::new(FindingKind::Unfinished, 0, text));
        }
        // Those that wait for nobody come first, and then those that wait for single ranks.
        let mut groups = BTreeMap::<_, Vec<u32>>::new();
        let mut absent = BTreeMap::new();
        for stand in stands {
            let absent = absent
                .entry((&stand.call, stand.comm))
                .or_insert_with(|| self.absent(stand, stands));
            let order = (stand.call.is_some(), stand.comm.is_some());
            groups.entry((order, doing(stand, absent))).or_default().push(stand.rank);
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|((order, _), who)| (*order, who[0]));
        let clause = |((_, doing), who): &((_, String), Vec<u32>)| {
            format!("{} {doing}", ranks(&who.iter().copied().collect()))
        };
        let mut clauses = Vec::from_iter(groups.iter().take(MOST_GROUPS).map(clause));
        let rest = RankSet::from_iter(
            groups.iter().skip(MOST_GROUPS).flat_map(|(_, who)| who.iter().copied()),
        );
        clauses.extend((rest.count() > 0).then(|| format!("and {} in other calls", ranks(&rest))));
        let outside = stands.iter().find(|stand| stand.call.is_none());
        let advice = match outside {
            Some(stand) => format!("Look at what rank {} does.", stand.rank),
            None if stands.len() < self.rank_times().count() => {
                "Look at why the other ranks have ended.".to_owned()
            }
            None => "All wait, so this is a deadlock.".to_owned(),
        };
        let text = format!(
            "The job hung for {}, with {}. {advice}",
            duration(longest),
            clauses.join("; ")
        );
        let finding = Finding::new(FindingKind::Hang, self.wall_time(), text);
        Some(
            finding
                .about(outside.and_then(|it| it.range.as_ref()).as_slice())
                .on_rank(outside.map(|it| it.rank)),
        )
    }

    /// The ranks that have not come to the collective of `stand`, if it is one of all ranks.
    fn absent(&self, stand: &Stand, all: &[Stand]) -> RankSet {
        let has_come = |rank: u32| {
            let place = all.binary_search_by_key(&rank, |it| it.rank);
            place
                .is_ok_and(|place| (&all[place].call, all[place].comm) == (&stand.call, stand.comm))
        };
        self.rank_times()
            .map(|(rank, _)| rank)
            .filter(|&rank| stand.comm == Some(0) && !has_come(rank))
            .collect()
    }
}

fn doing(stand: &Stand, absent: &RankSet) -> String {
    let Some(call) = &stand.call else {
        return stand.range.as_ref().map_or_else(
            || "outside MPI".to_owned(),
            |it| format!("outside MPI, in {}", quoted_name(it)),
        );
    };
    let whom = [&stand.peers, absent].into_iter().find(|set| set.count() > 0);
    let whom = whom.map(|set| format!(" for {}", ranks(set))).unwrap_or_default();
    let tag = stand.tag.map(|tag| format!(" (tag {tag})")).unwrap_or_default();
    format!("waiting in {call}{whom}{tag}")
}
