//! Keeps a mapped file from killing the program.
//!
//! Touching a page raises SIGBUS if the file was truncated, or if a full NFS, btrfs or ZFS has no room
//! for the page. Our handler then puts ordinary memory in the place of that view, and the program
//! carries on. Every other SIGBUS goes where it would have gone without us.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use libc::{SA_SIGINFO, SIGBUS, sigaction, siginfo_t};

use super::errno::ErrnoGuard;
use crate::memory;
use crate::once::OnceRef;

/// Each view's first page of 4096 bytes, and in the low bits its number of pages. Zero is none.
static VIEWS: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];
const COUNT_BITS: u32 = 28;
/// The bit that marks a view in [`VIEWS`] as taken by [`detach_all`]. The view stays listed until its
/// place is needed, since another thread may have faulted there and not yet reached our handler.
const DETACHED: u64 = 1 << (COUNT_BITS - 1);
static VIEW_COUNT: AtomicUsize = AtomicUsize::new(0);
static HAS_FAULTED: AtomicBool = AtomicBool::new(false);

/// The most bytes that one view may have.
pub(super) const LARGEST_VIEW: u64 = DETACHED << 11;

/// A view whose faults are caught: its place in [`VIEWS`], and its word there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Watched(usize, u64);

impl Watched {
    /// Gives `None` if there are too many views.
    pub(super) fn new(start: *mut u8, len: usize) -> Option<Self> {
        let page = start.expose_provenance() as u64 >> 12;
        let word = (page << COUNT_BITS) | len.div_ceil(4096) as u64;
        let take = |is_free: fn(u64) -> bool| {
            let replace = |old| is_free(old).then_some(word);
            VIEWS.iter().position(|view| view.fetch_update(AcqRel, Relaxed, replace).is_ok())
        };
        let place = take(|old| old == 0).or_else(|| take(|old| old & DETACHED != 0))?;
        VIEW_COUNT.fetch_add(1, Relaxed);
        Some(Self(place, word))
    }

    /// Ends the watch, and says whether this call did. Only then may the caller change the mapping.
    pub(super) fn end(self) -> bool {
        self.end_as(0)
    }

    fn end_as(self, word: u64) -> bool {
        let has_ended = VIEWS[self.0].compare_exchange(self.1, word, AcqRel, Relaxed).is_ok();
        VIEW_COUNT.fetch_sub(has_ended.into(), Relaxed);
        has_ended
    }

    fn is_detached(self) -> bool {
        self.1 & DETACHED != 0
    }

    fn all() -> impl Iterator<Item = Self> {
        let all = (0..).zip(&VIEWS).map(|(place, view)| Self(place, view.load(Acquire)));
        all.filter(|view| view.1 != 0)
    }

    fn addresses(self) -> std::ops::Range<usize> {
        let (first, pages) = (self.1 >> COUNT_BITS, self.1 % DETACHED);
        (first as usize) << 12..((first + pages) as usize) << 12
    }

