//! The command line.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::{Args, Parser, ValueEnum};
use rangemark_profile::{Fold, Grouping, Query};

use crate::output::output_file;
use crate::run::options::Run;

/// Profile an annotated program with no profiler
#[derive(Debug, Parser)]
#[command(
    name = "rangemark",
    version,
    after_help = "Examples:
  rangemark run -- ./app input.dat       record a run and print a summary
  rangemark view app.pftrace             one page to look at, and to send
  rangemark report app.pftrace --flat    the time of each range, in all
  rangemark diff old.pftrace new.pftrace what got faster, and what slower
  rangemark flame app.pftrace -o app.svg
  RANGEMARK_TRACE=traces ./app           record without this command"
)]
pub(crate) enum Command {
    /// Run a command with recording on, save its trace and print a summary
    #[command(
        after_help = "The summary goes to standard error. The exit code is the command's own,
or 128 plus the number of the signal that ended it.

Examples:
  rangemark run -- ./app input.dat
  rangemark run -o tests.pftrace -- cargo test
  rangemark run --mpi -- mpirun -n 4 ./app
  rangemark run --cuda --torch -- python train.py"
    )]
    Run(Run),

    /// Save a window of processes on standby, or a running flight recorder
    #[command(after_help = "Example:
  RANGEMARK_TRACE=traces RANGEMARK_STANDBY=1 ./server &
  rangemark capture traces --for 5s -o window.pftrace")]
    Capture(Capture),

    /// Summarise traces: a call tree, marks, counters and MPI ranks
    #[command(after_help = "Examples:
  rangemark report app.pftrace
  rangemark report traces/ --flat --top 10
  rangemark report app.pftrace --from 2s --under handle --slowest 5
  rangemark report app.pftrace --steady
  rangemark report app.pftrace --by route --sum misses
  rangemark report app.pftrace --threads --format csv > times.csv")]
    Report(Report),

    /// Show a run as one HTML page, which needs no network
    #[command(
        after_help = "Without -o, the page is written beside the trace, and opened in a browser
if there is one.

Examples:
  rangemark view app.pftrace
  rangemark view traces/ -o job.html
  rangemark view app.pftrace --from 2s --to 2.1s"
    )]
    View(View),

    /// Compare runs from before and after a change
    #[command(
        after_help = "The exit code is 0, or 1 if the bound is passed, or 2 if it cannot tell.

Examples:
  rangemark diff before.pftrace after.pftrace
  rangemark diff main-*.pftrace --vs new-*.pftrace --steady --fail-above 10%
  rangemark diff before.pftrace after.pftrace --format html > change.html
  rangemark diff before.pftrace after.pftrace --flame change.svg"
    )]
    Diff(Diff),

    /// Join traces into one compact file, and line up their hosts' clocks
    #[command(after_help = "Example:\n  rangemark merge traces/ -o job.pftrace")]
    Merge {
        #[command(flatten)]
        input: Input,
        /// The trace to write
        #[arg(short, long, value_name = "FILE", value_parser = output_file())]
        output: PathBuf,
    },

    /// Draw the call tree as a flame graph
    #[command(after_help = "Example:\n  rangemark flame app.pftrace -o app.svg")]
    Flame(Flame),

    /// List this machine's profilers and libraries, and how to use each
    #[command(after_help = "Example:\n  rangemark doctor")]
    Doctor,
}

#[derive(Debug, Args)]
pub(crate) struct Capture {
    /// The directory that the processes have as RANGEMARK_TRACE
    #[arg(value_name = "DIR")]
    pub(crate) directory: PathBuf,
    /// How long to record, such as 500ms or 5s
    #[arg(long = "for", value_name = "TIME", value_parser = duration)]
    pub(crate) length: Option<Duration>,
    /// The trace to write
    #[arg(short, long, value_name = "FILE", value_parser = output_file())]
    pub(crate) output: PathBuf,
}

#[derive(Debug, Args)]
pub(crate) struct Input {
    /// Traces (gzipped too), their directories, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
}

/// The part of a run to look at.
#[derive(Debug, Args)]
#[command(next_help_heading = "What to look at")]
pub(crate) struct Selection {
    /// Only the steady steps, with no warm-up
    #[arg(long)]
    steady: bool,
    /// Only these steps, as in 4..10, 4.. or ..10
    #[arg(long, value_name = "A..B", value_parser = steps)]
    steps: Option<RangeInclusive<u64>>,
    /// The range that is a step, if not the one found
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
    /// Skip the run up to this time, such as 500ms
    #[arg(long, value_name = "TIME", value_parser = duration)]
    from: Option<Duration>,
    /// Skip the run from this time on
    #[arg(long, value_name = "TIME", value_parser = duration)]
    to: Option<Duration>,
    /// Only this range and what is inside it; # is any number
    #[arg(long, value_name = "NAME")]
    under: Option<String>,
    /// A row for each value of this field
    #[arg(long, value_name = "FIELD")]
    by: Option<String>,
    /// One row for names that differ only in numbers
    #[arg(long, overrides_with = "no_fold")]
    fold: bool,
    /// Keep such names apart, however many
    #[arg(long, overrides_with = "fold")]
    no_fold: bool,
}

impl Selection {
    /// `fold` applies if the user does not say.
    pub(crate) fn query(&self, fold: Fold, by_thread: bool) -> anyhow::Result<Query> {
        let is_in_order = self.to.is_none_or(|to| self.from.unwrap_or_default() < to);
        ensure!(is_in_order, "--to must be later than --from, which is 0 by default");
        let asked = [(self.fold, Fold::All), (self.no_fold, Fold::Never)];
        Ok(Query {
            grouping: if by_thread { Grouping::ByThread } else { Grouping::Together },
            fold: asked.into_iter().find(|(is_asked, _)| *is_asked).map_or(fold, |(_, fold)| fold),
            from: self.from,
            to: self.to,
            under: self.under.clone(),
            steady: self.steady,
            steps: self.steps.clone(),
            step: self.step.clone(),
            by: self.by.clone(),
            ..Query::brief()
        })
    }
}

