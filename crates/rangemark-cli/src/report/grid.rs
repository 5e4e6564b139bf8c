//! Lays rows out in columns that fit the screen.

use std::borrow::Cow;
use std::env;
use std::io::{self, Write};

use console::{Style, Term, TermTarget, measure_text_width as width, truncate_str};
use rangemark_profile::NodeId;

use crate::text::printable;

/// Columns are given up before names get less room than this.
const NAME_ROOM: usize = 34;
const GAP: usize = 2;

/// What the output can show.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Screen {
    /// `None` for a pipe or file, where nothing is left out.
    width: Option<usize>,
    color: bool,
}

impl Screen {
    pub(super) const PLAIN: Self = Self { width: None, color: false };

    pub(crate) fn of(term: &Term) -> Self {
        let asked = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width = asked.or_else(|| term.size_checked().map(|(_, columns)| columns.into()));
        let color = match term.target() {
            TermTarget::Stderr => console::colors_enabled_stderr(),
            _ => console::colors_enabled(),
        };
        Self { width: width.filter(|&width| width > 0), color }
    }

    pub(crate) fn paint(self, text: &str, style: &Style) -> String {
        if text.is_empty() {
            return String::new();
        }
        style.apply_to(text).force_styling(self.color).to_string()
    }

    /// Writes a paragraph, broken between words to fit.
    pub(crate) fn say(self, text: &str, style: &Style, out: &mut dyn Write) -> io::Result<()> {
        self.say_indented(["", ""], text, style, out)
    }

    /// The same, with one indent for the first line and one for the others.
    pub(super) fn say_indented(
        self,
        [first, indent]: [&str; 2],
        text: &str,
        style: &Style,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut line = first.to_owned();
        for word in words(&printable(text)) {
            if line.len() > indent.len()
                && self.width.is_some_and(|room| width(&line) + width(word) > room)
            {
                writeln!(out, "{}", self.paint(line.trim_end(), style))?;
                line = indent.to_owned();
            }
            line.extend([word, " "]);
        }
        writeln!(out, "{}", self.paint(line.trim_end(), style))
    }
}

/// The pieces that a line may break between. A number stays with its unit.
fn words(text: &str) -> Vec<&str> {
    let is_gap = |&(at, _): &(usize, &str)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let next = after.split([' ', ',', '.', ':']).next().unwrap_or_default();
        let is_unit = ["ns", "µs", "ms", "s", "min", "h"].contains(&next);
        !(is_unit && before.ends_with(|c: char| c.is_ascii_digit()))
    };
    let ends = text.match_indices(' ').filter(is_gap).map(|(at, _)| at).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end])).collect()
}

/// Tells the reader of the columns that did not fit, if there are any.
pub(crate) fn hint_of_hidden(headings: &[&str]) -> Option<String> {
    (!headings.is_empty())
        .then(|| format!("A wider terminal, or a pipe, also shows {}.", headings.join(", ")))
}

/// A row's first cell.
#[derive(Debug, Default)]
pub(crate) struct Caption<'a> {
    /// The lines of the tree.
    pub(crate) indent: String,
    pub(crate) name: Cow<'a, str>,
    pub(crate) domain: &'a str,
    /// Whether the row's place in its tree is inferred.
    pub(crate) is_inferred: bool,
    /// The call path that the row is of, if any.
    pub(crate) node: Option<NodeId>,
    /// Goes on lines of its own under the row.
    pub(crate) details: String,
}

/// A table whose first column is captions, and whose others are aligned right.
#[derive(Debug)]
pub(crate) struct Grid<'a, 'b> {
    pub(crate) title: &'a str,
    /// Each column's heading and worth. On a narrow screen, those of least worth go first.
    pub(crate) columns: &'a [(&'b str, u8)],
    pub(crate) rows: Vec<(Caption<'a>, Vec<String>)>,
}

