//! The report as tables for people.

use std::collections::BTreeSet;
use std::io::{self, Write};

use console::Style;

use super::grid::{Caption, Grid, Screen};
use super::{Part, RangeRow, Report, Section};
use crate::profile::{Label, MOST_LEVELS, MOST_NAMES, MOST_PATHS, NodeId, Profile, RankSet};
use crate::text::{bytes, count, counted, duration, number};

const BAR_CELLS: usize = 10;

pub(crate) fn write(report: &Report, screen: Screen, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page { report, screen, out, hidden: Vec::new() };
    page.say(&headline(report.profile), &Style::new().bold())?;
    for part in &report.parts {
        page.part(part)?;
    }
    page.ranks()?;
    if !page.hidden.is_empty() {
        writeln!(page.out)?;
        let hint = format!("A wider terminal, or a pipe, also shows {}.", page.hidden.join(", "));
        page.say(&hint, &Style::new().dim())?;
    }
    for warning in warnings(report) {
        writeln!(page.out)?;
        page.say(&warning, &Style::new().yellow())?;
    }
    Ok(())
}

struct Page<'a> {
    report: &'a Report<'a>,
    screen: Screen,
    out: &'a mut dyn Write,
    /// The headings of the columns that did not fit.
    hidden: Vec<&'static str>,
}

impl<'a> Page<'a> {
    fn part(&mut self, part: &Part) -> io::Result<()> {
        if let Some(thread) = &part.group.thread {
            let process = &self.report.profile.processes[thread.process];
            let title = format!(
                "Thread {} (tid {}) of {} (pid {} on {})",
                thread.name, thread.tid, process.name, process.pid, process.host
            );
            writeln!(self.out)?;
            self.say(&title, &Style::new().cyan().bold())?;
        }
        self.ranges("Ranges", &part.nested, Some(part.group.nested))?;
        self.ranges("Start/end ranges", &part.overlapping, None)?;
        self.section("Marks", &[("count", 0)], &part.marks, |page, &(label, marks)| {
            (page.caption(label), vec![count(marks)])
        })?;
        let columns = [("samples", 1), ("min", 2), ("mean", 0), ("max", 3), ("last", 4)];
        self.section("Counters", &columns, &part.counters, |page, &(label, values)| {
            let cells = [values.min, values.mean(), values.max, values.last].map(number);
            (page.caption(label), [count(values.count)].into_iter().chain(cells).collect())
        })
    }

    /// Only ranges that nest, under `root`, have a self time and a share of the whole.
    fn ranges(
        &mut self,
        title: &str,
        section: &Section<RangeRow>,
        root: Option<NodeId>,
    ) -> io::Result<()> {
        #[rustfmt::skip]
        let columns = [
            ("count", 9), ("total", 11), ("self", 8), ("share", 7), ("", 6), ("mean", 5),
            ("min", 0), ("p50", 1), ("p99", 3), ("max", 2), ("open", 10),
        ];
        let whole = root.map(|root| self.report.profile.tree.total_under(root).max(1) as f64);
        self.section(title, &columns, section, |page, row| {
            let (times, finished) = (&row.times, &row.times.finished);
            let mut cells = vec![count(times.count), duration(times.total)];
            cells.extend(whole.map_or_else(Default::default, |whole| {
                let (total, own) = (times.total as f64 / whole, times.self_time as f64 / whole);
                // A flat report is in order of self time, so that is the share to show.
                let share = if row.node.is_some() { total } else { own };
                [duration(times.self_time), format!("{:.1}%", share * 100.0), page.bar(own, share)]
            }));
            let (p50, p99) = (finished.percentile(50), finished.percentile(99));
            let spread = [finished.mean(), finished.min(), p50, p99, finished.max()];
            cells.extend(spread.map(|ns| ns.map(duration).unwrap_or_default()));
            let unfinished = (times.unfinished > 0).then(|| count(times.unfinished));
            cells.push(page.screen.paint(&unfinished.unwrap_or_default(), &Style::new().yellow()));
            (Caption { indent: indent(&row.branches), ..page.caption(row.label) }, cells)
        })
    }

    /// Solid for a range's own share of the time, and shaded for that of the ranges inside it.
    fn bar(&self, own: f64, total: f64) -> String {
        let cells = |share: f64| ((share * BAR_CELLS as f64).round() as usize).min(BAR_CELLS);
        let (solid, shaded) = (cells(own), cells(total).saturating_sub(cells(own)));
        let sliver = if solid + shaded == 0 && total >= 0.005 { "▏" } else { "" };
        let bar = format!("{}{}{sliver}", "█".repeat(solid), "░".repeat(shaded));
        let blank = " ".repeat(BAR_CELLS - bar.chars().count());
        self.screen.paint(&bar, &Style::new().cyan()) + &blank
    }

    fn ranks(&mut self) -> io::Result<()> {
        #[rustfmt::skip]
        let columns = [
            ("ranks", 2), ("count", 3), ("bytes", 4), ("min", 0), ("mean", 1), ("max", 7),
            ("slowest", 6), ("imbalance", 5),
        ];
        let report = self.report;
        self.section("Time per rank", &columns, &report.spreads, |page, &(label, spread)| {
            let ranks = Some(spread.ranks.to_string()).filter(|list| list.len() <= 12);
            let cells = vec![
                ranks.unwrap_or_else(|| counted(spread.ranks.len(), "rank")),
                count(spread.count),
                report.bytes(label, spread.payload).map(bytes).unwrap_or_default(),
                duration(spread.total.min),
                duration(spread.total.mean()),
                duration(spread.total.max),
                format!("rank {}", spread.total.slowest),
                format!("{:.0}%", spread.total.imbalance() * 100.0),
            ];
            (page.caption(label), cells)
        })?;

        // MPI calls, and the ranges around them, show who waits. Self time elsewhere shows why.
        let own = report.profile.spreads.iter().filter(|(label, _)| !report.is_mpi(**label));
        let own = own.map(|(&label, spread)| (label, &spread.self_time));
        let uneven = own.filter(|(_, time)| time.imbalance() >= 0.1);
        let Some((label, time)) = uneven.max_by_key(|(_, time)| time.excess()) else {
            return Ok(());
        };
        let finding = format!(
            "Most uneven outside MPI: rank {} spends {} in \"{}\" itself, and the mean is {}.",
            time.slowest,
            duration(time.max),
            report.profile.labels.name(label),
            duration(time.mean()),
        );
        writeln!(self.out)?;
        self.say(&finding, &Style::new().bold())
    }

