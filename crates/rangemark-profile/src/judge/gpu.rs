//! Whether a run is bound by its GPU or by its host, where, and why.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rangemark_format::{Role, keys};

use super::findings::{Finding, FindingKind};
use super::gaps::Evidence;
use crate::model::{Device, NodeId, Profile};
use crate::small::add;
use crate::text::{count, counted, duration, percent, place, quoted_name, short_name};

/// With fewer kernels than this in a step, to fuse them is no advice.
const MANY_LAUNCHES: u64 = 4;
/// With the GPU busy for this share of the time, a faster host could gain little.
const MOSTLY_BUSY: f64 = 0.8;
const MOSTLY_IDLE: f64 = 0.5;
/// Copies from pageable memory matter from one part in this many of the time, and waits from two.
const COPY_PARTS: u64 = 20;

fn bound_at(busy_share: f64) -> FindingKind {
    match busy_share {
        MOSTLY_BUSY.. => FindingKind::GpuBound,
        MOSTLY_IDLE.. => FindingKind::BothBound,
        _ => FindingKind::HostBound,
    }
}

/// The busiest GPU, since one that has little to do holds nothing up.
struct Busiest<'a> {
    /// As each process saw it.
    users: Vec<&'a Device>,
    /// The time that it was watched for.
    whole: u64,
    /// The least and the most that its busy share can be.
    share: [f64; 2],
    has_others: bool,
}

impl Busiest<'_> {
    fn sum(&self, part: impl Fn(&Device) -> u64) -> u64 {
        self.users.iter().map(|device| part(device)).fold(0, u64::saturating_add)
    }

    fn idle(&self) -> u64 {
        ((self.whole as f64 * (1.0 - self.share[1])) as u64).saturating_sub(self.exposed())
    }

    fn exposed(&self) -> u64 {
        self.sum(|device| device.exposed) / self.users.len() as u64
    }
}

impl Profile {
    pub(super) fn findings_on_gpu(&self) -> Vec<Finding> {
        let Some(gpu) = self.busiest_gpu() else { return Vec::new() };
        let has_paused =
            self.processes.iter().any(|it| it.metadata.contains_key(keys::CUDA_PAUSED));
        if has_paused || !self.is_whole(self.processes.iter(), Evidence::Timeline) {
            let text = "There is no verdict on the GPU, since part of its timeline is missing.";
            return vec![Finding::new(FindingKind::NoVerdict, 0, text)];
        }
        let findings =
            [Some(self.bound(&gpu)), self.pageable_copies(&gpu), self.draining_waits(&gpu)];
        findings.into_iter().flatten().collect()
    }

