//! Lends each thread a writer.
//!
//! A thread that ends hands its writer on, with the rest of its chunk, so short threads cost the
//! file a few bytes each. A forked child starts from nothing: it must not write into its parent's
//! chunks, which it still has mapped. So does a process whose file was deleted or truncated.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64};

use rangemark_format::Loss;
use rangemark_os::errno::SyscallGuard;
use rangemark_os::free_list::{FreeList, Link};
use rangemark_os::lock::Lock;
use rangemark_os::{faults, hooks, slabs, stderr};

use crate::recording::Recording;
use crate::settings::Settings;
use crate::writer::Writer;

/// A writer, in pages that a fork wipes. That catches even the forks that run no handlers.
///
/// All zeroes is a valid value, so its tables take memory only as they fill.
#[repr(C)]
struct WriterPages {
    is_set: bool,
    link: Link,
    writer: Writer,
}

/// The recording of this process, also in pages that a fork wipes.
struct Shared {
    is_set: AtomicBool,
    /// `None` if there can be no file.
    recording: Option<Recording>,
    /// How many files the process has lost before this one.
    restarts: u8,
    /// The writers that have no thread, by the numbers of their first pages.
    free: FreeList<36>,
}

static SHARED: AtomicPtr<Shared> = AtomicPtr::new(ptr::null_mut());
/// Held while the file is made.
static LOCK: Lock = Lock::new();
/// Each file that is lost keeps a descriptor and some memory.
const MOST_RESTARTS: u8 = 100;
/// Events that were dropped while there was no recording to count them.
static MISSED: AtomicU64 = AtomicU64::new(0);
/// The number of their `Loss`.
static CAUSE: AtomicU8 = AtomicU8::new(0);

rangemark_os::per_thread! {
    static PAGES: Cell<*mut WriterPages> = const { Cell::new(ptr::null_mut()) };
    /// The thread's last writer, if that has lost its file and has no successor yet.
    static RETIRED: Cell<*mut WriterPages> = const { Cell::new(ptr::null_mut()) };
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
    shared_or_start();
}

/// It waits only for a thread that is making the file.
fn shared_or_start() -> Option<&'static Shared> {
    let is_usable = |shared: &&Shared| !shared.recording.as_ref().is_some_and(Recording::is_lost);
    shared().filter(is_usable).or_else(|| {
        let Some(_held) = LOCK.acquire() else {
            // A busy file server can be that slow to make the file.
            CAUSE.store(Loss::FileBusy as u8, Relaxed);
            MISSED.fetch_add(1, Relaxed);
            return None;
        };
        let restarts = shared().map_or(0, |lost| lost.restarts + 1);
        shared().filter(is_usable).or_else(|| start(restarts)).or_else(no_memory)
    })
}

fn numbered(number: u64) -> *mut WriterPages {
    ptr::with_exposed_provenance_mut((number as usize) << 12)
}

#[cold]
fn take_writer() -> Option<NonNull<WriterPages>> {
    // Without a file every event comes here, and should leave soon.
    if shared().is_some_and(|shared| shared.recording.is_none()) {
        return None;
    }
    let _guard = SyscallGuard::new();
    faults::unblock();
    let shared = shared_or_start()?;
    let recording = shared.recording.as_ref()?;
    // SAFETY: a writer's pages are never unmapped, and its link is only used as an atomic.
    let free = shared.free.pop(|number| Some(unsafe { &(*numbered(number)).link }));
    let free = free.and_then(|number| NonNull::new(numbered(number)));
    if let missed @ 1.. = MISSED.swap(0, Relaxed) {
        let cause = Loss::from_number(CAUSE.load(Relaxed).into()).unwrap_or(Loss::Unknown);
        recording.add_missed(missed, cause);
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if cause == Loss::FileBusy && !HAS_WARNED.swap(true, Relaxed) {
            let path = recording.path();
            stderr::warn(format_args!("some events are dropped, since {path} kept them waiting"));
        }
    }

    let pages = free.or_else(|| {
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
    let writer = unsafe { &mut (*pages.as_ptr()).writer };
    // SAFETY: those pages are this thread's alone, and are valid if they were wiped too.
    let retired = unsafe { RETIRED.with(|it| it.replace(ptr::null_mut())).as_mut() };
    match retired.filter(|retired| retired.is_set) {
        Some(retired) => writer.take_over(&mut retired.writer),
        None => writer.adopt_thread(is_new),
    }
    PAGES.with(|own| own.set(pages.as_ptr()));
    Some(pages)
}

/// Has this thread's next event take a new writer, since the present one has lost its file.
fn retire_writer() {
    if let Some(pages) = NonNull::new(PAGES.with(|own| own.replace(ptr::null_mut()))) {
        RETIRED.with(|retired| retired.set(pages.as_ptr()));
        // On standby, there may be no next event until `capture` has found the new file.
        start_recording();
    }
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
    let (Some(pages), Some(shared)) = (current(), shared()) else { return };
    PAGES.with(|own| own.set(ptr::null_mut()));
    // SAFETY: the writer is still this thread's alone.
    let writer = unsafe { &mut (*pages.as_ptr()).writer };
    writer.leave_thread();
    if !writer.recording().is_lost() {
        // SAFETY: the link is only used as an atomic.
        let link = unsafe { &(*pages.as_ptr()).link };
        shared.free.push((pages.as_ptr().expose_provenance() >> 12) as u64, link);
    }
}

fn start(restarts: u8) -> Option<&'static Shared> {
    static GENERATION: AtomicU8 = AtomicU8::new(0);
    let previous = GENERATION.load(Relaxed);
    if previous == 0 {
        hooks::after_fork(on_fork);
    }
    let generation = previous % 127 + 1;
    GENERATION.store(generation, Relaxed);
    let shared = map()?;
    let recording =
        (restarts <= MOST_RESTARTS).then(|| Recording::start(generation, restarts, retire_writer));
    let (recording, free) = (recording.flatten(), FreeList::new());
    // SAFETY: the pages are fresh.
    unsafe { shared.write(Shared { is_set: AtomicBool::new(true), recording, restarts, free }) };
    SHARED.store(shared.as_ptr(), Release);
    self::shared()
}

/// For kernels and emulators that do not wipe pages.
extern "C" fn on_fork() {
    MISSED.store(0, Relaxed);
    SHARED.store(ptr::null_mut(), Relaxed);
    PAGES.with(|own| own.set(ptr::null_mut()));
    RETIRED.with(|own| own.set(ptr::null_mut()));
}

/// Zeroed pages for a `T`, which a forked child finds zeroed again.
fn map<T>() -> Option<NonNull<T>> {
    slabs::WIPED_ON_FORK.take(size_of::<T>()).map(NonNull::cast)
}
