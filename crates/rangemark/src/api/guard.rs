//! The values that close a range when they are dropped.

use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::panic::{RefUnwindSafe, UnwindSafe};

use crate::engine;
use crate::model::fields::{FieldValue, Fields};

/// An open range on this thread's stack, from [`range!`](crate::range). Dropping it closes the
/// range, and anything that is still open inside it. The default value stands for no range.
///
/// It cannot leave its thread, so a spawned future cannot hold it across an `await`. There, use
/// [`start!`](crate::start), or `#[annotate]` on the `async fn`.
///
/// ```compile_fail,E0277
/// let range = rangemark::range!("step");
/// std::thread::spawn(move || drop(range));
/// ```
#[derive(Default)]
#[must_use = "the range closes when this is dropped: bind it, as in `let _range = ..`"]
pub struct Range {
    opened: Option<engine::Opened>,
    not_send: PhantomData<*const ()>,
}

// A panic cannot leave the thread's stack of ranges half changed.
impl UnwindSafe for Range {}
impl RefUnwindSafe for Range {}

impl Range {
    #[inline]
    pub(crate) fn new(opened: Option<engine::Opened>) -> Self {
        Self { opened, not_send: PhantomData }
    }

    /// Adds a field that was not known when the range opened, or replaces the one with this name.
    /// Backends get it when the range closes, and the recorder at once.
    ///
    /// ```
    /// let request = rangemark::range!(fields: [id = 777], "handle");
    /// request.record("status", 500);
    /// ```
    #[inline]
    pub fn record(&self, name: &(impl AsRef<[u8]> + ?Sized), value: impl FieldValue) {
        if let Some(opened) = self.opened {
            engine::record(opened, &|fields| fields.add(name, &value), false);
        }
    }

    /// Closes the range with these last fields. That is quicker than to record them first. `add` runs
    /// only if a backend can show them.
    #[inline]
    pub fn close_with(self, add: &dyn Fn(&mut Fields)) {
        if let Some(opened) = self.opened {
            engine::record(opened, add, true);
        }
    }

    /// Turns the guard into a number, for another language to hold. The range stays open. Zero
    /// stands for no range.
    #[inline]
    pub fn into_raw(self) -> u64 {
        ManuallyDrop::new(self).opened.map_or(0, engine::Opened::number)
    }

    /// The guard that [`into_raw`](Self::into_raw) gave `number` for, on this thread. Any other
    /// number is safe too. One from another thread is reported, and that thread closes its range.
    #[inline]
    pub fn from_raw(number: u64) -> Self {
        Self::new(engine::Opened::from_number(number))
    }
}

impl fmt::Debug for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Range").finish_non_exhaustive()
    }
}

impl Drop for Range {
    #[inline]
    fn drop(&mut self) {
        if let Some(opened) = self.opened {
            engine::close(opened);
        }
    }
}

/// A range from [`start!`](crate::start), which may overlap others. Dropping it, on any thread,
/// ends the range. The default value stands for no range.
#[derive(Debug, Default)]
#[must_use = "the range ends when this is dropped: bind it, as in `let _request = ..`"]
pub struct Interval(pub(super) Option<engine::Started>);

impl Interval {
    /// Adds a field, as [`Range::record`] does.
    #[inline]
    pub fn record(&self, name: &(impl AsRef<[u8]> + ?Sized), value: impl FieldValue) {
        if let Some(started) = &self.0 {
            engine::record_started(started, &|fields| fields.add(name, &value));
        }
    }
}

impl Drop for Interval {
    #[inline]
    fn drop(&mut self) {
        if let Some(started) = &mut self.0 {
            engine::end(started);
        }
    }
}
