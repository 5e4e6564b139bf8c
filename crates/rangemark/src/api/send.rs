//! The methods that send an [`Annotation`].

use super::guard::{Interval, Range};
use crate::engine::{self, Instant, Kind};
use crate::model::device::DeviceWork;
use crate::model::{Annotation, Domain, Payload};

impl Annotation<'_> {
    /// Opens a range that the guard closes, like [`range!`](crate::range).
    #[inline(always)]
    pub fn range(self) -> Range {
        Range::new(if self.is_idle() { None } else { engine::open(self, Kind::Guarded) })
    }

    /// Opens a range that [`pop`](crate::pop) closes.
    #[inline(always)]
    pub fn push(self) {
        if !self.is_idle() {
            engine::open(self, Kind::Bare);
        }
    }

    /// Starts a range that may overlap others, like [`start!`](crate::start).
    #[inline(always)]
    pub fn start(self) -> Interval {
        if self.is_idle() { Interval::default() } else { Interval::new(engine::start(self, None)) }
    }

    /// Starts a range that is part of `parent`, on whichever thread. A backend can link the two.
    #[inline(always)]
    pub fn start_within(self, parent: &Interval) -> Interval {
        Interval::new(if self.is_idle() { None } else { engine::start(self, parent.0.as_ref()) })
    }

    /// Starts a range of a source that keeps one stack per thread and domain, as NVTX does.
    ///
    /// The caller ends such ranges on this thread, innermost of their domain first. In return, a
    /// backend can show how they nest. See [`Event::is_stacked`](crate::Event::is_stacked).
    #[inline(always)]
    pub fn start_stacked(mut self) -> Interval {
        self.stacked = true;
        self.start()
    }

    /// Marks an instant, like [`mark!`](crate::mark!).
    #[inline(always)]
    pub fn mark(self) {
        if !self.is_idle() {
            engine::instant(self, Instant::Mark);
        }
    }

    /// Records the payload as the value of the counter with this name, like
    /// [`counter!`](crate::counter). No payload counts as zero.
    #[inline(always)]
    pub fn counter(mut self) {
        self.payload.get_or_insert(Payload::U64(0));
        if !self.is_idle() {
            engine::instant(self, Instant::Counter);
        }
    }

    /// Notes that this thread gives a GPU work, so that the work counts towards the open range.
    /// `id` is not zero, and differs from that of every other launch in the process.
    #[inline(always)]
    pub fn launch(self, id: u64) {
        if !self.is_idle() {
            engine::instant(self, Instant::Launch(id));
        }
    }

    /// Reports `work` that a GPU has done, from any thread. It is in the past, so a pause does not
    /// hold it back.
    #[inline(always)]
    pub fn device_work(self, work: DeviceWork) {
        if !self.is_idle() {
            engine::device_work(&self, &work);
        }
    }

    #[inline(always)]
    fn is_idle(&self) -> bool {
        !self.is_from_macro && engine::is_idle()
    }
}

impl Domain {
    /// Whether an event in this domain would reach a backend now: someone listens, and it is not
    /// paused, claimed or filtered. Use it to skip work that only an annotation needs.
    #[inline]
    pub fn is_enabled(&self) -> bool {
        !engine::is_idle() && engine::is_enabled(self)
    }
}
