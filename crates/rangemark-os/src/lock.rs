//! Waiting, with a limit.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use crate::errno::SyscallGuard;
use crate::once::{OnceWord, out_of_line};

/// How long an annotation may wait for a thread that the scheduler or a debugger has stopped.
pub const BRIEFLY: Duration = Duration::from_millis(2);

/// Waits at most `patience` for `is_done`, and says whether it came true.
#[inline]
pub fn wait_for(patience: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    if is_done() {
        return true;
    }
    // Sleeping is a cancellation point.
    let _guard = SyscallGuard::new();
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
#[derive(Debug, Default)]
pub struct Lock {
    /// The id of the process whose thread holds it, or zero.
    owner: AtomicU32,
    /// A waiter gave up on the holder, so others need not try.
    is_stuck: AtomicBool,
}

impl Lock {
    /// A lock that nobody holds.
    pub const fn new() -> Self {
        Self { owner: AtomicU32::new(0), is_stuck: AtomicBool::new(false) }
    }

    /// Gives `None` if the wait was too long.
    pub fn acquire(&self) -> Option<Held<'_>> {
        self.acquire_within(Duration::from_secs(2))
    }

    fn acquire_within(&self, patience: Duration) -> Option<Held<'_>> {
        let (pid, mut is_ours) = (std::process::id(), false);
        wait_for(patience, || {
            let take = |owner| (owner != pid).then_some(pid);
            is_ours = self.owner.fetch_update(Acquire, Relaxed, take).is_ok();
            is_ours || self.is_stuck.load(Relaxed)
        });
        self.is_stuck.store(!is_ours, Relaxed);
        is_ours.then(|| Held(self))
    }
}

/// Releases its [`Lock`] when dropped.
#[derive(Debug)]
pub struct Held<'a>(&'a Lock);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.owner.store(0, Release);
    }
}

/// A value behind a [`Lock`] that is waited for only [`BRIEFLY`].
#[derive(Debug)]
pub struct Locked<T>(Lock, Mutex<T>);

impl<T> Locked<T> {
    /// Puts `value` behind a lock that nobody holds.
    pub const fn new(value: T) -> Self {
        Self(Lock::new(), Mutex::new(value))
    }

    /// Runs `work` on the value. It gives `None` if the wait was too long.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Option<R>) -> Option<R> {
        // The mutex is never waited for. It only stands in for an `unsafe` cell.
        let _held = self.0.acquire_within(BRIEFLY)?;
        work(&mut *self.1.try_lock().ok()?)
    }
}

impl OnceWord {
    /// The value, which comes from `make` if there is none. Only one thread runs `make`, unless it
    /// keeps the others waiting too long. `make` must not fill another word, since all share a lock.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> usize) -> usize {
        let fill = move || self.get_or_try(move || Some(make())).unwrap_or(Self::UNSET);
        self.get().unwrap_or_else(|| out_of_line(fill))
    }

    /// Like [`get_or_init`](Self::get_or_init). If `make` fails, the word stays unset.
    #[inline]
    pub fn get_or_try(&self, make: impl FnOnce() -> Option<usize>) -> Option<usize> {
        static LOCK: Lock = Lock::new();
        self.get().or_else(|| {
            out_of_line(move || {
                let (_guard, _held) = (SyscallGuard::new(), LOCK.acquire());
                if self.get().is_none() {
                    let _ = self.0.compare_exchange(Self::UNSET, make()?, Release, Relaxed);
                }
                self.get()
            })
        })
    }
}
