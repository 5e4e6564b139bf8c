//! What the library tells its caller while it works.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Hears of progress and of bad files, on any thread. `()` is the observer that ignores all.
pub trait Observer: Send + Sync {
    /// `done` of the `total` bytes of a task are done. The last call for a task has the two equal.
    fn progress(&self, task: Task, done: u64, total: u64) {
        let _ = (task, done, total);
    }

    /// Something is wrong with the input, and the work goes on.
    fn warn(&self, warning: Warning) {
        drop(warning);
    }
}

impl Observer for () {}

/// A pass through all events of a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    /// Adding them up, or finding a capture's window in them.
    Reading,
    /// Finding the barriers by which hosts' clocks are lined up.
    FindingBarriers,
    /// Matching the calls of ranks.
    Matching,
    /// Copying them into one file.
    Merging,
}

/// A fault of the input that did not stop the work.
#[derive(Debug)]
pub enum Warning {
    /// The files of these names end early. Their whole events are used.
    CutOff(Vec<String>),
    /// Files are damaged, as each of these messages says. What can be read of them is used.
    Damaged(Vec<String>),
    /// The files of these names repeat what others hold. That is counted once.
    Repeated(Vec<String>),
    /// Files in a directory were left out, each for one of these reasons.
    Skipped(Vec<anyhow::Error>),
    /// Parts of other tools' traces were not read, as each of these messages says.
    PartlyRead(Vec<String>),
    /// Several processes have this rank, so hosts are lined up by their system time alone.
    RepeatedRank(u32),
    /// A capture's window did not fit in this flight recorder.
    WindowTooLong(PathBuf),
}

/// Counts the bytes of one task. The task ends when this is dropped.
pub(crate) struct Meter {
    observer: Arc<dyn Observer>,
    task: Task,
    done: AtomicU64,
    total: u64,
}

impl Meter {
    /// One that nobody hears of.
    pub(crate) fn silent() -> Self {
        Self::new(Arc::new(()), Task::Reading, 0)
    }

    pub(crate) fn new(observer: Arc<dyn Observer>, task: Task, total: u64) -> Self {
        Self { observer, task, done: AtomicU64::new(0), total }
    }

    pub(crate) fn add(&self, bytes: u64) {
        let done = self.done.fetch_add(bytes, Relaxed).saturating_add(bytes);
        if done < self.total {
            self.observer.progress(self.task, done, self.total);
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.observer.progress(self.task, self.total, self.total);
    }
}
