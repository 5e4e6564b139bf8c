//! The changes for people: in a terminal, or as Markdown for a pull request.

use std::io::{self, Write};

use console::Style;
use rangemark_profile::comparison::{Changes, Outcome, Presence, Side, growth};
use rangemark_profile::{Caveat, Times};

use super::rows::{Diff, in_quotes};
use crate::report::grid::{Caption, Grid, Screen, hint_of_hidden};
use crate::report::notes;
use crate::text::{count, counted, difference, duration, printable, with_domain};

#[rustfmt::skip]
pub(super) const COLUMNS: [(&str, u8); 9] = [
    ("before", 5), ("after", 6), ("change", 7), ("self ±", 3), ("count", 2), ("p50 ±", 4), ("GPU before", 0),
    ("GPU after", 1), ("GPU ±", 4),
];
/// Where the two columns of percentages are.
const CHANGE: usize = 2;
const GPU_CHANGE: usize = 8;
/// Of more ranges that came or went than this, the rest are only counted.
const MOST_NAMED: usize = 5;

/// The rows of one tree, each with its branches.
pub(super) struct Table {
    pub(super) title: &'static str,
    pub(super) rows: Vec<(usize, Vec<bool>)>,
    omitted: usize,
}

impl Diff<'_> {
    pub(super) fn tables(&self) -> impl Iterator<Item = Table> {
        let tables = [("Ranges", Changes::NESTED), ("Start/end ranges", Changes::OVERLAPPING)].map(
            |(title, root)| {
                let (mut rows, omitted) = self.tree(root);
                let is_outermost = |(_, branches): &&(usize, Vec<bool>)| branches.is_empty();
                if omitted > 0 || rows.iter().filter(is_outermost).count() > 1 {
                    rows.push((root, Vec::new()));
                }
                let has_outside =
                    self.profiles.iter().any(|run| run.whole(&run.groups[0]).outside.is_some());
                rows.extend(
                    (root == Changes::NESTED && has_outside)
                        .then_some((Changes::NO_RANGE, Vec::new())),
                );
                Table { title, rows, omitted }
            },
        );
        tables.into_iter().filter(|table| !table.rows.is_empty())
    }

    pub(super) fn cells(&self, row: usize, table: &Table) -> Vec<String> {
        let change = &self.changes[row];
        let times = |both: [u64; 2], is_there: [bool; 2]| {
            let [before, after] = [0, 1].map(|side| is_there[side].then(|| duration(both[side])));
            let summary = match (&before, &after) {
                (Some(_), Some(_)) => growth(both).map(percent),
                (None, Some(_)) => Some("new".to_owned()),
                (Some(_), None) => Some("gone".to_owned()),
                (None, None) => None,
            };
            [before, after, summary].map(Option::unwrap_or_default)
        };
        let mut cells =
            Vec::from(times(change.time(), change.times.each_ref().map(Option::is_some)));
        let (is_path, has_self) = (row > Changes::NO_RANGE, table.title == "Ranges");
        let [before, after] = change.both(Times::own_size);
        cells.push(if is_path && has_self { difference(before, after) } else { String::new() });
        cells.push(match change.both(|times| times.count) {
            _ if !is_path => String::new(),
            [before, after] if before == after => count(after),
            [before, after] => format!("{} → {}", count(before), count(after)),
        });
        cells.push(
            change
                .typical_call()
                .filter(|_| is_path)
                .and_then(growth)
                .map(percent)
                .unwrap_or_default(),
        );
        cells.extend(times(change.gpu(), change.gpu().map(|time| time > 0)));
        cells
    }

    pub(super) fn introduction(&self) -> Vec<String> {
        let runs =
            Side::BOTH.iter().zip(self.profiles).zip(self.runs).map(|((side, run), runs)| {
                let which =
                    if runs > 1 { format!(", the median of {runs} runs") } else { String::new() };
                format!("{side}{which}: {}", notes::headline(run))
            });
        runs.chain(notes::selection(&self.profiles[0].query)).collect()
    }

    /// The ranges that came or went, which may be too small for the table.
    pub(super) fn comings_and_goings(&self, quote: fn(&str) -> String) -> Vec<String> {
        let list = |(title, presence)| {
            let rows = self.changes.only_in_one(presence);
            let named = rows.iter().take(MOST_NAMED).map(|&row| quote(self.changes[row].name));
            let rest = rows.len().saturating_sub(MOST_NAMED) as u64;
            let all: Vec<_> =
                named.chain((rest > 0).then(|| format!("and {} more", count(rest)))).collect();
            (!all.is_empty()).then(|| format!("{title}: {}.", all.join(", ")))
        };
        [("New", Presence::New), ("Gone", Presence::Gone)].into_iter().filter_map(list).collect()
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let warnings = Side::BOTH.iter().zip(self.profiles).flat_map(|(side, run)| {
            // The gaps are among the gate's doubts, and the other caveats change no comparison.
            let matters = |caveat: &Caveat| {
                matches!(
                    caveat,
                    Caveat::Unfinished(..)
                        | Caveat::Misuse(_)
                        | Caveat::PastLimits
                        | Caveat::MixedRuns { .. }
                )
            };
            run.caveats()
                .into_iter()
                .filter(matters)
                .map(move |warning| format!("{side}: {warning}"))
        });
        warnings.collect()
    }
}

