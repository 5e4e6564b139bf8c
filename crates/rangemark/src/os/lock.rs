//! Waiting, with a limit.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use super::Unnoticed;

/// Waits at most `patience` for `is_done`, and says whether it came true.
#[inline]
pub fn wait_for(patience: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    if is_done() {
        return true;
    }
    // Sleeping is a cancellation point.
    let _unnoticed = Unnoticed::new();
    let since = Instant::now();
    while since.elapsed() < patience {
        std::thread::sleep(Duration::from_micros(50));
        if is_done() {
            return true;
        }
    }
    false
}

/// A slow lock that cannot hang: a forked child takes it over, and a waiter gives up after two seconds.
pub(crate) struct Lock {
    /// The id of the process whose thread holds it, or zero.
    owner: AtomicU32,
    /// A waiter gave up on the holder, so others need not try.
    is_stuck: AtomicBool,
}

impl Lock {
    pub(crate) const fn new() -> Self {
        Self { owner: AtomicU32::new(0), is_stuck: AtomicBool::new(false) }
    }

    pub(crate) fn acquire(&self) -> Option<Held<'_>> {
        let (pid, mut is_ours) = (std::process::id(), false);
        wait_for(Duration::from_secs(2), || {
            let take = |owner| (owner != pid).then_some(pid);
            is_ours = self.owner.fetch_update(Acquire, Relaxed, take).is_ok();
            is_ours || self.is_stuck.load(Relaxed)
        });
        self.is_stuck.store(!is_ours, Relaxed);
        is_ours.then(|| Held(self))
    }
}

pub(crate) struct Held<'a>(&'a Lock);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.owner.store(0, Release);
    }
}

/// A value behind a [`Lock`].
pub(crate) struct Locked<T>(Lock, Mutex<T>);

impl<T> Locked<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(Lock::new(), Mutex::new(value))
    }

    /// Gives `None` if the wait was too long.
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> Option<R>) -> Option<R> {
        // The mutex is never waited for. It only stands in for an `unsafe` cell.
        let _held = self.0.acquire()?;
        work(&mut *self.1.try_lock().ok()?)
    }
}
