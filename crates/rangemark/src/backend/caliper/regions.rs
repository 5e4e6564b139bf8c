//! A thread's open regions, with their names, which Caliper wants again at the end.

use std::cell::Cell;
use std::ptr::NonNull;

use super::lifetime::{welcome, while_running};
use super::{Functions, Region};
use crate::engine::{memory, sys};

/// The id of every pushed range.
pub(super) const PUSHED: u64 = 0;
const MAX_REGIONS: usize = 2 * 16384;

/// All zero bytes are a valid value.
pub(super) struct Regions {
    thread: u32,
    last_id: u64,
    len: usize,
    /// Each range's id, and the bytes that its name takes: none if Caliper did not get it.
    open: [(u64, usize); MAX_REGIONS],
    used: usize,
    /// The names in order, each with its NUL.
    names: [u8; 1 << 20],
}

thread_local! {
    static REGIONS: Cell<Option<NonNull<Regions>>> = const { Cell::new(None) };
}

pub(super) fn with_regions(work: impl FnOnce(&mut Regions)) {
    let _errno = sys::KeepErrno::new();
    let first = || memory::map(size_of::<Regions>()).map(NonNull::cast);
    let Some(mut place) = REGIONS.get().or_else(first) else { return };
    REGIONS.set(Some(place));
    // SAFETY: the mapping is this thread's, and the facade never nests calls of a backend.
    let regions = unsafe { place.as_mut() };
    if regions.thread == 0 {
        regions.thread = sys::thread_id();
        regions.last_id = u64::from(regions.thread) << 40;
        welcome(regions.thread);
    }
    work(regions);
}

pub(super) fn free() {
    if let Some(regions) = REGIONS.take() {
        // SAFETY: this is the mapping of `with_regions`, and nothing refers to it any more.
        unsafe { libc::munmap(regions.as_ptr().cast(), size_of::<Regions>()) };
    }
}

impl Regions {
    pub(super) fn open(&mut self, id: u64, name: &str) {
        let mut size = 0;
        if let Some(room) = self.names.get_mut(self.used..=self.used + name.len()) {
            room[..name.len()].copy_from_slice(name.as_bytes());
            room[name.len()] = 0;
            if self.tell(|caliper| caliper.begin, self.used) {
                size = name.len() + 1;
            }
        }
        if let Some(entry) = self.open.get_mut(self.len) {
            *entry = (id, size);
            self.len += 1;
            self.used += size;
        }
    }

    /// Opens a range that has an id of its own, or gives `PUSHED` if there is no room.
    pub(super) fn open_stacked(&mut self, name: &str) -> u64 {
        // The facade keeps pushes to the other half.
        if self.len >= MAX_REGIONS / 2 {
            return PUSHED;
        }
        self.last_id += 1;
        self.open(self.last_id, name);
        self.last_id
    }

    /// Closes the innermost range with `id`. Regions cannot cross, so any that began after it are
    /// closed first and opened again.
    pub(super) fn close(&mut self, id: u64) {
        let Some(index) = self.open[..self.len].iter().rposition(|open| open.0 == id) else {
            return;
        };
        let size = self.open[index].1;
        if size > 0 {
            let mut at = self.used;
            for &(_, size) in self.open[index..self.len].iter().rev().filter(|open| open.1 > 0) {
                at -= size;
                self.tell(|caliper| caliper.end, at);
            }
            self.names.copy_within(at + size..self.used, at);
            self.used -= size;
            for &(_, size) in self.open[index + 1..self.len].iter().filter(|open| open.1 > 0) {
                self.tell(|caliper| caliper.begin, at);
                at += size;
            }
        }
        self.open.copy_within(index + 1..self.len, index);
        self.len -= 1;
    }

    /// Calls Caliper with the name that begins `at`, if it is running, and says whether it was.
    fn tell(&self, function: fn(&Functions) -> Region, at: usize) -> bool {
        // SAFETY: a name ends in a NUL.
        while_running(self.thread, |caliper| unsafe {
            function(caliper)(self.names[at..].as_ptr().cast());
        })
    }
}