    /// Puts zeroed memory in the view's place, and says whether that worked.
    fn detach(self) -> bool {
        let (addresses, access) = (self.addresses(), libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let start = ptr::with_exposed_provenance_mut(addresses.start);
        // SAFETY: the addresses are a view's, and what is in a view may change at any time.
        unsafe { libc::mmap(start, addresses.len(), access, flags, -1, 0) == start }
    }
}

/// Has no view lead to its file any more. They stay valid memory for the rest of the process.
pub fn detach_all() {
    let taken = Watched::all().filter(|view| !view.is_detached() && view.end_as(view.1 | DETACHED));
    taken.for_each(|view| _ = view.detach());
    HAS_FAULTED.store(false, Relaxed);
}

/// How many views of files there are.
pub fn view_count() -> usize {
    VIEW_COUNT.load(Relaxed)
}

/// Whether a view has lost its file since [`take_fault`] was last called.
#[inline]
pub fn has_faulted() -> bool {
    HAS_FAULTED.load(Relaxed)
}

/// The same, for the caller that deals with it.
pub fn take_fault() -> bool {
    HAS_FAULTED.swap(false, Relaxed)
}

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// The program may set a handler after ours, and have it call ours. So each time that we go in front
/// again, we do so with another function. Otherwise the two would call each other for ever.
static HANDLERS: [Handler; 8] = [
    handle::<0>,
    handle::<1>,
    handle::<2>,
    handle::<3>,
    handle::<4>,
    handle::<5>,
    handle::<6>,
    handle::<7>,
];
/// What each of them has taken the place of.
static PREVIOUS: [OnceRef<sigaction>; 8] = [const { OnceRef::new() }; 8];

/// A flag that means nothing for SIGBUS, by which the copies of rangemark in a process know each
/// other's handlers. Such a handler takes the signal zero as the question of [`reaches_us`].
const OURS: c_int = libc::SA_NOCLDSTOP | SA_SIGINFO;

/// Puts our handler in front, unless it is. The program can replace it, so call this now and then.
pub fn catch() {
    let current = exchange(None);
    if reaches_us(&current) {
        return;
    }
    // A handler of ours that the program has put back by `signal` only lacks its flags.
    let restored = HANDLERS.iter().position(|&it| it as usize == current.sa_sigaction);
    let suits = |previous: &OnceRef<sigaction>| {
        let known = previous.get_or_try(|| memory::keep(current));
        known.is_some_and(|known| known.sa_sigaction == current.sa_sigaction)
    };
    let Some(index) = restored.or_else(|| PREVIOUS.iter().position(suits)) else { return };
    // With the mask and flags of the program's handler, that runs as it would have.
    let mut ours = PREVIOUS[index].get().copied().unwrap_or(current);
    if ours.sa_sigaction <= libc::SIG_IGN {
        ours.sa_flags = libc::SA_ONSTACK | libc::SA_RESTART;
    }
    ours.sa_flags = (ours.sa_flags | OURS) & !libc::SA_RESETHAND;
    ours.sa_sigaction = HANDLERS[index] as usize;
    let replaced = exchange(Some(&ours));
    if replaced.sa_sigaction != current.sa_sigaction {
        exchange(Some(&replaced));
    }
}

/// Lets our handler run on this thread. A fault ends the process if its signal is blocked.
pub fn unblock() {
    // SAFETY: all zeroes is the empty set.
    let mut set = unsafe { std::mem::zeroed() };
    // SAFETY: the set is initialised.
    unsafe { libc::sigaddset(&mut set, SIGBUS) };
    // SAFETY: the set is initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut()) };
}

fn exchange(new: Option<&sigaction>) -> sigaction {
    // SAFETY: it is plain data.
    let mut old = unsafe { std::mem::zeroed() };
    // SAFETY: the action is one of ours or came from the system, and the place is writable.
    unsafe { libc::sigaction(SIGBUS, new.map_or(ptr::null(), ptr::from_ref), &mut old) };
    old
}

/// Whether `action` is this copy's, or that of another copy which passes signals on to this one.
fn reaches_us(action: &sigaction) -> bool {
    let mut asker = VIEWS.as_ptr().addr();
    if action.sa_flags & OURS == OURS {
        call(action, 0, ptr::null_mut(), (&raw mut asker).cast());
    }
    asker == 0
}

fn call(action: &sigaction, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    if action.sa_sigaction > libc::SIG_IGN {
        // SAFETY: it is a handler. One that takes only the signal ignores the other registers.
        let handler: Handler = unsafe { std::mem::transmute(action.sa_sigaction) };
        handler(signal, info, context);
    }
}

extern "C" fn handle<const INDEX: usize>(
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) {
    let Some(previous) = PREVIOUS[INDEX].get() else { return };
    if signal == 0 {
        // SAFETY: only `reaches_us` sends that signal, with such a place.
        let asker = unsafe { &mut *context.cast::<usize>() };
        if *asker == VIEWS.as_ptr().addr() {
            *asker = 0;
        } else if previous.sa_flags & OURS == OURS {
            call(previous, signal, info, context);
        }
        return;
    }
    let errno = ErrnoGuard::new();
    // SAFETY: it is the system's, or null from a handler that has none to pass on.
    let fault = unsafe { info.as_ref() }.filter(|info| (1..0x80).contains(&info.si_code));
    // SAFETY: a fault has an address.
    let address = fault.map_or(0, |info| unsafe { info.si_addr() }.addr());
    let view = Watched::all().find(|view| view.addresses().contains(&address));
    if let Some(view) = view.filter(|view| view.detach()) {
        HAS_FAULTED.fetch_or(!view.is_detached(), Relaxed);
        return;
    }
    if previous.sa_sigaction > libc::SIG_IGN && previous.sa_flags & libc::SA_RESETHAND == 0 {
        drop(errno);
        return call(previous, signal, info, context);
    }
    // The system does the rest. A fault happens again by itself, and a signal is sent again.
    exchange(Some(previous));
    if fault.is_none() {
        // SAFETY: the program was sent this signal.
        unsafe { libc::raise(SIGBUS) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_that_was_detached_is_still_known_to_a_late_handler() {
        let start = super::super::mapping::map(1 << 16).unwrap().as_ptr();
        let view = Watched::new(start, 1 << 16).unwrap();
        detach_all();
        let known = Watched::all().find(|it| it.addresses().contains(&start.addr())).unwrap();
        assert_eq!((known.is_detached(), known.addresses()), (true, view.addresses()));
        assert!(!view.end());
    }
}
