//! Standby: the recorder sleeps unless a capture window is open.
//!
//! The program opens one with `capture()`. From outside, `rangemark capture` writes a lease into the
//! file's header: the system time at which the window closes. It keeps renewing that, so its window
//! closes by itself if it is killed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rangemark_os::once::OnceRef;
use rangemark_os::{clock, faults};

use crate::copies::Common;

/// A forked child goes by its parent's lease, until it has a file of its own.
static LEASE: OnceRef<AtomicU64> = OnceRef::new();
/// The count of open windows that this copy last added to. By the time that window closes, a forked
/// child may have joined other copies, which have another count.
static WINDOWS: OnceRef<AtomicU64> = OnceRef::new();

/// Goes by `lease` from now on.
pub(crate) fn watch(lease: &'static AtomicU64) {
    if let Some(old) = LEASE.get() {
        lease.store(old.load(Relaxed), Relaxed);
    }
    LEASE.replace(lease);
}

/// Keeps the lease while the process changes to a new file.
pub(crate) fn carry_lease() {
    static CARRIED: AtomicU64 = AtomicU64::new(0);
    LEASE.get().inspect(|_| watch(&CARRIED));
}

/// Whether a recorder that is on standby wants events now.
pub fn is_awake() -> bool {
    LEASE.get().is_some_and(|lease| lease.load(Relaxed) != 0)
        || Common::get().windows.load(Relaxed) != 0
        // The lease has gone with its file. The next event makes another, which `capture` can find.
        || faults::has_faulted()
}

/// Ends a lease that has run out, and says whether there was one. A thread that records calls this
/// every few milliseconds.
pub(crate) fn check_lease() -> bool {
    let end = |until| (until != 0 && u64::from_le(until) < clock::system_time()).then_some(0);
    LEASE.get().is_some_and(|lease| lease.fetch_update(Relaxed, Relaxed, end) != Err(0))
}

/// Says whether this ends a break between two of the program's windows.
pub(crate) fn open_window() -> bool {
    let Common { windows, has_woken, .. } = Common::get();
    WINDOWS.replace(windows);
    windows.fetch_add(1, Relaxed) == 0 && has_woken.swap(true, Relaxed)
}

/// Closes the window of [`open_window`](crate::open_window).
pub fn close_window() {
    WINDOWS.get().map(|windows| windows.fetch_sub(1, Relaxed));
}
