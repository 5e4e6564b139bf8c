//! Mistakes that the facade repairs. Each kind is counted, and reported the first time.

use std::fmt::Arguments;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::sys;

macro_rules! kinds {
    ($($kind:ident = $text:literal,)+) => {
        #[derive(Clone, Copy)]
        pub(super) enum Misuse {
            $($kind),+
        }

        impl Misuse {
            pub(super) const ALL: [Self; [$($text),+].len()] = [$(Self::$kind),+];

            pub(super) fn text(self) -> &'static str {
                [$($text),+][self as usize]
            }
        }
    };
}

kinds! {
    SurplusPop = "pop without a matching push",
    OutOfOrder = "range closed while another was open inside it",
    SurplusResume = "resume without a matching pause",
    TooDeep = "range nested more than 16384 deep",
    TooManyNames = "too many domains, categories or call sites",
    UnknownColor = "unknown colour",
    BadHandle = "invalid handle",
    TooManyOpen = "too many handles in use at once",
    Panic = "panic in an annotator or while formatting a name",
}

static COUNTS: [AtomicU64; Misuse::ALL.len()] = [const { AtomicU64::new(0) }; Misuse::ALL.len()];

impl Misuse {
    /// `repair` says what was done about it.
    #[cold]
    pub(super) fn report(self, repair: Arguments<'_>) {
        if COUNTS[self as usize].fetch_add(1, Relaxed) == 0 {
            sys::warn(format_args!("{}: {repair} (reported once)", self.text()));
        }
    }

    pub(super) fn count(self) -> u64 {
        COUNTS[self as usize].load(Relaxed)
    }
}

pub(crate) fn unknown_color(name: &[u8]) {
    if super::has_listener() {
        let name = sys::lossy(name);
        Misuse::UnknownColor
            .report(format_args!("\"{name}\" is not a CSS name or #rrggbb, so white is used"));
    }
}

/// Runs the user's code, which would not run without profiling, so its panic must not spread.
#[inline(always)]
pub(super) fn contain(code: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(code)) {
        // Dropping the panic's value may panic in turn.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(panic))).map_err(std::mem::forget);
        Misuse::Panic.report(format_args!("the program goes on"));
    }
}
