//! Telling a signal that was sent to this process from one that was sent to the whole job.
//!
//! The command has had the second kind already, and must not get it twice. The system does not say
//! which kind a signal is, so an idle shell stands beside the command and says what it got. It is
//! no copy of this program, since `pkill rangemark` would then look like a signal to the job.
#![allow(unsafe_code)]

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use libc::c_int;

use super::signals::{self, Signals};

/// Prints each signal's number as it comes, and an empty line for each line that it reads. A signal
/// may make `read` fail, which must not be taken for the end of the input.
const SCRIPT: &str = r#"for signal; do trap "echo $signal; woken=1" $signal; done
while woken=; read -r line && echo || [ "$woken" ]; do :; done"#;

pub(super) struct Witness {
    shell: Child,
    answers: BufReader<ChildStdout>,
    seen: Vec<c_int>,
}

impl Witness {
    /// Gives one that is ready, and has seen nothing yet.
    pub(super) fn start(watched: &'static [c_int]) -> Option<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "sh"]).args(watched.iter().map(c_int::to_string)).env_clear();
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // A shell cannot trap a signal that it starts out ignoring.
        let heed_all = move || {
            watched.iter().for_each(|&signal| signals::set_ignored(signal, false));
            Signals::of(&[]).mask(libc::SIG_SETMASK);
            Ok(())
        };
        // SAFETY: `heed_all` makes only async-signal-safe calls.
        let mut shell = unsafe { shell.pre_exec(heed_all) }.spawn().ok()?;
        let answers = BufReader::new(shell.stdout.take()?);
        let mut witness = Self { shell, answers, seen: Vec::new() };
        witness.catch_up()?;
        witness.seen.clear();
        Some(witness)
    }

    /// Whether it got `signal` since it was last asked that.
    pub(super) fn saw(&mut self, signal: c_int) -> bool {
        self.catch_up();
        let count = self.seen.len();
        self.seen.retain(|&seen| seen != signal);
        self.seen.len() < count
    }

    /// The shell runs its traps before it answers, however busy the machine is.
    fn catch_up(&mut self) -> Option<()> {
        self.shell.stdin.as_mut()?.write_all(b"\n").ok()?;
        for line in (&mut self.answers).lines() {
            match line.ok()?.parse() {
                Ok(signal) => self.seen.push(signal),
                Err(_) => return Some(()),
            }
        }
        None
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        let _ = self.shell.wait();
    }
}
