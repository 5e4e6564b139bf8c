//! The data of the call tree, which is also that of the flame graph.

use std::cmp::Reverse;

use rangemark_profile::lanes::{Lanes, RowCalls};
use rangemark_profile::{Durations, Group, NodeId, Profile, Single, Times};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::names::Names;
use crate::report::details;
use crate::report::sheet::{LONGEST_NAME, NESTED, START_END, Sheet, SheetRow};
use crate::text::{clipped, count, duration, share, short_name};

const BINS: usize = 32;
/// The most kernels and copies that a row lists.
const MOST_WORKS: usize = 8;
const LONGEST_DETAILS: usize = 400;

type Key = fn(&Times) -> Option<u64>;

/// The columns of the report that the table has, and what each sorts by. A row's details have them all.
const SORTED: [(&str, Key); 11] = [
    ("count", |it| Some(it.count)),
    ("total", |it| Some(it.total)),
    ("wall", |it| Some(it.size())),
    ("self", |it| Some(it.self_time)),
    ("share", |it| Some(it.size())),
    ("busy", |it| Some(it.polls?.busy)),
    ("GPU", |it| Some(it.gpu?.total)),
    ("GPU %", |it| Some(it.gpu?.total)),
    ("mean", |it| it.finished.mean()),
    ("max", |it| it.finished.max()),
    ("open", |it| Some(it.unfinished)),
];

