//! The report as tables for people.

use std::io::{self, Write};

use console::Style;
use rangemark_profile::{FieldSum, Group, Single, Times};
use serde_json::Value;

use super::grid::{Caption, Screen, hint_of_hidden};
use super::notes;
use super::page::Page;
use super::rows::{Part, RangeRow, Report, Section};
use super::sheet::{NESTED, START_END, Sheet};
use crate::text::{clipped, count, duration, number};

/// A thread's name is cut here, so that it leaves room for the range's.
const LONGEST_THREAD: usize = 20;

pub(super) fn write(report: &Report, screen: Screen, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page::new(report, screen, out);
    page.say(&notes::headline(report.profile), &Style::new().bold())?;
    if let Some(selection) = notes::selection(&report.profile.query) {
        page.say(&selection, &Style::new())?;
    }
    for part in &report.parts {
        page.part(part)?;
    }
    page.gpu_tables()?;
    page.ranks()?;
    page.slowest()?;

    let wider = hint_of_hidden(&page.hidden);
    let hints = [
        wider.as_deref(),
        report
            .profile
            .has_inferred()
            .then_some("* ran on other threads, and its parent is inferred from when it ran."),
        page.has_omitted.then_some("`report --top all` shows every row."),
        report
            .profile
            .labels
            .has_folded()
            .then_some("# is any number; `--no-fold` keeps them apart."),
    ];
    page.paragraph(
        &hints.into_iter().flatten().collect::<Vec<_>>().join(" "),
        &Style::new().dim(),
    )?;
    let caveats = report.profile.caveats();
    for warning in caveats.iter().map(ToString::to_string).chain(report.advice.clone()) {
        page.paragraph(&warning, &Style::new().yellow())?;
    }
    page.conclusion()
}

/// The same tables, for a page that lays them out itself.
pub(super) fn sheets(report: &Report) -> io::Result<Vec<Sheet>> {
    let mut nowhere = io::sink();
    let mut page = Page::new(report, Screen::PLAIN, &mut nowhere);
    page.sheets = Some(Vec::new());
    report.parts.iter().try_for_each(|part| page.part(part))?;
    page.gpu_tables()?;
    page.ranks()?;
    Ok(page.sheets.unwrap_or_default())
}

#[rustfmt::skip]
const RANGE_COLUMNS: [(&str, u8); 20] = [
    ("count", 12), ("total", 14), ("wall", 6), ("self", 11), ("share", 9), ("", 7), ("threads", 8),
    ("uneven", 5), ("busy", 8), ("polls", 2), ("GPU", 10), ("GPU %", 10),
    ("GPU self", 4), ("kernels", 8), ("mean", 5), ("min", 0), ("p50", 1), ("p99", 3), ("max", 2),
    ("open", 13),
];

impl<'a> Page<'a> {
    /// The steps and the findings. They come last, which is what a terminal still shows.
    fn conclusion(&mut self) -> io::Result<()> {
        let (profile, bold) = (self.report.profile, Style::new().bold());
        let sentences = [notes::steps(profile), notes::efficiency(profile)];
        self.paragraph(&Vec::from_iter(sentences.into_iter().flatten()).join(" "), &Style::new())?;
        for (place, finding) in profile.findings().iter().enumerate() {
            self.item(place == 0, &finding.text, &bold)?;
        }
        Ok(())
    }

    fn part(&mut self, part: &Part) -> io::Result<()> {
        let profile = self.report.profile;
        if let Some(thread) = &part.group.thread {
            let process = &profile.processes[thread.process];
            let title = format!(
                "Thread {} (tid {}) of {} (pid {} on {})",
                thread.name, thread.tid, process.name, process.pid, process.host
            );
            self.paragraph(&title, &Style::new().cyan().bold())?;
        }
        let whole = profile.whole(part.group);
        let outside = whole.outside.map(|wall| (part.group.outside, wall));
        self.ranges(NESTED, &part.nested, Some(whole.time()), outside)?;
        self.ranges("Most self time", &part.hottest, Some(whole.time()), None)?;
        self.ranges(START_END, &part.overlapping, None, None)?;
        self.section("Marks", &[("count", 0)], &part.marks, |page, &(label, marks)| {
            (page.caption(label), vec![count(marks)])
        })?;
        let columns = [("samples", 1), ("min", 2), ("mean", 0), ("max", 3), ("last", 4)];
        self.section("Counters", &columns, &part.counters, |page, &(label, values)| {
            let cells = [values.min, values.mean(), values.max, values.last].map(number);
            (page.caption(label), [count(values.count)].into_iter().chain(cells).collect())
        })
    }

