//! Lends each thread a writer.
//!
//! A thread that ends hands its writer on, with the rest of its chunk, so short threads cost the
//! file a few bytes each. A forked child starts from nothing: it must not write into its parent's
//! chunks, which it still has mapped.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64};

use rangemark_format::Loss;
use rangemark_os::errno::SyscallGuard;
use rangemark_os::lock::Lock;
use rangemark_os::{hooks, mapping, stderr};

use crate::recording::Recording;
use crate::settings::Settings;
use crate::writer::Writer;

/// A writer, in pages that a fork wipes. That catches even the forks that run no handlers.
///
/// All zeroes is a valid value, so its tables take memory only as they fill.
#[repr(C)]
struct WriterPages {
    is_set: bool,
    next_free: *mut WriterPages,
    writer: Writer,
}

/// The recording of this process, also in pages that a fork wipes.
struct Shared {
    is_set: AtomicBool,
    /// `None` if there can be no file.
    recording: Option<Recording>,
    /// The first of the writers that have no thread. [`LOCK`] guards the list.
    free: AtomicPtr<WriterPages>,
}

static SHARED: AtomicPtr<Shared> = AtomicPtr::new(ptr::null_mut());
static LOCK: Lock = Lock::new();
/// Events that were dropped while there was no recording to count them.
static MISSED: AtomicU64 = AtomicU64::new(0);
/// The number of their `Loss`.
static CAUSE: AtomicU8 = AtomicU8::new(0);

rangemark_os::per_thread! {
    static PAGES: Cell<*mut WriterPages> = const { Cell::new(ptr::null_mut()) };
    /// The generation of the recording that knows this thread.
    static KNOWN_TO: Cell<u8> = const { Cell::new(0) };
}

/// Runs `write` with this thread's writer, unless there can be none.
#[inline(always)]
pub(crate) fn with_writer<T: Default>(write: impl FnOnce(&mut Writer) -> T) -> T {
    let Some(mut pages) = current().or_else(take_writer) else { return T::default() };
    // SAFETY: the writer is this thread's alone, and no call of this crate runs inside another.
    write(&mut unsafe { pages.as_mut() }.writer)
}

/// Runs `at_once` if this thread has a writer. If it has none, or that declines, this runs `otherwise`.
#[inline(always)]
pub(crate) fn at_once_or(
    at_once: impl FnOnce(&mut Writer) -> Option<()>,
    otherwise: impl FnOnce(&mut Writer),
) {
    #[inline(never)]
    fn out_of_line(write: impl FnOnce(&mut Writer)) {
        with_writer(write);
    }
    if current().is_none() || with_writer(at_once).is_none() {
        out_of_line(otherwise);
    }
}

#[inline]
fn current() -> Option<NonNull<WriterPages>> {
    // SAFETY: the pages are never unmapped, and are valid in wiped pages too.
    NonNull::new(PAGES.with(Cell::get)).filter(|pages| unsafe { pages.as_ref() }.is_set)
}

fn shared() -> Option<&'static Shared> {
    let shared = NonNull::new(SHARED.load(Acquire))?;
    // SAFETY: it is never unmapped, and this field is valid in wiped pages too.
    if !unsafe { (*shared.as_ptr()).is_set.load(Relaxed) } {
        return None;
    }
    // SAFETY: it was not wiped, so it is whole.
    Some(unsafe { shared.as_ref() })
}

/// The recording, if this process has a trace file by now.
pub(crate) fn recording() -> Option<&'static Recording> {
    shared()?.recording.as_ref()
}

/// Makes the file now, and not at the first event.
pub(crate) fn start_recording() {
    let _guard = SyscallGuard::new();
    if let Some(_held) = LOCK.acquire() {
        shared().or_else(start);
    }
}

