//! Running commands, and the places that tasks work in.

use std::env;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The workspace's directory.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// Cargo's output directory.
pub(crate) fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Where tools that are not system packages are kept, between checkouts. Its `bin` is on the
/// `PATH` of every command.
pub(crate) fn cache() -> PathBuf {
    let home = || env::home_dir().map(|home| home.join(".cache"));
    env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(home)
        .unwrap_or_else(target)
        .join("rangemark")
}

/// A command that runs in the workspace's directory.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut path = env::var_os("PATH").unwrap_or_default();
    path.extend([OsStr::new(":"), cache().join("bin").as_os_str()]);
    let mut command = Command::new(program);
    command.current_dir(root()).env("PATH", path);
    command
}

/// Cargo, with `arguments` split at spaces.
pub(crate) fn cargo(arguments: &str) -> Command {
    let mut cargo = command(env!("CARGO"));
    cargo.args(arguments.split_whitespace());
    cargo
}

/// Whether the shell command `test` succeeds.
pub(crate) fn succeeds(test: &str) -> bool {
    command("sh").args(["-c", test]).output().is_ok_and(|output| output.status.success())
}

pub(crate) trait Run {
    /// Shows the command, and runs it to success.
    fn run(&mut self) -> Result<()>;
    /// The same with all its output on stderr, for a task whose stdout is a table or JSON.
    fn run_aside(&mut self) -> Result<()>;
    /// Runs it to success, and gives its stdout.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        eprintln!("$ {}", show(self));
        self.stdout(Stdio::inherit()).read().map(drop)
    }

    fn run_aside(&mut self) -> Result<()> {
        eprintln!("$ {}", show(self));
        self.stdout(io::stderr()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot run `{}`", show(self)))?;
        ensure!(output.status.success(), "`{}` ended with {}", show(self), output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn show(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args());
    let shorten =
        |word: &OsStr| Path::new(word).strip_prefix(root()).unwrap_or(word.as_ref()).to_owned();
    words.map(|word| shorten(word).display().to_string()).collect::<Vec<_>>().join(" ")
}

/// The project's files whose names end in one of `extensions`, from the workspace's directory.
pub(crate) fn sources(extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let (mut found, mut directories) = (Vec::new(), vec![root().to_owned()]);
    while let Some(directory) = directories.pop() {
        for entry in directory.read_dir()? {
            let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
            if name == "target" || name.as_encoded_bytes().starts_with(b".") {
                continue;
            } else if path.is_dir() {
                directories.push(path);
            } else if extensions.iter().any(|&wanted| path.extension() == Some(wanted.as_ref())) {
                found.push(path.strip_prefix(root())?.to_owned());
            }
        }
    }
    found.sort();
    Ok(found)
}
