//! What the engine keeps for each thread, and its release when the thread ends.
#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

use rangemark_os::errno::SyscallGuard;
use rangemark_os::hooks::ThreadExit;
use rangemark_os::memory::{Pages, Zeroed};
use rangemark_os::per_thread;
use rangemark_os::text::Text;

use super::listeners::{self, each};
use super::stack::Stack;
use crate::backend::set::Set;
use crate::model::annotator::Noop;
use crate::model::attributes::Attributes;
use crate::model::{Annotator, Fields, Misuse, Site};

/// A thread's state has no destructor, so it can be used at any point of the thread's life.
/// `on_exit` frees what it points to.
pub(super) struct Thread {
    /// Zero, or while the thread is busy, where on its stack the annotation in progress is.
    busy_at: Cell<usize>,
    /// The backends that have been introduced to this thread.
    introduced: Cell<Set>,
    route: Cell<Route>,
    state: UnsafeCell<State>,
    /// The annotations that found the thread busy, and have not been counted.
    refused: Cell<usize>,
}

/// Where a thread's events went last, if that was to one backend or to none. It holds while
/// the gate stays as it was, so the usual event has nothing to work out.
#[derive(Clone, Copy)]
pub(super) struct Route {
    /// The gate's word.
    pub(super) gate: u64,
    /// The recipient, if any. It has been introduced to the thread.
    pub(super) to: Set,
    pub(super) backend: &'static dyn Annotator,
}

impl Route {
    /// No gate has this word, and no range these recipients.
    const NONE: Self = Self { gate: u64::MAX, to: Set(u32::MAX), backend: &Noop };
}

/// The part of a thread that only the annotation in progress may touch.
pub(super) struct State {
    pub(super) stack: Stack,
    /// One element, from before the first backend is introduced.
    pub(super) scratch: Pages<Scratch>,
    /// The site of the last range. If it had none, its name is in the scratch space.
    pub(super) last_site: Option<&'static Site>,
    /// Whether the scratch space has a name from `name_thread`.
    pub(super) is_named: bool,
    /// The backends that get `thread_exit`. Unlike `introduced`, a new name does not empty it.
    pub(super) visited: Set,
}

/// Where events are cleaned. It would be a lot for a small thread's stack.
#[repr(C)]
pub(super) struct Scratch {
    /// The last range's name, which the warning about a surplus pop quotes.
    pub(super) range_name: Text,
    pub(super) other_name: Text,
    pub(super) thread_name: Text,
    pub(super) fields: Fields,
    /// For an event whose own attributes cannot be used as they are.
    pub(super) attributes: MaybeUninit<Attributes>,
}

// SAFETY: all zeroes is valid for each of its texts, and for its fields.
unsafe impl Zeroed for Scratch {}

per_thread! {
    static THREAD: Thread = const {
        Thread {
            busy_at: Cell::new(0),
            introduced: Cell::new(Set::EMPTY),
            route: Cell::new(Route::NONE),
            state: UnsafeCell::new(State {
                stack: Stack::new(),
                scratch: Pages::EMPTY,
                last_site: None,
                is_named: false,
                visited: Set::EMPTY,
            }),
            refused: Cell::new(0),
        }
    };
}

const _: () = assert!(!std::mem::needs_drop::<Thread>());

