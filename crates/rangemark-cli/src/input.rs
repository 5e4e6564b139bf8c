//! Opens traces, with their progress and their faults shown on standard error.

use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use rangemark_profile::{Observer, Profile, Task, Trace, Warning};

use crate::output::warn;
use crate::text::counted;

/// Less than this is read in a blink, and a bar would only flicker.
const BIG: u64 = 16 << 20;
/// Of more skipped files than this, the rest are only counted.
const MOST_NAMED: usize = 20;

pub(crate) fn open(paths: &[impl AsRef<Path>]) -> Result<Trace> {
    Trace::open_observed(paths, observer())
}

pub(crate) fn observer() -> Arc<dyn Observer> {
    Arc::new(Console::default())
}

/// Says that a result which has no room for caveats rests on incomplete traces, if it does.
pub(crate) fn warn_of_gaps(profile: &Profile) {
    let gaps: Vec<_> = profile.gaps().iter().map(ToString::to_string).collect();
    if !gaps.is_empty() {
        warn(format_args!("the result is incomplete. {}", gaps.join(" ")));
    }
}

/// It has a bar while a big task is going on. That shows only on a terminal.
#[derive(Default)]
struct Console(Mutex<Option<ProgressBar>>);

impl Observer for Console {
    fn progress(&self, task: Task, done: u64, total: u64) {
        let mut bar = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if done == total {
            *bar = None;
        } else if total >= BIG {
            bar.get_or_insert_with(|| new_bar(task, total)).set_position(done);
        }
    }

    fn warn(&self, warning: Warning) {
        match warning {
            Warning::CutOff(names) => warn_of(&names, "cut off; using the events that are whole"),
            Warning::Damaged(messages) => warn_of(&messages, "using what can be read"),
            Warning::Repeated(names) => {
                warn_of(&names, "repeats what another file holds; counting it once");
            }
            Warning::Skipped(errors) => {
                for error in errors.iter().take(MOST_NAMED) {
                    warn(format_args!("{error:#}; skipping it"));
                }
                if let rest @ 1.. = errors.len().saturating_sub(MOST_NAMED) {
                    warn(format_args!("skipping {} too", counted(rest as u64, "other file")));
                }
            }
            Warning::PartlyRead(messages) => warn_of(&messages, "the rest is read"),
            Warning::RepeatedRank(rank) => warn(format_args!(
                "rank {rank} appears twice, so these traces are of several runs; \
                 lining hosts up by their system time alone"
            )),
            Warning::WindowTooLong(path) => warn(format_args!(
                "the window did not fit in {}; raise RANGEMARK_TRACE_LIMIT",
                path.display()
            )),
        }
    }
}

fn new_bar(task: Task, bytes: u64) -> ProgressBar {
    // `diff` reads two runs at once, and each bar needs a line of its own.
    static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
    let style = ProgressStyle::with_template("{msg} {wide_bar:.cyan} {bytes} of {total_bytes}");
    BARS.add(ProgressBar::new(bytes))
        .with_style(style.expect("the template is valid"))
        .with_message(match task {
            Task::Reading => "Reading",
            Task::FindingBarriers => "Finding barriers",
            Task::Matching => "Matching ranks",
            Task::Merging => "Merging",
        })
        .with_finish(ProgressFinish::AndClear)
}

/// One warning for all `names`, of which there may be one a rank.
fn warn_of(names: &[String], problem: &str) {
    match names {
        [] => {}
        [only] => warn(format_args!("{only}: {problem}")),
        [first, rest @ ..] => {
            let others = counted(rest.len() as u64, "other file");
            warn(format_args!("{first} and {others}: {problem}"));
        }
    }
}
