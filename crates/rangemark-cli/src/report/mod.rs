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
pub(crate) mod sheet;
mod table;

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use console::Term;
use rangemark_profile::{Fold, Profile, Query};

use self::grid::Screen;
use self::rows::{Limits, Report};
use self::sheet::Sheet;
pub(crate) use self::table::details;
use crate::args::{self, Format};
use crate::input;

/// A summary has the first of these with which it fits a screen.
const SUMMARIES: [Limits; 5] = [
    Limits { ranges: 30, others: 10, pairs: 5 },
    Limits { ranges: 20, others: 6, pairs: 3 },
    Limits { ranges: 14, others: 4, pairs: 2 },
    Limits { ranges: 10, others: 3, pairs: 1 },
    Limits { ranges: 8, others: 2, pairs: 1 },
];
const SCREEN_LINES: usize = 56;

pub(crate) fn command(options: &args::Report) -> Result<()> {
    let is_table = options.format == Format::Table;
    // Scripts look rows up by their whole names.
    let fold = if is_table { Fold::Many } else { Fold::PastLimits };
    let slowest = options.slowest.map_or(0, usize::from);
    let query = Query {
        slowest,
        sums: options.sums.clone(),
        is_brief: false,
        ..options.selection.query(fold, options.threads)?
    };
    let profile = Profile::read(&mut input::open(&options.input.paths)?, &query)?;

    let report = |limits| Report {
        advice: notes::advise_diff(&profile),
        ..Report::new(&profile, options.flat, limits)
    };
    let top = options.top.unwrap_or(usize::MAX);
    let (limits, screen) =
        (Limits { ranges: top, others: top, pairs: top }, Screen::of(&Term::stdout()));
    let mut out = BufWriter::new(io::stdout().lock());
    match options.format {
        Format::Table if options.top.is_some() => table::write(&report(limits), screen, &mut out)?,
        // Whoever asks for threads or for single ranges expects more than a screen.
        Format::Table if options.threads || slowest > 0 => {
            table::write(&report(SUMMARIES[0]), screen, &mut out)?;
        }
        Format::Table => out.write_all(&summary(report, screen)?)?,
        Format::Csv => export::csv(&report(limits), &mut out)?,
        Format::Json => export::json(&report(limits), &mut out)?,
    }
    Ok(out.flush()?)
}

fn summary<'a>(report: impl Fn(Limits) -> Report<'a>, screen: Screen) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for limits in SUMMARIES {
        text.clear();
        table::write(&report(limits), screen, &mut text)?;
        if text.iter().filter(|&&byte| byte == b'\n').count() <= SCREEN_LINES {
            break;
        }
    }
    Ok(text)
}

/// The tables of a report with this many `ranges` at most, and this many `others` in each other table.
pub(crate) fn sheets(profile: &Profile, ranges: usize, others: usize) -> io::Result<Vec<Sheet>> {
    table::sheets(&Report::new(profile, false, Limits { ranges, others, pairs: others }))
}

/// Writes the summary to standard error, in one piece, since other ranks may be printing too.
pub(crate) fn print_summary(profile: &Profile) -> io::Result<()> {
    let text = summary(|limits| Report::new(profile, false, limits), Screen::of(&Term::stderr()))?;
    io::stderr().write_all(&[b"\n", &*text].concat())
}
