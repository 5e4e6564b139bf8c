//! `rangemark run` loses nothing and changes nothing.

mod files;
mod signals;
mod sources;

use std::process::Command;

use rangemark_tests::cli::names;
use rangemark_tests::recording::probe;
use rangemark_tests::{Run, Scenario, assert_says, cli, with_default_signals};

/// A shell script, in which `$RM` is the command and `$APP` is the probe.
fn script(text: &str) -> Command {
    let mut shell = with_default_signals(Command::new("bash").args(["-c", text]));
    shell.env("RM", cli::path()).env("APP", probe(&[]).get_program());
    shell
}

#[track_caller]
fn shell(text: &str) -> Run {
    Scenario::new().command(&mut script(text))
}

/// The column `key` of a `section` of the report on the file `trace`, sorted.
#[track_caller]
fn column(run: &Run, trace: &str, section: &str, key: &str) -> Vec<String> {
    cli::sorted_rows(&cli::report(&run.directory.path().join(trace), &[]), section, &[key])
}
