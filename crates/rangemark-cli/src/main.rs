//! The `rangemark` command.
//!
//! The library `rangemark_profile` works everything out. [`report`], [`view`], [`diff`] and [`flame`]
//! show its profiles, and [`merge`] and [`capture`] save its traces. [`run`] records a command with
//! these, and [`doctor`] lists what the machine has.

mod args;
mod capture;
mod colors;
mod diff;
mod doctor;
mod flame;
mod input;
mod merge;
mod os;
mod output;
mod places;
mod report;
mod run;
mod text;
mod tools;
mod view;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::args::Command;

fn main() -> ExitCode {
    match execute(Command::parse()) {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(options) => return Ok(run::run(&options)),
        Command::Capture(options) => capture::command(&options)?,
        Command::Report(options) => report::command(&options)?,
        Command::View(options) => view::command(&options)?,
        Command::Diff(options) => return Ok(diff::command(&options)),
        Command::Merge { input, output } => merge::command(&input.paths, &output)?,
        Command::Flame(options) => flame::command(&options)?,
        Command::Doctor => doctor::print()?,
    }
    Ok(ExitCode::SUCCESS)
}

/// `rangemark report | head` is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
