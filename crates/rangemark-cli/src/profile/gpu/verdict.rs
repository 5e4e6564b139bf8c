//! Whether a run is bound by its GPU or by its host, and where.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Device;
use crate::profile::stats::add;
use crate::profile::{NodeId, Profile};

/// With the GPU busy for this share of the time, a faster host could gain little.
const MOSTLY_BUSY: f64 = 0.8;
const MOSTLY_IDLE: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bound {
    Gpu,
    Host,
    /// Each waits for the other for much of the time.
    Both,
}

impl Bound {
    fn at(busy_share: f64) -> Self {
        match busy_share {
            MOSTLY_BUSY.. => Self::Gpu,
            MOSTLY_IDLE.. => Self::Both,
            _ => Self::Host,
        }
    }
}

/// It is about the busiest GPU, since one that has little to do holds nothing up.
#[derive(Debug)]
pub(crate) struct GpuVerdict<'a> {
    /// `None` if the least and the most busy share would give different answers.
    pub(crate) bound: Option<Bound>,
    /// The least and the most that the busy share can be.
    pub(crate) busy_share: [f64; 2],
    /// How many GPUs there are.
    pub(crate) gpus: usize,
    /// The row with the most GPU time of its own, and its share of all.
    pub(crate) hottest: (NodeId, f64),
    /// The path in which the GPU stood idle longest, and its share of the idle time.
    pub(crate) idlest: Option<(&'a [String], f64)>,
}

impl Profile {
    /// `None` if there was no work on a GPU, or part of the timeline was not recorded or not kept.
    pub(crate) fn gpu_verdict(&self) -> Option<GpuVerdict<'_>> {
        let is_whole = self.processes.iter().all(|process| {
            let has_paused = process.metadata.contains_key(rangemark_format::keys::CUDA_PAUSED);
            process.has_whole_timeline && !process.has_breaks() && !has_paused
        });
        if !is_whole || self.lacks_traces {
            return None;
        }
        let mut gpus = BTreeMap::<_, Vec<&Device>>::new();
        for (index, process) in self.processes.iter().enumerate() {
            for device in &process.gpu.devices {
                let key = device.uuid.as_deref().ok_or((index, device.number));
                gpus.entry(key).or_default().push(device);
            }
        }
        let sum = |users: &[&Device], part: fn(&Device) -> u64| {
            users.iter().map(|device| part(device) as f64).sum::<f64>()
        };
        let users = gpus.values().max_by_key(|users| sum(users, |device| device.busy) as u64)?;
        let (busy, idle) = (sum(users, |device| device.busy), sum(users, |device| device.idle));
        let whole = ((busy + idle) * distinct_share(users)).max(1.0);
        // Processes that share a GPU take turns in the midst of their kernels, so their busy times
        // may overlap wholly, or not at all.
        let busiest = users.iter().map(|device| device.busy).max()? as f64;
        let least = (busy / (busy + idle).max(1.0)).max(busiest / whole);
        let most = (busy + sum(users, |device| device.doubtful)) / whole;

        let own = |node: NodeId| self.tree[node].times.gpu.map_or(0, |gpu| gpu.self_time);
        let hottest = self.tree.all().min_by_key(|&node| Reverse(own(node)))?;
        let all: f64 = self.tree.all().map(|node| own(node) as f64).sum();
        let mut by_path = BTreeMap::new();
        for idle in users.iter().flat_map(|device| &device.idle_in) {
            add(by_path.entry(&idle.path[..]).or_default(), idle.time);
        }
        let idlest = by_path.into_iter().max_by_key(|(_, time)| *time);
        Some(GpuVerdict {
            bound: Some(Bound::at(least)).filter(|&bound| bound == Bound::at(most)),
            busy_share: [least.min(1.0), most.min(1.0)],
            gpus: gpus.len(),
            hottest: (hottest, own(hottest) as f64 / all.max(1.0)),
            idlest: idlest.map(|(path, time)| (path, time as f64 / idle.max(1.0))),
        })
    }
}

/// How much of the processes' spans is left when time that they share is counted once.
fn distinct_share(users: &[&Device]) -> f64 {
    let mut spans: Vec<_> = users.iter().map(|device| device.span).collect();
    spans.sort_unstable();
    let (mut all, mut distinct, mut until) = (0, 0, i128::MIN);
    for (start, end) in spans {
        all += end - start;
        distinct += (end - start.max(until)).max(0);
        until = until.max(end);
    }
    if all > 0 { distinct as f64 / all as f64 } else { 1.0 }
}
