//! Where a program with several threads leaves them idle.

use rustc_hash::FxHashSet;

use super::findings::{Finding, FindingKind, SHORTEST_NS};
use crate::model::{NodeId, Profile};
use crate::text::{count, duration, percent, place};

/// A range is parallel if this many threads are busy in it on average.
const PARALLEL: f64 = 1.5;
/// A serial phase matters from one part in this many of the time, and uneven threads from half of that.
const SERIAL_PARTS: u64 = 4;
/// The busiest thread must take this much longer than the mean.
const UNEVEN: f64 = 0.4;

impl Profile {
    /// The rows that several threads of the one process work on at once, for a range that gave them out.
    fn parallel_rows(&self) -> Vec<NodeId> {
        if self.processes.len() != 1 || self.has_gpu_work() || self.is_service() {
            return Vec::new();
        }
        let tree = &self.tree;
        let is_shared = |node: NodeId| tree[node].times.threads().is_some();
        let is_outermost = |&node: &NodeId| {
            let mut above = tree.ancestors(node).skip(1).peekable();
            is_shared(node) && above.peek().is_some() && !above.any(is_shared)
        };
        tree.all().filter(is_outermost).collect()
    }

    pub(super) fn serial_phase(&self) -> Option<Finding> {
        let (tree, whole) = (&self.tree, self.whole_time());
        let busy = |row: NodeId| tree[row].times.threads().map_or(0.0, |it| it.busy);
        let mut rows = self.parallel_rows();
        rows.retain(|&row| busy(row) >= PARALLEL);
        let widest = rows.iter().copied().max_by_key(|&row| tree[row].times.total)?;
        let rows = FxHashSet::from_iter(rows);
        let holders = FxHashSet::from_iter(rows.iter().flat_map(|&row| tree.ancestors(row)));
        // A range beside others that run at the same time, as a background thread's is, holds nothing up.
        let is_in_turn = |parent: NodeId| {
            let room =
                if tree[parent].parent.is_some() { tree[parent].times.size() } else { whole };
            let sizes = tree[parent].children.iter().map(|&it| tree[it].times.size());
            sizes.fold(0, u64::saturating_add) <= room.saturating_add(room / 20)
        };
        let may_hold_serial = |&parent: &NodeId| {
            let is_root = tree[parent].parent.is_none();
            (is_root || (holders.contains(&parent) && !rows.contains(&parent)))
                && is_in_turn(parent)
        };
        let serial_time = |&node: &NodeId| {
            let times = &tree[node].times;
            (!holders.contains(&node) && times.threads().is_none()).then_some(())?;
            tree.ancestors(node)
                .last()
                .and_then(|top| tree[top].parent)
                .filter(|&root| root == self.groups[0].nested)?;
            Some((times.wall()?, node))
        };
        let beside = tree.all().filter(may_hold_serial).flat_map(|parent| &tree[parent].children);
        let (time, node) = beside.filter_map(serial_time).max()?;
        if time < SHORTEST_NS.max(whole / SERIAL_PARTS) || tree[widest].times.total < whole / 10 {
            return None;
        }
        let (threads, path) = (busy(widest), self.path(node));
        let gain = (time as f64 * (1.0 - 1.0 / threads)) as u64;
        let text = format!(
            "One thread works alone for {} of {}, {}, while {threads:.1} are busy {}. Sharing that work \
             out would gain up to {}.",
            percent(time, whole),
            self.judged_time(),
            place(&path),
            place(&self.path(widest)),
            duration(gain),
        );
        Some(Finding::new(FindingKind::Serial, gain, text).about(&path))
    }

    pub(super) fn uneven_threads(&self) -> Option<Finding> {
        let tree = &self.tree;
        let loss = |row: NodeId| {
            let (times, threads) = (&tree[row].times, tree[row].times.threads()?);
            // A program may start new threads for each call of the range above.
            let at_once =
                threads.count.min(times.count / tree[tree[row].parent?].times.count.max(1));
            let idle = 1.0 - threads.busy / at_once.max(1) as f64;
            let idle = idle.min(threads.imbalance / (1.0 + threads.imbalance));
            (idle >= UNEVEN / (1.0 + UNEVEN))
                .then(|| ((times.size() as f64 * idle) as u64, row, at_once))
        };
        let (gain, row, at_once) = self.parallel_rows().into_iter().filter_map(loss).max()?;
        let (threads, path) = (tree[row].times.threads()?, self.path(row));
        let text = format!(
            "The threads are uneven {}: {:.1} of {} are busy on average, and the busiest takes {:.0}% \
             longer than the mean. Smaller pieces, handed out as threads come free, would gain up to {}.",
            place(&path),
            threads.busy,
            count(at_once),
            threads.imbalance * 100.0,
            duration(gain),
        );
        let matters = gain >= SHORTEST_NS.max(self.whole_time() / SERIAL_PARTS / 2);
        matters.then(|| Finding::new(FindingKind::UnevenThreads, gain, text).about(&path))
    }
}