#[derive(Debug, Default, Serialize)]
pub(crate) struct Tree {
    pub(crate) headings: Vec<String>,
    /// Each comes after its parent.
    pub(crate) rows: Vec<Row>,
    /// The names of the runs, if there are two.
    pub(crate) runs: Vec<&'static str>,
    #[serde(skip)]
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Row {
    pub(crate) parent: Option<usize>,
    pub(crate) name: usize,
    /// Words that follow the name, such as its domain.
    pub(crate) tags: Vec<String>,
    /// One for each heading.
    pub(crate) cells: Vec<String>,
    /// What each cell sorts by. A column in which no row has a key is not in the table.
    pub(crate) keys: Vec<Option<f64>>,
    /// Its frames in the flame graphs of the host and of the GPU.
    pub(crate) frames: [Frame; 2],
    /// Whether it has got `slower` or `faster` by enough to matter.
    pub(crate) change: Option<&'static str>,
    pub(crate) histogram: Option<Histogram>,
    pub(crate) slowest: Vec<Call>,
    pub(crate) places: Vec<String>,
    pub(crate) works: Vec<Work>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Frame {
    pub(crate) width: u64,
    /// Its time and share.
    pub(crate) text: String,
}

/// The bins are equally wide on a logarithmic scale.
#[derive(Debug, Serialize)]
pub(crate) struct Histogram {
    from: u64,
    to: u64,
    /// For each run, the calls in each bin.
    counts: Vec<Vec<u64>>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Call {
    start: u64,
    length: u64,
    /// Its duration, and when and where it ran.
    time: String,
    place: String,
    details: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Work {
    name: usize,
    count: String,
    frame: Frame,
}

impl Frame {
    pub(crate) fn new(width: u64, time: u64, whole: u64) -> Self {
        let text = (time > 0).then(|| format!("{} · {}", duration(time), share(time, whole)));
        Self { width, text: text.unwrap_or_default() }
    }
}

impl Histogram {
    /// The calls of one row in each run, unless they are too few to have a shape.
    pub(crate) fn new(runs: &[&Durations]) -> Option<Self> {
        let from = runs.iter().filter_map(|run| run.min()).min()?.max(1);
        let to = runs.iter().filter_map(|run| run.max()).max().filter(|&to| to > from)?;
        let bins = |run: &&Durations| {
            let mut bins = vec![0_u64; BINS];
            for (time, calls) in run.histogram() {
                let place = (time as f64 / from as f64).ln() / (to as f64 / from as f64).ln();
                let bin = &mut bins[((place * BINS as f64) as usize).min(BINS - 1)];
                *bin = bin.saturating_add(calls);
            }
            bins
        };
        let is_known = |run: &&Durations| run.count() == 0 || run.histogram().next().is_some();
        let has_shape = runs.iter().all(is_known) && runs.iter().any(|run| run.count() > 1);
        has_shape.then(|| Self { from, to, counts: runs.iter().map(bins).collect() })
    }
}

/// The width of each nested row in a flame graph, with those inside it.
pub(crate) fn widths(profile: &Profile) -> FxHashMap<NodeId, u64> {
    let mut widths = FxHashMap::<NodeId, u64>::default();
    for (node, own) in profile.groups.iter().flat_map(|group| profile.own_widths(group)).rev() {
        let width = widths.entry(node).or_default();
        *width = width.saturating_add(own);
        if let Some((parent, width)) = profile.tree[node].parent.zip(Some(*width)) {
            let sum = widths.entry(parent).or_default();
            *sum = sum.saturating_add(width);
        }
    }
    widths
}

/// What the rows of one run are made from.
struct Source<'a> {
    profile: &'a Profile,
    lanes: &'a Lanes,
    widths: FxHashMap<NodeId, u64>,
    /// The wall time outside all ranges, and what shares are of on the host and on GPUs.
    outside: u64,
    wholes: [u64; 2],
}

impl Tree {
    /// Takes the report's tables of ranges out of `sheets`.
    pub(super) fn of_run(
        profile: &Profile,
        lanes: &Lanes,
        sheets: &mut Vec<Sheet>,
        names: &mut Names,
    ) -> Option<Self> {
        let group = profile.groups.first()?;
        let whole = profile.whole(group);
        let (outside, wholes) = (whole.outside.unwrap_or(0), [whole.time(), profile.gpu_time()]);
        let source = Source { profile, lanes, widths: widths(profile), outside, wholes };

        let (mut tree, mut places) = (Self::default(), FxHashMap::default());
        for sheet in sheets.extract_if(.., |sheet| [NESTED, START_END].contains(&&*sheet.title)) {
            for line in sheet.rows {
                let parent =
                    line.node.and_then(|node| places.get(&profile.tree[node].parent?).copied());
                places.extend(line.node.map(|node| (node, tree.rows.len())));
                let mut row = Row { parent, ..source.row(line, &sheet.headings, names) };
                row.tags.extend((sheet.title == START_END).then(|| "start/end".to_owned()));
                tree.rows.push(row);
            }
            tree.notes.extend(sheet.notes.iter().map(|note| format!("{}: {note}.", sheet.title)));
            tree.headings = sheet.headings;
        }
        let has_part = profile.processes.iter().any(|process| !process.has_whole_timeline);
        let notes = [
            profile.has_inferred()
                .then_some("An inferred row ran on other threads, and its parent is inferred from when it ran."),
            profile.labels.has_folded().then_some("# is any number; --no-fold keeps them apart."),
            (has_part && !lanes.rows.is_empty())
                .then_some("A row's slowest calls are the slowest of those that the timeline has."),
        ];
        tree.notes.extend(notes.into_iter().flatten().map(str::to_owned));
        (!tree.rows.is_empty()).then_some(tree)
    }

    /// The index of the row with this `name` that takes the most time.
    pub(super) fn largest_called(&self, name: usize) -> Option<usize> {
        let rows = self.rows.iter().enumerate().filter(|(_, row)| row.name == name);
        rows.min_by_key(|(_, row)| Reverse(row.frames[0].width)).map(|(index, _)| index)
    }
}

impl Source<'_> {
    fn row(&self, line: SheetRow, headings: &[String], names: &mut Names) -> Row {
        let Self { profile, outside, wholes, .. } = *self;
        let key = |heading: &String| SORTED.iter().find(|it| it.0 == heading).map(|it| it.1);
        let keys = headings.iter().map(key).zip(&line.cells);
        let keys = keys.map(|(key, cell)| key.filter(|_| !cell.is_empty()));
        let Some(node) = line.node else {
            // The time outside all ranges has no calls, so each of its cells is that time.
            let keys = keys.map(|key| key.map(|_| outside as f64)).collect();
            let frames = [Frame::new(outside, outside, wholes[0]), Frame::default()];
            return Row {
                name: names.number(Group::OUTSIDE),
                cells: line.cells,
                keys,
                frames,
                ..Row::default()
            };
        };
        let (times, no_calls) = (&profile.tree[node].times, RowCalls::default());
        let calls = self.lanes.rows.get(&node).unwrap_or(&no_calls);
        let (width, gpu) = (self.widths.get(&node), times.gpu.map_or(0, |gpu| gpu.total));
        let mut works = Vec::from_iter(&times.works.by_name);
        works.sort_by_key(|(_, sum)| Reverse(sum.time));
        let works = works.into_iter().take(MOST_WORKS).map(|(name, sum)| Work {
            name: names.number(&short_name(name)),
            count: count(sum.count),
            frame: Frame::new(sum.time, sum.time, wholes[1]),
        });
        let tags = [
            Some(line.domain).filter(|it| !it.is_empty()),
            (times.inferred > 0).then(|| "inferred".into()),
        ];
        Row {
            works: works.collect(),
            name: names.number(profile.labels.name(profile.tree[node].label)),
            tags: tags.into_iter().flatten().collect(),
            keys: keys.map(|key| Some(key?(times)? as f64)).collect(),
            frames: width.map_or_else(Default::default, |&width| {
                [
                    Frame::new(width, times.wall().unwrap_or(0), wholes[0]),
                    Frame::new(gpu, gpu, wholes[1]),
                ]
            }),
            histogram: Histogram::new(&[&times.finished]),
            slowest: calls.slowest.iter().map(|single| self.call(single, node)).collect(),
            places: calls
                .locations
                .iter()
                .map(|it| clipped(&it.to_string(), LONGEST_NAME))
                .collect(),
            cells: line.cells,
            ..Row::default()
        }
    }

    fn call(&self, single: &Single, node: NodeId) -> Call {
        let Profile { labels, tree, processes, .. } = self.profile;
        let place = [
            Some(format!("at {}", duration(single.start))),
            processes[single.process].rank.map(|rank| format!("rank {rank}")),
            Some(single.thread_name.clone()).filter(|name| !name.is_empty()),
            single.is_unfinished.then(|| "never ended".to_owned()),
            single.is_cut.then(|| "cut to the chosen stretch".to_owned()),
        ];
        let own_name =
            Some(single.name.clone()).filter(|name| name != labels.name(tree[node].label));
        let words = own_name.into_iter().chain(Some(details(single)).filter(|it| !it.is_empty()));
        Call {
            start: single.start,
            length: single.duration,
            time: duration(single.duration),
            place: clipped(&Vec::from_iter(place.into_iter().flatten()).join(", "), LONGEST_NAME),
            details: clipped(&Vec::from_iter(words).join(", "), LONGEST_DETAILS),
        }
    }
}
