//! The rows that a report shows, in their order.

use std::borrow::Cow;
use std::cmp::Reverse;

use rangemark_profile::{
    Device, Group, Label, NodeId, Pair, ProcessSummary, Profile, Spread, Times, Values, WorkSum,
};

use super::outline::{outline, pick};

/// The names that follow a tree of which rows were left out.
const HOTTEST: usize = 5;

/// The most rows of each section.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) ranges: usize,
    pub(super) others: usize,
    pub(super) pairs: usize,
}

#[derive(Debug)]
pub(super) struct Report<'a> {
    pub(super) profile: &'a Profile,
    pub(super) limits: Limits,
    pub(super) parts: Vec<Part<'a>>,
    pub(super) spreads: Section<(Label, &'a Spread)>,
    pub(super) pairs: Section<&'a Pair>,
    pub(super) gpu: GpuRows<'a>,
    pub(super) has_gpu_work: bool,
    pub(super) advice: Option<String>,
}

/// The rows of one [`Group`].
#[derive(Debug)]
pub(super) struct Part<'a> {
    pub(super) group: &'a Group,
    pub(super) nested: Section<RangeRow<'a>>,
    /// A name may be the hottest and yet have only small rows, all over the tree.
    pub(super) hottest: Section<RangeRow<'a>>,
    pub(super) overlapping: Section<RangeRow<'a>>,
    pub(super) marks: Section<(Label, u64)>,
    pub(super) counters: Section<(Label, &'a Values)>,
}

#[derive(Debug)]
pub(super) struct Section<Row> {
    pub(super) rows: Vec<Row>,
    /// How many rows were left out.
    pub(super) omitted: usize,
}

#[derive(Debug)]
pub(super) struct RangeRow<'a> {
    pub(super) label: Label,
    pub(super) times: Cow<'a, Times>,
    /// `None` in a flat report.
    pub(super) node: Option<NodeId>,
    /// From [`outline`].
    pub(super) branches: Vec<bool>,
}

impl<'a> Report<'a> {
    pub(super) fn new(profile: &'a Profile, is_flat: bool, limits: Limits) -> Self {
        let ranges = if is_flat { flat_rows } else { tree_rows };
        let part = |group: &'a Group| {
            let marks = group.marks.iter().map(|(&label, &count)| (label, count));
            let counters = group.counters.iter().map(|(&label, values)| (label, values));
            let nested = ranges(profile, group.nested, limits.ranges);
            let hottest = (!is_flat && nested.omitted > 0)
                .then(|| flat_rows(profile, group.nested, HOTTEST.min(limits.ranges)).rows);
            Part {
                group,
                nested,
                hottest: Section { rows: hottest.unwrap_or_default(), omitted: 0 },
                overlapping: ranges(profile, group.overlapping, limits.others),
                marks: Section::largest(marks, limits.others, |row| row.1),
                counters: Section::largest(counters, limits.others, |row| row.1.count),
            }
        };
        let mut parts: Vec<_> = profile.groups.iter().map(part).collect();
        parts.sort_by_key(|part| {
            let thread = part.group.thread.as_ref()?;
            Some((profile.processes[thread.process].rank, thread.process, thread.tid))
        });
        let spreads = profile.spreads.iter().map(|(&label, spread)| (label, spread));
        let pairs: Vec<_> = profile.pairs.iter().take(limits.pairs).collect();
        Self {
            profile,
            limits,
            parts,
            spreads: Section::largest(spreads, limits.others, |row| {
                row.1.thread_total.max.max(row.1.gpu.max)
            }),
            pairs: Section { omitted: profile.pair_count - pairs.len(), rows: pairs },
            gpu: GpuRows::new(profile, limits),
            has_gpu_work: profile.has_gpu_work(),
            advice: None,
        }
    }
}

impl<Row> Section<Row> {
    pub(super) fn largest(
        rows: impl Iterator<Item = Row>,
        top: usize,
        size: impl Fn(&Row) -> u64,
    ) -> Self {
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| Reverse(size(row)));
        let omitted = rows.len().saturating_sub(top);
        rows.truncate(top);
        Self { rows, omitted }
    }
}

/// A row is as hot as the time that it takes itself, on the host or on a GPU.
fn heat(times: &Times) -> u64 {
    times.own_size().max(times.gpu.map_or(0, |gpu| gpu.self_time))
}

fn flat_rows(profile: &Profile, root: NodeId, top: usize) -> Section<RangeRow<'_>> {
    let rows = profile.tree.by_name([root]).into_iter().map(|(label, times)| RangeRow {
        label,
        times: Cow::Owned(times),
        node: None,
        branches: Vec::new(),
    });
    Section::largest(rows, top, |row| heat(&row.times))
}

fn tree_rows(profile: &Profile, root: NodeId, top: usize) -> Section<RangeRow<'_>> {
    let tree = &profile.tree;
    let all = tree.descendants(root);
    let size = |id: &NodeId| tree[*id].times.weight();
    let in_order = |size: &dyn Fn(&NodeId) -> u64| {
        Section::largest(all.iter().copied(), usize::MAX, size).rows
    };
    let (hottest, largest) = (in_order(&|id| heat(&tree[*id].times)), in_order(&size));
    let kept = pick(&hottest, &largest, top, |id| tree.ancestors(id));

    let children = |id: NodeId| {
        let children = tree[id].children.iter().copied().filter(|child| kept.contains(child));
        Section::largest(children, usize::MAX, |id| tree[*id].times.size()).rows
    };
    let rows = outline(root, children).into_iter().map(|(id, branches)| {
        let (label, times) = (tree[id].label, Cow::Borrowed(&tree[id].times));
        RangeRow { label, times, node: Some(id), branches }
    });
    Section { rows: rows.collect(), omitted: all.len() - kept.len() }
}

#[derive(Debug)]
pub(super) struct GpuRows<'a> {
    pub(super) kernels: Section<WorkRow<'a>>,
    pub(super) copies: Section<WorkRow<'a>>,
    pub(super) devices: Section<(&'a ProcessSummary, &'a Device)>,
    /// The time of all work.
    pub(super) whole: u64,
}

/// The work of one name that the ranges of one row launched.
#[derive(Debug)]
pub(super) struct WorkRow<'a> {
    pub(super) name: &'a str,
    pub(super) node: NodeId,
    pub(super) sum: &'a WorkSum,
}

impl<'a> GpuRows<'a> {
    fn new(profile: &'a Profile, limits: Limits) -> Self {
        let works = || {
            profile.tree.all().flat_map(|node| {
                let by_name = &profile.tree[node].times.works.by_name;
                by_name.iter().map(move |(name, sum)| WorkRow { name, node, sum })
            })
        };
        let largest = |are_copies: bool| {
            let rows = works().filter(|row| row.sum.bytes.is_some() == are_copies);
            Section::largest(rows, limits.others, |row| row.sum.time)
        };
        let users = profile.processes.iter();
        let devices =
            users.flat_map(|process| process.gpu.devices.iter().map(move |it| (process, it)));
        let mut devices = Section::largest(devices, limits.others, |row| row.1.busy);
        devices.rows.sort_by_key(|(process, device)| (process.rank, process.pid, device.number));
        let whole = profile.gpu_time();
        Self { kernels: largest(false), copies: largest(true), devices, whole }
    }

    /// `time` as a percentage of all work's.
    pub(super) fn share(&self, time: u64) -> String {
        crate::text::share(time, self.whole)
    }
}