/// `+12.5%`, or `×14` for what a percentage would make hard to read.
pub(super) fn percent(growth: f64) -> String {
    match growth {
        0.0 => "0%".to_owned(),
        9.0.. => format!("×{}", count((growth + 1.0).round() as u64)),
        _ => format!("{:+.1}%", growth * 100.0),
    }
}

pub(super) fn omission(table: &Table) -> Option<String> {
    (table.omitted > 0)
        .then(|| format!("… and {} that changed less", counted(table.omitted as u64, "row")))
}

pub(super) fn write(diff: &Diff, screen: Screen, out: &mut dyn Write) -> io::Result<()> {
    let (bold, dim) = (Style::new().bold(), Style::new().dim());
    diff.introduction().iter().try_for_each(|line| screen.say(line, &bold, out))?;
    let mut hidden = Vec::new();
    for table in diff.tables() {
        let rows = table.rows.iter().map(|(row, branches)| {
            let (change, mut cells) = (&diff.changes[*row], diff.cells(*row, &table));
            for (column, times) in [(CHANGE, change.time()), (GPU_CHANGE, change.gpu())] {
                let style =
                    if times[1] > times[0] { Style::new().red() } else { Style::new().green() };
                if diff.gate.matters(times) {
                    cells[column] = screen.paint(&cells[column], &style);
                }
            }
            (Caption::new(change.name, change.domain).on(branches), cells)
        });
        let grid = Grid { title: table.title, columns: &COLUMNS, rows: rows.collect() };
        hidden.extend(grid.write(screen, out)?);
        omission(&table).iter().try_for_each(|line| screen.say(line, &dim, out))?;
    }
    let hidden: Vec<_> =
        COLUMNS.iter().map(|column| column.0).filter(|name| hidden.contains(name)).collect();
    let verdict = match diff.gate.outcome {
        Outcome::Passed => bold.green(),
        Outcome::Failed => bold.red(),
        Outcome::CannotTell => bold.yellow(),
    };
    for (lines, style) in [
        (diff.comings_and_goings(in_quotes), Style::new()),
        (Vec::from_iter(hint_of_hidden(&hidden)), dim),
        (diff.warnings(), Style::new().yellow()),
        (diff.conclusion(in_quotes), verdict),
    ] {
        write!(out, "{}", if lines.is_empty() { "" } else { "\n" })?;
        lines.iter().try_for_each(|line| screen.say(line, &style, out))?;
    }
    Ok(())
}

pub(super) fn markdown(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    if let [verdict, reasons @ ..] = &diff.conclusion(code)[..] {
        writeln!(out, "**{verdict}**\n")?;
        // The doubts quote the trace's own words, and the failures have their names as code.
        let is_doubt = diff.gate.outcome == Outcome::CannotTell;
        list(
            reasons.iter().map(|reason| if is_doubt { escaped(reason) } else { reason.clone() }),
            out,
        )?;
    }
    for table in diff.tables() {
        let mut lines = Vec::new();
        for (row, branches) in &table.rows {
            let (change, mut cells) = (&diff.changes[*row], diff.cells(*row, &table));
            if diff.gate.matters(change.time()) && !cells[CHANGE].is_empty() {
                cells[CHANGE] = format!("**{}**", cells[CHANGE]);
            }
            let name = code(&with_domain(change.name, change.domain));
            // A backslash of the name's own must not undo the one before the bar.
            let name = name.replace("\\|", "\\\u{200b}|").replace('|', "\\|");
            lines.push(("&emsp;".repeat(branches.len()) + &name, cells));
        }
        let is_filled = |column: &usize| lines.iter().any(|(_, cells)| !cells[*column].is_empty());
        let columns: Vec<_> = (0..COLUMNS.len()).filter(is_filled).collect();
        let mut line = |first: &str, cell: &dyn Fn(usize) -> String| {
            let cells: Vec<_> = columns.iter().map(|&column| cell(column)).collect();
            writeln!(out, "| {first} | {} |", cells.join(" | "))
        };
        line(table.title, &|column| COLUMNS[column].0.to_owned())?;
        line(":--", &|_| "--:".to_owned())?;
        lines.iter().try_for_each(|(name, cells)| line(name, &|column| cells[column].clone()))?;
        writeln!(out)?;
        omission(&table).iter().try_for_each(|line| writeln!(out, "{line}\n"))?;
    }
    let notes = [diff.introduction(), diff.warnings()].concat();
    list(
        diff.comings_and_goings(code).into_iter().chain(notes.iter().map(|note| escaped(note))),
        out,
    )
}

fn list(items: impl Iterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    let text: String = items.map(|item| format!("- {item}\n")).collect();
    if text.is_empty() { Ok(()) } else { writeln!(out, "{text}") }
}

/// A name as Markdown code, in which nothing is markup, a link or a mention.
fn code(name: &str) -> String {
    let name = printable(name);
    let fence = "`".repeat(name.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let gap = if fence.len() > 1 || name.is_empty() { " " } else { "" };
    format!("{fence}{gap}{name}{gap}{fence}")
}

/// A sentence in which nothing is markup or a mention.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        match c {
            '<' => escaped += "&lt;",
            '@' => escaped += "@\u{200b}",
            '\\' | '`' | '*' | '_' | '[' | ']' | '&' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
