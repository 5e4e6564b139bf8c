//! Per-thread state, and its release when the thread ends.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use super::dispatch::BUILTINS;
use super::memory::{self, OwnedText};
use super::set::Set;
use super::stack::{Frame, MAX_DEPTH, Stack};
use super::state::State;
use super::sync::Handle;
use super::{library, sys};

const STACK_BYTES: usize = MAX_DEPTH * size_of::<Frame>();

/// It has no destructor, so it can be used at any point of a thread's life. A pthread key, whose
/// destructor runs after those of thread-locals, frees what it points to.
pub(super) struct Thread {
    pub(super) state: State,
    pub(super) stack: Stack,
    /// The backends that know this thread.
    pub(super) introduced: Cell<Set>,
    /// From `name_thread`, for the backends that do not.
    pub(super) name: Cell<Option<OwnedText>>,
    /// How often the key's destructor has run.
    exits: Cell<u8>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            stack: Stack::new(),
            introduced: Cell::new(Set::EMPTY),
state: State::new(),
            name: Cell::new(None),
            exits: Cell::new(0),
        }
    };
}

const _: () = assert!(!std::mem::needs_drop::<Thread>());

impl Thread {
    #[inline(always)]
    pub(super) fn current() -> &'static Self {
        let thread = THREAD.with(ptr::from_ref);
        // SAFETY: it lives as long as this thread, which the reference cannot leave: it is `!Sync`.
        unsafe { &*thread }
    }

    /// Those of `backends` that do not know this thread.
    #[inline(always)]
    pub(super) fn strangers(&self, backends: Set) -> Set {
        backends - self.introduced.get()
    }

    pub(super) fn is_exiting(&self) -> bool {
        self.exits.get() > 0
    }

    /// Gives the stack its frames, if it has none. Pages that are never touched cost nothing.
    #[cold]
    pub(super) fn map_stack(&self) {
        let _errno = sys::KeepErrno::new();
        if self.stack.frames.get().is_empty()
            && self.stack.depth.get() == 0
            && let Some(zeros) = memory::map(STACK_BYTES)
        {
            // SAFETY: zeros are valid frames, and `on_exit` forgets the slice before unmapping it.
            let frames = unsafe { std::slice::from_raw_parts(zeros.cast().as_ptr(), MAX_DEPTH) };
            self.stack.frames.set(frames);
        }
        self.watch_exit();
    }

    /// Has `on_exit` run when this thread ends.
    pub(super) fn watch_exit(&self) {
        static KEY: Handle = Handle::new();
        if let Ok(key) = KEY.get_or_init(install_hooks).try_into() {
            // SAFETY: the key exists, and its value is never read.
            unsafe { libc::pthread_setspecific(key, ptr::dangling()) };
        }
    }
}

/// Gives the key, or a number too large to be one.
fn install_hooks() -> usize {
    library::pin_self();
    // SAFETY: the handler only writes to a thread-local.
    unsafe { libc::pthread_atfork(None, None, Some(on_fork)) };
    let mut key = 0;
    // SAFETY: `key` is writable, and the destructor's code is pinned in memory.
    match unsafe { libc::pthread_key_create(&mut key, Some(on_exit)) } {
        0 => key as usize,
        _ => usize::MAX,
    }
}

/// In the child, this is a new thread.
extern "C" fn on_fork() {
    let thread = Thread::current();
    let _busy = thread.enter();
    thread.introduced.set(Set::EMPTY);
}

extern "C" fn on_exit(_: *mut c_void) {
    let thread = Thread::current();
    let _busy = thread.enter();
    thread.exits.update(|exits| exits.saturating_add(1));
    // Another key's destructor may yet close what is open, and POSIX runs at least four rounds.
    if thread.stack.depth.get() > 0 && thread.exits.get() < 3 {
        return thread.watch_exit();
    }
    for builtin in &BUILTINS {
        (builtin.thread_exit)();
    }
    thread.introduced.set(Set::EMPTY);
    if let Some(name) = thread.name.take() {
        name.free();
    }
    thread.stack.depth.set(0);
    let frames = thread.stack.frames.take();
    if !frames.is_empty() {
        // SAFETY: this is the mapping of `map_stack`, and nothing refers to it any more.
        unsafe { libc::munmap(frames.as_ptr().cast_mut().cast(), STACK_BYTES) };
    }
}