    fn busiest_gpu(&self) -> Option<Busiest<'_>> {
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
        let has_others = gpus.len() > 1;
        let users =
            gpus.into_values().max_by_key(|users| sum(users, |device| device.busy) as u64)?;
        let (busy, watched) = (sum(&users, |device| device.busy), sum(&users, Device::watched));
        let whole = (watched * distinct_share(&users)).max(1.0);
        // Processes that share a GPU take turns in the midst of their kernels, so their busy times
        // may overlap wholly, or not at all.
        let busiest = users.iter().map(|device| device.busy).max()? as f64;
        let least = (busy / watched.max(1.0)).max(busiest / whole);
        let most = (busy + sum(&users, |device| device.doubtful)) / whole;
        Some(Busiest {
            users,
            whole: whole as u64,
            share: [least.min(1.0), most.min(1.0)],
            has_others,
        })
    }

    fn bound(&self, gpu: &Busiest) -> Finding {
        let set_up = self.processes.iter().map(|it| it.gpu.set_up).max();
        let omits_set_up = set_up > Some(self.wall_time() / 20);
        let since = if omits_set_up { " since the first range" } else { "" };
        let mut shares = gpu.share.map(|share| format!("{:.0}%", share * 100.0)).to_vec();
        shares.dedup();
        let busy = format!("is busy {} of {}{since}", shares.join(" to "), self.judged_time());
        let name = if gpu.has_others { "the busiest GPU" } else { "the GPU" };
        let ((hottest, work), (idlest, idle)) = (self.hottest_on_gpu(), self.idlest(gpu));
        let kind = bound_at(gpu.share[0]);
        let (kind, cost, text, path) = match kind {
            _ if kind != bound_at(gpu.share[1]) => {
                let why = "records are missing or late, or processes share it";
                let text =
                    format!("There is no verdict on the GPU: it {busy}, since {why}. {work}.");
                (FindingKind::NoVerdict, 0, text, hottest)
            }
            FindingKind::HostBound | FindingKind::BothBound if gpu.exposed() > gpu.idle() => {
                let text = format!(
                    "Bound by communication: {name} {busy}, and only runs collectives for another {}. \
                     {} of those overlap computation. Overlap more of them, or exchange less.",
                    percent(gpu.exposed(), gpu.whole),
                    percent(
                        gpu.sum(|it| it.communication - it.exposed),
                        gpu.sum(|it| it.communication)
                    ),
                );
                (FindingKind::Transfer, gpu.exposed(), text, Vec::new())
            }
            FindingKind::GpuBound => {
                let text = format!(
                    "Bound by {name}, which {busy}. {work}. Only less or faster work on the GPU helps."
                );
                (kind, gpu.sum(|it| it.busy).min(gpu.whole), text, hottest)
            }
            FindingKind::HostBound => {
                (kind, gpu.idle(), format!("Bound by the host: {name} {busy}. {idle}"), idlest)
            }
            _ => (
                kind,
                gpu.idle(),
                format!("Bound by both in turn: {name} {busy}. {idle} {work}."),
                idlest,
            ),
        };
        Finding::new(kind, cost, text).about(&path)
    }

    /// The path with the most GPU time of its own, and the words that say so.
    fn hottest_on_gpu(&self) -> (Vec<&str>, String) {
        let own = |node: NodeId| self.tree[node].times.gpu.map_or(0, |gpu| gpu.self_time);
        let Some(node) = self.tree.all().min_by_key(|&node| Reverse(own(node))) else {
            return Default::default();
        };
        let (path, all) = (self.path(node), self.gpu_time());
        let mut words = format!("{} of GPU time is {}", percent(own(node), all), place(&path));
        let works = self.tree[node].times.works.by_name.iter();
        if let Some((name, sum)) =
            works.max_by_key(|(_, sum)| sum.time).filter(|(_, sum)| sum.time >= all / 10)
        {
            words += &format!(
                ", and {} in {} there",
                percent(sum.time, all),
                quoted_name(&short_name(name))
            );
        }
        (path, words)
    }

    /// The path in which the GPU stood idle longest, and sentences on that and on what to try.
    fn idlest<'a>(&self, gpu: &Busiest<'a>) -> (Vec<&'a str>, String) {
        let mut by_path = BTreeMap::new();
        for idle in gpu.users.iter().flat_map(|device| &device.idle_in) {
            add(by_path.entry(&idle.path[..]).or_default(), idle.time);
        }
        let (path, time) = by_path.into_iter().max_by_key(|(_, time)| *time).unwrap_or_default();
        let (idle, kernels) = (gpu.sum(|it| it.idle), gpu.sum(|it| it.kernels));
        let (gaps, long) = (gpu.sum(|it| it.long_gaps.0), gpu.sum(|it| it.long_gaps.1));
        let why = if long >= idle / 2 && gaps > 0 {
            format!(
                "It idles in {} of about {}: shorten that work, or do it ahead on other threads, as a \
                 loader's workers do.",
                counted(gaps, "long gap"),
                duration(long / gaps),
            )
        } else if kernels < MANY_LAUNCHES * self.steps_held().unwrap_or(1) {
            "Give it more work at a time, or queue the next before the last is done.".to_owned()
        } else {
            let steps = self
                .steps_held()
                .filter(|_| self.query.has_steps())
                .map(|it| it * gpu.users.len() as u64);
            format!(
                "It idles between many small launches, {} of about {}{}: fuse them, capture them in a \
                 CUDA graph, or use larger batches.",
                count(kernels / steps.unwrap_or(1)),
                duration(gpu.sum(|it| it.time) / kernels.max(1)),
                if steps.is_some() { " in a step" } else { "" },
            )
        };
        (
            path.iter().map(String::as_str).collect(),
            format!("{} of its idle time is {}. {why}", percent(time, idle), place(path)),
        )
    }

    fn pageable_copies(&self, gpu: &Busiest) -> Option<Finding> {
        let pageable = |node: NodeId| {
            self.tree[node]
                .times
                .works
                .by_name
                .values()
                .map(|sum| sum.pageable)
                .fold(0, u64::saturating_add)
        };
        let path = self.path(self.tree.all().max_by_key(|&node| pageable(node))?);
        let time = self.tree.all().map(pageable).fold(0, u64::saturating_add) / self.gpu_users();
        let text = format!(
            "Copies of pageable memory take {} of {}, most {}. Pinned memory copies faster, and beside \
             kernels: use `cudaMallocHost`, or `pin_memory` with `non_blocking` in PyTorch.",
            percent(time, gpu.whole),
            self.judged_time(),
            place(&path),
        );
        (time > gpu.whole / COPY_PARTS)
            .then(|| Finding::new(FindingKind::PageableCopies, time, text).about(&path))
    }

    fn draining_waits(&self, gpu: &Busiest) -> Option<Finding> {
        let is_wait =
            |&node: &NodeId| self.labels.role(self.tree[node].label) == Some(Role::DeviceWait);
        let (waits, times) =
            (|| self.tree.all().filter(is_wait), |node: NodeId| &self.tree[node].times);
        let time = waits().map(|node| times(node).size()).fold(0, u64::saturating_add);
        let calls =
            waits().map(|node| times(node).count).fold(0, u64::saturating_add) / self.gpu_users();
        // Had the host gone on, it could have filled the idle time, but for no longer than it waited.
        let gain = time.min(gpu.idle());
        if calls < 3 || gain < 2 * gpu.whole / COPY_PARTS || gpu.share[1] >= MOSTLY_BUSY {
            return None;
        }
        let path = self.path(waits().max_by_key(|&node| times(node).size())?);
        let (call, around) = path.split_last()?;
        let text = format!(
            "The host waits for the GPU {} times, for {} of {}, most in {call} {}. Each wait drains the \
             queue. Waiting less often, or later, would gain up to {}.",
            count(calls),
            percent(time, gpu.whole),
            self.judged_time(),
            place(around),
            duration(gain),
        );
        Some(Finding::new(FindingKind::Synchronisation, gain, text).about(around))
    }

    /// How many processes used a GPU, but at least one.
    fn gpu_users(&self) -> u64 {
        self.sum(|process| (!process.gpu.devices.is_empty()).into()).max(1)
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
