//! What all formats of a diff show: the rows that changed most, and the conclusion.

use std::cmp::Reverse;

use rangemark_profile::Profile;
use rangemark_profile::comparison::{Change, Changes, Gate, Outcome, growth};

use crate::report::outline::{outline, pick};
use crate::text::{counted, duration, number};

/// Of more rows past the bound than this, the rest are only counted.
const MOST_NAMED: usize = 5;

pub(super) struct Diff<'a> {
    /// The typical run of each side, and how many runs each has.
    pub(super) profiles: [&'a Profile; 2],
    pub(super) runs: [usize; 2],
    pub(super) changes: Changes<'a>,
    pub(super) gate: Gate,
    /// What `--fail-above` says.
    pub(super) bound: Option<f64>,
    /// The most rows of each tree.
    pub(super) top: usize,
}

impl<'a> Diff<'a> {
    /// The rows under `root` that changed most, as [`outline`] gives them, and how
    /// many others there are.
    pub(super) fn tree(&self, root: usize) -> (Vec<(usize, Vec<bool>)>, usize) {
        let Self { ref changes, top, .. } = *self;
        let is_under =
            |row| changes.ancestors(row).last().and_then(|top| changes[top].parent) == Some(root);
        let all: Vec<_> = changes.paths().filter(|&row| is_under(row)).collect();
        let in_order = |mut rows: Vec<usize>, by: fn(&Change<'a>) -> u64| {
            rows.sort_by_cached_key(|&row| Reverse(by(&changes[row])));
            rows
        };
        let (hottest, largest) = (in_order(all.clone(), Change::heat), in_order(all, Change::size));
        let kept = pick(&hottest, &largest, top, |row| changes.ancestors(row));
        let children = |row: usize| {
            let children = changes[row].children.iter().copied().filter(|row| kept.contains(row));
            in_order(children.collect(), Change::size)
        };
        (outline(root, children), largest.len() - kept.len())
    }

    /// What the gate found, and then a line for each reason. `quote` sets names apart.
    pub(super) fn conclusion(&self, quote: fn(&str) -> String) -> Vec<String> {
        let Gate { outcome, doubts, failures, floor } = &self.gate;
        if *outcome == Outcome::CannotTell {
            let doubts = doubts.iter().map(ToString::to_string);
            return ["Cannot tell what changed.".to_owned()].into_iter().chain(doubts).collect();
        }
        let Some(bound) = self.bound.map(|bound| number(bound * 100.0)) else { return Vec::new() };
        if failures.is_empty() {
            let floor = duration(*floor);
            return vec![format!(
                "Passed: no range is slower by more than {bound}% and {floor}, beyond noise."
            )];
        }
        let named = failures.iter().take(MOST_NAMED).map(|failure| {
            format!(
                "{} takes {:.1}% longer{}: {} → {}.",
                quote(&self.changes.path(failure.row).join(" > ")),
                growth(failure.times).unwrap_or(0.0) * 100.0,
                failure.measure.qualifier(),
                duration(failure.times[0]),
                duration(failure.times[1]),
            )
        });
        let rest = failures.len().saturating_sub(MOST_NAMED) as u64;
        let rest = (rest > 0).then(|| format!("… and {}.", counted(rest, "other")));
        [format!("Failed: slower by more than {bound}%.")]
            .into_iter()
            .chain(named)
            .chain(rest)
            .collect()
    }
}

/// Sets a name apart in plain text.
pub(super) fn in_quotes(name: &str) -> String {
    format!("\"{name}\"")
}
