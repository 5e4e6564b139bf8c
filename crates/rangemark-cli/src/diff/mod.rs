//! `rangemark diff`: what changed between runs, by call path.

mod export;
mod html;
mod rows;
mod table;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use console::Term;
use rangemark_profile::comparison::{Changes, Gate, Outcome, Side, Tolerance};
use rangemark_profile::{Fold, Profile};
use rayon::prelude::*;

use self::rows::Diff;
use crate::args::{self, DiffFormat};
use crate::flame::{Drawn, Flames};
use crate::report::grid::Screen;
use crate::{input, output, view};

/// The rows of a table, unless the user says.
const TABLE_ROWS: usize = 30;

/// An error is exit code 2 as well, so that a script cannot take it for a slowdown.
pub(crate) fn command(options: &args::Diff) -> ExitCode {
    let outcome = compare(options).unwrap_or_else(|error| {
        output::error(&error);
        Outcome::CannotTell
    });
    ExitCode::from(match outcome {
        Outcome::Passed => 0,
        Outcome::Failed => 1,
        Outcome::CannotTell => 2,
    })
}

fn compare(options: &args::Diff) -> Result<Outcome> {
    options.flame.as_deref().map(|path| output::check_name(path, "picture")).transpose()?;
    let paths = options.sides()?;
    let from_stdin = paths.concat().into_iter().filter(|path| path.as_os_str() == "-");
    ensure!(from_stdin.count() < 2, "standard input can be only one run");
    // Numbered names are folded in every format. Apart, each `step 7` would be too small to pass
    // the bound, and `request 7` might be in one run only.
    let query = options.selection.query(Fold::Many, false)?;
    let all = Side::BOTH
        .into_iter()
        .zip(paths)
        .flat_map(|(side, paths)| paths.iter().map(move |path| (side, path)));
    let read = |(side, path): (Side, &PathBuf)| {
        let profile = input::open(&[path]).and_then(|mut trace| Profile::read(&mut trace, &query));
        profile.with_context(|| format!("{} ({})", side.to_string().to_lowercase(), path.display()))
    };
    let runs: Vec<_> = Vec::from_iter(all).into_par_iter().map(read).collect();
    let mut runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
    Profile::fold_alike(&mut runs, query.fold);

    let sides: [&[Profile]; 2] = runs.split_at(paths[0].len()).into();
    let profiles = Gate::typical_runs(sides);
    let changes = Changes::new(profiles);
    let top = options.top.unwrap_or(match options.format {
        DiffFormat::Table | DiffFormat::Markdown => TABLE_ROWS,
        DiffFormat::Html => view::MOST_RANGES,
        DiffFormat::Csv | DiffFormat::Json => usize::MAX,
    });
    let args::Diff { fail_above, ignore_below, .. } = *options;
    let gate = Gate::new(&changes, sides, Tolerance { fail_above, ignore_below });
    let diff =
        Diff { profiles, runs: sides.map(<[_]>::len), changes, gate, bound: fail_above, top };

    let mut out = BufWriter::new(io::stdout().lock());
    let written = match options.format {
        DiffFormat::Table => table::write(&diff, Screen::of(&Term::stdout()), &mut out),
        DiffFormat::Markdown => table::markdown(&diff, &mut out),
        DiffFormat::Html => html::write(&diff, &mut out),
        DiffFormat::Csv => export::csv(&diff, &mut out),
        DiffFormat::Json => export::json(&diff, &mut out),
    };
    match written.and_then(|()| out.flush()) {
        // `diff | head` must not turn a failure into a pass.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => {}
    }
    // The output may go to a file, and the log of a CI job should say why it failed.
    if options.format != DiffFormat::Table && diff.gate.outcome != Outcome::Passed {
        output::warn(diff.conclusion(rows::in_quotes).join(" "));
    }
    options.flame.as_deref().map(|path| draw(profiles, path)).transpose()?;
    Ok(diff.gate.outcome)
}

/// Frames are as wide as they are after, red where their self time grew and blue where it shrank.
fn draw(profiles: [&Profile; 2], path: &Path) -> Result<()> {
    let drawn = Drawn::Host { has_outside: true };
    let [before, after] = profiles.map(|profile| Flames::new(profile, drawn));
    after?.draw(Some(&before?), path)
}