impl Thread {
    #[inline]
    pub(super) fn current() -> &'static Self {
        let thread = THREAD.with(ptr::from_ref);
        // SAFETY: it lives as long as this thread, which the reference cannot leave: it is `!Sync`.
        unsafe { &*thread }
    }

    /// Marks the thread busy, unless it is already.
    #[inline(always)]
    pub(super) fn enter(&'static self) -> Option<Busy> {
        if self.busy_at.get() != 0 {
            return None;
        }
        self.busy_at.set(stack_address());
        // A signal handler that annotates must see the mark before any change that it covers.
        compiler_fence(SeqCst);
        Some(Busy(self))
    }

    /// Like `enter`, for an event, which is lost if the thread is busy.
    ///
    /// Usually the event then comes from inside a backend, and would not exist without profiling. One
    /// from a signal handler would, and is counted. And `siglongjmp` can leave a thread busy for ever. That shows in an event that is no deeper
    /// on the stack than the one in progress, or at the latest when the thread ends. Carrying on
    /// would be unsafe, since a tool may hold a lock, so those events are counted as dropped.
    #[inline(always)]
    pub(super) fn enter_for_event(&'static self) -> Option<Busy> {
        let busy = self.enter();
        if busy.is_none() {
            self.refuse(stack_address());
        }
        busy
    }

    #[cold]
    fn refuse(&self, stack_address: usize) {
        let is_deeper = stack_address < self.busy_at.get();
        if is_deeper && rangemark_os::thread::is_in_signal_handler() {
            return listeners::count_dropped(Misuse::Interrupted, 1);
        }
        self.refused.set(self.refused.get().saturating_add(1));
        if !is_deeper {
            self.count_refused();
        }
    }

    /// Calls each backend in `to`. The thread must be busy.
    #[inline(always)]
    pub(super) fn each(&self, to: Set, call: impl Fn(&dyn Annotator)) {
        #[inline(never)]
        fn off_route(to: Set, call: impl Fn(&dyn Annotator)) {
            each(to, call);
        }
        if self.route.get().to == to { call(self.route.get().backend) } else { off_route(to, call) }
    }

    /// For a thread that is found busy where it cannot be inside an annotation.
    pub(super) fn count_refused(&self) {
        if let refused @ 1.. = self.refused.take() {
            listeners::count_dropped(Misuse::Unfinished, refused);
        }
    }
}

/// How far the stack reaches in the function that this is inlined into. That address falls with each
/// call, and is never zero.
#[inline(always)]
fn stack_address() -> usize {
    let local = MaybeUninit::<u8>::uninit();
    local.as_ptr().addr()
}

/// Keeps a thread busy, and gives access to its state.
pub(super) struct Busy(&'static Thread);

impl Busy {
    pub(super) fn owner(&self) -> &'static Thread {
        self.0
    }

    pub(super) fn route(&self) -> Route {
        self.0.route.get()
    }

    pub(super) fn set_route(&mut self, route: Route) {
        self.0.route.set(route);
    }

    /// Those of `backends` that have not been introduced to this thread.
    pub(super) fn unintroduced(&self, backends: Set) -> Set {
        backends - self.0.introduced.get()
    }

    pub(super) fn set_introduced(&mut self, backends: Set) {
        self.0.introduced.set(backends);
        self.0.route.set(Route::NONE);
        self.visited = self.visited | backends;
        IS_SILENT_CHILD.store(false, Relaxed);
    }

    /// Has this thread's memory freed when it ends.
    pub(super) fn watch_exit(&self) {
        static EXIT: ThreadExit = ThreadExit::new(has_open_ranges, on_exit);
        EXIT.watch();
    }
}

impl Deref for Busy {
    type Target = State;

    fn deref(&self) -> &State {
        // SAFETY: a thread has at most one `Busy`, and nothing else touches the state.
        unsafe { &*self.0.state.get() }
    }
}

impl DerefMut for Busy {
    fn deref_mut(&mut self) -> &mut State {
        // SAFETY: a thread has at most one `Busy`, and nothing else touches the state.
        unsafe { &mut *self.0.state.get() }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.0.busy_at.set(0);
    }
}

/// True in a forked child until it annotates. Whatever a backend has buffered is then the parent's.
pub(super) static IS_SILENT_CHILD: AtomicBool = AtomicBool::new(false);

/// In a forked child, the thread is a new one to the backends.
pub(super) extern "C" fn on_fork() {
    Thread::current().introduced.set(Set::EMPTY);
    Thread::current().route.set(Route::NONE);
    IS_SILENT_CHILD.store(true, Relaxed);
}

fn has_open_ranges() -> bool {
    Thread::current().enter().is_some_and(|thread| thread.stack.depth() > 0)
}

fn on_exit() {
    let _guard = SyscallGuard::new();
    let current = Thread::current();
    // If it is still busy, it was cancelled or jumped out of an annotation, which will never go on.
    if current.busy_at.take() != 0 {
        current.count_refused();
    }
    let Some(mut thread) = current.enter() else { return };
    each(std::mem::take(&mut thread.visited), |backend| backend.thread_exit());
    current.introduced.set(Set::EMPTY);
    current.route.set(Route::NONE);
    thread.is_named = false;
    thread.stack.free();
    thread.scratch.free();
}
