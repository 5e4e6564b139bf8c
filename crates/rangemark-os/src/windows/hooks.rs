//! Code that runs when a thread ends, and when the process exits.
//!
//! The loader calls the functions in the sections `.CRT$XL*`, in the order of those names, as
//! threads and the process come and go. Rust's thread-locals are destroyed in `B`, and C++'s in `D`.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::errno::ErrnoGuard;
use super::loader::{self, Library};
use super::{api, stderr, thread};
use crate::memory;
use crate::once::{OnceRef, OnceWord};
use crate::per_thread;

/// A function that runs as a thread ends, after its thread-locals were destroyed.
#[derive(Debug)]
pub struct ThreadExit {
    run: fn(),
}

per_thread! {
    /// There are places for the engine, the recorder and two more.
    static WATCHED: [Cell<Option<&'static ThreadExit>>; 4] = const { [const { Cell::new(None) }; 4] };
}

/// The threads that have annotated, and have not ended in good order.
static LIVE_THREADS: AtomicUsize = AtomicUsize::new(0);

impl ThreadExit {
    /// Nothing of the program's runs later, so `run` is never put off for being early.
    pub const fn new(_is_early: fn() -> bool, run: fn()) -> Self {
        Self { run }
    }

    /// Has it run for this thread. Once it has run, this must be called again.
    pub fn watch(&'static self) {
        // A reference to this makes the linker tell the loader of the callback below.
        unsafe extern "C" {
            safe static _tls_used: u8;
        }
        std::hint::black_box((&raw const _tls_used, &CALLBACK));
        watch_process_end();
        WATCHED.with(|places| {
            if places[0].get().is_none() {
                LIVE_THREADS.fetch_add(1, Relaxed);
            }
            let fits =
                |place: &&Cell<Option<&Self>>| place.get().is_none_or(|hook| ptr::eq(hook, self));
            places.iter().find(fits).inspect(|place| place.set(Some(self)));
        });
    }
}

fn end_thread() {
    // A hook may annotate, and so ask to be run again.
    for _ in 0..4 {
        let hooks = WATCHED.with(|places| places.each_ref().map(Cell::take));
        if hooks[0].is_some() {
            hooks.iter().flatten().for_each(|hook| (hook.run)());
            LIVE_THREADS.fetch_sub(1, Release);
        }
    }
}

/// There is no `fork`.
pub fn after_fork(_handler: extern "C" fn()) {}

static AT_EXIT: [OnceRef<extern "C" fn()>; 4] = [const { OnceRef::new() }; 4];

/// Has `handler` run at exit, before the tools' DLLs end. Other threads are gone by then, so it
/// must not wait, and it may run twice. There is room for four.
pub fn at_exit(handler: extern "C" fn()) {
    if let Some(handler) = memory::keep(handler) {
        AT_EXIT.iter().find(|slot| ptr::eq(slot.set(handler), handler));
    }
}

static LAST: OnceRef<fn()> = OnceRef::new();

/// Has `handler` run at exit, after the program's own exit handlers, which may still annotate.
/// There is room for one.
pub fn last_at_exit(handler: &'static fn()) {
    LAST.set(handler);
    watch_process_end();
}

extern "C" fn run_last() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if !HAS_RUN.swap(true, AcqRel) {
        LAST.get().inspect(|handler| handler());
    }
}

/// This is the first constructor, so its exit handler is the last.
#[used]
#[unsafe(link_section = ".CRT$XCB")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        stderr::note_original();
        thread::note_first_thread();
        if loader::is_in_program(at_load as *const c_void) {
            // SAFETY: the program's code is never unloaded.
            unsafe { api::atexit(run_last) };
        }
    }
    at_load
};

/// `process::exit` runs no exit handlers. But Windows calls the destructor of a fibre-local for the
/// thread that ends the process, and does so before it ends any DLL.
fn watch_process_end() {
    extern "system" fn destructor(_: *mut c_void) {
        type Ask = extern "system" fn() -> bool;
        let system = Library::loaded(c"ntdll.dll");
        // SAFETY: that is the function's type.
        let ask =
            system.and_then(|dll| unsafe { dll.function::<Ask>(c"RtlDllShutdownInProgress") });
        if ask.is_some_and(|is_ending| is_ending()) {
            end_process();
        }
    }
    static INDEX: OnceWord = OnceWord::new();
    let _errno = ErrnoGuard::new();
    let index = INDEX.get_or_init(|| {
        loader::pin_self();
        // SAFETY: the destructor's code is pinned in memory.
        unsafe { api::FlsAlloc(destructor) as usize }
    });
    // SAFETY: the index is ours or invalid, and the value is never read.
    unsafe { api::FlsSetValue(index as u32, ptr::dangling()) };
}

fn end_process() {
    // The other threads have been killed. If one was annotating, a backend may be locked for ever.
    let this_thread = WATCHED.with(|places| usize::from(places[0].get().is_some()));
    if LIVE_THREADS.load(Acquire) == this_thread {
        run_last();
    }
    AT_EXIT.iter().filter_map(OnceRef::get).for_each(|handler| handler());
}

#[used]
#[unsafe(link_section = ".CRT$XLY")]
static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = {
    extern "system" fn callback(_: *mut c_void, event: u32, _: *mut c_void) {
        const PROCESS_ENDS: u32 = 0;
        const THREAD_ENDS: u32 = 3;
        match event {
            THREAD_ENDS => end_thread(),
            // For a thread that ends the process and has never annotated.
            PROCESS_ENDS => end_process(),
            _ => {}
        }
    }
    callback
};
