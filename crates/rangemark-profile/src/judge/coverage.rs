//! Whether a program has too many annotations, or too few.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::findings::{Finding, FindingKind};
use super::gaps::Evidence;
use crate::model::{Noisy, Profile, is_of_service};
use crate::small::add;
use crate::text::{duration, percent, quoted_name};

/// The annotations' cost matters from one part in this many of the run.
const OVERHEAD_PARTS: u64 = 10;
const SHORTEST_OVERHEAD_NS: u64 = 1_000_000;
const SHORTEST_OUTSIDE_NS: u64 = 10_000_000;
const MOST_NAMED: usize = 3;

impl Profile {
    pub(super) fn overhead(&self) -> Option<Finding> {
        let process = self.processes.iter().max_by_key(|process| process.overhead.time())?;
        let (wall, time) = (process.time.wall, process.overhead.time().min(process.time.wall));
        if time < SHORTEST_OVERHEAD_NS.max(wall / OVERHEAD_PARTS) || self.query.under.is_some() {
            return None;
        }
        let mut noisy = Vec::from_iter(process.overhead.by_family.values());
        noisy.sort_by_key(|it| (Reverse(it.time), &it.name));
        let all = noisy.iter().map(|it| it.time).fold(0, u64::saturating_add);
        let named = noisy.iter().take(MOST_NAMED).filter(|it| it.time >= noisy[0].time / 10);
        let names = Vec::from_iter(named.map(|it| quoted_name(&it.name))).join(", ");
        let text = format!(
            "Recording takes about {} of the run, or {}, and most goes to {names}. {}",
            percent(time, wall),
            duration(time),
            filter_for(&noisy, all),
        );
        Some(Finding::new(FindingKind::Overhead, time, text).about(&[&noisy.first()?.name]))
    }

    /// Whether the program seems to wait for requests, so that idle time is nothing to mend.
    pub(super) fn is_service(&self) -> bool {
        let is_request = |node| {
            let row = &self.tree[node];
            let is_outer = self.tree.ancestors(node).count() <= 2;
            row.times.polls.is_some()
                || (is_outer && row.times.count > 1 && is_of_service(self.labels.name(row.label)))
        };
        self.steps().is_none() && self.tree.all().any(is_request)
    }

    pub(super) fn time_outside(&self) -> Option<Finding> {
        let [group] = &self.groups[..] else { return None };
        let ([inside, outside], tree) = (self.inside_and_outside(group), &self.tree);
        // Start/end ranges, a GPU and other ranks each account for time in ways of their own.
        let is_told = !tree[group.overlapping].children.is_empty()
            || self.has_gpu_work()
            || self.rank_times().next().is_some();
        let is_known = self.is_whole(self.processes.iter(), Evidence::Totals)
            && self.processes.iter().all(|process| !process.was_on_standby);
        if inside == 0
            || outside < inside.max(SHORTEST_OUTSIDE_NS)
            || is_told
            || !is_known
            || self.is_service()
        {
            return None;
        }
        let text = format!(
            "{} of {} is outside any range. Unless the program only waits there, put ranges around what \
             it does: `range!` or `#[instrument]` in Rust, `rangemark_push` in C, or \
             `RANGEMARK_FUNCTION()` in C++.",
            percent(outside, inside.saturating_add(outside)),
            self.judged_time(),
        );
        Some(Finding::new(FindingKind::Outside, outside, text))
    }
}

/// How to drop the crates or the domains that have most of `all` the time of the `noisy` names.
fn filter_for(noisy: &[&Noisy], all: u64) -> String {
    let heavy = |owner: fn(&Noisy) -> Option<&str>| {
        let mut times = BTreeMap::<&str, u64>::new();
        for (owner, time) in noisy.iter().filter_map(|it| Some((owner(it)?, it.time))) {
            add(times.entry(owner).or_default(), time);
        }
        BTreeSet::from_iter(
            times.into_iter().filter(|(_, time)| *time >= all / 5).map(|(owner, _)| owner),
        )
    };
    let crates = heavy(|it| it.target.as_deref()).into_iter().map(|name| format!("{name}=off"));
    let domains = heavy(|it| Some(&*it.domain).filter(|name| !name.is_empty()));
    let domains = domains.into_iter().map(|name| format!("-{name}"));
    match [Vec::from_iter(crates), Vec::from_iter(domains)].map(|items| items.join(",")) {
        [crates, _] if !crates.is_empty() => format!("`RANGEMARK_SPANS={crates}` drops them."),
        [_, domains] if !domains.is_empty() => format!("`RANGEMARK_FILTER={domains}` drops them."),
        _ => "Annotate the loop around them instead, or give them a domain for `RANGEMARK_FILTER` to drop.".to_owned(),
    }
}
