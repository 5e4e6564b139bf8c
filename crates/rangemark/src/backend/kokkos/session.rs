//! The tool's life: it is started once it can be, called by one thread at a time, and ended at exit.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_os::lock::Lock;
use rangemark_os::{errno::SyscallGuard, hooks, threads};

use super::stack;
use super::tool::{Mpi, Tool};
use crate::model::Misuse;

pub(super) static TOOL: OnceLock<Tool> = OnceLock::new();
static LOCK: Lock = Lock::new();
/// Set at the end, and in a forked child, whose tool belongs to its parent.
static IS_OVER: AtomicBool = AtomicBool::new(false);
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

pub(super) fn is_over() -> bool {
    IS_OVER.load(Relaxed)
}

/// Whether an event has to be dropped because the tool cannot be started yet. A tool that links MPI
/// may ask for the rank as it starts, and that ends the program unless MPI is running.
pub(super) fn is_waiting_for_mpi() -> bool {
    let is_waiting =
        !HAS_BEGUN.load(Relaxed) && TOOL.get().is_some_and(|tool| tool.mpi() != Mpi::Usable);
    if is_waiting {
        Misuse::BeforeMpi.report(format_args!(
            "left out. If the program does not use MPI, build the tool without it"
        ));
    }
    is_waiting
}

/// Calls the tool, one thread at a time, unless it has ended, is stuck or cannot be started yet.
pub(super) fn with_tool<T>(call: impl FnOnce(&Tool) -> T) -> Option<T> {
    let _guard = SyscallGuard::new();
    let tool = TOOL.get().filter(|_| !is_over())?;
    let Some(_held) = LOCK.acquire() else {
        if !is_over() {
            Misuse::BusyTool.report(format_args!("it misses other threads' calls meanwhile"));
        }
        return None;
    };
    if !HAS_BEGUN.load(Relaxed) {
        (tool.mpi() == Mpi::Usable).then(|| begin(tool))?;
    }
    let is_running = tool.caliper_is_running.is_none_or(|is_running| is_running() != 0);
    (is_running && !is_over()).then(|| call(tool))
}

/// Like `with_tool`, for a new event, whose loss is counted.
pub(super) fn send<T>(call: impl FnOnce(&Tool) -> T) -> Option<T> {
    if is_waiting_for_mpi() { None } else { with_tool(call) }
}

#[cold]
fn begin(tool: &Tool) {
    extern "C" fn at_exit() {
        finalize();
        TOOL.get().inspect(|tool| tool.ready_caliper_for_exit());
    }
    tool.begin();
    HAS_BEGUN.store(true, Relaxed);
    hooks::at_exit(at_exit);
    // Caliper ends with this thread, before any exit handler.
    if tool.caliper_is_running.is_some() {
        threads::with_thread_locals(finalize);
    }
}

fn finalize() {
    with_tool(|tool| {
        IS_OVER.store(true, Relaxed);
        // Caliper has a stack for each thread, so only that thread can close its regions.
        if tool.caliper_is_running.is_none() || stack::is_owner() {
            tool.close_regions();
        }
        tool.end();
    });
}

pub(super) extern "C" fn on_fork() {
    IS_OVER.store(true, Relaxed);
}
