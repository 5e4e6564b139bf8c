//! Finds the files behind the paths that a user gives, and decides what to do about bad ones.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::index::{self, Foreign};
use super::proto::Excerpt;
use super::records::Unreadable;
use super::spool::{GZIP, Spooled, Spools};
use super::{Process, Source, Trace};
use crate::output::warn;
use crate::text::counted;

/// Of more skipped files than this, the rest are only counted.
const MOST_NAMED: usize = 20;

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
}

impl TraceFile {
    /// A file that the user named must be good. One bad file in a directory is no reason to
    /// give up on the other ranks.
    fn is_from_directory(&self) -> bool {
        *self.given != self.path
    }

    pub(super) fn new(path: PathBuf, given: &Arc<Path>) -> Self {
        let is_stdin = path.as_os_str() == "-";
        let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
        Self { path, name, given: Arc::clone(given), spooled: None, size: 0 }
    }

    /// The recorder's file that is open as `file`. If its process has ended, it is read through
    /// that, since `run` then removes it from `path`.
    pub(crate) fn already_open(path: &Path, file: &File, is_live: bool) -> io::Result<Self> {
        let trace = Self::new(path.to_owned(), &Arc::from(path));
        if is_live {
            return Ok(trace);
        }
        let (size, file) = (file.metadata()?.len(), file.try_clone()?.into());
        Ok(Self {
            spooled: Some(Spooled { file, span: 0..size, is_cut_off: false }),
            size,
            ..trace
        })
    }

