//! A page of tables and paragraphs, which remembers what it had to leave out.

use std::io::{self, Write};

use console::Style;
use rangemark_profile::Label;

use super::grid::{Caption, Grid, Screen};
use super::rows::{Report, Section};
use super::sheet::Sheet;
use crate::text::{counted, printable};

const BAR_CELLS: usize = 10;

pub(super) struct Page<'a> {
    pub(super) report: &'a Report<'a>,
    pub(super) screen: Screen,
    out: &'a mut dyn Write,
    /// The headings of the columns that did not fit.
    pub(super) hidden: Vec<&'a str>,
    pub(super) has_omitted: bool,
    /// If given, it takes the tables and their footnotes, and nothing is laid out.
    pub(super) sheets: Option<Vec<Sheet>>,
}

/// A row of a table, ready to be laid out.
pub(super) type Line<'a> = (Caption<'a>, Vec<String>);

impl<'a> Page<'a> {
    pub(super) fn new(report: &'a Report<'a>, screen: Screen, out: &'a mut dyn Write) -> Self {
        Self { report, screen, out, hidden: Vec::new(), has_omitted: false, sheets: None }
    }

    /// Solid for a range's own share of the time, and shaded for that of the ranges inside it.
    pub(super) fn bar(&self, own: f64, total: f64) -> String {
        let cells = |share: f64| ((share * BAR_CELLS as f64).round() as usize).min(BAR_CELLS);
        let (solid, shaded) = (cells(own), cells(total).saturating_sub(cells(own)));
        let sliver = if solid + shaded == 0 && total >= 0.005 { "▏" } else { "" };
        let bar = format!("{}{}{sliver}", "█".repeat(solid), "░".repeat(shaded));
        let blank = " ".repeat(BAR_CELLS - bar.chars().count());
        self.screen.paint(&bar, &Style::new().cyan()) + &blank
    }

    pub(super) fn section<Row>(
        &mut self,
        title: &str,
        columns: &[(&'a str, u8)],
        section: &Section<Row>,
        line: impl Fn(&Self, &Row) -> Line<'a>,
    ) -> io::Result<()> {
        let lines = section.rows.iter().map(|row| line(self, row)).collect();
        self.grid(title, columns, lines, section.omitted)
    }

    pub(super) fn grid(
        &mut self,
        title: &str,
        columns: &[(&'a str, u8)],
        rows: Vec<Line>,
        omitted: usize,
    ) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let grid = Grid { title, columns, rows };
        if let Some(sheets) = &mut self.sheets {
            sheets.push(Sheet::new(grid));
        } else {
            for heading in grid.write(self.screen, self.out)? {
                if !heading.is_empty() && !self.hidden.contains(&heading) {
                    self.hidden.push(heading);
                }
            }
        }
        if omitted > 0 {
            self.has_omitted = true;
            self.say(
                &format!("… and {}", counted(omitted as u64, "smaller row")),
                &Style::new().dim(),
            )?;
        }
        Ok(())
    }

    pub(super) fn caption(&self, label: Label) -> Caption<'a> {
        let labels = &self.report.profile.labels;
        Caption::new(labels.name(label), labels.domain(label))
    }

    pub(super) fn say(&mut self, text: &str, style: &Style) -> io::Result<()> {
        if let Some(sheet) = self.sheets.as_mut().and_then(|sheets| sheets.last_mut()) {
            sheet.notes.push(printable(text).into_owned());
            return Ok(());
        }
        self.screen.say(text, style, self.out)
    }

    /// Writes an item of a list.
    pub(super) fn item(&mut self, is_first: bool, text: &str, style: &Style) -> io::Result<()> {
        write!(self.out, "{}", if is_first { "\n" } else { "" })?;
        self.screen.say_indented(["- ", "  "], text, style, self.out)
    }

    /// Writes `text` after an empty line, if there is any.
    pub(super) fn paragraph(&mut self, text: &str, style: &Style) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        writeln!(self.out)?;
        self.say(text, style)
    }
}