#[derive(Debug, Args)]
#[group(skip)]
pub(crate) struct Report {
    #[command(flatten)]
    pub(crate) input: Input,
    /// One row a name instead of a call tree, by self time
    #[arg(long)]
    pub(crate) flat: bool,
    /// Keep the N largest rows of each section, or all
    #[arg(long, value_name = "N", value_parser = rows)]
    pub(crate) top: Option<usize>,
    /// List the N slowest single ranges, with their fields
    #[arg(long, value_name = "N")]
    pub(crate) slowest: Option<NonZeroUsize>,
    /// Add a column with this field's total
    #[arg(long = "sum", value_name = "FIELD")]
    pub(crate) sums: Vec<String>,
    /// Report each thread apart
    #[arg(long)]
    pub(crate) threads: bool,
    /// table (the default), csv or json
    #[arg(
        long,
        value_enum,
        default_value_t,
        hide_default_value = true,
        hide_possible_values = true
    )]
    pub(crate) format: Format,
    #[command(flatten)]
    pub(crate) selection: Selection,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    Csv,
    Json,
}

#[derive(Debug, Args)]
#[group(skip)]
pub(crate) struct Diff {
    /// Two runs: traces, directories or -. With --vs, the earlier runs
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The later runs
    #[arg(long, value_name = "RUN", num_args = 1..)]
    vs: Vec<PathBuf>,
    /// Fail if a range is this much slower, as in 10%
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub(crate) fail_above: Option<f64>,
    /// Ignore less of the run than this
    #[arg(long, value_name = "PERCENT", value_parser = percentage, default_value = "1%")]
    pub(crate) ignore_below: f64,
    /// Keep the N rows that changed most, or all
    #[arg(long, value_name = "N", value_parser = rows)]
    pub(crate) top: Option<usize>,
    /// table (the default), markdown, html, csv or json
    #[arg(
        long,
        value_enum,
        default_value_t,
        hide_default_value = true,
        hide_possible_values = true
    )]
    pub(crate) format: DiffFormat,
    /// Also draw a flame graph, red where slower
    #[arg(long, value_name = "FILE.svg", value_parser = output_file())]
    pub(crate) flame: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) selection: Selection,
}

impl Diff {
    /// The runs from before, and those from after.
    pub(crate) fn sides(&self) -> anyhow::Result<[&[PathBuf]; 2]> {
        if !self.vs.is_empty() {
            return Ok([&self.runs, &self.vs]);
        }
        ensure!(
            self.runs.len() == 2,
            "give two runs, or several on each side: diff BEFORE... --vs AFTER..."
        );
        Ok([&self.runs[..1], &self.runs[1..]])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub(crate) enum DiffFormat {
    #[default]
    Table,
    Markdown,
    Html,
    Csv,
    Json,
}

#[derive(Debug, Args)]
#[group(skip)]
pub(crate) struct View {
    #[command(flatten)]
    pub(crate) input: Input,
    /// Only write the page, to this file
    #[arg(short, long, value_name = "FILE.html", value_parser = output_file())]
    pub(crate) output: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) selection: Selection,
}

#[derive(Debug, Args)]
#[group(skip)]
pub(crate) struct Flame {
    #[command(flatten)]
    pub(crate) input: Input,
    /// The picture to write
    #[arg(short, long, value_name = "FILE.svg", value_parser = output_file())]
    pub(crate) output: PathBuf,
    /// Give each thread a flame of its own
    #[arg(long)]
    pub(crate) threads: bool,
    /// Draw the GPU's time, with its work as the leaves
    #[arg(long)]
    pub(crate) gpu: bool,
    /// Leave out the time outside all ranges
    #[arg(long)]
    pub(crate) no_outside: bool,
    #[command(flatten)]
    pub(crate) selection: Selection,
}

/// A time as people write it, or as a table shows it. A bare number is seconds, as for `sleep`.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds =
        text.trim().parse().ok().and_then(|value| Duration::try_from_secs_f64(value).ok());
    seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or("expected a time such as 500ms, 1.5s or 2min")
}

/// `10%` or `10`, as 0.1.
fn percentage(text: &str) -> Result<f64, &'static str> {
    let (text, has_sign) = text.trim().strip_suffix('%').map_or((text, false), |rest| (rest, true));
    match text.trim().parse::<f64>() {
        Ok(value) if !has_sign && value > 0.0 && value < 1.0 => {
            Err("that may be a fraction or a percentage: write it with a % sign")
        }
        Ok(value) if value >= 0.0 && value.is_finite() => Ok(value / 100.0),
        _ => Err("expected a percentage such as 10%"),
    }
}

/// `4..10`, with either end optional, or `4`.
fn steps(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let number = |text: &str, default| match text.trim_start_matches('=').trim() {
        "" => Ok(default),
        digits => digits.parse().map_err(|_| "expected steps such as 4..10, 4.. or ..10"),
    };
    match (number(first, 1)?, number(last, u64::MAX)?) {
        (0, _) => Err("steps count from 1"),
        (first, last) if first > last => Err("the first step is after the last"),
        (first, last) => Ok(first..=last),
    }
}

fn rows(text: &str) -> Result<usize, &'static str> {
    let number = if text == "all" { Ok(NonZeroUsize::MAX) } else { text.parse() };
    number.map(usize::from).map_err(|_| "expected a number above zero, or all")
}
