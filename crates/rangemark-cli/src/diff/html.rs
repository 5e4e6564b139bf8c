//! The changes as the page of `rangemark view`.

use std::io::{self, Write};

use rangemark_profile::comparison::{Change, Changes, Outcome, growth};
use rangemark_profile::{Durations, Profile, Times};
use rustc_hash::FxHashMap;

use super::rows::{Diff, in_quotes};
use super::table::{COLUMNS, omission, percent};
use crate::report::notes;
use crate::report::sheet::{LONGEST_NAME, NESTED};
use crate::text::{clipped, duration};
use crate::view::names::Names;
use crate::view::page::{Data, Finding, Link, Page};
use crate::view::steps::Steps;
use crate::view::tree::{Frame, Histogram, Row, Tree, widths};

const RUNS: [&str; 2] = ["Before", "After"];

/// The index in the page's tree of each row of the changes that is there.
type Places = FxHashMap<usize, usize>;

pub(super) fn write(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    let [before, after] = diff.profiles;
    let (mut names, runs) = (Names::new(after), [(RUNS[0], before), (RUNS[1], after)]);
    let (tree, places) = tree(diff, &mut names);
    let tree = (!tree.rows.is_empty()).then_some(tree);
    let data = Data { names, steps: Steps::new(&runs), tree, timeline: None, ranks: None };

    let mut page = Page::new(format!("{}, before and after", notes::programs(after)), data);
    let (conclusion, changes) = (diff.conclusion(in_quotes), diff.comings_and_goings(in_quotes));
    let finding = |topic, text, evidence| Finding { topic, pieces: vec![text], evidence };
    if diff.gate.outcome == Outcome::CannotTell {
        page.alerts = conclusion;
    } else {
        // After the verdict, the conclusion has a sentence for each of the first failures.
        let rows = diff.gate.failures.iter().map(|failure| places.get(&failure.row));
        let mut rows = [None].into_iter().chain(rows);
        for (place, text) in conclusion.into_iter().enumerate() {
            let link = rows.next().flatten().map(|&row| Link {
                text: "In the call tree".to_owned(),
                part: "tree".to_owned(),
                choice: Some(row as u64),
            });
            page.findings.push(finding(
                if place == 0 { "Gate" } else { "Slower" },
                text,
                Vec::from_iter(link),
            ));
        }
    }
    page.findings.extend(changes.into_iter().map(|text| finding("Ranges", text, Vec::new())));
    (page.summary, page.caveats) = (diff.introduction(), diff.warnings());
    let about_steps = |(run, profile)| Some(format!("{run}: {}", notes::steps(profile)?));
    page.about_steps = runs.into_iter().filter_map(about_steps).collect();
    page.write(out)
}

fn tree(diff: &Diff, names: &mut Names) -> (Tree, Places) {
    let headings = COLUMNS.map(|column| column.0.to_owned()).into();
    let (mut tree, mut places) =
        (Tree { headings, runs: RUNS.into(), ..Tree::default() }, Places::default());
    let (widths, no_calls) = (widths_by_path(diff.profiles[1]), Durations::default());
    for table in diff.tables() {
        for &(row, _) in &table.rows {
            let (change, is_path) = (&diff.changes[row], row > Changes::NO_RANGE);
            let path = diff
                .changes
                .ancestors(row)
                .map(|it| (diff.changes[it].name, diff.changes[it].domain));
            let (time, gpu) = (change.time(), change.gpu());
            let frames = match widths.get(&Vec::from_iter(path)) {
                _ if row == Changes::NO_RANGE => [frame(time[1], time), Frame::default()],
                Some(&width) if table.title == NESTED => [frame(width, time), frame(gpu[1], gpu)],
                _ => Default::default(),
            };
            let tags =
                [change.domain, if is_path && table.title != NESTED { "start/end" } else { "" }];
            let calls =
                change.times.each_ref().map(|it| it.as_ref().map_or(&no_calls, |it| &it.finished));
            let (cells, moved) = (
                diff.cells(row, &table),
                [time, gpu].into_iter().find(|&it| diff.gate.matters(it)),
            );
            let keys = keys(change)
                .into_iter()
                .zip(&cells)
                .map(|(key, cell)| key.filter(|_| !cell.is_empty()));
            tree.rows.push(Row {
                parent: change
                    .parent
                    .filter(|&it| it > Changes::NO_RANGE)
                    .and_then(|it| places.get(&it).copied()),
                name: names.number(change.name),
                tags: tags
                    .into_iter()
                    .filter(|it| !it.is_empty())
                    .map(|it| clipped(it, LONGEST_NAME))
                    .collect(),
                keys: keys.collect(),
                cells,
                frames,
                change: moved
                    .map(|[before, after]| if after > before { "slower" } else { "faster" }),
                histogram: Histogram::new(&calls).filter(|_| is_path),
                ..Row::default()
            });
            places.insert(row, tree.rows.len() - 1);
        }
        tree.notes.extend(omission(&table).map(|note| format!("{}: {note}.", table.title)));
    }
    let legend = "The flame graph has the widths from after. Orange is slower, and blue is faster.";
    tree.notes.push(legend.to_owned());
    (tree, places)
}

/// The width of each nested row, by its names and domains from the inside out.
fn widths_by_path(profile: &Profile) -> FxHashMap<Vec<(&str, &str)>, u64> {
    let name = |label| (profile.labels.name(label), profile.labels.domain(label));
    let rows = widths(profile).into_iter().filter(|&(node, _)| profile.tree[node].parent.is_some());
    rows.map(|(node, width)| (profile.tree.lineage(node).map(name).collect(), width)).collect()
}

fn frame(width: u64, times: [u64; 2]) -> Frame {
    let change = growth(times).map_or("new".to_owned(), percent);
    Frame { width, text: format!("{} · {change}", duration(times[1])) }
}

/// What each of the columns sorts by.
fn keys(change: &Change) -> [Option<f64>; COLUMNS.len()] {
    let (time, gpu, own) = (change.time(), change.gpu(), change.both(Times::own_size));
    let plain = |value: u64| Some(value as f64);
    // What is new has grown more than anything else.
    let grown = |times| growth(times).or(Some(f64::MAX));
    [
        plain(time[0]),
        plain(time[1]),
        grown(time),
        Some(own[1] as f64 - own[0] as f64),
        plain(change.both(|times| times.count)[1]),
        change.typical_call().and_then(growth),
        plain(gpu[0]),
        plain(gpu[1]),
        grown(gpu),
    ]
}
