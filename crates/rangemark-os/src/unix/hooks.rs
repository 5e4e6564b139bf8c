//! Code that runs when a thread ends, after a fork, and when the process exits.

use std::ffi::c_void;
use std::ptr;

use super::errno::ErrnoGuard;
use super::loader;
use crate::once::{OnceRef, OnceWord};

/// A function that runs as a thread ends, after its thread-locals were destroyed.
#[derive(Debug)]
pub struct ThreadExit {
    key: OnceWord,
    /// Whether the thread still has something open, which other code may yet close.
    is_early: fn() -> bool,
    run: fn(),
}

impl ThreadExit {
    /// `run` is put off while `is_early`, for as long as the system allows.
    pub const fn new(is_early: fn() -> bool, run: fn()) -> Self {
        Self { key: OnceWord::new(), is_early, run }
    }

    /// Has it run for this thread. Once it has run, this must be called again.
    pub fn watch(&'static self) {
        self.watch_in_round(1);
    }

    /// The round travels in the low bits of the key's value, which the alignment leaves free.
    fn watch_in_round(&'static self, round: usize) {
        let _errno = ErrnoGuard::new();
        let key = self.key.get_or_init(|| {
            loader::pin_self();
            let mut key = 0;
            // SAFETY: `key` is writable, and the destructor's code is pinned in memory.
            match unsafe { libc::pthread_key_create(&mut key, Some(Self::destructor)) } {
                0 => key as usize,
                _ => usize::MAX,
            }
        });
        if key != usize::MAX {
            let value = ptr::from_ref(self).map_addr(|address| address | round);
            #[cfg(target_os = "macos")]
            macos::before_thread_locals_are_freed(key, self);
            // SAFETY: the key exists, and only `destructor` reads its value.
            unsafe { libc::pthread_setspecific(key as _, value.cast()) };
        }
    }

    extern "C" fn destructor(value: *mut c_void) {
        let round = value.addr() & 3;
        // SAFETY: `watch_in_round` stored a static's address.
        let this: &'static Self = unsafe { &*value.map_addr(|address| address & !3).cast() };
        // POSIX runs at least four rounds, and the last is left for a thread that annotates again.
        if round < 3 && (this.is_early)() {
            this.watch_in_round(round + 1);
        } else {
            (this.run)();
        }
    }
}

/// Has `handler` run in the child of each later fork. It may use only atomics and thread-locals.
pub fn after_fork(handler: extern "C" fn()) {
    // SAFETY: the C library forgets the handler if it unloads this code.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Has `handler` run at exit, ahead of the handlers that were added before it. So if a tool was
/// started earlier, the tool is still running then.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library runs the handler before it unloads this code.
    unsafe { libc::atexit(handler) };
}

static LAST: OnceRef<fn()> = OnceRef::new();

/// Has `handler` run at exit, after the program's own exit handlers, which may still annotate.
/// There is room for one.
pub fn last_at_exit(handler: &'static fn()) {
    LAST.set(handler);
}

extern "C" fn run_last() {
    LAST.get().inspect(|handler| handler());
}

#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = run_last;

#[cfg(target_os = "macos")]
mod macos {
    use super::{ThreadExit, at_exit, c_void, ptr, run_last};

    unsafe extern "C" {
        fn _tlv_atexit(run: extern "C" fn(*mut c_void), argument: *mut c_void);
    }

    /// Thread-locals are freed here before the destructor of `key` runs, so `hook` is also run ahead of
    /// that. It cannot be put off then, so a thread that still has something open keeps its memory.
    pub(super) fn before_thread_locals_are_freed(key: usize, hook: &'static ThreadExit) {
        extern "C" fn call(hook: *mut c_void) {
            // SAFETY: it is the static that was passed below.
            let hook = unsafe { &*hook.cast::<ThreadExit>() };
            if !(hook.is_early)() {
                (hook.run)();
            }
        }
        // SAFETY: the key exists.
        if unsafe { libc::pthread_getspecific(key as _) }.is_null() && !crate::thread::is_main() {
            // SAFETY: `call` gets what it expects, and its code is pinned in memory.
            unsafe { _tlv_atexit(call, ptr::from_ref(hook).cast_mut().cast()) };
        }
    }

    /// An exit handler that is added at load time runs after the program's own.
    #[used]
    #[unsafe(link_section = "__DATA,__mod_init_func")]
    static AT_LOAD: extern "C" fn() = {
        extern "C" fn at_load() {
            at_exit(run_last);
        }
        at_load
    };
}