    /// Makes the file readable at any offset, and finds its size.
    fn prepare(&mut self, spools: &Spools) -> Result<()> {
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
            let read = file.by_ref().take(GZIP.len() as u64).read_to_end(&mut magic);
            read.with_context(|| format!("cannot read {name}"))?;
            if metadata.is_file() && magic != GZIP {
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

/// The files that were left out, each with the reason.
#[derive(Debug, Default)]
pub(crate) struct Skipped(Vec<Error>);

impl Trace {
    /// Indexes `paths`, each a trace, a directory of traces, or `-` for standard input.
    pub(crate) fn open(paths: &[PathBuf]) -> Result<Self> {
        Self::open_with(files(paths)?, |_| {})
    }

    /// Like `open`, but `trim` may leave out chunks of a source before a running one is copied.
    pub(crate) fn open_with(
        files: Vec<TraceFile>,
        trim: impl Fn(&mut Source) + Sync,
    ) -> Result<Self> {
        let spools = Spools::default();
        let scan = |mut file: TraceFile| {
            let (name, may_skip) = (file.name.clone(), file.is_from_directory());
            let sources = file.prepare(&spools).and_then(|()| index::scan(file));
            let settle = |mut source| {
                trim(&mut source);
                Source::hold_still(source)
            };
            (
                name,
                may_skip,
                sources.and_then(|all| all.into_iter().map(settle).collect::<Result<Vec<_>>>()),
            )
        };
        let scans: Vec<_> = files.into_par_iter().map(scan).collect();
        let wanted = without_overlaps(scans.iter().flat_map(|(.., scan)| scan).flatten());

        let (mut trace, mut places) = (Self::default(), FxHashMap::default());
        let (mut cut_off, mut repeated, mut skipped) = (Vec::new(), Vec::new(), Skipped::default());
        for (name, may_skip, scan) in scans {
            let sources = match scan {
                Ok(sources) => sources,
                Err(error) if may_skip => {
                    skipped.0.push(error);
                    continue;
                }
                Err(error) => return Err(error),
            };
            trace.lacks_traces |= sources.is_empty();
            if sources.is_empty() || sources.iter().any(|source| source.header.is_cut_off) {
                cut_off.push(name);
            }
            for source in sources {
                trace.lacks_traces |= source.header.lacks_traces;
                let key @ (process, excerpt) = source.header.key();
                match places.entry(key) {
                    _ if !wanted[&process].contains(&excerpt) => {
                        repeated.push(source.file.name.clone());
                    }
                    Entry::Vacant(place) => {
                        place.insert(trace.processes.len());
                        trace.processes.push(Process { sources: vec![source], is_helper: false });
                    }
                    Entry::Occupied(place) => {
                        repeated.extend(trace.processes[*place.get()].add(source));
                    }
                }
            }
        }
        repeated.sort();
        repeated.dedup();
        warn_of(&cut_off, "cut off; using the events that are whole");
        warn_of(&repeated, "repeats what another file holds; counting it once");
        trace.cut_off = !cut_off.is_empty();
        trace.go_on_without(skipped)?;
        Ok(trace)
    }

    /// Names the files that were skipped, and forgets the processes of which nothing is left.
    pub(crate) fn go_on_without(&mut self, Skipped(errors): Skipped) -> Result<()> {
        self.lacks_traces |= errors.iter().any(|error| !error.is::<Foreign>());
        for error in errors.iter().take(MOST_NAMED) {
            warn(format_args!("{error:#}; skipping it"));
        }
        if let rest @ 1.. = errors.len().saturating_sub(MOST_NAMED) {
            warn(format_args!("skipping {} too", counted(rest as u64, "other file")));
        }
        self.processes.retain(|process| !process.sources.is_empty());
        ensure!(!self.processes.is_empty() || errors.is_empty(), "no trace can be read");
        ensure!(!self.processes.is_empty(), "nothing was recorded in the given traces");
        Ok(())
    }
}

/// The parts of each process's recording to count. Of two that share events, the longer stays.
fn without_overlaps<'a>(sources: impl Iterator<Item = &'a Source>) -> FxHashMap<u64, Vec<Excerpt>> {
    let mut keys: Vec<_> = sources.map(|source| source.header.key()).collect();
    keys.sort_by_key(|(_, excerpt)| Reverse(excerpt.last.saturating_sub(excerpt.first)));
    let mut wanted = FxHashMap::<_, Vec<Excerpt>>::default();
    for (process, excerpt) in keys {
        let others = wanted.entry(process).or_default();
        if others.iter().all(|other| other.last < excerpt.first || excerpt.last < other.first) {
            others.push(excerpt);
        }
    }
    wanted
}

impl Process {
    /// Adds a source. Of two takes of one recording the later stays, and the other's name returns.
    fn add(&mut self, mut source: Source) -> Option<String> {
        let twin = self.sources.iter_mut().find(|known| known.header.copy == source.header.copy);
        let Some(twin) = twin else {
            self.sources.push(source);
            self.sources.sort_by_key(|source| source.header.copy);
            return None;
        };
        let standing = |source: &Source| {
            let header = &source.header;
            (source.chunks.len(), !header.is_cut_off, !header.was_running)
        };
        if standing(&source) > standing(twin) {
            std::mem::swap(twin, &mut source);
        }
        Some(source.file.name.clone())
    }

    /// Calls `read`, and again without each file of a directory that turns out to be damaged.
    /// Gives nothing if no file is left. [`Trace::go_on_without`] must then follow.
    pub(crate) fn read_what_is_good<T>(
        &mut self,
        read: impl Fn(&Self) -> Result<T>,
    ) -> Result<(Option<T>, Skipped)> {
        let mut skipped = Skipped::default();
        while !self.sources.is_empty() {
            let error = match read(self) {
                Ok(outcome) => return Ok((Some(outcome), skipped)),
                Err(error) => error,
            };
            let before = self.sources.len();
            if let Some(Unreadable { path, .. }) = error.downcast_ref() {
                self.sources
                    .retain(|source| source.file.path != *path || !source.file.is_from_directory());
            }
            if self.sources.len() == before {
                return Err(error);
            }
            skipped.0.push(error);
        }
        Ok((None, skipped))
    }
}

impl Skipped {
    pub(crate) fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }
}

/// One warning for all `names`, of which there may be one a rank.
fn warn_of(names: &[String], problem: &str) {
    match names {
        [] => {}
        [only] => warn(format_args!("{only}: {problem}")),
        [first, rest @ ..] => {
            let others = counted(rest.len() as u64, "other file");
            warn(format_args!("{first} and {others}: {problem}"));
        }
    }
}

fn files(paths: &[PathBuf]) -> Result<Vec<TraceFile>> {
    let is_stdin = |path: &PathBuf| path.as_os_str() == "-";
    let once = paths.iter().filter(|path| is_stdin(path)).count() <= 1;
    ensure!(once, "standard input can be read only once");
    let mut files = Vec::new();
    for path in paths {
        let given = Arc::from(path.as_path());
        let is_directory = path.is_dir() && !is_stdin(path);
        let found = if is_directory { traces_in(path)? } else { vec![path.clone()] };
        ensure!(!found.is_empty(), "{} holds no *.pftrace file", path.display());
        files.extend(found.into_iter().map(|path| TraceFile::new(path, &given)));
    }
    Ok(files)
}

/// The index of one file from the recorder, if it can be read. It prints nothing.
pub(crate) fn peek(path: &Path) -> Option<Process> {
    let mut file = TraceFile::new(path.to_owned(), &Arc::from(path));
    file.size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let sources = index::scan(file).ok().filter(|sources| !sources.is_empty())?;
    Some(Process { sources, is_helper: false })
}

pub(crate) fn traces_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.with_context(|| format!("cannot list {}", directory.display()))?;
    let mut paths: Vec<_> = entries.iter().map(fs::DirEntry::path).collect();
    paths.retain(|path| is_name_of_trace(path));
    paths.sort();
    Ok(paths)
}

pub(crate) fn is_name_of_trace(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.strip_suffix(b".gz").unwrap_or(name).ends_with(b".pftrace")
}
