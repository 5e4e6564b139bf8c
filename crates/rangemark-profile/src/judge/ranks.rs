//! What holds the ranks of a job up: waiting, transfer or files.

use super::findings::{Finding, FindingKind};
use crate::model::{
    Device, Diagnosis, Obstacle, Pattern, Profile, RankSet, WaitCause, Waits, is_file_call,
};
use crate::text::{bytes, counted, duration, percent, quoted_name};

/// A cause of waiting matters if removing it gains one part in this many of the time.
const GAIN_PARTS: u64 = 20;
/// A shorter gain may be only the scheduler's doing.
const LEAST_GAIN_NS: u64 = 5_000_000;
/// Transfer and files matter from one part in this many of the time.
const TRANSFER_PARTS: u64 = 4;
/// Below this size, a message's time is mostly latency.
const SMALL_BYTES: u64 = 16 << 10;

impl Profile {
    pub(super) fn findings_on_ranks(&self) -> Vec<Finding> {
        if self.rank_times().count() < 2 || self.query.is_brief {
            return Vec::new();
        }
        let obstacle = self.waits.as_ref().map_or(Some(Obstacle::NotWhole), |waits| waits.obstacle);
        let findings = match self.waits.as_ref().filter(|_| obstacle.is_none()) {
            Some(waits) => {
                let waiting = self.waiting(waits).or_else(|| self.judged().late_gpu());
                // The time in a call that hung is no transfer.
                let in_calls = [false, true]
                    .map(|it| self.in_calls(waits, it).filter(|_| self.hang().is_none()));
                [waiting].into_iter().chain(in_calls).collect()
            }
            None => vec![obstacle.map(no_verdict)],
        };
        findings.into_iter().chain([self.hang()]).flatten().collect()
    }

    fn waiting(&self, waits: &Waits) -> Option<Finding> {
        let Diagnosis { cause, caused, pattern, gain } = waits.diagnosis.as_ref()?;
        if *gain < LEAST_GAIN_NS.max(waits.time / GAIN_PARTS) {
            return None;
        }
        let (place, rank) = (place_of(cause), cause.rank);
        let (why, remedy, rank) = match *pattern {
            Pattern::Always { ranks: ref late, own, others } => {
                let others = if others > 0 {
                    format!("the others spend {}", duration(others))
                } else {
                    "most others spend none".into()
                };
                let whom = if late.count() > 1 {
                    format!("{}, and most for rank {rank}", ranks(late))
                } else {
                    ranks(late)
                };
                let why = format!(
                    "always for {whom}, which spends {} {place} where {others}",
                    duration(own)
                );
                (why, "Shortening that, or moving work off it,", Some(rank))
            }
            Pattern::InTurn => {
                let why = format!("for ranks that take turns at being late {place}");
                (why, "Balancing each step, or synchronising less often,", None)
            }
            Pattern::Stall { start, length } => {
                let why = format!(
                    "for one stall of rank {rank}: {} {place}, at {}",
                    duration(length),
                    duration(start)
                );
                (why, "Avoiding that stall", Some(rank))
            }
            Pattern::Series => {
                let why = format!("for work in series: one rank after the other is {place}");
                (why, "Doing that on all ranks at once, or in a pipeline,", None)
            }
        };
        let text = format!(
            "The ranks wait for {} of {}, and {} of that is {why}. {remedy} would gain at most {}, or {}.",
            percent(waits.waiting, waits.time),
            self.time_of_ranks(),
            percent(*caused, waits.waiting),
            duration(*gain),
            percent(*gain, waits.time),
        );
        Some(
            Finding::new(FindingKind::Waiting, *gain, text)
                .about(cause.name.as_slice())
                .on_rank(rank),
        )
    }

