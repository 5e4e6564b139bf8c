//! `rangemark report`: picks and orders a profile's rows, for a table or for other programs.

pub(crate) mod data;
mod export;
mod gpu;
pub(crate) mod grid;
pub(crate) mod notes;
pub(crate) mod outline;
mod page;
mod ranks;
mod rows;
mod table;

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use console::Term;
use rangemark_profile::{Fold, Profile, Query};

use self::grid::Screen;
use self::rows::{Limits, Report};
use crate::args::{self, Format};
use crate::input;

/// What fits a screen or two.
const SUMMARY: Limits = Limits { ranges: 30, others: 10, pairs: 5 };

pub(crate) fn command(options: &args::Report) -> Result<()> {
    let is_table = options.format == Format::Table;
    // Scripts look rows up by their whole names.
    let fold = if is_table { Fold::Many } else { Fold::PastLimits };
    let slowest = options.slowest.map_or(0, usize::from);
    let query = Query { slowest, ..options.selection.query(fold, options.threads)? };
    let profile = Profile::read(&mut input::open(&options.input.paths)?, &query)?;

    let top = options.top.or((!is_table).then_some(usize::MAX));
    let limits = top.map_or(SUMMARY, |top| Limits { ranges: top, others: top, pairs: top });
    let mut report = Report::new(&profile, options.flat, limits);
    report.advice = notes::advise_diff(&profile);
    let mut out = BufWriter::new(io::stdout().lock());
    match options.format {
        Format::Table => table::write(&report, Screen::of(&Term::stdout()), &mut out)?,
        Format::Csv => export::csv(&report, &mut out)?,
        Format::Json => export::json(&report, &mut out)?,
    }
    Ok(out.flush()?)
}

/// Writes the default tables to standard error, in one piece, since other ranks may be printing too.
pub(crate) fn print_summary(profile: &Profile) -> io::Result<()> {
    let mut text = b"\n".to_vec();
    table::write(&Report::new(profile, false, SUMMARY), Screen::of(&Term::stderr()), &mut text)?;
    io::stderr().write_all(&text)
}
