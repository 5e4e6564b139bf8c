//! Other platforms, under emulation. Most checks run on this one too, and expect the same.

mod arm;
mod command;
mod facade;
mod recorder;

use std::path::Path;
use std::process::Command;

use rangemark_tests::{Platform, Writer};

/// All programs have the same, so that the facade is built once.
const FEATURES: &str = "first-release,itt,recorder,roctx";

/// A program of `tests/probes`.
fn probe(platform: Platform, name: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(platform.program("rangemark-probes", name, FEATURES));
    command.args(arguments);
    command
}

/// Waits for the scene `killed`, which runs in `directory`.
fn wait_until_ready(writer: &mut Writer, directory: &Path) {
    writer.wait_until(|| directory.join("ready").exists());
}
