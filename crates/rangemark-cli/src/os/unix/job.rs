//! Runs a command as if it had been started directly.
#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use libc::{
    SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, c_int,
    pid_t,
};

use super::signals::{self, Signals};
use super::witness::Witness;
use crate::os::Ending;

/// The signals that users and batch systems send to a job.
const PASSED_ON: [c_int; 8] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU];

/// Slurm, systemd and `timeout` signal a job in several steps. They get this long to finish.
const SIGNALLING: Duration = Duration::from_millis(50);
/// A launcher may end a moment before its ranks do. They get this long to follow.
const WINDING_UP: Duration = Duration::from_secs(1);

/// Runs `command` to its end, and passes on the signals that came to this process alone.
///
/// They stay blocked afterwards: a scheduler that repeats its SIGTERM should not stop the trace
/// from being saved. So does SIGXFSZ, which makes a write past `ulimit -f` an ordinary error.
pub(crate) fn run(command: &mut Command) -> io::Result<Ending> {
    let ignores_children = signals::is_ignored(SIGCHLD);
    signals::keep(SIGCHLD);
    let awaited = Signals::of(&[&PASSED_ON[..], &[SIGCHLD]].concat());
    let original = awaited.mask(libc::SIG_BLOCK);
    Signals::of(&[SIGXFSZ]).mask(libc::SIG_BLOCK);
    let restore = move || {
        signals::set_ignored(SIGCHLD, ignores_children);
        original.mask(libc::SIG_SETMASK);
        Ok(())
    };
    // A shell may leave us children of its own, as for `2> >(tee log)`.
    let sees_survivors = !has_children() && adopt_orphans();
    let mut witness = Witness::start(&PASSED_ON);
    // SAFETY: `restore` makes only async-signal-safe calls.
    let child = unsafe { command.pre_exec(restore) }.spawn()?.id() as pid_t;

    let mut had_ctrl_c = false;
    let status = loop {
        match reap()? {
            Some((pid, status)) if pid == child => break status,
            Some(_) => continue,
            None => {}
        }
        let signal = awaited.wait();
        if PASSED_ON.contains(&signal) {
            sleep(SIGNALLING);
            let is_for_job = witness.as_mut().is_some_and(|witness| witness.saw(signal));
            if is_for_job {
                signals::forget(signal);
                had_ctrl_c |= signal == SIGINT;
            }
            if !is_for_job || has_own_group(child) {
                // SAFETY: the child is not yet reaped, so the id is still its own.
                unsafe { libc::kill(child, signal) };
            }
        }
    };
    let time = SystemTime::now();
    // The child may have died of it before we got to look.
    had_ctrl_c |= witness.is_some_and(|mut witness| witness.saw(SIGINT));
    Ok(Ending {
        pid: child as u32,
        status,
        time,
        was_interrupted: had_ctrl_c && status.signal() == Some(SIGINT),
        has_survivors: sees_survivors.then(outlast_the_wait),
    })
}

/// A child that has ended, if there is one. It is an error to have no children.
fn reap() -> io::Result<Option<(pid_t, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: the pointer is valid for the call.
    match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
        ..0 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        pid => Ok(Some((pid, ExitStatus::from_raw(status)))),
    }
}

fn has_children() -> bool {
    while let Ok(Some(_)) = reap() {}
    reap().is_ok()
}

/// Whether any child is still running after [`WINDING_UP`].
fn outlast_the_wait() -> bool {
    let deadline = Instant::now() + WINDING_UP;
    while has_children() && Instant::now() < deadline {
        sleep(Duration::from_millis(5));
    }
    has_children()
}

/// `timeout` and shells make a group of their own, which a signal to ours does not reach.
fn has_own_group(child: pid_t) -> bool {
    // SAFETY: this only reads a number.
    let group_of = |pid| unsafe { libc::getpgid(pid) };
    group_of(child) != group_of(0)
}

/// Makes each process below this one our child once its parent ends, if the system can.
#[cfg(target_os = "linux")]
fn adopt_orphans() -> bool {
    // SAFETY: this only sets a flag, which children do not inherit.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans() -> bool {
    false
}