    fn section<Row>(
        &mut self,
        title: &str,
        columns: &[(&'static str, u8)],
        section: &Section<Row>,
        cells: impl Fn(&Self, &Row) -> (Caption<'a>, Vec<String>),
    ) -> io::Result<()> {
        if section.rows.is_empty() {
            return Ok(());
        }
        let rows = section.rows.iter().map(|row| cells(self, row)).collect();
        for heading in (Grid { title, columns, rows }).write(self.screen, self.out)? {
            if !heading.is_empty() && !self.hidden.contains(&heading) {
                self.hidden.push(heading);
            }
        }
        if section.omitted > 0 {
            let omitted = counted(section.omitted as u64, "smaller row");
            self.say(&format!("… and {omitted}"), &Style::new().dim())?;
        }
        Ok(())
    }

    fn caption(&self, label: Label) -> Caption<'a> {
        let labels = &self.report.profile.labels;
        Caption { indent: String::new(), name: labels.name(label), domain: labels.domain(label) }
    }

    fn say(&mut self, text: &str, style: &Style) -> io::Result<()> {
        self.screen.say(text, style, self.out)
    }
}

fn indent(branches: &[bool]) -> String {
    let Some((&more, above)) = branches.split_last() else { return String::new() };
    let lines = above.iter().map(|&more| if more { "│  " } else { "   " });
    lines.chain([if more { "├─ " } else { "└─ " }]).collect()
}

fn headline(profile: &Profile) -> String {
    let processes = &profile.processes;
    let hosts = processes.iter().map(|process| &process.host).collect::<BTreeSet<_>>().len();
    let ranks = processes.iter().filter(|process| process.rank.is_some()).count();
    let mut whose = match &processes[..] {
        [only] => only.name.clone(),
        all if ranks == all.len() => counted(ranks as u64, "MPI rank"),
        all => counted(all.len() as u64, "process"),
    };
    if hosts > 1 {
        whose += &format!(" on {}", counted(hosts as u64, "host"));
    }
    format!(
        "{whose}: {} from {} in {}",
        counted(profile.sum(|process| process.events), "event"),
        counted(profile.sum(|process| process.threads), "thread"),
        duration(profile.wall_time()),
    )
}

/// What the reader must know to trust the numbers.
fn warnings(report: &Report) -> Vec<String> {
    let profile = report.profile;
    let mut warnings = Vec::new();
    let roots = profile.groups.iter().flat_map(|group| [group.nested, group.overlapping]);
    let nodes = roots.flat_map(|root| profile.tree.descendants(root)).map(|id| &profile.tree[id]);
    let (mut unfinished, mut folded) = (0, false);
    for node in nodes {
        unfinished += node.times.unfinished;
        folded |= node.label.is_folded();
    }
    folded |= profile.groups.iter().any(|group| {
        group.marks.contains_key(&Label::OTHER) || group.counters.contains_key(&Label::OTHER)
    });
    if unfinished > 0 {
        warnings.push(format!(
            "The trace has {} (\"open\"), timed up to the last event.",
            counted(unfinished, "unfinished range")
        ));
    }
    if let dropped @ 1.. = profile.sum(|process| process.dropped_events) {
        let cause = profile.processes.iter().find_map(|process| process.drop_cause.as_deref());
        // The recorder's notice has the form "events dropped: CAUSE".
        let cause =
            cause.and_then(|notice| notice.split_once(": ")).map_or("unknown", |both| both.1);
        warnings.push(format!(
            "The recorder dropped at least {}. Cause: {cause}.",
            counted(dropped, "event")
        ));
    }
    if folded {
        warnings.push(format!(
            "Rows in parentheses fold what is past the limits: {} names, {} call paths, \
             {MOST_LEVELS} levels.",
            count(MOST_NAMES as u64),
            count(MOST_PATHS as u64),
        ));
    }
    let (mut ranks, mut given) = (RankSet::default(), 0);
    for rank in profile.processes.iter().filter_map(|process| process.rank) {
        ranks.insert(rank);
        given += 1;
    }
    if given > ranks.len() {
        warnings.push(format!(
            "{} processes share {}, so these figures mix several runs.",
            count(given),
            counted(ranks.len(), "rank number")
        ));
    }
    warnings.extend(missing_ranks(profile, ranks.len()));
    warnings
}

fn missing_ranks(profile: &Profile, seen: u64) -> Option<String> {
    let sizes = profile.processes.iter().filter_map(|process| process.metadata.get("mpi.size"));
    let size = sizes.filter_map(|size| size.parse::<u64>().ok()).max()?;
    (seen < size).then(|| {
        format!(
            "The traces hold {} of {} ranks. Ranks on other nodes need a shared directory, and \
             under Open MPI, `mpirun -x LD_PRELOAD -x RANGEMARK_TRACE`.",
            count(seen),
            count(size)
        )
    })
}