#[cold]
fn take_writer() -> Option<NonNull<WriterPages>> {
    // Without a file every event comes here, and should leave soon.
    if shared().is_some_and(|shared| shared.recording.is_none()) {
        return None;
    }
    let _guard = SyscallGuard::new();
    let Some(held) = LOCK.acquire() else {
        // A busy file server can be that slow to make the file.
        CAUSE.store(Loss::FileBusy as u8, Relaxed);
        MISSED.fetch_add(1, Relaxed);
        return None;
    };
    let shared = shared().or_else(start).or_else(no_memory)?;
    let recording = shared.recording.as_ref()?;
    let free = NonNull::new(shared.free.load(Relaxed));
    if let Some(pages) = free {
        // SAFETY: a free writer is whole, and the lock gives it to us.
        shared.free.store(unsafe { pages.as_ref() }.next_free, Relaxed);
    }
    drop(held);
    if let missed @ 1.. = MISSED.swap(0, Relaxed) {
        let cause = Loss::from_number(CAUSE.load(Relaxed).into()).unwrap_or(Loss::Unknown);
        recording.add_missed(missed, cause);
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if cause == Loss::FileBusy && !HAS_WARNED.swap(true, Relaxed) {
            let path = recording.path();
            stderr::warn(format_args!("some events are dropped, since {path} kept them waiting"));
        }
    }

    let mut pages = free.or_else(|| {
        let pages = map::<WriterPages>().or_else(no_memory)?;
        // SAFETY: all zeroes is a valid value.
        let WriterPages { is_set, writer, .. } = unsafe { &mut *pages.as_ptr() };
        writer.begin(recording);
        *is_set = true;
        Some(pages)
    })?;
    let generation = recording.identity.generation;
    let is_new = KNOWN_TO.with(|known_to| known_to.replace(generation)) != generation;
    // SAFETY: the writer is whole, and no other thread has it.
    unsafe { pages.as_mut() }.writer.adopt_thread(is_new);
    PAGES.with(|own| own.set(pages.as_ptr()));
    Some(pages)
}

fn no_memory<T>() -> Option<T> {
    Settings::get().inspect(|settings| (settings.on_no_memory)());
    count_dropped(Loss::NoMemory, 1);
    None
}

/// Counts events that were dropped before they got here. It takes no lock, and so may interrupt any
/// other function.
pub fn count_dropped(cause: Loss, events: u64) {
    match recording() {
        Some(recording) => recording.add_missed(events, cause),
        None => {
            CAUSE.store(cause as u8, Relaxed);
            MISSED.fetch_add(events, Relaxed);
        }
    }
}

/// Hands this thread's writer on, as the thread ends.
pub fn release() {
    let _guard = SyscallGuard::new();
    let (Some(mut pages), Some(shared)) = (current(), shared()) else { return };
    PAGES.with(|own| own.set(ptr::null_mut()));
    let Some(_held) = LOCK.acquire() else { return };
    // SAFETY: the writer is still this thread's alone.
    let WriterPages { next_free, writer, .. } = unsafe { pages.as_mut() };
    writer.leave_thread();
    *next_free = shared.free.swap(pages.as_ptr(), Relaxed);
}

fn start() -> Option<&'static Shared> {
    static GENERATION: AtomicU8 = AtomicU8::new(0);
    let previous = GENERATION.load(Relaxed);
    if previous == 0 {
        hooks::after_fork(on_fork);
    }
    let generation = previous % 127 + 1;
    GENERATION.store(generation, Relaxed);
    let shared = map()?;
    let (recording, free) = (Recording::start(generation), AtomicPtr::default());
    // SAFETY: the pages are fresh.
    unsafe { shared.write(Shared { is_set: AtomicBool::new(true), recording, free }) };
    SHARED.store(shared.as_ptr(), Release);
    self::shared()
}

/// For kernels and emulators that do not wipe pages.
extern "C" fn on_fork() {
    MISSED.store(0, Relaxed);
    SHARED.store(ptr::null_mut(), Relaxed);
    PAGES.with(|own| own.set(ptr::null_mut()));
}

/// Zeroed pages for a `T`, which a forked child finds zeroed again.
fn map<T>() -> Option<NonNull<T>> {
    mapping::map_wiped_on_fork(size_of::<T>()).map(NonNull::cast)
}
