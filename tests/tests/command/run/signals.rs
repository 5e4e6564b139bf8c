//! Signals reach the command once, and end what they would end without `run`.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use rangemark_tests::build;
use tempfile::TempDir;

use super::{assert_says, names, script, shell};

/// A script in a process group of its own, as a terminal's job is.
struct Job {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    directory: TempDir,
}

impl Job {
    fn start(text: &str) -> Self {
        let (mut command, directory) = (script(text), tempfile::tempdir().unwrap());
        command.current_dir(&directory).process_group(0).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, directory }
    }

    fn line(&mut self) -> String {
        self.lines.next().unwrap().unwrap()
    }

    /// `target` is an argument of `kill`, in which `PID` stands for the script's id.
    fn signal(&self, name: &str, target: &str) {
        let target = target.replace("PID", &self.child.id().to_string());
        build::output(Command::new("bash").arg("-c").arg(format!("kill -{name} -- {target}")));
    }

    fn finish(&mut self) -> (ExitStatus, String) {
        drop(self.child.stdin.take());
        let mut stderr = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        (self.child.wait().unwrap(), stderr)
    }
}

#[test]
fn a_signal_reaches_the_command_once_however_it_is_sent() {
    let program = build::compile("cc", "tests/programs/signals.c", "signals", &[]);
    for (wrapper, target) in [("", "-PID"), ("", "PID"), ("setsid", "-PID")] {
        let mut job = Job::start(&format!("exec $RM run {wrapper} {}", program.display()));
        assert_eq!(job.line(), "ready");
        for (name, number) in [("TERM", "15"), ("INT", "2"), ("HUP", "1"), ("QUIT", "3")] {
            job.signal(name, target);
            assert_eq!(job.line(), number, "{name} to {target}");
            // `run` passes this on after any second copy of the first.
            job.signal("ALRM", "PID");
            assert_eq!(job.line(), "14", "{name} to {target}");
        }
        job.signal("USR2", "PID");
        assert_eq!(job.finish().0.code(), Some(128 + 12));
    }
}

#[test]
fn ctrl_c_saves_the_trace_and_stops_a_shells_loop() {
    let mut job = Job::start("for n in 1 2; do $RM run -o $n.pftrace $APP wait; done");
    job.line();
    job.signal("INT", "-PID");
    let (status, stderr) = job.finish();
    assert_eq!(status.signal(), Some(2), "{stderr}");
    assert_says(&stderr, &["SIGINT", "Saved 1.pftrace"]);
    assert_eq!(names(&job.directory), ["1.pftrace"]);
}

#[test]
fn only_ctrl_c_stops_the_merge_and_it_keeps_the_parts() {
    // Nobody reads the pipe, so the merge lasts.
    let mut job = Job::start("mkfifo pipe; exec $RM run -o pipe $APP ranges 5 2>&1");
    while !job.line().contains("10 events") {}
    job.signal("TERM", "-PID");
    job.signal("INT", "-PID");
    assert_eq!(job.finish().0.signal(), Some(2));
    let rest: String = job.lines.by_ref().map(Result::unwrap).collect();
    assert_says(&rest, &["interrupted. The traces stay in", "`rangemark report "]);
    assert_eq!(names(&job.directory), ["pipe", "PARTS"]);
}

#[test]
fn the_command_keeps_its_input_and_what_it_ignores() {
    let show = "grep -E 'SigIgn|SigBlk' /proc/self/status";
    let run = shell(&format!("trap '' HUP CHLD; {show}; $RM run {show}"));
    let lines: Vec<_> = run.stdout.lines().collect();
    assert_eq!(lines[..2], lines[2..]);

    let mut job = Job::start("exec $RM run head -n 1");
    job.child.stdin.as_mut().unwrap().write_all(b"first\n").unwrap();
    assert_eq!(job.line(), "first");
    assert!(job.finish().0.success());
}
