//! Which thread's ranges go onto the tool's one stack of regions.
//!
//! A thread has the stack from the start of its outermost range to that range's end. The main
//! thread takes it from any other, since its tree is the one that users look for. Whatever is inside
//! a range that was left out is left out too, or it would show under the wrong parent.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_os::text::CText;

use super::session::{is_over, is_waiting_for_mpi, with_tool};
use super::stack::{DEPTH, OWNER, is_owner, thread};
use super::tool::Tool;
use crate::model::Misuse;

/// simple-kernel-timer has room for 512 regions, and does not check.
const MAX_DEPTH: u32 = 500;

thread_local! {
    /// How many of this thread's ranges the tool got, and how many are inside those and left out.
    /// Any that are outside them were opened before the tool had started.
    static SENT: Cell<u32> = const { Cell::new(0) };
    static LEFT_OUT: Cell<u32> = const { Cell::new(0) };
}

pub(super) fn push(name: CText<'_>) {
    if is_waiting_for_mpi() {
        return;
    }
    let (thread, is_main) = thread();
    let may_send = || match OWNER.load(Relaxed) {
        owner if owner == thread => DEPTH.load(Relaxed) < MAX_DEPTH,
        owner => SENT.get() == 0 && (owner == 0 || is_main),
    };
    let send = |tool: &Tool| {
        if !may_send() {
            return false;
        }
        if ![0, thread].contains(&OWNER.load(Relaxed)) {
            // Caliper has a stack for each thread, so the other's regions are not ours to close.
            if tool.caliper_is_running.is_some() {
                return false;
            }
            report_loss(tool.close_regions());
        }
        tool.close_down_to(SENT.get());
        OWNER.store(thread, Relaxed);
        DEPTH.fetch_add(1, Relaxed);
        // SAFETY: the name is a C string.
        tool.push.inspect(|push| unsafe { push(name.as_ptr()) });
        true
    };
    // Asking first keeps the threads that have to do without from queueing for the lock.
    let is_sent = if LEFT_OUT.get() == 0 && may_send() { with_tool(send) } else { Some(false) };
    if is_sent == Some(true) {
        return SENT.set(SENT.get() + 1);
    }
    // After the tool's end nothing is missed, and `with_tool` counts what a busy tool misses.
    if is_sent.is_some() && !is_over() {
        report_loss(1);
    }
    LEFT_OUT.set(LEFT_OUT.get() + 1);
}

fn report_loss(ranges: u32) {
    Misuse::OneStack.report_many(
        ranges as usize,
        format_args!("it takes one thread's at a time, the main thread's first, up to 500 deep"),
    );
}

pub(super) fn pop() {
    if LEFT_OUT.get() > 0 {
        LEFT_OUT.set(LEFT_OUT.get() - 1);
    } else if SENT.get() > 0 {
        SENT.set(SENT.get() - 1);
        with_own_stack(|tool| _ = tool.close_down_to(SENT.get()));
    }
}

/// Closes what an ending thread left open, so that another can have the stack.
pub(super) fn leave() {
    LEFT_OUT.set(0);
    if SENT.replace(0) > 0 {
        with_own_stack(|tool| _ = tool.close_regions());
    }
}

/// Calls the tool, unless the main thread has taken the stack from this one.
fn with_own_stack(call: impl FnOnce(&Tool)) {
    with_tool(|tool| is_owner().then(|| call(tool)));
}
