//! Processes that a test signals or kills.

use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

/// A process that records until it is killed, which is at the latest when the test ends.
#[derive(Debug)]
pub struct Writer(Child);

impl Writer {
    /// Starts `command`.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Polls `is_ready`, and fails if the process ends or hangs first.
    #[track_caller]
    pub fn wait_until(&mut self, mut is_ready: impl FnMut() -> bool) {
        let deadline = Instant::now() + Duration::from_secs(300);
        while !is_ready() {
            assert_eq!(self.0.try_wait().unwrap(), None, "the writer has ended");
            assert!(Instant::now() < deadline, "the writer hung");
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// Kills it, and gives how it ended.
    pub fn kill(mut self) -> ExitStatus {
        self.0.kill().unwrap();
        self.0.wait().unwrap()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The program, arguments and variables of `original`, with no signal ignored. Whatever started
/// the tests may be ignoring some, as a shell does with SIGINT for a job in the background.
pub fn with_default_signals(original: &Command) -> Command {
    let mut command = Command::new("env");
    command.arg("--default-signal").arg(original.get_program()).args(original.get_args());
    for (name, value) in original.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}
