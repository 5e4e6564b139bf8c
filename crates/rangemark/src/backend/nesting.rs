//! Fits ranges that may cross onto a tool that has one stack for each thread.
//!
//! An NVTX program's ranges nest only within their domain. When one ends beneath others, those are
//! closed and opened again, so their times stay right. That needs their names, which are kept here.

use std::ffi::CStr;

use rangemark_os::memory::Pages;
use rangemark_os::thread;

use crate::model::Misuse;

/// A tool's stack of ranges for this thread.
pub(super) trait Stack {
    /// Opens a range, and says whether the tool got it.
    fn begin(&self, name: &CStr) -> bool;

    /// Closes the innermost range, which has this name.
    fn end(&self, name: &CStr);
}

/// The id of every pushed range.
const PUSHED: u64 = 0;
/// The top byte of every stacked range's id. A tool's own ids count up from one, and never get here.
const STACKED: u64 = 0x5A << 56;
const MAX_STACKED: usize = 16384;
const MAX_NAME_BYTES: usize = 1 << 20;

/// Whether `id` came from [`Nesting::start`].
pub(super) fn is_stacked(id: u64) -> bool {
    id >> 56 == STACKED >> 56
}

/// One thread's open ranges, outermost first.
pub(super) struct Nesting {
    last_id: u64,
    len: usize,
    /// Each range's id, and the bytes that its name takes: none if the tool does not have it.
    open: Pages<[u64; 2]>,
    /// The innermost pushes, which there was no memory to list.
    unlisted: usize,
    used: usize,
    /// The names in order, each with its NUL.
    names: Pages<u8>,
}

impl Nesting {
    pub(super) const EMPTY: Self =
        Self { last_id: 0, len: 0, open: Pages::EMPTY, unlisted: 0, used: 0, names: Pages::EMPTY };

    #[cfg(feature = "roctx")]
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0 && self.unlisted == 0
    }

    pub(super) fn push(&mut self, name: &CStr, tool: &impl Stack) {
        self.add(PUSHED, name, tool);
    }

    /// Closes the innermost pushed range, and says whether there was one.
    pub(super) fn pop(&mut self, tool: &impl Stack) -> bool {
        if self.unlisted > 0 {
            self.unlisted -= 1;
            return true;
        }
        self.remove(PUSHED, tool)
    }

    /// Opens a stacked range, and gives the id that ends it.
    pub(super) fn start(&mut self, name: &CStr, tool: &impl Stack) -> u64 {
        if self.last_id == 0 {
            // No two threads have the same ids, so an end on the wrong thread closes nothing.
            self.last_id = STACKED | (u64::from(thread::id() % (1 << 22)) << 34);
        }
        self.last_id += 1;
        if self.len < MAX_STACKED {
            self.add(self.last_id, name, tool);
        } else {
            Misuse::TooDeep.report(format_args!("the profiler misses it"));
        }
        self.last_id
    }

    pub(super) fn end(&mut self, id: u64, tool: &impl Stack) {
        self.remove(id, tool);
    }

    /// Runs `call` with all of these ranges off the tool's stack.
    #[cfg(feature = "roctx")]
    pub(super) fn beneath(&self, tool: &impl Stack, call: impl FnOnce()) {
        self.end_from(0, tool);
        call();
        self.begin_from(0, 0, tool);
    }

    /// Closes every range in the tool. They stay listed, so that their pops match.
    #[cfg(feature = "caliper")]
    pub(super) fn close_early(&mut self, tool: &impl Stack) {
        self.end_from(0, tool);
        self.used = 0;
        self.open[..self.len].iter_mut().for_each(|[_, size]| *size = 0);
    }

    pub(super) fn free(&mut self) {
        self.open.free();
        self.names.free();
        *self = Self::EMPTY;
    }

    fn add(&mut self, id: u64, name: &CStr, tool: &impl Stack) {
        let bytes = name.to_bytes_with_nul();
        let (start, end) = (self.used, self.used + bytes.len());
        if self.unlisted > 0 || !self.open.reserve(self.len + 1) {
            self.unlisted += usize::from(id == PUSHED);
            return Misuse::NoMemory.report(format_args!("the profiler misses a range"));
        }
        if end > MAX_NAME_BYTES || !self.names.reserve(end) {
            Misuse::NoMemory.report(format_args!("the profiler misses a range"));
        } else if tool.begin(name) {
            self.names[start..end].copy_from_slice(bytes);
            self.used = end;
        }
        self.open[self.len] = [id, (self.used - start) as u64];
        self.len += 1;
    }

    /// Closes the innermost range with `id`, and says whether there was one.
    fn remove(&mut self, id: u64, tool: &impl Stack) -> bool {
        let Some(index) = self.open[..self.len].iter().rposition(|open| open[0] == id) else {
            return false;
        };
        let size = self.open[index][1] as usize;
        if size > 0 {
            let at = self.end_from(index, tool);
            self.names.copy_within(at + size..self.used, at);
            self.used -= size;
            self.begin_from(index + 1, at, tool);
        }
        self.open.copy_within(index + 1..self.len, index);
        self.len -= 1;
        true
    }

    /// Closes the tool's ranges down to the one at `index`, and gives where that one's name is.
    fn end_from(&self, index: usize, tool: &impl Stack) -> usize {
        self.sizes(index).rev().fold(self.used, |end, size| {
            tool.end(self.name(end - size, size));
            end - size
        })
    }

    /// Opens them again from `index` on. The first one's name is `at` that place.
    fn begin_from(&self, index: usize, mut at: usize, tool: &impl Stack) {
        for size in self.sizes(index) {
            tool.begin(self.name(at, size));
            at += size;
        }
    }

    fn sizes(&self, index: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.open[index..self.len].iter().map(|open| open[1] as usize).filter(|&size| size > 0)
    }

    fn name(&self, at: usize, size: usize) -> &CStr {
        CStr::from_bytes_with_nul(&self.names[at..at + size]).unwrap_or_default()
    }
}
