//! Blocking signals and waiting for them. No work is ever done in a handler.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::{process, ptr, thread};

use libc::{SIG_DFL, SIG_IGN, SIGINT, c_int, sighandler_t, sigset_t};

#[derive(Clone, Copy)]
pub(super) struct Signals(sigset_t);

impl Signals {
    pub(super) fn of(signals: &[c_int]) -> Self {
        // SAFETY: all zeroes is the empty set.
        let mut set = unsafe { MaybeUninit::zeroed().assume_init() };
        for &signal in signals {
            // SAFETY: the set is initialised.
            unsafe { libc::sigaddset(&mut set, signal) };
        }
        Self(set)
    }

    /// Changes this thread's mask, and gives the old one. It is async-signal-safe.
    pub(super) fn mask(self, how: c_int) -> Self {
        let mut old = self;
        // SAFETY: both sets are initialised.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut old.0) };
        old
    }

    /// Waits for one of these, which must be blocked.
    pub(super) fn wait(self) -> c_int {
        let mut signal = 0;
        // SAFETY: both pointers are valid for the call.
        unsafe { libc::sigwait(&self.0, &mut signal) };
        signal
    }
}

/// Drops a blocked `signal`, if it has come.
pub(super) fn forget(signal: c_int) {
    let mut pending = Signals::of(&[]).0;
    // SAFETY: the set is initialised.
    unsafe { libc::sigpending(&mut pending) };
    // SAFETY: the set is initialised, and now holds the pending signals.
    if unsafe { libc::sigismember(&pending, signal) } == 1 {
        Signals::of(&[signal]).wait();
    }
}

/// Gives `signal` the action `SIG_DFL` or `SIG_IGN`. It is async-signal-safe.
pub(super) fn set_ignored(signal: c_int, is_ignored: bool) {
    // SAFETY: neither action runs any code.
    unsafe { libc::signal(signal, if is_ignored { SIG_IGN } else { SIG_DFL }) };
}

/// Makes sure that `signal` can be waited for, even if its default action is to be dropped.
pub(super) fn keep(signal: c_int) {
    extern "C" fn nothing(_: c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(signal, nothing as extern "C" fn(c_int) as sighandler_t) };
}

pub(super) fn is_ignored(signal: c_int) -> bool {
    // SAFETY: the struct is plain data.
    let mut action: libc::sigaction = unsafe { MaybeUninit::zeroed().assume_init() };
    // SAFETY: with no new action, this only reads the present one.
    unsafe { libc::sigaction(signal, ptr::null(), &mut action) };
    action.sa_sigaction == SIG_IGN
}

/// After [`run`](super::run): calls `react` on another thread at the next Ctrl-C.
pub(crate) fn on_interrupt(react: impl FnOnce() + Send + 'static) {
    // One that has come already was meant for the command.
    forget(SIGINT);
    // A script's background jobs ignore it.
    if !is_ignored(SIGINT) {
        let _ = thread::Builder::new().spawn(|| {
            Signals::of(&[SIGINT]).wait();
            react();
        });
    }
}

/// Ends as a program with no handler for Ctrl-C does. Only that makes a shell leave its loop.
pub(crate) fn die_of_interrupt() -> ! {
    set_ignored(SIGINT, false);
    Signals::of(&[SIGINT]).mask(libc::SIG_UNBLOCK);
    // SAFETY: the action is the default one.
    unsafe { libc::raise(SIGINT) };
    // The first process of a container cannot die of a signal.
    process::exit(128 + SIGINT)
}
