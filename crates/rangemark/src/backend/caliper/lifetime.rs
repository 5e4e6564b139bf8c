//! Starting Caliper.
//!
//! The thread that starts Caliper owns it. When that thread ends, Caliper reports and destroys
//! itself, and any later call crashes. So it is started on the main thread, or else on a thread
//! that is there only to own it, and every call first asks whether it is running.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use rangemark_os::hooks::ThreadExit;
use rangemark_os::lock::{self, Lock};
use rangemark_os::{errno::SyscallGuard, hooks, loader, thread, threads};

use super::caller::{Caller, FUNCTIONS, THREAD, is_running, stop_callers, with_same_caller};
use super::library::Functions;
use super::regions;
use crate::backend::{caliper_claim, selection};
use crate::model::Misuse;
use crate::model::builtins::Caliper;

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

/// Caliper says that it is running before it has made its channels, so this is set later.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// Starts Caliper if need be, and runs `work`.
pub(super) fn with_caller<T>(work: impl FnOnce(&Caller) -> T) -> T {
    if THREAD.get() == 0 {
        welcome();
    }
    with_same_caller(work)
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
