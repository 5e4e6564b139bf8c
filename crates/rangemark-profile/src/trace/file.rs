//! One input: a file, a gzipped file, a stream, or another tool's trace.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::signature::{Foreign, START, is_ours};
use super::spool::{Spooled, Spools};

#[derive(Debug)]
pub(crate) struct TraceFile {
    pub(crate) path: PathBuf,
    /// What messages call it.
    pub(super) name: String,
    /// The path that the user gave: this file, or its directory.
    pub(crate) given: Arc<Path>,
    /// Where its bytes are, if they cannot be read in place.
    pub(super) spooled: Option<Spooled>,
    /// The size when the file was indexed. A running program may add more.
    pub(super) size: u64,
    /// Whether it is known that nobody writes to it any more.
    pub(super) is_still: bool,
}

impl TraceFile {
    /// A file that the user named must be good. One bad file in a directory is no reason to
    /// give up on the other ranks.
    pub(super) fn is_from_directory(&self) -> bool {
        *self.given != self.path
    }

    /// Where it is, if it is read in place and nobody writes to it any more.
    pub(crate) fn still_path(&self) -> Option<&Path> {
        (self.is_still && self.spooled.is_none()).then_some(&self.path)
    }

    pub(super) fn new(path: PathBuf, given: &Arc<Path>) -> Self {
        let is_stdin = path.as_os_str() == "-";
        let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
        Self { path, name, given: Arc::clone(given), spooled: None, size: 0, is_still: false }
    }

    /// The recorder's file that is open as `file`. If its process has ended, it is read through
    /// that, since `run` then removes it from `path`.
    pub(crate) fn already_open(path: &Path, file: &File, is_live: bool) -> io::Result<Self> {
        let trace = Self::new(path.to_owned(), &Arc::from(path));
        if is_live {
            return Ok(trace);
        }
        let (size, file) = (file.metadata()?.len(), file.try_clone()?);
        Ok(Self { spooled: Some(Spooled::whole(file, size)), size, ..trace })
    }

    /// Makes the file readable at any offset, and finds its size.
    pub(super) fn prepare(&mut self, spools: &Spools) -> Result<()> {
        if self.spooled.is_some() {
            return Ok(());
        }
        let name = &self.name;
        let spooled = if self.path.as_os_str() == "-" {
            ensure!(!io::stdin().is_terminal(), "standard input is a terminal, and not a trace");
            spools.copy(name, io::stdin().lock())?
        } else {
            let cannot_open = || format!("cannot open {name}");
            let metadata = fs::metadata(&self.path).with_context(cannot_open)?;
            // Opening a pipe that nobody writes to would wait for ever.
            let is_stray = self.is_from_directory() && !metadata.is_file();
            ensure!(!is_stray, Foreign(format!("{name} is not a regular file")));
            let mut file = File::open(&self.path).with_context(cannot_open)?;
            let mut magic = Vec::new();
            let read = file.by_ref().take(START as u64).read_to_end(&mut magic);
            read.with_context(|| format!("cannot read {name}"))?;
            if metadata.is_file() && is_ours(&magic) {
                self.size = metadata.len();
                return Ok(());
            }
            spools.copy(name, magic.as_slice().chain(file))?
        };
        self.size = spooled.span.end - spooled.span.start;
        self.spooled = Some(spooled);
        Ok(())
    }
}
