//! One-time initialisation that cannot hang.
//!
//! `OnceLock` and `Mutex` wait for ever: in a forked child for a thread that is gone, and in a
//! library's constructor for a thread that needs the loader's lock. These do not.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use super::sys;

/// A reference that is set once. If threads race to set it, the first wins.
#[derive(Debug)]
pub(crate) struct Slot<T: 'static>(AtomicPtr<T>, PhantomData<fn() -> &'static T>);

impl<T> Slot<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }
}

impl<T: Sync> Slot<T> {
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or came from a `&'static T`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline(always)]
    pub(crate) fn get_or_set(&self, make: impl FnOnce() -> &'static T) -> &'static T {
        self.get().unwrap_or_else(|| self.set(make))
    }

    #[cold]
    #[inline(never)]
    fn set(&self, make: impl FnOnce() -> &'static T) -> &'static T {
        let ours = make();
        let _ = self.0.compare_exchange(
            ptr::null_mut(),
            ptr::from_ref(ours).cast_mut(),
            AcqRel,
            Acquire,
        );
        self.get().unwrap_or(ours)
    }
}

/// A word that is worked out once, such as a tool's handle for a name.
#[derive(Debug)]
pub(crate) struct Handle(AtomicUsize);

impl Handle {
    /// Tools hand out null, small numbers, pointers and -1, but not this.
    const UNSET: usize = 0usize.wrapping_sub(0x7531);

    pub(crate) const fn new() -> Self {
        Self(AtomicUsize::new(Self::UNSET))
    }

    /// The value, for a caller who knows that it is set.
    #[inline(always)]
    pub(crate) fn get(&self) -> usize {
        self.0.load(Acquire)
    }

    #[inline(always)]
    pub(crate) fn try_get(&self) -> Option<usize> {
        Some(self.get()).filter(|&value| value != Self::UNSET)
    }

    /// Only one thread runs `make`, unless it keeps the others waiting too long. `make` must not
    /// initialise another handle, since all share a lock.
    #[inline(always)]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> usize) -> usize {
        self.try_get().unwrap_or_else(|| self.init(make))
    }

    #[cold]
    #[inline(never)]
    fn init(&self, make: impl FnOnce() -> usize) -> usize {
        let _errno = sys::KeepErrno::new();
        let _held = HANDLES.acquire();
        if self.try_get().is_none() {
            let _ = self.0.compare_exchange(Self::UNSET, make(), AcqRel, Acquire);
        }
        self.get()
    }
}

static HANDLES: Lock = Lock::new();

/// A lock for rare work, which a forked child takes over and a waiter gives up on.
pub(crate) struct Lock {
    /// The id of the process whose thread holds it, or zero.
    owner: AtomicU32,
    /// A waiter gave up on the holder, so others need not try.
    is_stuck: AtomicBool,
}

impl Lock {
    const PATIENCE: Duration = Duration::from_secs(2);

    pub(crate) const fn new() -> Self {
        Self { owner: AtomicU32::new(0), is_stuck: AtomicBool::new(false) }
    }

    pub(crate) fn acquire(&self) -> Option<Held<'_>> {
        let (pid, since) = (std::process::id(), Instant::now());
        while self.owner.swap(pid, Acquire) == pid {
            if self.is_stuck.load(Relaxed) || since.elapsed() > Self::PATIENCE {
                self.is_stuck.store(true, Relaxed);
                return None;
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        self.is_stuck.store(false, Relaxed);
        Some(Held(self))
    }
}

pub(crate) struct Held<'a>(&'a Lock);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.owner.store(0, Release);
    }
}