    /// The finding on the time in calls that is no waiting: in those `on_files`, or in the others.
    fn in_calls(&self, waits: &Waits, on_files: bool) -> Option<Finding> {
        let calls = || {
            waits
                .calls
                .iter()
                .filter(|(name, _)| waits.is_matched && is_file_call(name) == on_files)
        };
        let ((name, most), time) =
            (calls().next()?, calls().map(|call| call.1).fold(0, u64::saturating_add));
        if time < LEAST_GAIN_NS.max(waits.time / TRANSFER_PARTS) {
            return None;
        }
        let judged = self.judged();
        let spread = judged.spreads.iter().find(|(label, _)| judged.labels.name(**label) == name);
        let size = spread.and_then(|(_, it)| it.bytes?.checked_div(it.count));
        let (kind, what, remedy) = match size {
            _ if on_files => (
                FindingKind::FileIo,
                "File I/O",
                "Use larger, collective calls, or write less often.",
            ),
            Some(SMALL_BYTES..) => {
                (FindingKind::Transfer, "Moving data", "Send less, or overlap it with computation.")
            }
            _ => (
                FindingKind::Transfer,
                "Communication itself",
                "That is latency: make fewer calls, and give each rank a core.",
            ),
        };
        let size = size.map(|size| format!(", with {} in a call", bytes(size))).unwrap_or_default();
        let (share, of, most) =
            (percent(time, waits.time), self.time_of_ranks(), percent(*most, time));
        let text = format!(
            "{what} takes {share} of {of}, apart from any waiting. {most} of that is in {name}{size}. {remedy}"
        );
        Some(Finding::new(kind, time, text).about(&[name]))
    }

    fn time_of_ranks(&self) -> &'static str {
        if self.steps().is_some() && !self.query.has_window() {
            "the steady steps"
        } else {
            self.judged_time()
        }
    }

    /// A collective's kernel runs until the last rank has come, so that rank's is the shortest.
    fn late_gpu(&self) -> Option<Finding> {
        let devices = self.rank_times().map(|(rank, process)| {
            Some((
                rank,
                process
                    .gpu
                    .devices
                    .iter()
                    .filter(|it| it.communication > 0)
                    .max_by_key(|it| it.busy)?,
            ))
        });
        let devices: Vec<_> = devices.collect::<Option<_>>()?;
        let mean = |part: fn(&Device) -> u64| {
            (devices.iter().map(|it| part(it.1) as f64).sum::<f64>() / devices.len() as f64) as u64
        };
        let &(rank, late) = devices.iter().min_by_key(|(_, device)| device.exposed)?;
        let (waiting, whole) =
            (mean(|it| it.exposed).saturating_sub(late.exposed), mean(Device::watched));
        let text = format!(
            "The GPUs wait for rank {rank} in collectives, for {} of {}. It computes for {} and idles for \
             {}, where the means are {} and {}.",
            percent(waiting, whole),
            self.judged_time(),
            duration(late.busy),
            duration(late.idle),
            duration(mean(|it| it.busy)),
            duration(mean(|it| it.idle)),
        );
        let matters = waiting >= LEAST_GAIN_NS.max(2 * whole / GAIN_PARTS);
        matters.then(|| Finding::new(FindingKind::Waiting, waiting, text).on_rank(Some(rank)))
    }
}

fn no_verdict(obstacle: Obstacle) -> Finding {
    let why = match obstacle {
        Obstacle::NotWhole => "these are not the whole traces of one run",
        Obstacle::ShortTimeline => {
            "that takes each rank's timeline from its start. Raise `--limit`, or use `--to`"
        }
        Obstacle::Clocks => {
            "the hosts' clocks are too uncertain. Barriers of all ranks, now and then, line them up"
        }
        Obstacle::Unmatched => {
            "too many messages lack their sends, as when ranks pause at different places"
        }
    };
    Finding::new(
        FindingKind::NoVerdict,
        0,
        format!("There is no verdict on the ranks, since {why}."),
    )
}

fn place_of(WaitCause { name, after, before, .. }: &WaitCause) -> String {
    let call =
        |name: &String| if name.starts_with("MPI_") { name.clone() } else { quoted_name(name) };
    match (name, after.as_ref().map(call), before.as_ref().map(call)) {
        (Some(name), ..) => format!("in {}", quoted_name(name)),
        (None, Some(after), Some(before)) => {
            format!("outside any range (most between {after} and {before})")
        }
        (None, None, Some(before)) => format!("outside any range (most before {before})"),
        (None, ..) => "outside any range".to_owned(),
    }
}

/// `rank 3`, `ranks 0-2,5`, or only their number if they are scattered.
pub(super) fn ranks(set: &RankSet) -> String {
    match set.to_string() {
        list if list.len() > 24 => counted(set.count(), "rank"),
        list => format!("{} {list}", if set.count() > 1 { "ranks" } else { "rank" }),
    }
}
