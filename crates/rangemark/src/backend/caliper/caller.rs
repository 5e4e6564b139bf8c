//! Keeps calls away from Caliper's end, after which any call crashes.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use rangemark_os::{errno::SyscallGuard, hooks, lock};

use super::library::Functions;

pub(super) static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

/// The threads that are inside Caliper, counted on several cache lines.
#[repr(align(128))]
struct Callers(AtomicU32);

static CALLERS: [Callers; 32] = [const { Callers(AtomicU32::new(0)) }; 32];
static IS_ENDING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The kernel's id of this thread, from when Caliper has met it.
    pub(super) static THREAD: Cell<u32> = const { Cell::new(0) };
}

/// A thread's way into Caliper: its id, or zero if Caliper has not met it.
pub(super) struct Caller(pub(super) u32);

impl Caller {
    /// Runs `call` if Caliper is running.
    pub(super) fn call<T>(&self, call: impl FnOnce(&Functions) -> T) -> Option<T> {
        let caliper = FUNCTIONS.get().filter(|_| self.0 != 0)?;
        let callers = &CALLERS[self.0 as usize % CALLERS.len()].0;
        // Sequential consistency, so that this thread sees the end or `stop_callers` sees it.
        callers.fetch_add(1, SeqCst);
        let is_running = !IS_ENDING.load(SeqCst) && (caliper.is_running)() != 0;
        let result = is_running.then(|| call(caliper));
        callers.fetch_sub(1, SeqCst);
        result
    }
}

/// Runs `work` and starts nothing, as the end of a range needs.
pub(super) fn with_same_caller<T>(work: impl FnOnce(&Caller) -> T) -> T {
    let _guard = SyscallGuard::new();
    work(&Caller(THREAD.get()))
}

pub(super) fn is_running() -> bool {
    FUNCTIONS.get().is_some_and(|caliper| (caliper.is_running)() != 0)
}

fn has_callers() -> bool {
    CALLERS.iter().any(|callers| callers.0.load(SeqCst) > 0)
}

/// Other threads run on while one exits, and must be out of Caliper before it goes.
pub(super) fn stop_callers() {
    if !IS_ENDING.swap(true, SeqCst) {
        lock::wait_for(Duration::from_secs(1), || !has_callers());
    }
}

/// A thread that is inside Caliper at a fork never leaves it in the child, and may hold its locks.
/// Such a child makes no more calls.
pub(super) fn watch_forks() {
    extern "C" fn in_child() {
        IS_ENDING.fetch_or(has_callers(), SeqCst);
    }
    hooks::after_fork(in_child);
}
