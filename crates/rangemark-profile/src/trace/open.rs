//! Finds the files behind the paths that a user gives, and decides what to do about bad ones.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, fs};

use anyhow::{Context, Error, Result, ensure};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::proto::Excerpt;
use super::records::{Unreadable, damage_in};
use super::signature::Foreign;
use super::spool::Spools;
use super::{Process, Source, TraceFile, index};
use crate::observer::{Meter, Observer, Task, Warning};

/// Some trace files, opened and indexed. [`Profile::read`](crate::Profile::read) adds them up.
pub struct Trace {
    pub(crate) processes: Vec<Process>,
    /// Whether a file ends before it should.
    pub(crate) cut_off: bool,
    /// Whether a trace was skipped, now or by the `merge` that made one of the files.
    pub(crate) lacks_traces: bool,
    pub(crate) run_end: Option<RunEnd>,
    pub(crate) observer: Arc<dyn Observer>,
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").field("processes", &self.processes).finish_non_exhaustive()
    }
}

/// How and when a recorded command ended, as seen by the process that started it.
#[derive(Clone, Copy, Debug)]
pub struct RunEnd {
    /// The command's process.
    pub pid: u32,
    /// When it ended.
    pub time: SystemTime,
    /// Whether its exit status was a failure.
    pub has_failed: bool,
    /// Whether a signal or a time limit ended it.
    pub was_killed: bool,
    /// False if it is known that no process which it started is still running.
    pub may_have_survivors: bool,
}

/// The files that were left out, each with the reason.
#[derive(Debug, Default)]
pub(crate) struct Skipped(Vec<Error>);

impl Trace {
    /// Indexes `paths`, each a trace, a gzipped trace, a directory of those, or `-` for standard
    /// input. A trace may still be being written. It may also be another tool's, as Chrome's JSON or
    /// as Perfetto's track events.
    ///
    /// A file that is named here must be readable. One that is found in a directory is skipped if
    /// it is not, and of a damaged one only the good parts count. The profile then has a [`Gap`](crate::Gap).
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self> {
        Self::open_observed(paths, Arc::new(()))
    }

    /// Like [`open`](Self::open). From now on, `observer` hears of progress and of bad files.
    pub fn open_observed(paths: &[impl AsRef<Path>], observer: Arc<dyn Observer>) -> Result<Self> {
        let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
        Self::open_with(files(&paths)?, observer, |_| {})
    }

    /// How many processes it holds.
    pub fn process_count(&self) -> usize {
        self.processes.len()
    }

    /// Adds the processes of `other`.
    pub fn append(&mut self, mut other: Self) {
        self.processes.append(&mut other.processes);
    }

    /// Starts to count the bytes of a `task` that goes through all events.
    pub(crate) fn meter(&self, task: Task) -> Meter {
        let total = self.processes.iter().map(Process::size).sum();
        Meter::new(Arc::clone(&self.observer), task, total)
    }

    /// The system time at which the first process began to record.
    pub(crate) fn start(&self) -> i128 {
        self.processes.iter().map(Process::start).min().unwrap_or(0)
    }

