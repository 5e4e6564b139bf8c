//! `rangemark report`: picks and orders a profile's rows, for a table or for other programs.

mod export;
mod grid;
mod table;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use console::Term;
use rustc_hash::FxHashSet;

pub(crate) use self::grid::Screen;
pub(crate) use self::table::write as write_table;
use crate::args::{self, Format};
use crate::profile::{Group, Label, NodeId, Profile, Spread, Times, Values};
use crate::trace::MPI_DOMAIN;

/// Writes the report to standard output.
pub(crate) fn print(profile: &Profile, options: &args::Report) -> Result<()> {
    let report = Report::new(profile, options);
    let mut out = BufWriter::new(io::stdout().lock());
    match options.format {
        Format::Table => write_table(&report, Screen::of(&Term::stdout()), &mut out)?,
        Format::Csv => export::csv(&report, &mut out)?,
        Format::Json => export::json(&report, &mut out)?,
    }
    Ok(out.flush()?)
}

#[derive(Debug)]
pub(crate) struct Report<'a> {
    profile: &'a Profile,
    parts: Vec<Part<'a>>,
    spreads: Section<(Label, &'a Spread)>,
}

/// The rows of one [`Group`].
#[derive(Debug)]
struct Part<'a> {
    group: &'a Group,
    nested: Section<RangeRow<'a>>,
    overlapping: Section<RangeRow<'a>>,
    marks: Section<(Label, u64)>,
    counters: Section<(Label, &'a Values)>,
}

#[derive(Debug)]
struct Section<Row> {
    rows: Vec<Row>,
    /// How many rows `--top` left out.
    omitted: usize,
}

#[derive(Debug)]
struct RangeRow<'a> {
    label: Label,
    times: Cow<'a, Times>,
    /// `None` in a flat report.
    node: Option<NodeId>,
    /// For this row and each one that it is under, except the top one: whether a sibling follows.
    branches: Vec<bool>,
}

impl<'a> Report<'a> {
    pub(crate) fn new(profile: &'a Profile, options: &args::Report) -> Self {
        let top = options.top.map_or(usize::MAX, usize::from);
        let ranges = if options.flat { flat_rows } else { tree_rows };
        let part = |group: &'a Group| {
            let marks = group.marks.iter().map(|(&label, &count)| (label, count));
            let counters = group.counters.iter().map(|(&label, values)| (label, values));
            Part {
                group,
                nested: ranges(profile, group.nested, top),
                overlapping: ranges(profile, group.overlapping, top),
                marks: Section::largest(marks, top, |row| row.1),
                counters: Section::largest(counters, top, |row| row.1.count),
            }
        };
        let mut parts: Vec<_> = profile.groups.iter().map(part).collect();
        parts.sort_by_key(|part| {
            let thread = part.group.thread.as_ref()?;
            Some((profile.processes[thread.process].rank, thread.process, thread.tid))
        });
        let spreads = profile.spreads.iter().map(|(&label, spread)| (label, spread));
        Self { profile, parts, spreads: Section::largest(spreads, top, |row| row.1.total.max) }
    }

    /// The bytes that the calls of a row moved: the payloads, if they are MPI calls.
    fn bytes(&self, label: Label, payload: Option<u64>) -> Option<u64> {
        payload.filter(|_| self.is_mpi(label))
    }

    fn is_mpi(&self, label: Label) -> bool {
        self.profile.labels.domain(label) == MPI_DOMAIN
    }
}

impl<Row> Section<Row> {
    fn largest(rows: impl Iterator<Item = Row>, top: usize, size: impl Fn(&Row) -> u64) -> Self {
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| Reverse(size(row)));
        let omitted = rows.len().saturating_sub(top);
        rows.truncate(top);
        Self { rows, omitted }
    }
}

fn flat_rows(profile: &Profile, root: NodeId, top: usize) -> Section<RangeRow<'_>> {
    let mut sums = BTreeMap::<Label, Times>::new();
    for id in profile.tree.descendants(root) {
        let node = &profile.tree[id];
        sums.entry(node.label).or_default().merge(&node.times, node.outermost);
    }
    let rows = sums.into_iter().map(|(label, times)| RangeRow {
        label,
        times: Cow::Owned(times),
        node: None,
        branches: Vec::new(),
    });
    Section::largest(rows, top, |row| row.times.self_time)
}

fn tree_rows(profile: &Profile, root: NodeId, top: usize) -> Section<RangeRow<'_>> {
    let tree = &profile.tree;
    let total = |id: &NodeId| tree[*id].times.total;
    // A parent is at least as long as its child and is listed before it, so it is kept with it.
    let Section { rows: kept, omitted } =
        Section::largest(tree.descendants(root).into_iter(), top, total);
    let kept: FxHashSet<_> = kept.into_iter().collect();

    let mut rows = Vec::new();
    let mut waiting = vec![(root, Vec::new())];
    while let Some((id, branches)) = waiting.pop() {
        let children = tree[id].children.iter().copied().filter(|child| kept.contains(child));
        let children = Section::largest(children, usize::MAX, total).rows;
        for (from_last, child) in children.into_iter().rev().enumerate() {
            let branch = (id != root).then_some(from_last > 0);
            waiting.push((child, branches.iter().copied().chain(branch).collect()));
        }
        if id != root {
            let (label, times) = (tree[id].label, Cow::Borrowed(&tree[id].times));
            rows.push(RangeRow { label, times, node: Some(id), branches });
        }
    }
    Section { rows, omitted }
}
