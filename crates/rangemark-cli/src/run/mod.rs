//! `rangemark run`: records a command, sums its traces up and merges them.

mod advice;
mod destination;
mod launch;
pub(crate) mod options;
mod parts;
mod programs;
mod variables;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Error, Result};
use console::style;
use rangemark_profile::{Profile, Query, RunEnd, Trace};

use self::destination::Destination;
use self::options::Run;
use self::parts::Parts;
use crate::os::{self, Ending};
use crate::output::{self, note, warn};
use crate::text::{bytes, counted, printable, quoted};
use crate::{input, report};

/// The exit codes of a command that never started, as `env` and `timeout` have them.
const OWN_FAILURE: u8 = 125;
const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
/// The exit code of `timeout`. Shells and launchers add 128 to the number of a signal.
const TIMED_OUT: i32 = 124;

/// A run whose command is ready to start.
struct Job<'a> {
    options: &'a Run,
    destination: Destination,
    parts: Parts,
    /// Where the file that `-o` names has been moved to. Nobody must take it for this run's.
    earlier: Option<PathBuf>,
}

pub(crate) fn run(options: &Run) -> ExitCode {
    let (mut command, job) = match Job::prepare(options) {
        Ok(prepared) => prepared,
        Err(error) => {
            output::error(&error);
            return OWN_FAILURE.into();
        }
    };
    let ending = match os::run(&mut command) {
        Ok(ending) => ending,
        Err(error) => return job.give_up(error).into(),
    };
    let signal = os::signal_of(ending.status);
    if signal.is_some() {
        warn(format_args!("{} ended with {}", options.command[0].display(), ending.status));
    }
    let is_saved = job.conclude(ending);
    if ending.was_interrupted {
        os::die_of_interrupt();
    }
    match ending.status.code().or(signal.map(|signal| 128 + signal)).unwrap_or(1) {
        0 if !is_saved => OWN_FAILURE.into(),
        code => os::exit_code(code),
    }
}

impl<'a> Job<'a> {
    fn prepare(options: &'a Run) -> Result<(Command, Self)> {
        let mut command = Command::new(&options.command[0]);
        command.args(&options.command[1..]).envs(variables::of(options)?);
        let destination = Destination::of(options)?;
        let parts = Parts::new(destination.directory())?;
        let earlier = match destination.clear(&parts) {
            Ok(earlier) => earlier,
            Err(error) => {
                parts.remove();
                return Err(error);
            }
        };
        if options.standby {
            let directory = quoted(&parts.path().to_string_lossy());
            note(format_args!(
                "rangemark: on standby. To record: rangemark capture {directory} --for 5s -o FILE"
            ));
        }
        command.env("RANGEMARK_TRACE", parts.path());
        Ok((command, Self { options, destination, parts, earlier }))
    }

