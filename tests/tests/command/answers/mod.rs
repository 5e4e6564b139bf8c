//! What `report`, `view`, `diff` and `flame` conclude, mostly from traces whose every time is known.

mod diff;
mod fields;
mod files;
mod findings;
mod gate;
mod job;
mod names;
mod ranks;
mod script;
mod selection;
mod steps;
mod view;
mod waits;

use std::fs;
use std::path::{Path, PathBuf};

use rangemark_tests::{Run, Scenario, assert_says, cli};
use serde_json::Value;

use self::script::Script;

const MS: u64 = 1_000_000;

/// A directory in which the command is run, 80 columns wide.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// One whose directory `t` has these processes.
    fn with(processes: impl IntoIterator<Item = Script>) -> Self {
        let desk = Self::new();
        for (index, process) in processes.into_iter().enumerate() {
            desk.put(&format!("t/{index}.pftrace"), &process.bytes());
        }
        desk
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, bytes: &[u8]) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a line of the shell, in which `rangemark` is the command.
    fn shell(&self, line: &str) -> Run {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("rangemark() {{ \"$0\" \"$@\"; }}; {line}")]).arg(cli::path());
        shell.env("COLUMNS", "80").env_remove("CLICOLOR_FORCE").current_dir(&self.0);
        Scenario::new().may_fail().command(&mut shell)
    }

    /// What a line that succeeds prints. No line of it is too wide.
    #[track_caller]
    fn table(&self, line: &str) -> String {
        let run = self.shell(line);
        assert!(run.status.success(), "{}", run.stderr);
        assert!(run.stdout.lines().all(|line| line.chars().count() <= 80), "{}", run.stdout);
        run.stdout
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        let run = self.shell(&format!("{line} --format json"));
        serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr))
    }

    /// The rows of a section of the JSON, as [`cli::rows`] shows them.
    #[track_caller]
    fn rows(&self, line: &str, section: &str, keys: &str) -> Vec<String> {
        cli::rows(&self.json(line), section, &keys.split(' ').collect::<Vec<_>>())
    }
}
