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

use super::os;
use super::recording::Recording;
use super::writer::Writer;
use crate::engine::memory;
use crate::engine::sync::Lock;

/// A writer, in pages that a fork wipes. That catches even the forks that run no handlers.
///
/// All zeroes is a valid seat, so its tables take memory only as they fill.
#[repr(C)]
struct Seat {
    is_set: bool,
    next_free: *mut Seat,
    writer: Writer,
}

/// The recording of this process, likewise.
struct Shared {
    is_set: AtomicBool,
    /// `None` if there can be no file.
    recording: Option<Recording>,
    /// The first of the seats that have no thread. [`LOCK`] guards the list.
    free: AtomicPtr<Seat>,
}

static SHARED: AtomicPtr<Shared> = AtomicPtr::new(ptr::null_mut());
static LOCK: Lock = Lock::new();
/// Events that gave up waiting for the lock, as when a busy file server is slow to make the file.
static MISSED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static SEAT: Cell<*mut Seat> = const { Cell::new(ptr::null_mut()) };
    /// The generation of the recording that knows this thread.
    static KNOWN_TO: Cell<u8> = const { Cell::new(0) };
}

/// Runs `write` if this thread has a writer with room for a short packet. Otherwise, or if `write`
/// says so, gives false.
#[inline(always)]
pub(super) fn quickly(write: impl FnOnce(&mut Writer) -> bool) -> bool {
    let Some(mut seat) = NonNull::new(SEAT.get()) else { return false };
    // SAFETY: the seat is this thread's alone, and the facade never re-enters a backend. A writer
    // is valid in wiped pages too, where it has no room.
    let writer = &mut unsafe { seat.as_mut() }.writer;
    writer.is_quick() && write(writer)
}

/// Runs `write` with this thread's writer, unless there can be none.
#[inline(always)]
pub(super) fn with_writer<T: Default>(write: impl FnOnce(&mut Writer) -> T) -> T {
    // SAFETY: as in `quickly`.
    current()
        .or_else(take_seat)
        .map(|mut seat| write(&mut unsafe { seat.as_mut() }.writer))
        .unwrap_or_default()
}

#[inline(always)]
fn current() -> Option<NonNull<Seat>> {
    // SAFETY: seats are never unmapped, and are valid in wiped pages too.
    NonNull::new(SEAT.get()).filter(|seat| unsafe { seat.as_ref() }.is_set)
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

#[cold]
fn take_seat() -> Option<NonNull<Seat>> {
    // Without a file every event comes here, and should leave soon.
    if shared().is_some_and(|shared| shared.recording.is_none()) {
        return None;
    }
    let _unnoticed = os::Unnoticed::new();
    let Some(held) = LOCK.acquire() else {
        MISSED.fetch_add(1, Relaxed);
        return None;
    };
    let shared = shared().or_else(start)?;
    let recording = shared.recording.as_ref()?;
    let free = NonNull::new(shared.free.load(Relaxed));
    if let Some(seat) = free {
        // SAFETY: a free seat is whole, and the lock gives it to us.
        shared.free.store(unsafe { seat.as_ref() }.next_free, Relaxed);
    }
    drop(held);
    if let missed @ 1.. = MISSED.swap(0, Relaxed) {
        recording.add_missed(missed);
    }

    let mut seat = free.or_else(|| {
        let seat = map::<Seat>()?;
        // SAFETY: all zeroes is a valid seat.
        let Seat { is_set, writer, .. } = unsafe { &mut *seat.as_ptr() };
        writer.begin(recording);
        *is_set = true;
        Some(seat)
    })?;
    let is_new = KNOWN_TO.replace(recording.identity.generation) != recording.identity.generation;
    // SAFETY: the seat is whole, and no other thread has it.
    unsafe { seat.as_mut() }.writer.adopt_thread(is_new);
    SEAT.set(seat.as_ptr());
    Some(seat)
}

/// Hands this thread's writer on.
pub(super) fn release() {
    let _unnoticed = os::Unnoticed::new();
    let (Some(mut seat), Some(shared)) = (current(), shared()) else { return };
    SEAT.set(ptr::null_mut());
    let Some(_held) = LOCK.acquire() else { return };
    // SAFETY: the seat is still this thread's alone.
    unsafe { seat.as_mut() }.next_free = shared.free.swap(seat.as_ptr(), Relaxed);
}

fn start() -> Option<&'static Shared> {
    static GENERATION: AtomicU8 = AtomicU8::new(0);
    let previous = GENERATION.load(Relaxed);
    if previous == 0 {
        // SAFETY: the handler only stores three words.
        unsafe { libc::pthread_atfork(None, None, Some(on_fork)) };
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
    SEAT.set(ptr::null_mut());
}

/// Zeroed pages for a `T`, which a forked child finds zeroed again.
fn map<T>() -> Option<NonNull<T>> {
    let pages = memory::map(size_of::<T>())?;
    // SAFETY: the pages are ours.
    unsafe { libc::madvise(pages.as_ptr().cast(), size_of::<T>(), libc::MADV_WIPEONFORK) };
    Some(pages.cast())
}
