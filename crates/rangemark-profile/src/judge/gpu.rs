//! Whether a run is bound by its GPU or by its host, and where.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use rangemark_format::keys;

use super::gaps::Evidence;
use crate::model::stats::add;
use crate::model::{Device, NodeId, Profile};
use crate::text::place;

/// With the GPU busy for this share of the time, a faster host could gain little.
const MOSTLY_BUSY: f64 = 0.8;
const MOSTLY_IDLE: f64 = 0.5;

/// What holds a run up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    /// The GPU is nearly always busy.
    Gpu,
    /// The GPU mostly waits for the host.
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

/// What bounds a run. It is about the busiest GPU, since one that has little to do holds nothing up.
#[derive(Clone, Debug, PartialEq)]
pub struct GpuVerdict {
    /// `None` if the least and the most busy share would give different answers.
    pub bound: Option<Bound>,
    /// The least and the most that the busy share can be.
    pub busy_share: [f64; 2],
    /// How many GPUs there are.
    pub gpus: usize,
    /// The path with the most GPU time of its own, and its share of all.
    pub hottest: (Vec<String>, f64),
    /// The path in which the GPU stood idle longest, and its share of the idle time.
    pub idlest: Option<(Vec<String>, f64)>,
    /// Whether the busy share leaves out much set-up before the first range.
    pub omits_set_up: bool,
}

impl Profile {
    /// `None` if there was no work on a GPU, or part of the timeline was not recorded or not kept.
    pub(super) fn gpu_verdict(&self) -> Option<GpuVerdict> {
        let has_paused =
            self.processes.iter().any(|it| it.metadata.contains_key(keys::CUDA_PAUSED));
        if has_paused || !self.is_whole(self.processes.iter(), Evidence::Timeline) {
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
            hottest: (
                self.path(hottest).into_iter().map(String::from).collect(),
                own(hottest) as f64 / all.max(1.0),
            ),
            idlest: idlest.map(|(path, time)| (path.to_vec(), time as f64 / idle.max(1.0))),
            omits_set_up: self.processes.iter().any(|it| it.gpu.set_up > self.wall_time() / 20),
        })
    }
}

impl fmt::Display for GpuVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = |share: f64| format!("{:.0}%", share * 100.0);
        let since = if self.omits_set_up { " since the first range" } else { "" };
        let mut shares = self.busy_share.map(percent).to_vec();
        shares.dedup();
        let busy = format!("is busy {} of the time{since}", shares.join(" to "));
        let work = format!("{} of GPU time is {}", percent(self.hottest.1), place(&self.hottest.0));
        let idle = self.idlest.as_ref().map_or_else(String::new, |(path, share)| {
            format!("{} of its idle time is {}", percent(*share), place(path))
        });
        let gpu = if self.gpus > 1 { "the busiest GPU" } else { "the GPU" };
        match self.bound {
            Some(Bound::Gpu) => write!(f, "Bound by {gpu}, which {busy}. {work}."),
            Some(Bound::Host) => write!(f, "Bound by the host: {gpu} {busy}. {idle}."),
            Some(Bound::Both) => {
                write!(f, "Bound by both in turn: {gpu} {busy}. {idle}, and {work}.")
            }
            None => write!(
                f,
                "There is no verdict on the GPU: it {busy}, since records are missing or late, or \
                 processes share it. {work}."
            ),
        }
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
