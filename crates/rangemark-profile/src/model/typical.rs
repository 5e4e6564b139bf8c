//! Whose steps stand for the run, and what one of them is made of.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::numbers::folded;
use super::wall::scaled;
use super::{NodeId, ProcessSummary, Profile, Steps, Times};
use crate::small::add;

/// What a steady step is made of.
#[derive(Clone, Debug)]
pub struct TypicalStep {
    /// The mean time of all the work that it gives a GPU.
    pub gpu: u64,
    /// The ranges directly inside it, or those of its sequence. The longest on the host come first.
    pub parts: Vec<StepPart>,
}

/// The ranges of one name in a step.
#[derive(Clone, Debug)]
pub struct StepPart {
    /// Their name.
    pub name: String,
    /// Their mean wall time in a step, scaled down as far as the mean step is longer than the median.
    pub host: u64,
    /// The mean time of the work that they launch.
    pub gpu: u64,
}

impl Profile {
    /// The steps of the process that repeats a range longest, or of the first such rank.
    pub fn steps(&self) -> Option<&Steps> {
        self.leader().and_then(|leader| self.processes[leader].steps.as_ref())
    }

    /// The index of that process.
    pub(crate) fn leader(&self) -> Option<usize> {
        let standing = |(place, process): (usize, &ProcessSummary)| {
            let length = process.steps.as_ref().map(|steps| steps.steady.end - steps.start)?;
            Some((process.rank.map(Reverse), length, place))
        };
        self.processes.iter().enumerate().filter_map(standing).max().map(|(.., place)| place)
    }

    /// The profile that verdicts are about: that of the steady steps, or else this one.
    pub(crate) fn judged(&self) -> &Self {
        self.steady.as_deref().unwrap_or(self)
    }

    /// How many of the leader's steps this profile holds.
    pub(crate) fn steps_held(&self) -> Option<u64> {
        let steps =
            self.steps().filter(|_| self.query.from.is_none() && self.query.to.is_none())?;
        let numbers = self.query.steps.clone().unwrap_or(1..=u64::MAX);
        let first = (*numbers.start()).max(if self.query.steady { steps.warm_up + 1 } else { 1 });
        Some((steps.count.min(*numbers.end()) + 1).saturating_sub(first).max(1))
    }

    /// The mean of the steady steps, or of those that the query asks for.
    pub fn typical_step(&self) -> Option<TypicalStep> {
        let (profile, members) = (self.judged(), &self.steps()?.members);
        let (tree, count) = (&profile.tree, profile.steps_held()?);
        let family = |node: NodeId| profile.labels.family(tree[node].label);
        let is_member = |&node: &NodeId| {
            members.contains(&family(node))
                && !tree.ancestors(node).skip(1).any(|it| members.contains(&family(it)))
        };
        let mut rows: Vec<_> =
            tree.all().filter(|&node| tree[node].parent.is_some()).filter(is_member).collect();
        // The same name may also be used elsewhere, as in a test after the training.
        let mut by_parent = BTreeMap::<_, u64>::new();
        let parent = |row: NodeId| tree[row].parent.map(family);
        rows.iter().for_each(|&row| {
            add(by_parent.entry(parent(row)).or_default(), tree[row].times.size());
        });
        let home = by_parent.into_iter().max_by_key(|&(_, time)| time).map(|(parent, _)| parent);
        rows.retain(|&row| Some(parent(row)) == home);
        let whole =
            rows.iter().map(|&row| tree[row].times.size()).fold(0, u64::saturating_add) / count;
        // Steps on several threads overlap, and so the wall times of their parts do not add up.
        let is_parallel = rows.iter().any(|&row| tree[row].times.threads().is_some());
        let total = rows.iter().map(|&row| tree[row].times.total).fold(0, u64::saturating_add);
        let size = |times: &Times| match is_parallel {
            true => scaled(times.total, whole * count, total),
            false => times.size(),
        };
        if !self.steps()?.is_period {
            rows = rows.into_iter().flat_map(|row| tree[row].children.iter().copied()).collect();
        }

        let processes = profile.sum(|process| process.steps.is_some().into()).max(1);
        let mut parts = BTreeMap::<u64, StepPart>::new();
        for row in rows {
            let (name, times) = (profile.labels.name(tree[row].label), &tree[row].times);
            let part =
                parts.entry(family(row)).or_insert(StepPart { name: name.into(), host: 0, gpu: 0 });
            part.name = if part.name == name { name.into() } else { folded(name) };
            add(&mut part.host, size(times));
            add(&mut part.gpu, times.gpu.map_or(0, |gpu| gpu.total));
        }
        // A few slow steps raise the means, and no part may seem longer than the median step.
        let median =
            self.steps().filter(|_| self.query.steps.is_none()).map_or(whole, |it| it.median);
        let mean = |it: StepPart| StepPart {
            host: scaled(it.host / count, median, whole),
            gpu: it.gpu / count / processes,
            ..it
        };
        let mut parts: Vec<_> = parts.into_values().map(mean).collect();
        parts.sort_by_key(|part| Reverse(part.host));
        Some(TypicalStep { gpu: profile.gpu_time() / count / processes, parts })
    }
}
