//! The changes as JSON or CSV. Both have the same rows with the same keys.

use std::io::{self, Write};

use rangemark_profile::comparison::{Changes, Outcome, Presence, growth};
use rustc_hash::FxHashSet;

use super::rows::Diff;
use crate::report::data::{self, Json, Row, row};

/// Every key that a row may have. New ones go at the end.
const COLUMNS: &str = "kind name domain depth path status failed before_ns after_ns change \
    before_self_ns after_self_ns before_count after_count before_gpu_ns after_gpu_ns \
    before_gpu_self_ns after_gpu_self_ns before_kernels after_kernels before_wall_ns after_wall_ns \
    before_p50_ns after_p50_ns";

impl Diff<'_> {
    /// The call paths, and the rows that sum them up.
    fn rows(&self) -> (impl Iterator<Item = Row>, impl Iterator<Item = Row>) {
        let paths =
            [("range", Changes::NESTED), ("start_end", Changes::OVERLAPPING)].into_iter().flat_map(
                |(kind, root)| self.tree(root).0.into_iter().map(move |(row, _)| (kind, row)),
            );
        let sums = [
            ("all_ranges", Changes::NESTED),
            ("all_start_end", Changes::OVERLAPPING),
            ("outside", Changes::NO_RANGE),
        ];
        let failed: FxHashSet<_> = self.gate.failures.iter().map(|failure| failure.row).collect();
        let has_gpu_work = self.profiles.iter().any(|profile| profile.has_gpu_work());
        let make = move |(kind, row)| self.row(kind, row, failed.contains(&row), has_gpu_work);
        (paths.map(make.clone()), sums.into_iter().map(make))
    }

    fn row(&self, kind: &str, row: usize, has_failed: bool, has_gpu_work: bool) -> Row {
        let (change, path) = (&self.changes[row], self.changes.path(row));
        let mut all = row!(kind: kind, name: change.name, domain: change.domain);
        if row > Changes::NO_RANGE {
            let status = match change.presence() {
                Presence::Both => "both",
                Presence::New => "new",
                Presence::Gone => "gone",
            };
            all.extend(row!(depth: path.len() - 1, path: path, status: status));
        }
        let total = change.total();
        all.extend(row!(failed: has_failed, before_ns: total[0], after_ns: total[1], change: growth(change.time())));
        let [before, after] =
            change.times.each_ref().map(|times| times.as_ref().map_or(Some(0), |it| it.wall()));
        all.extend(row!(before_wall_ns: before, after_wall_ns: after));
        if row > Changes::NO_RANGE {
            let (own, count) =
                (change.both(|times| times.self_time), change.both(|times| times.count));
            all.extend(row!(before_self_ns: own[0], after_self_ns: own[1]));
            let typical = change.typical_call();
            all.extend(
                row!(before_p50_ns: typical.map(|it| it[0]), after_p50_ns: typical.map(|it| it[1])),
            );
            all.extend(row!(before_count: count[0], after_count: count[1]));
        }
        if has_gpu_work {
            let (total, own) = (change.gpu(), change.gpu_self());
            let kernels = change.both(|times| times.gpu.map_or(0, |gpu| gpu.kernels));
            all.extend(row!(before_gpu_ns: total[0], after_gpu_ns: total[1]));
            if row > Changes::NO_RANGE {
                all.extend(row!(before_gpu_self_ns: own[0], after_gpu_self_ns: own[1]));
            }
            all.extend(row!(before_kernels: kernels[0], after_kernels: kernels[1]));
        }
        Row(all)
    }
}

pub(super) fn json(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    let head = row! {
        outcome: match diff.gate.outcome {
            Outcome::Passed => "passed",
            Outcome::Failed => "failed",
            Outcome::CannotTell => "cannot_tell",
        },
        fail_above: diff.bound,
        doubts: Vec::from_iter(diff.gate.doubts.iter().map(ToString::to_string)),
        before_runs: diff.runs[0],
        after_runs: diff.runs[1],
        before_wall_ns: diff.profiles[0].wall_time(),
        after_wall_ns: diff.profiles[1].wall_time(),
    };
    let (mut json, (paths, sums)) = (Json::start(&Row(head), out)?, diff.rows());
    json.list("ranges", paths)?;
    json.list("sums", sums)?;
    json.finish()
}

pub(super) fn csv(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    let doubts =
        diff.gate.doubts.iter().map(|doubt| Row(row!(kind: "doubt", name: doubt.to_string())));
    let (paths, sums) = diff.rows();
    data::csv(COLUMNS, paths.chain(sums).chain(doubts), out)
}