    /// The command did not start. Leaves all as it was, and gives the exit code.
    fn give_up(self, error: io::Error) -> u8 {
        self.earlier.inspect(|earlier| self.destination.move_back(earlier));
        self.parts.remove();
        let code = if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_RUNNABLE };
        let program = Path::new(&self.options.command[0]);
        let mut task = format!("cannot run {}", program.display());
        if code == NOT_FOUND && program.parent() == Some("".as_ref()) && program.is_file() {
            task += &format!(" (did you mean ./{}?)", program.display());
        }
        output::error(&Error::new(error).context(task));
        code
    }

    /// Sums up and saves what was recorded, and says whether that worked.
    fn conclude(self, ending: Ending) -> bool {
        self.parts.keep_if_interrupted();
        match self.save(ending) {
            Ok(survivors) if survivors.is_empty() => {
                if ending.has_survivors == Some(true) {
                    warn(format_args!(
                        "a process that the command started is still running. If it records \
                         anything, that goes to {}",
                        self.parts.path().display()
                    ));
                }
                self.parts.remove();
            }
            Ok(survivors) => warn(format_args!(
                "the command left {} running, and what is recorded from now on is not in the \
                 summary or the saved trace. {}",
                name_some(&survivors),
                self.parts.keep()
            )),
            Err(error) => {
                output::error(&Error::msg(format!("{error:#}. {}", self.parts.keep())));
                return false;
            }
        }
        true
    }

    /// Gives the names of the processes that are still recording.
    fn save(&self, ending: Ending) -> Result<Vec<String>> {
        let (files, mut survivors) = (self.parts.traces(), Vec::new());
        let siblings = self.trace_of_siblings()?;
        let mut own = None;
        if !files.is_empty() {
            let mut trace = input::open(&files)?;
            survivors = add_what_we_know(&mut trace, ending);
            let profile = Profile::read(&mut trace, &Query::default())?;
            // Events that were all filtered out still leave a file, with the names of their threads.
            if profile.sum(|process| process.events | process.dropped_events) > 0 {
                own = Some((trace, profile));
            }
        }
        let Some((trace, mut profile)) = own else {
            let why = advice::why_nothing(self.options, !files.is_empty());
            let failure = match ending.status.success() {
                true => "",
                false => "The command failed, so look at its own messages first. ",
            };
            warn(format_args!("nothing was recorded. {failure}{why}"));
            if let Some(siblings) = siblings {
                self.destination.save(siblings, None, (&self.parts, &[]), "".as_ref())?;
            } else if let Some(earlier) = self.destination.earlier().filter(|it| it.exists()) {
                warn(format_args!("the trace of an earlier run is kept as {}", earlier.display()));
            }
            return Ok(survivors);
        };
        launch::this_worker().inspect(|worker| profile.expect_only_rank(worker.rank));
        // The summary comes before the merge, which a full disk can stop. Stderr may be closed.
        let _ = report::print_summary(&profile);
        advice::on_gaps(self.options, &profile);
        let program = sole_program(&profile).unwrap_or(self.options.command[0].as_ref());
        let finished = if survivors.is_empty() { &files[..] } else { &[] };
        let (path, others) =
            self.destination.save(trace, siblings, (&self.parts, finished), program)?;
        announce(self.options.output.as_ref().unwrap_or(&path), others);
        Ok(survivors)
    }

    /// The earlier file, if other ranks of this job wrote it before this one began.
    fn trace_of_siblings(&self) -> Result<Option<Trace>> {
        let part = self.earlier.as_ref().filter(|earlier| earlier.starts_with(self.parts.path()));
        part.map(|part| input::open(&[part])).transpose()
    }
}

/// Puts into the headers what only `run` knows, and names the processes that are still running.
fn add_what_we_know(trace: &mut Trace, ending: Ending) -> Vec<String> {
    let was_killed = ending.was_interrupted
        || ending.status.code().is_none_or(|code| matches!(code, TIMED_OUT | 129..=192));
    let has_failed = !ending.status.success();
    let (Ending { pid, time, .. }, may_have_survivors) =
        (ending, ending.has_survivors != Some(false));
    let end = RunEnd { pid, time, has_failed, was_killed, may_have_survivors };
    let survivors = trace.set_run_end(end, launch::this_worker().as_ref());
    survivors.iter().map(|it| format!("{} (pid {})", it.program, it.pid)).collect()
}

fn name_some(processes: &[String]) -> String {
    match processes {
        [first, rest @ ..] if !rest.is_empty() => {
            format!("{first} and {}", counted(rest.len() as u64, "other process"))
        }
        _ => processes.concat(),
    }
}

fn announce(path: &Path, others: usize) {
    let size = bytes(fs::metadata(path).map_or(0, |metadata| metadata.len()));
    let company = match others {
        0 => String::new(),
        _ => format!(", with {} of other runs", counted(others as u64, "process")),
    };
    let path = path.to_string_lossy();
    let shown = style(printable(&path)).for_stderr().bold();
    output::note_saved(format_args!("\nSaved {shown} ({size}){company}"), &path);
}

/// The program that recorded, if only one did. The command may be no more than its launcher.
fn sole_program(profile: &Profile) -> Option<&Path> {
    let active = profile.processes.iter().filter(|process| process.events > 0);
    let mut programs = active.map(|process| &process.program);
    // A program may be started by any name, and not all suit a file.
    let first = programs.next().filter(|name| name.starts_with(char::is_alphanumeric))?;
    (programs.all(|other| other == first) && printable(first) == **first).then(|| first.as_ref())
}
