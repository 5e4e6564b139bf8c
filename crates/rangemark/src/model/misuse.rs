//! Mistakes that the facade repairs, and events that it has to drop. Each kind is counted, and
//! reported the first time.

use core::fmt::{self, Arguments};

use rangemark_os::text::{Buffer, CText};

macro_rules! kinds {
    ($($kind:ident = $text:literal,)+) => {
        /// A kind of mistake or loss. A source that finds one calls [`report`](crate::source::report).
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Misuse {
            $(#[doc = $text] $kind),+
        }

        impl Misuse {
            pub(crate) const ALL: [Self; [$($text),+].len()] = [$(Self::$kind),+];

            pub(crate) fn text(self) -> &'static str {
                [$($text),+][self as usize]
            }
        }
    };
}

kinds! {
    SurplusPop = "pop without a matching push",
    OutOfOrder = "range closed while another was open inside it",
    SurplusResume = "resume without a matching pause",
    SurplusStop = "capture stop without a matching start",
    TooDeep = "range nested more than 16384 deep",
    TooManyNames = "too many distinct names or schemas",
    TooManyFields = "more than 16 fields on an event",
    BadPayload = "payload that cannot be read",
    DeferredEvents = "events with times of their own are not supported",
    UnknownColor = "unknown colour",
    BadHandle = "invalid handle",
    TooManyOpen = "too many handles in use at once",
    Panic = "panic in an annotator or while formatting a name",
    NoMemory = "no memory left",
    Unfinished = "annotation left unfinished, as by siglongjmp or a signal handler",
    DeviceRecords = "the GPU's tracing lost records",
    OneStack = "range left out of the Kokkos tool's one stack, or cut short",
    BeforeMpi = "event for a Kokkos tool that links MPI, while MPI is not running",
    BusyTool = "the Kokkos tool was busy for over two seconds",
    SlowStart = "another thread's start-up took over two seconds",
    WrongThread = "scope closed on another thread than its own",
    Interrupted = "annotation in a signal handler that interrupted another",
    Busy = "another thread held a span or a request for too long",
    WrongName = "pop that names another range than the innermost",
}

cfg_if::cfg_if! {
    if #[cfg(all(
        feature = "__engine",
        any(target_os = "linux", target_os = "macos", all(windows, target_pointer_width = "64"))
    ))] {
        use std::panic::{AssertUnwindSafe, catch_unwind};
        use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

        static COUNTS: [AtomicUsize; Misuse::ALL.len()] =
            [const { AtomicUsize::new(0) }; Misuse::ALL.len()];

        impl Misuse {
            /// Counts `cases`, and warns of the first. `repair` says what was done about it.
            #[cold]
            pub(crate) fn report_many(self, cases: usize, repair: Arguments<'_>) {
                if COUNTS[self as usize].fetch_add(cases, Relaxed) == 0 {
                    let kind = self.text();
                    rangemark_os::stderr::warn(format_args!("{kind}: {repair} (reported once)"));
                }
            }

            pub(crate) fn count(self) -> u64 {
                COUNTS[self as usize].load(Relaxed) as u64
            }
        }

        /// Runs the user's code, which would not run without profiling, so its panic must not spread.
        #[inline]
        pub(crate) fn contain<T: Default>(code: impl FnOnce() -> T) -> T {
            #[cold]
            fn discard(panic: Box<dyn std::any::Any + Send>) {
                // Dropping the panic's value may panic in turn.
                let _ = catch_unwind(AssertUnwindSafe(|| drop(panic))).map_err(std::mem::forget);
                Misuse::Panic.report(format_args!("the program goes on"));
            }
            catch_unwind(AssertUnwindSafe(code)).map_err(discard).unwrap_or_default()
        }
    } else {
        impl Misuse {
            /// With no backend, nobody is told.
            pub(crate) fn report_many(self, _: usize, _: Arguments<'_>) {}
        }

        /// With no backend, the user's code runs only where the user calls for it.
        pub(crate) fn contain<T>(code: impl FnOnce() -> T) -> T {
            code()
        }
    }
}

impl Misuse {
    /// Counts one case, and warns if it is the first. `repair` says what was done about it.
    #[cold]
    pub(crate) fn report(self, repair: Arguments<'_>) {
        self.report_many(1, repair);
    }
}

/// Replaces `text` with the user's `arguments`. If formatting fails or panics, the text so far stands.
#[inline]
pub(crate) fn format<'a, const N: usize>(
    text: &'a mut Buffer<N>,
    arguments: &Arguments<'_>,
) -> CText<'a> {
    text.clear();
    contain(|| _ = fmt::write(text, *arguments));
    text.finish()
}
