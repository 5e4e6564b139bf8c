//! A span's copy of its fields. `tracing` lends them only while the span is made, and every entry
//! of the span needs them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use rangemark::Fields;
use spin::mutex::{SpinMutex, SpinMutexGuard};
use tracing_core::field::Visit;
use tracing_core::span::Record;

use crate::callsite::Callsite;
use crate::hint::cold_path;
use crate::numbers::Numbers;
use crate::values::Values;

type Locked<'a> = SpinMutexGuard<'a, Values>;

#[derive(Default)]
pub(crate) struct Kept {
    /// The fields that it was made with, unless those are among the `values`.
    numbers: Numbers,
    /// One with the name of a number replaces that.
    values: SpinMutex<Values>,
    /// If not, the `values` are left over from an earlier span.
    has_values: AtomicBool,
    /// How often values were recorded here. It changes only under the lock.
    version: AtomicU64,
}

impl Kept {
    #[inline(always)]
    pub(crate) fn clear(&self) {
        self.numbers.clear();
        self.has_values.store(false, Relaxed);
    }

    /// Takes the fields of a new span, which `record` visits.
    #[inline(always)]
    pub(crate) fn fill(&self, callsite: &Callsite, record: impl Fn(&mut dyn Visit)) {
        if callsite.makes_numbers.load(Relaxed) {
            if self.numbers.read(&callsite.names, &record) {
                return;
            }
            self.numbers.clear();
            callsite.makes_numbers.store(false, Relaxed);
        }
        if let Some(mut values) = self.values_mut() {
            values.read(callsite, record);
        }
    }

    /// Adds or replaces fields. They are read into `spare` first, since their `Debug` code may use
    /// this span.
    pub(crate) fn record(&self, callsite: &Callsite, record: &Record<'_>, spare: &Self) {
        let Some(mut newer) = spare.values_mut() else { return };
        newer.read(callsite, |visitor| record.record(visitor));
        if let Some(mut values) = self.values_mut() {
            let version = self.version() + 1;
            values.merge(&mut newer, callsite, version);
            self.version.store(version, Release);
        }
    }

    /// Whoever sees a new version also sees that there are values.
    #[inline(always)]
    pub(crate) fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    #[inline(always)]
    pub(crate) fn copy_to(&self, callsite: &Callsite, fields: &mut Fields) {
        #[inline(never)]
        fn add_values(kept: &Kept, fields: &mut Fields) {
            kept.lock().inspect(|values| values.add_to(fields));
        }
        self.numbers.copy_to(&callsite.names, fields);
        if self.has_values.load(Relaxed) {
            cold_path();
            add_values(self, fields);
        }
    }

    #[inline(always)]
    pub(crate) fn values(&self) -> Option<Locked<'_>> {
        if self.has_values.load(Relaxed) { self.lock() } else { None }
    }

    #[inline(always)]
    fn values_mut(&self) -> Option<Locked<'_>> {
        let mut values = self.lock()?;
        if !self.has_values.load(Relaxed) {
            values.clear();
            self.has_values.store(true, Relaxed);
        }
        Some(values)
    }

    /// Only threads that use one span at the same instant meet here, each for as long as a copy
    /// takes. The wait still has an end, since in a forked child the other thread is gone.
    #[inline(always)]
    fn lock(&self) -> Option<Locked<'_>> {
        #[cold]
        fn wait(values: &SpinMutex<Values>) -> Option<Locked<'_>> {
            let start = Instant::now();
            loop {
                match values.try_lock() {
                    None if start.elapsed() < Duration::from_secs(1) => std::thread::yield_now(),
                    outcome => return outcome,
                }
            }
        }
        self.values.try_lock().or_else(|| wait(&self.values))
    }
}
