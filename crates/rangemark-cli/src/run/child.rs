//! Runs a command as if it had been started directly.
#![allow(unsafe_code)]

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::ptr;

use libc::{
    SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, sigset_t,
};

/// The signals that users and batch systems send to a job.
const PASSED_ON: [i32; 8] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU];

/// Runs `command` to its end, passing signals on to it.
///
/// Those signals stay blocked afterwards, except for Ctrl-C: a scheduler that repeats its SIGTERM
/// should not stop the trace from being saved.
pub(super) fn run(command: &mut Command) -> io::Result<ExitStatus> {
    // SAFETY: the default action needs no handler. If SIGCHLD stayed ignored, as the parent may
    // have left it, the child's status would be lost.
    unsafe { libc::signal(SIGCHLD, libc::SIG_DFL) };
    let awaited = set_of(PASSED_ON.into_iter().chain([SIGCHLD]));
    let original = mask(libc::SIG_BLOCK, &awaited);
    let restore = move || {
        mask(libc::SIG_SETMASK, &original);
        Ok(())
    };
    // SAFETY: `restore` makes one call, which is async-signal-safe.
    let mut child = unsafe { command.pre_exec(restore) }.spawn()?;

    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: both pointers are valid for the call.
        let signal = unsafe { libc::sigwaitinfo(&awaited, info.as_mut_ptr()) };
        // SAFETY: it was zeroed, and the struct is plain data.
        let from_kernel = unsafe { info.assume_init() }.si_code == libc::SI_KERNEL;
        // The terminal sends Ctrl-C to the whole job, so the child has it already.
        let from_keyboard = from_kernel && matches!(signal, SIGINT | SIGQUIT);
        if PASSED_ON.contains(&signal) && !from_keyboard {
            // SAFETY: the child is not yet reaped, so the id is still its own.
            unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        }
    };

    // Forget a Ctrl-C that was meant for the child, and heed the next.
    let interrupt = set_of([SIGINT]);
    let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the set and the time are valid, and the information is optional.
    unsafe { libc::sigtimedwait(&interrupt, ptr::null_mut(), &at_once) };
    mask(libc::SIG_UNBLOCK, &interrupt);
    Ok(status)
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> sigset_t {
    // SAFETY: on Linux, all zeroes is the empty set.
    let mut set = unsafe { MaybeUninit::zeroed().assume_init() };
    for signal in signals {
        // SAFETY: the set is initialised.
        unsafe { libc::sigaddset(&mut set, signal) };
    }
    set
}

/// Changes the signal mask, and returns the old one.
fn mask(how: i32, set: &sigset_t) -> sigset_t {
    let mut old = *set;
    // SAFETY: both sets are initialised.
    unsafe { libc::pthread_sigmask(how, set, &mut old) };
    old
}
