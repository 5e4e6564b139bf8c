//! The tool's one stack of regions.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rangemark_os::thread;

use super::tool::Tool;

/// The thread that has the stack, or zero, and how many regions are on it. They change only inside
/// `with_tool`.
pub(super) static OWNER: AtomicU32 = AtomicU32::new(0);
pub(super) static DEPTH: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// The kernel's id of this thread and whether it is the main one, from its first range.
    static THREAD: Cell<Option<(u32, bool)>> = const { Cell::new(None) };
}

pub(super) fn thread() -> (u32, bool) {
    let thread = THREAD.get().unwrap_or_else(|| (thread::id(), thread::is_main()));
    THREAD.set(Some(thread));
    thread
}

pub(super) fn is_owner() -> bool {
    OWNER.load(Relaxed) == thread().0
}

impl Tool {
    /// Empties the stack, and says how many regions were on it.
    pub(super) fn close_regions(&self) -> u32 {
        self.close_down_to(0)
    }

    /// Leaves at most `depth` regions, which also makes up for the pops that a busy tool missed.
    pub(super) fn close_down_to(&self, depth: u32) -> u32 {
        let surplus = DEPTH.load(Relaxed).saturating_sub(depth);
        DEPTH.store(DEPTH.load(Relaxed) - surplus, Relaxed);
        (0..surplus).filter_map(|_| self.pop).for_each(|pop| pop());
        if depth == 0 {
            OWNER.store(0, Relaxed);
        }
        surplus
    }
}
