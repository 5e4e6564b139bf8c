//! The calls of coroutines and fibers that are open.

use rangemark::source::{self, Annotation, Misuse, Task};
use rangemark::{Parent, Range};

use crate::slab::Slab;

static OPEN: Slab<Call, 65536> = Slab::new();

struct Call {
    task: Task,
    /// The number of the range in which it runs now, or zero while it is suspended.
    running: u64,
}

impl Call {
    fn resume(&mut self) {
        if self.running == 0 {
            self.running = self.task.poll().into_raw();
        }
    }

    fn suspend(&mut self) {
        drop(Range::from_raw(std::mem::take(&mut self.running)));
    }
}

/// Starts a call, which then runs on this thread. It gives zero if there is nothing to end.
pub(crate) fn start(annotation: Annotation<'_>, parent: Parent) -> u64 {
    let run = || {
        let mut call = Call { task: annotation.task(parent), running: 0 };
        call.resume();
        call
    };
    if !source::enabled() {
        return 0;
    }
    OPEN.insert(run).unwrap_or_else(|| {
        source::report(Misuse::TooManyOpen, format_args!("calls beyond 65536 are dropped"));
        annotation.lost(Misuse::TooManyOpen);
        0
    })
}

pub(crate) fn suspend(id: u64) {
    check(id, OPEN.update(id, Call::suspend));
}

pub(crate) fn resume(id: u64) {
    check(id, OPEN.update(id, Call::resume));
}

/// The scope in which the call runs now, or zero.
pub(crate) fn scope(id: u64) -> u64 {
    let mut running = 0;
    OPEN.update(id, |call| running = call.running);
    running
}

pub(crate) fn end(id: u64) {
    check(id, OPEN.remove(id).map(|mut call| call.suspend()));
}

fn check(id: u64, found: Option<()>) {
    if id != 0 && found.is_none() {
        source::report(Misuse::BadHandle, format_args!("a call that is not open is ignored"));
    }
}
