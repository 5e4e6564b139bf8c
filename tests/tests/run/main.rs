//! `rangemark run` loses nothing and changes nothing.

mod files;
mod signals;
mod sources;

use std::path::Path;
use std::process::Command;

use rangemark_tests::recording::probe;
use rangemark_tests::{Run, Scenario, cli, with_default_signals};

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

/// The names in a directory, besides the harness's own, and with no random part.
fn names(directory: impl AsRef<Path>) -> Vec<String> {
    let files = cli::files(directory.as_ref());
    let names = files.iter().map(|file| file.file_name().unwrap().to_str().unwrap());
    let names = names.filter(|name| ![".out", ".err"].contains(name));
    names
        .map(|name| if name.starts_with("rangemark-parts-") { "PARTS" } else { name }.into())
        .collect()
}

/// The column `key` of a `section` of the report on the file `trace`, sorted.
#[track_caller]
fn column(run: &Run, trace: &str, section: &str, key: &str) -> Vec<String> {
    let mut rows = cli::rows(&cli::report(&run.directory.path().join(trace), &[]), section, &[key]);
    rows.sort();
    rows
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
