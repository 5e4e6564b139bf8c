//! The Python package, under the system's Python and under the oldest that it supports.

mod api;
mod torch;

use std::process::Command;

use rangemark_tests::{build, prefix};

/// `interpreter`, with the package on its path.
fn python(interpreter: &str) -> Command {
    let mut python = Command::new(interpreter);
    python.env("PYTHONPATH", prefix::path().join("lib/rangemark/python"));
    python.env("PYTHONDONTWRITEBYTECODE", "1");
    python
}

/// The same, running a file of `tests/programs` with the arguments that follow its name.
fn script(interpreter: &str, line: &str) -> Command {
    let (mut python, mut words) = (python(interpreter), line.split(' '));
    python.arg(build::root().join("tests/programs").join(words.next().unwrap())).args(words);
    python
}
