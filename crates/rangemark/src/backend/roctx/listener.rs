//! The ROCTX library in use, and what its profiler takes.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use rangemark_os::pool::{Pool, Pooled};
use rangemark_os::text::{Buffer, CText};

use super::library::Functions;
use super::profiler::Takes;
use crate::model::Misuse;

pub(super) struct Listener {
    pub(super) roctx: Functions,
    pub(super) takes: Takes,
}

pub(super) static LISTENER: OnceLock<Listener> = OnceLock::new();

/// The name of the mark that will stand for a range's end. With its pool's header, it fits a page.
type EndName = Buffer<4000>;

impl Listener {
    pub(super) fn mark(&self, name: CText<'_>) {
        if self.takes.marks {
            // SAFETY: the name is a C string.
            unsafe { (self.roctx.mark)(name.as_ptr()) };
        }
    }

    /// Gives the id for `mark_end`, which owns the name.
    #[cold]
    pub(super) fn mark_start(&self, name: &str) -> u64 {
        static NAMES: Pool<EndName> = Pool::new();
        let Some(mut kept) = NAMES.borrow() else {
            Misuse::NoMemory.report(format_args!("the profiler misses a range"));
            return 0;
        };
        self.mark(kept.format(&format_args!("start: {name}")));
        kept.format(&format_args!("end: {name}"));
        kept.into_address() as u64
    }

    #[cold]
    pub(super) fn mark_end(&self, id: u64) {
        // SAFETY: the id is from `mark_start`, and the facade ends a range once.
        if let Some(mut kept) = unsafe { Pooled::<EndName>::from_address(id as usize) } {
            self.mark(kept.finish());
        }
    }
}
