//! The directory that a run's processes write into, until their traces are merged.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

use crate::os;
use crate::output::warn;
use crate::text::quoted;

/// The directory holds every process's trace, alone or in the draft, until [`remove`](Self::remove).
/// So no failure loses a recording.
pub(super) struct Parts {
    path: PathBuf,
    /// Whether the directory is gone, or the user has been told of it. The handler of Ctrl-C waits
    /// while this is locked.
    is_settled: Arc<Mutex<bool>>,
}

impl Parts {
    pub(super) fn new(within: &Path) -> Result<Self> {
        let made = tempfile::Builder::new()
            .prefix("rangemark-parts-")
            .disable_cleanup(true)
            .make_in(within, os::create_directory);
        let made = made.with_context(|| format!("cannot write a trace in {}", within.display()))?;
        Ok(Self { path: path::absolute(made.path())?, is_settled: Arc::default() })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// What this run's processes have written.
    pub(super) fn traces(&self) -> Vec<PathBuf> {
        let mut files = crate::places::contents(&self.path);
        files.retain(|file| file.extension().is_some_and(|end| end == "pftrace"));
        files.retain(|file| *file != self.of_other_run(0));
        files
    }

    /// A place for what another run has saved under our output's name.
    pub(super) fn of_other_run(&self, number: u32) -> PathBuf {
        self.path.join(format!("other-run-{number}.pftrace"))
    }

    /// A place for the merged trace. It is one of the parts, since it takes the place of the others.
    pub(super) fn draft(&self) -> PathBuf {
        self.path.join("merged.pftrace")
    }

    /// From here on, Ctrl-C ends this process and leaves the directory.
    pub(super) fn keep_if_interrupted(&self) {
        let parts = Self { path: self.path.clone(), is_settled: Arc::clone(&self.is_settled) };
        os::on_interrupt(move || {
            let mut is_settled = parts.hold();
            if !*is_settled {
                warn(format_args!("interrupted. {}", parts.leave(&mut is_settled)));
            }
            os::die_of_interrupt();
        });
    }

    /// Leaves the directory, and gives the words that say how to read it.
    pub(super) fn keep(self) -> String {
        self.leave(&mut self.hold())
    }

    pub(super) fn remove(self) {
        let mut is_settled = self.hold();
        let _ = fs::remove_dir_all(&self.path);
        *is_settled = true;
    }

    fn leave(&self, is_settled: &mut bool) -> String {
        *is_settled = true;
        let path = quoted(&self.path.to_string_lossy());
        format!(
            "The traces stay in {path}: read them with `rangemark report {path}`, or join them \
             with `rangemark merge {path} -o FILE`"
        )
    }

    fn hold(&self) -> MutexGuard<'_, bool> {
        self.is_settled.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
