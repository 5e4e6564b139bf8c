//! Sending annotations: by plain functions, for names that are known only at run time, and by the
//! methods of an [`Annotation`], which the macros use too.

use super::guard::{Interval, Range};
use crate::engine::{self, Kind};
use crate::model::{Annotation, DeviceWork, Domain, Input, Interest, Misuse, Payload};

/// Opens a range on this thread, which the matching [`pop`] closes.
///
/// Prefer [`range!`](crate::range), which cannot be left open. A guard that is dropped also closes
/// what was pushed inside it.
///
/// ```
/// let name = String::from("stage");
/// rangemark::push(&name);
/// rangemark::pop();
/// ```
#[inline]
pub fn push(name: &str) {
    Annotation::new(name).push();
}

/// Closes the range of this thread's latest unmatched [`push`], and anything still open inside it.
///
/// With no such push, no backend is called, and the misuse is counted in
/// [`status()`](crate::status()).
#[inline]
pub fn pop() {
    if !engine::is_idle() {
        engine::pop();
    }
}

/// Marks an instant on this thread. [`mark!`](crate::mark!) also takes attributes.
#[inline]
pub fn mark(name: &str) {
    Annotation::new(name).mark();
}

/// Names this thread in the profiler. Without this call, a Rust thread's own name is used.
#[inline]
pub fn name_thread(name: &str) {
    if !engine::is_idle() {
        engine::name_thread(name);
    }
}

/// Names the GPU that has index `device` in the CUDA or HIP runtime.
#[inline]
pub fn name_device(device: u32, name: &str) {
    engine::describe(name, "", |backend, name, _| backend.name_device(device, name));
}

impl Annotation<'_> {
    /// Opens a range that the guard closes, like [`range!`](crate::range).
    #[inline(always)]
    pub fn range(self) -> Range {
        Range::new(self.unless_idle(|input| engine::open(input, Kind::Guarded)))
    }

    /// Opens a range that [`pop`] closes.
    #[inline(always)]
    pub fn push(self) {
        self.unless_idle(|input| engine::open(input, Kind::Bare));
    }

    /// Starts a range that may overlap others, like [`start!`](crate::start).
    #[inline(always)]
    pub fn start(self) -> Interval {
        Interval(self.unless_idle(|input| engine::start(input, None)))
    }

    /// Starts a range that is part of `parent`, on whichever thread. A backend can link the two.
    #[inline]
    pub fn start_within(self, parent: &Interval) -> Interval {
        Interval(self.unless_idle(|input| engine::start(input, parent.0.as_ref())))
    }

    /// Starts a range of a source that keeps one stack per thread and domain, as NVTX does.
    ///
    /// The caller ends such ranges on this thread, innermost of their domain first. In return, a
    /// backend can show how they nest. See [`Event::is_stacked`](crate::Event::is_stacked).
    #[inline]
    pub fn start_stacked(mut self) -> Interval {
        self.attributes.is_stacked = true;
        self.start()
    }

    /// Marks an instant, like [`mark!`](crate::mark!).
    #[inline(always)]
    pub fn mark(self) {
        self.unless_idle(engine::mark);
    }

    /// Records the payload as the value of the counter with this name, like
    /// [`counter!`](crate::counter). No payload counts as zero.
    #[inline]
    pub fn counter(mut self) {
        self.attributes.payload.get_or_insert(Payload::U64(0));
        self.unless_idle(engine::counter);
    }

    /// Notes that this thread gives a GPU work, so that the work counts towards the open range.
    /// `id` is not zero, and differs from that of every other launch in the process.
    #[inline]
    pub fn launch(self, id: u64) {
        self.unless_idle(|input| engine::launch(input, id));
    }

    /// Reports `work` that a GPU has done, from any thread. It is in the past, so a pause does not
    /// hold it back.
    #[inline]
    pub fn device_work(self, work: DeviceWork) {
        self.unless_idle(|input| engine::device_work(input, &work));
    }

    /// Has a trace count this annotation as lost, for a source that has no room for it. The source
    /// [reports](crate::source::report) the `cause` by itself.
    #[cold]
    pub fn lost(self, cause: Misuse) {
        if self.domain.is_enabled() {
            engine::tell_of_loss(cause, 1);
        }
    }

    #[inline(always)]
    fn unless_idle<T: Default>(self, send: impl FnOnce(Input<'_>) -> T) -> T {
        if engine::is_idle() { T::default() } else { self.send(send) }
    }
}

impl Domain {
    /// Whether anyone wants this domain's events: now, after a pause or standby, or never.
    #[inline]
    pub fn interest(&self) -> Interest {
        if engine::is_idle() { Interest::Never } else { engine::interest(self) }
    }

    /// Whether an event in this domain would reach a backend now: someone listens, and it is not
    /// paused, claimed or filtered. Use it to skip work that only an annotation needs.
    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.interest() == Interest::Now
    }
}
