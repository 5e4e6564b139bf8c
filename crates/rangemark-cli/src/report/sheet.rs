//! A table of the report that is not laid out yet, so that a page shows the very same figures.

use rangemark_profile::NodeId;

use super::grid::Grid;
use crate::text::{clipped, printable};

/// The titles of the two tables that are trees.
pub(crate) const NESTED: &str = "Ranges";
pub(crate) const START_END: &str = "Start/end ranges";

/// A name is cut here, so that an endless one cannot fill the page.
pub(crate) const LONGEST_NAME: usize = 200;

#[derive(Debug)]
pub(crate) struct Sheet {
    pub(crate) title: String,
    pub(crate) headings: Vec<String>,
    pub(crate) rows: Vec<SheetRow>,
    /// The sentences under it.
    pub(crate) notes: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct SheetRow {
    pub(crate) node: Option<NodeId>,
    pub(crate) name: String,
    pub(crate) domain: String,
    pub(crate) details: String,
    /// One for each heading.
    pub(crate) cells: Vec<String>,
}

impl Sheet {
    /// Leaves out the bars of a terminal, which are the columns with no heading.
    pub(super) fn new(Grid { title, columns, rows }: Grid) -> Self {
        let row = |(caption, cells): (super::grid::Caption, Vec<String>)| {
            let cells = cells.into_iter().zip(columns).filter(|(_, column)| !column.0.is_empty());
            SheetRow {
                node: caption.node,
                name: clipped(&caption.name, LONGEST_NAME),
                domain: clipped(caption.domain, LONGEST_NAME),
                details: printable(&caption.details).into_owned(),
                cells: cells.map(|(cell, _)| cell).collect(),
            }
        };
        let headings = columns.iter().map(|column| column.0.to_owned()).filter(|it| !it.is_empty());
        let (headings, rows) = (headings.collect(), rows.into_iter().map(row).collect());
        Self { title: title.to_owned(), headings, rows, notes: Vec::new() }
    }

    /// The columns that have anything in them.
    pub(crate) fn filled(&self) -> Vec<usize> {
        let is_filled = |&column: &usize| self.rows.iter().any(|row| !row.cells[column].is_empty());
        (0..self.headings.len()).filter(is_filled).collect()
    }
}
