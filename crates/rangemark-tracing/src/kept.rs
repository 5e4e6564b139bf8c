//! A span's copy of its fields. `tracing` lends them only while the span is made, and every entry
//! of the span needs them.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use rangemark::source;
use spin::mutex::{SpinMutex, SpinMutexGuard};
use tracing_core::field::Visit;
use tracing_core::span::Record;

use crate::callsite::Callsite;
use crate::values::Values;

#[derive(Default)]
pub(crate) struct Kept {
    values: SpinMutex<Values>,
    /// How often values were recorded here. It changes only under the lock.
    version: AtomicU64,
}

impl Kept {
    /// Takes the fields of a new span, which `record` visits, in place of those of an earlier one.
    pub(crate) fn fill(&self, callsite: &Callsite, record: impl Fn(&mut dyn Visit)) -> Option<()> {
        self.values()?.read(callsite, record);
        Some(())
    }

    /// Adds or replaces fields. They are read into `spare` first, since their `Debug` code may use
    /// this span.
    pub(crate) fn record(&self, callsite: &Callsite, record: &Record<'_>, spare: &Self) {
        let Some(mut newer) = spare.values() else { return };
        newer.read(callsite, |visitor| record.record(visitor));
        if let Some(mut values) = self.values() {
            let version = self.version() + 1;
            values.merge(&mut newer, callsite, version);
            self.version.store(version, Release);
        }
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    pub(crate) fn values(&self) -> Option<SpinMutexGuard<'_, Values>> {
        lock(&self.values)
    }
}

/// Only threads that use one span at the same instant meet here, each for as long as a copy takes. The
/// other thread may have been stopped, or be gone after a fork. So the wait has an end, and is not repeated.
#[inline]
pub(crate) fn lock<T>(mutex: &SpinMutex<T>) -> Option<SpinMutexGuard<'_, T>> {
    #[cold]
    fn wait<T>(mutex: &SpinMutex<T>) -> Option<SpinMutexGuard<'_, T>> {
        static STUCK: AtomicUsize = AtomicUsize::new(0);
        let (start, address) = (Instant::now(), std::ptr::from_ref(mutex).addr());
        let patience = Duration::from_millis(if STUCK.load(Acquire) == address { 1 } else { 250 });
        while start.elapsed() < patience {
            match mutex.try_lock() {
                None => std::thread::yield_now(),
                guard => return guard,
            }
        }
        STUCK.store(address, Release);
        source::report_dropped(source::Misuse::Busy, 1);
        None
    }
    mutex.try_lock().or_else(|| wait(mutex))
}