    /// Only ranges that nest have a self time, and a share of a `whole`. The time `outside` them comes as
    /// its total and its wall time.
    fn ranges(
        &mut self,
        title: &str,
        section: &Section<RangeRow>,
        whole: Option<u64>,
        outside: Option<(u64, u64)>,
    ) -> io::Result<()> {
        // A flat report is in order of self time, so that is the share to show.
        let size = |row: &RangeRow| {
            if row.node.is_some() { row.times.size() } else { row.times.own_size() }
        };
        // The column would mostly repeat the total.
        let has_wall = section
            .rows
            .iter()
            .any(|row| row.times.wall().is_some_and(|wall| wall < row.times.total));
        let line = |row: &RangeRow| {
            let (times, mut caption) = (&*row.times, self.caption(row.label).on(&row.branches));
            (caption.is_inferred, caption.node) = (times.inferred > 0, row.node);
            let is_known =
                if row.node.is_some() { times.wall() } else { times.known_self() }.is_some();
            let share =
                whole.filter(|_| is_known).map(|whole| [size(row), times.own_size(), whole]);
            let own = times.known_self().filter(|_| whole.is_some());
            (caption, self.range_cells(times, [times.wall().filter(|_| has_wall), own], share))
        };
        let mut lines: Vec<_> = section.rows.iter().map(line).collect();
        if let Some(((total, wall), whole)) = outside.zip(whole) {
            let mut times = Times::default();
            times.total = total;
            let cells = self.range_cells(
                &times,
                [has_wall.then_some(wall), Some(total)],
                Some([wall, wall, whole]),
            );
            let is_smaller = |row: &RangeRow| row.branches.is_empty() && size(row) < wall;
            let place = section.rows.iter().position(is_smaller).unwrap_or(lines.len());
            lines.insert(place, (Caption::new(Group::OUTSIDE, ""), cells));
        }
        let sums = self.report.profile.query.sums.iter().map(|field| (&**field, u8::MAX));
        self.grid(
            title,
            &Vec::from_iter(RANGE_COLUMNS.into_iter().chain(sums)),
            lines,
            section.omitted,
        )
    }

    /// A `share` is the row's size, the part of that which is its own, and the whole.
    fn range_cells(
        &self,
        times: &Times,
        wall_and_self: [Option<u64>; 2],
        share: Option<[u64; 3]>,
    ) -> Vec<String> {
        let if_any = |number| if number > 0 { count(number) } else { String::new() };
        let mut cells = vec![if_any(times.count), duration(times.total)];
        cells.extend(wall_and_self.map(|time| time.map(duration).unwrap_or_default()));
        cells.extend(share.map_or_else(Default::default, |[size, own, whole]| {
            let [share, own] = [size, own].map(|time| time as f64 / whole.max(1) as f64);
            [format!("{:.1}%", share * 100.0), self.bar(own, share)]
        }));
        cells.extend(times.threads().map_or_else(Default::default, |it| {
            [
                format!("{:.1} of {}", it.busy, count(it.count)),
                format!("{:.0}%", it.imbalance * 100.0),
            ]
        }));
        cells.extend(
            times.polls.map_or_else(Default::default, |it| [duration(it.busy), count(it.count)]),
        );
        if times.count == 0 && times.total == 0 {
            // The row is there only for its work on a GPU.
            cells.fill(String::new());
        }
        cells.extend(times.gpu.map_or_else(Default::default, |gpu| {
            let share = self.report.gpu.share(gpu.total);
            [duration(gpu.total), share, duration(gpu.self_time), count(gpu.kernels)]
        }));
        let finished = &times.finished;
        let (p50, p99) = (finished.percentile(50), finished.percentile(99));
        let spread = [finished.mean(), finished.min(), p50, p99, finished.max()];
        cells.extend(spread.map(|ns| ns.map(duration).unwrap_or_default()));
        cells.push(self.screen.paint(&if_any(times.unfinished), &Style::new().yellow()));
        let show = |sum: FieldSum| number(sum.get());
        let sum = |place| times.sums.get(place).copied().flatten().map(show).unwrap_or_default();
        cells.extend((0..self.report.profile.query.sums.len()).map(sum));
        cells
    }

    fn slowest(&mut self) -> io::Result<()> {
        let profile = self.report.profile;
        let line = |single: &'a Single| {
            let process = &profile.processes[single.process];
            let state = [(single.is_unfinished, "open"), (single.is_cut, "cut")];
            let cells = vec![
                duration(single.duration),
                state.into_iter().find(|state| state.0).map_or("", |state| state.1).to_owned(),
                duration(single.start),
                process.rank.map(|rank| rank.to_string()).unwrap_or_default(),
                clipped(&single.thread_name, LONGEST_THREAD),
                single.tid.to_string(),
            ];
            (
                Caption { details: details(single), ..Caption::new(&*single.name, &single.domain) },
                cells,
            )
        };
        let columns = [("time", 5), ("", 4), ("at", 3), ("rank", 2), ("thread", 1), ("tid", 0)];
        self.grid("Slowest ranges", &columns, profile.slowest.iter().map(line).collect(), 0)
    }
}

/// A range's fields, the range around it, where its time went, and its place in the source.
pub(crate) fn details(single: &Single) -> String {
    let show = |key: &str, value: &Value| format!("{key} = {value}");
    let fields = single.fields.iter().map(|(key, value)| show(key, value));
    let payload = single.payload.iter().map(|value| show("payload", value));
    let parent = single.path.iter().nth_back(1).map(|parent| format!("in {parent}"));
    let location = single.location.iter().map(ToString::to_string);
    let busy = single.busy.map(|busy| format!("busy for {}", duration(busy)));
    // A child that takes a small part of the time explains nothing.
    let child = single.slowest_child.iter().filter(|(_, time)| *time >= single.duration / 4);
    let child = child.map(|(name, time)| format!("{name} took {}", duration(*time)));
    fields
        .chain(payload)
        .chain(parent)
        .chain(busy)
        .chain(child)
        .chain(location)
        .collect::<Vec<_>>()
        .join(", ")
}
