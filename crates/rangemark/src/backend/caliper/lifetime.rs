//! Starting Caliper, and keeping calls away from its end.
//!
//! The thread that starts Caliper owns it. When that thread ends, Caliper reports and destroys
//! itself, and any later call crashes. So it is started on the main thread, or else on a thread
//! that is there only to own it, and every call first asks whether it is running.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use super::library::Functions;
use super::{FUNCTIONS, regions};
use crate::backend::{caliper_claim, selection};
use crate::model::Misuse;
use crate::model::builtins::Caliper;
use rangemark_os::hooks::ThreadExit;
use rangemark_os::lock::{self, Lock};
use rangemark_os::{errno::SyscallGuard, hooks, loader, thread, threads};

/// A Rust program starts Caliper before `main`, as one that links it would soon do. A library does
/// not, since its host may have settings to make first. It waits for the first annotation, or at
/// the latest for the main thread's `pthread_exit`, after which Caliper would crash as it starts.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    static MAIN_EXIT: ThreadExit = ThreadExit::new(|| false, || load().map_or((), |_| start()));

    fn load() -> Option<&'static Functions> {
        Functions::load().ok().map(|caliper| FUNCTIONS.get_or_init(|| caliper))
    }
    extern "C" fn at_load() {
        let _guard = SyscallGuard::new();
        let is_wanted = selection::lists::<Caliper>()
            .unwrap_or_else(|| caliper_claim::why_caliper_profiles().is_some());
        if !is_wanted || !thread::is_main() {
            return;
        }
        // Caliper's own constructors have run only if it is a shared library.
        let is_shared = |caliper: &&Functions| !loader::is_in_program(caliper.init as *const _);
        match loader::is_in_program(at_load as *const _).then(load).flatten().filter(is_shared) {
            Some(caliper) => {
                start();
                watch_thread(caliper);
            }
            None => MAIN_EXIT.watch(),
        }
    }
    at_load
};

/// The threads that are inside Caliper, counted on several cache lines.
#[repr(align(128))]
struct Callers(AtomicU32);

static CALLERS: [Callers; 32] = [const { Callers(AtomicU32::new(0)) }; 32];
/// Caliper says that it is running before it has made its channels, so this is set later.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static IS_ENDING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The kernel's id of this thread, from when Caliper has met it.
    static THREAD: Cell<u32> = const { Cell::new(0) };
}

/// A thread's way into Caliper.
pub(super) struct Caller(u32);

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

/// Starts Caliper if need be, and runs `work`.
pub(super) fn with_caller<T>(work: impl FnOnce(&Caller) -> T) -> T {
    if THREAD.get() == 0 {
        welcome();
    }
    with_same_caller(work)
}

/// Runs `work` and starts nothing, as the end of a range needs.
pub(super) fn with_same_caller<T>(work: impl FnOnce(&Caller) -> T) -> T {
    let _guard = SyscallGuard::new();
    work(&Caller(THREAD.get()))
}

pub(super) fn is_running() -> bool {
    FUNCTIONS.get().is_some_and(|caliper| (caliper.is_running)() != 0)
}

#[cold]
fn welcome() {
    let _guard = SyscallGuard::new();
    start();
    if HAS_STARTED.load(SeqCst) {
        Caller(thread::id()).call(watch_thread);
    } else {
        Misuse::SlowStart.report(format_args!("Caliper misses events until it has started"));
    }
}

/// Threads that arrive together, as those of a parallel region do, wait here for the first.
fn start() {
    static LOCK: Lock = Lock::new();
    static HAS_OWNER: AtomicBool = AtomicBool::new(false);

    fn own() {
        FUNCTIONS.get().inspect(|caliper| (caliper.init)());
        hooks::at_exit(at_exit);
        HAS_STARTED.store(true, SeqCst);
    }
    fn own_until_the_end() {
        own();
        threads::outlast_all_others();
        stop_callers();
    }

    if HAS_STARTED.load(SeqCst) {
        return;
    }
    let Some(_held) = LOCK.acquire() else { return };
    if HAS_OWNER.swap(true, Relaxed) {
        return;
    }
    if thread::is_main() || is_running() {
        own();
    } else if threads::spawn(c"rangemark-cali", own_until_the_end) {
        lock::wait_for(Duration::from_secs(2), || HAS_STARTED.load(SeqCst));
    } else {
        // The main thread may yet come.
        HAS_OWNER.store(false, Relaxed);
    }
}

/// Has this thread's regions closed just before Caliper forgets the thread.
fn watch_thread(caliper: &Functions) {
    fn leave() {
        with_same_caller(regions::close_all);
        if thread::is_main() {
            stop_callers();
        }
    }
    caliper.meet_thread();
    threads::with_thread_locals(leave);
    THREAD.set(thread::id());
}

/// If its owner is not the thread that calls `exit`, Caliper ends with its statics, after this. It
/// then uses its data for this thread, and does not check that they are still there.
extern "C" fn at_exit() {
    let _guard = SyscallGuard::new();
    stop_callers();
    FUNCTIONS.get().filter(|_| is_running()).map(Functions::meet_thread);
}

fn has_callers() -> bool {
    CALLERS.iter().any(|callers| callers.0.load(SeqCst) > 0)
}

/// Other threads run on while one exits, and must be out of Caliper before it goes.
fn stop_callers() {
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
