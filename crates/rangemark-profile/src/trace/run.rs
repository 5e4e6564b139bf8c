//! Adds to a trace what only the process that started the recorded command can know.

use super::{RunEnd, Trace, Worker, system_time};
use crate::os;

/// A recording process that has outlived the command which started it.
#[derive(Clone, Debug)]
pub struct Survivor {
    /// The name that it was started by.
    pub program: String,
    /// Its id.
    pub pid: u32,
}

impl Trace {
    /// Notes how the command that made these traces ended, so that ranges which a hang or a kill
    /// left open are timed up to then. [`write`](Self::write) keeps that, and which `worker` it was.
    pub fn set_run_end(&mut self, end: RunEnd, worker: Option<&Worker>) -> Vec<Survivor> {
        self.run_end = Some(end);
        let mut survivors = Vec::new();
        for process in &mut self.processes {
            let header = process.header();
            let is_running = end.may_have_survivors
                && os::may_be_local(&header.boot_id)
                && os::is_running(header.pid);
            if is_running {
                survivors.push(Survivor { program: header.program.clone(), pid: header.pid });
                process.set_end(system_time(end.time));
            }
            for source in &mut process.sources {
                source.header.worker = worker.cloned();
                source.header.was_running |= is_running;
            }
        }
        survivors
    }

    /// Whether any process is known to have run on another machine than this.
    pub fn has_other_machines(&self) -> bool {
        let mut boots = self.processes.iter().map(|process| &process.header().boot_id);
        boots.any(|boot| !boot.is_empty() && !os::may_be_local(boot))
    }

    /// The worker of each process that has one.
    pub fn workers(&self) -> impl Iterator<Item = &Worker> {
        self.processes
            .iter()
            .filter_map(|process| process.headers().find_map(|it| it.worker.as_ref()))
    }
}
