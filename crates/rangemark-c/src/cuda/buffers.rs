//! The buffers that CUPTI fills with records, and the thread that reads them.
//!
//! CUPTI hands a buffer back on any thread, the program's included. So it is only queued there.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, process, ptr, thread};

use rangemark::source::{self, Misuse};
use rangemark_os::errno::SyscallGuard;

use super::cupti;
use super::records::Sender;
use super::session::{Buffers, Session};

const NAME: &str = "rangemark-cuda";
/// How long a record may wait to be read, and so about what a kill loses.
const PERIOD: Duration = Duration::from_millis(100);
/// The bytes in a buffer, at least and at most. A kernel's record has about 200.
const SIZES: (usize, usize) = (4 << 10, 1 << 20);
/// With this many bytes unread, CUPTI gets no more buffers, and counts the records that it drops.
const MOST_BYTES: usize = 256 << 20;
/// How long the process's exit waits for the last records.
const PATIENCE: Duration = Duration::from_secs(10);

/// A buffer from `malloc`.
struct Filled {
    buffer: *mut u8,
    size: usize,
    used: usize,
}

// SAFETY: CUPTI has given it up, so this is the only pointer to it.
unsafe impl Send for Filled {}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Running,
    Exiting,
    Done,
}

struct Shared {
    filled: Vec<Filled>,
    stage: Stage,
}

static SHARED: Mutex<Shared> = Mutex::new(Shared { filled: Vec::new(), stage: Stage::Running });
static STAGE_CHANGED: Condvar = Condvar::new();
/// The bytes in the buffers that are yet to be freed.
static LENT: AtomicUsize = AtomicUsize::new(0);
/// The bytes of records in about the last period, which is the size of the next buffer.
///
/// No fixed size would do. Each buffer costs the launching thread some 50 us. But CUPTI keeps one
/// until all the work in it has finished, so a large one can hold back seconds of queued kernels.
static RECENT: AtomicUsize = AtomicUsize::new(0);
/// The process that has the thread. A forked child has none, and must not call CUPTI.
static OWNER: AtomicU32 = AtomicU32::new(0);

fn shared() -> MutexGuard<'static, Shared> {
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Queue;

impl Buffers for Queue {
    fn lend() -> (*mut u8, usize) {
        if LENT.load(Relaxed) >= MOST_BYTES {
            return (ptr::null_mut(), 0);
        }
        let wanted = RECENT.load(Relaxed).clamp(SIZES.0, SIZES.1).next_multiple_of(SIZES.0);
        // SAFETY: this call has no precondition. Its result is aligned as CUPTI needs.
        let buffer = unsafe { libc::malloc(wanted) };
        let size = if buffer.is_null() { 0 } else { wanted };
        LENT.fetch_add(size, Relaxed);
        (buffer.cast(), size)
    }

    fn take_back(buffer: *mut u8, size: usize, used: usize) {
        if !buffer.is_null() && OWNER.load(Relaxed) == process::id() {
            RECENT.fetch_add(used, Relaxed);
            shared().filled.push(Filled { buffer, size, used });
        }
    }
}

/// Starts the thread, and has it read the last records at exit.
pub(super) fn start_reading(session: Session) -> io::Result<()> {
    OWNER.store(process::id(), Relaxed);
    let builder = thread::Builder::new().name(NAME.to_owned());
    // Demangling recurses, so the size is not left to `RUST_MIN_STACK`.
    without_signals(|| builder.stack_size(8 << 20).spawn(move || read_until_exit(session)))?;
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(finish) };
    Ok(())
}

/// A thread that is made in here inherits a full mask, so it takes none of the program's signals.
fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the set is writable.
    unsafe { libc::sigfillset(all.as_mut_ptr()) };
    // SAFETY: the first set was just filled, and the second is writable.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr()) };
    let result = work();
    // SAFETY: the call above filled it.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

fn read_until_exit(session: Session) {
    // With a first event now, it gets a part of the trace that holds nothing but the GPU's work.
    rangemark::name_thread(NAME);
    let mut sender = Sender::default();
    loop {
        let is_last = wait_while(Stage::Running, PERIOD) == Stage::Exiting;
        RECENT.fetch_sub(RECENT.load(Relaxed) / 2, Relaxed);
        // CUPTI's own timer hands back only the buffers that are full.
        // SAFETY: the buffers' callbacks are in place, and this is not one of them.
        unsafe { (session.cupti.flush)(if is_last { cupti::FORCED } else { 0 }) };
        let filled = std::mem::take(&mut shared().filled);
        filled.into_iter().for_each(|buffer| read(&session, buffer, &mut sender));

        if let dropped @ 1.. = session.dropped() {
            source::report_dropped(Misuse::DeviceRecords, dropped);
        }
        if is_last {
            return enter(Stage::Done);
        }
    }
}

fn read(session: &Session, Filled { buffer, size, used }: Filled, sender: &mut Sender) {
    let mut record = ptr::null();
    // SAFETY: CUPTI filled the buffer, and `record` is null or the last one that it gave.
    while unsafe { session.next_record(buffer, used, &mut record) } {
        // SAFETY: CUPTI has just given it.
        unsafe { sender.send(record) };
    }
    // SAFETY: it came from `malloc`, and nothing points into it any more.
    unsafe { libc::free(buffer.cast()) };
    LENT.fetch_sub(size, Relaxed);
}

/// The thread does the work, so that an exit from inside CUPTI, as by a signal, cannot hang.
extern "C" fn finish() {
    if OWNER.load(Relaxed) == process::id() {
        let _guard = SyscallGuard::new();
        enter(Stage::Exiting);
        wait_while(Stage::Exiting, PATIENCE);
    }
}

fn enter(stage: Stage) {
    shared().stage = stage;
    STAGE_CHANGED.notify_all();
}

/// Waits for the end of `stage`, but no longer than `limit`, and gives the stage then.
fn wait_while(stage: Stage, limit: Duration) -> Stage {
    let waited = STAGE_CHANGED.wait_timeout_while(shared(), limit, |now| now.stage == stage);
    waited.unwrap_or_else(PoisonError::into_inner).0.stage
}