    /// Like `open`, but `trim` may leave out chunks of a source before a running one is copied.
    pub(crate) fn open_with(
        files: Vec<TraceFile>,
        observer: Arc<dyn Observer>,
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

        let mut trace = Self {
            processes: Vec::new(),
            cut_off: false,
            lacks_traces: false,
            run_end: None,
            observer,
        };
        let mut places = FxHashMap::default();
        let (mut cut_off, mut repeated, mut skipped) = (Vec::new(), Vec::new(), Skipped::default());
        let firsts = scans.iter().filter_map(|(.., scan)| scan.as_ref().ok()?.first());
        let messages =
            Vec::from_iter(firsts.filter_map(|it| it.file.spooled.as_ref()?.skipped.clone()));
        if !messages.is_empty() {
            trace.observer.warn(Warning::PartlyRead(messages));
        }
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
            cut_off.extend(sources.is_empty().then_some(name));
            for source in sources {
                trace.lacks_traces |= source.header.lacks_traces;
                let key @ (process, excerpt) = source.header.key();
                match places.entry(key) {
                    _ if !wanted[&process].contains(&excerpt) => {
                        repeated.push(source.file.name.clone());
                    }
                    Entry::Vacant(place) => {
                        place.insert(trace.processes.len());
                        trace.processes.push(Process::new(vec![source]));
                    }
                    Entry::Occupied(place) => {
                        repeated.extend(trace.processes[*place.get()].add(source));
                    }
                }
            }
        }
        // A source that was cut off does no harm if another file has all of it.
        let kept = trace.processes.iter().flat_map(|process| &process.sources);
        cut_off.extend(kept.filter(|it| it.header.is_cut_off).map(|it| it.file.name.clone()));
        for names in [&mut cut_off, &mut repeated] {
            names.sort();
            names.dedup();
        }
        trace.cut_off = !cut_off.is_empty();
        if trace.cut_off {
            trace.observer.warn(Warning::CutOff(cut_off));
        }
        if !repeated.is_empty() {
            trace.observer.warn(Warning::Repeated(repeated));
        }
        trace.go_on_without(skipped)?;
        Ok(trace)
    }

    /// Names the files that were skipped, and forgets the processes of which nothing is left.
    pub(crate) fn go_on_without(&mut self, Skipped(errors): Skipped) -> Result<()> {
        self.lacks_traces |= errors.iter().any(|error| !error.is::<Foreign>());
        let has_skipped = !errors.is_empty();
        if has_skipped {
            self.observer.warn(Warning::Skipped(errors));
        }
        self.processes.retain(|process| !process.sources.is_empty());
        let sources = self.processes.iter_mut().flat_map(|process| &mut process.sources);
        let damage: Vec<_> = sources.filter_map(|source| source.damage.take()).collect();
        if !damage.is_empty() {
            self.observer.warn(Warning::Damaged(damage));
        }
        ensure!(!self.processes.is_empty() || !has_skipped, "no trace can be read");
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
            (source.chunks.len(), !header.is_cut_off, !header.is_damaged, !header.was_running)
        };
        if standing(&source) > standing(twin) {
            std::mem::swap(twin, &mut source);
        }
        Some(source.file.name.clone())
    }

    /// Calls `read`, and again without what turns out to be damaged, or without each file of a
    /// directory that cannot be read at all.
    /// Gives nothing if no file is left. [`Trace::go_on_without`] must then follow.
    pub(crate) fn read_what_is_good<T>(
        &mut self,
        read: impl Fn(&Self) -> Result<T>,
    ) -> Result<(Option<T>, Skipped)> {
        let (mut skipped, mut is_salvaged) = (Skipped::default(), false);
        while !self.sources.is_empty() {
            let error = match read(self) {
                Ok(outcome) => return Ok((Some(outcome), skipped)),
                Err(error) => error,
            };
            if damage_in(&error).is_some() && !std::mem::replace(&mut is_salvaged, true) {
                // If that fails, so does the next reading.
                let _ = self.sources.iter_mut().try_for_each(Source::salvage);
                continue;
            }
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

fn files(paths: &[&Path]) -> Result<Vec<TraceFile>> {
    let is_stdin = |path: &Path| path.as_os_str() == "-";
    let once = paths.iter().filter(|path| is_stdin(path)).count() <= 1;
    ensure!(once, "standard input can be read only once");
    let mut files = Vec::new();
    for path in paths {
        let given = Arc::from(*path);
        let is_directory = path.is_dir() && !is_stdin(path);
        let mut found = if is_directory { traces_in(path)? } else { vec![path.to_path_buf()] };
        if found.is_empty() {
            found = files_in(path, |file| {
                ends_with(file, ".json") || ends_with(file, ".perfetto-trace")
            })?;
        }
        ensure!(!found.is_empty(), "{} holds no *.pftrace or *.json file", path.display());
        files.extend(found.into_iter().map(|path| TraceFile::new(path, &given)));
    }
    Ok(files)
}

/// The index of one file from the recorder, if it can be read.
pub(crate) fn peek(path: &Path) -> Option<Process> {
    let mut file = TraceFile::new(path.to_owned(), &Arc::from(path));
    file.size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let sources = index::scan(file).ok().filter(|sources| !sources.is_empty())?;
    Some(Process::new(sources))
}

pub(crate) fn traces_in(directory: &Path) -> Result<Vec<PathBuf>> {
    files_in(directory, is_name_of_trace)
}

fn files_in(directory: &Path, is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.with_context(|| format!("cannot list {}", directory.display()))?;
    let mut paths: Vec<_> = entries.iter().map(fs::DirEntry::path).collect();
    paths.retain(|path| is_wanted(path));
    paths.sort();
    Ok(paths)
}

/// Whether `path` ends as a trace does, so that it would be read as one in a directory.
pub fn is_name_of_trace(path: &Path) -> bool {
    ends_with(path, ".pftrace")
}

fn ends_with(path: &Path, end: &str) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.strip_suffix(b".gz").unwrap_or(name).ends_with(end.as_bytes())
}