impl<'b> Grid<'_, 'b> {
    /// Writes the table, and gives the headings of the columns that did not fit.
    pub(crate) fn write(&self, screen: Screen, out: &mut dyn Write) -> io::Result<Vec<&'b str>> {
        let filled = self.filled_columns();
        let (room, columns) = self.layout(filled.clone(), screen);
        let line = |caption: String, cells: &[String]| {
            let mut line = caption;
            line += &" ".repeat(room.saturating_sub(width(&line)));
            for &(index, room) in &columns {
                line.extend([&" ".repeat(GAP + room - width(&cells[index])), &*cells[index]]);
            }
            line.trim_end().to_owned()
        };
        let title = shorten(self.title, room);
        let bold = |text: &str| screen.paint(text, &Style::new().bold());
        let headings: Vec<_> =
            self.columns.iter().map(|(heading, _)| bold(&printable(heading))).collect();
        writeln!(out, "\n{}", line(bold(&title), &headings))?;
        let whole = room + columns.iter().map(|(_, room)| GAP + room).sum::<usize>();
        writeln!(out, "{}", screen.paint(&"─".repeat(whole), &Style::new().dim()))?;
        for (caption, cells) in &self.rows {
            writeln!(out, "{}", line(caption.fit(room, screen), cells))?;
            if !caption.details.is_empty() {
                screen.say_indented(["    "; 2], &caption.details, &Style::new().dim(), out)?;
            }
        }
        let hidden = filled.into_iter().filter(|column| !columns.contains(column));
        Ok(hidden.map(|(index, _)| self.columns[index].0).collect())
    }

    /// The index and room of each column that has anything in it.
    fn filled_columns(&self) -> Vec<(usize, usize)> {
        let measure = |(index, (heading, _)): (usize, &(&str, u8))| {
            let widest = self.rows.iter().map(|(_, cells)| width(&cells[index])).max()?;
            (widest > 0).then(|| (index, widest.max(width(&printable(heading)))))
        };
        self.columns.iter().enumerate().filter_map(measure).collect()
    }

    /// The room for captions, and those of the `columns` that fit.
    fn layout(
        &self,
        mut columns: Vec<(usize, usize)>,
        screen: Screen,
    ) -> (usize, Vec<(usize, usize)>) {
        let captions = self.rows.iter().map(|(caption, _)| caption.width());
        let wanted = captions.max().unwrap_or(0).max(width(self.title));
        // One endless name should not push all the numbers out of sight.
        let Some(whole) = screen.width else { return (wanted.min(200), columns) };
        loop {
            let left = whole.saturating_sub(columns.iter().map(|(_, room)| GAP + room).sum());
            if left >= wanted.min(NAME_ROOM).min(whole / 2) || columns.len() <= 1 {
                return (left.clamp(1, wanted), columns);
            }
            let least = (0..columns.len()).min_by_key(|&place| self.columns[columns[place].0].1);
            columns.remove(least.unwrap_or(0));
        }
    }
}

impl<'a> Caption<'a> {
    pub(crate) fn new(name: impl Into<Cow<'a, str>>, domain: &'a str) -> Self {
        Self { name: name.into(), domain, ..Self::default() }
    }

    /// Puts it in a tree, at the place that [`outline`](super::outline) gave.
    pub(crate) fn on(self, branches: &[bool]) -> Self {
        let Some((&more, above)) = branches.split_last() else { return self };
        let lines = above.iter().map(|&more| if more { "│  " } else { "   " });
        Self { indent: lines.chain([if more { "├─ " } else { "└─ " }]).collect(), ..self }
    }

    fn suffix(&self) -> String {
        let mark = if self.is_inferred { " *" } else { "" };
        if self.domain.is_empty() {
            mark.to_owned()
        } else {
            format!(" [{}]{mark}", printable(self.domain))
        }
    }

    fn width(&self) -> usize {
        width(&self.indent) + width(&printable(&self.name)) + width(&self.suffix())
    }

    /// The caption in at most `room` cells. The name is the last thing to be cut.
    fn fit(&self, room: usize, screen: Screen) -> String {
        let name = printable(&self.name);
        let indent_room = room.saturating_sub(width(&name)).max(room / 3);
        let indent = match width(&self.indent).checked_sub(indent_room) {
            Some(excess @ 1..) => "…".chars().chain(self.indent.chars().skip(excess + 1)).collect(),
            _ => self.indent.clone(),
        };
        let room = room.saturating_sub(width(&indent));
        let suffix = Some(self.suffix()).filter(|suffix| width(&name) + width(suffix) <= room);
        let name = shorten(&name, room);
        let dim = |text: &str| screen.paint(text, &Style::new().dim());
        format!("{}{name}{}", dim(&indent), dim(&suffix.unwrap_or_default()))
    }
}

pub(super) fn shorten(text: &str, room: usize) -> Cow<'_, str> {
    if width(text) > room { truncate_str(text, room.max(1), "…") } else { text.into() }
}
