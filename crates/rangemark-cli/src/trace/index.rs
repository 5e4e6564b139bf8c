//! Finds trace files, and the headers and chunks in them.

use std::collections::hash_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::proto::{self, FORMAT, Header, OPENING, VERSION, field};
use super::{Chunk, Input, Process, Records, Source, Trace};
use crate::output::warn;
use crate::text::counted;

/// Small, since the index skips from the start of one chunk to the next.
const READ_SIZE: usize = 1024;

impl Trace {
    /// Indexes `paths`, each a trace or a directory of traces.
    pub(crate) fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut trace = Self::default();
        let mut places = FxHashMap::default();
        let (mut cut_off, mut repeated) = (Vec::new(), Vec::new());
        for path in files(paths)? {
            let path = Rc::new(path);
            let (sources, whole) = scan(&path)?;
            if !whole {
                cut_off.push(Rc::clone(&path));
            }
            for source in sources {
                match places.entry(source.header.process) {
                    Entry::Vacant(place) => {
                        place.insert(trace.processes.len());
                        trace.processes.push(Process { sources: vec![source] });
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
        ensure!(!trace.processes.is_empty(), "nothing was recorded in the given traces");
        trace.cut_off = !cut_off.is_empty();
        Ok(trace)
    }
}

impl Process {
    /// Adds a source. Of two takes of one recording the later stays, and the other's path returns.
    fn add(&mut self, mut source: Source) -> Option<Rc<PathBuf>> {
        let twin = self.sources.iter_mut().find(|known| known.header.copy == source.header.copy);
        let Some(twin) = twin else {
            self.sources.push(source);
            self.sources.sort_by_key(|source| source.header.copy);
            return None;
        };
        if source.chunks.len() > twin.chunks.len() {
            std::mem::swap(twin, &mut source);
        }
        Some(source.path)
    }
}

/// One warning for all `paths`, of which there may be one a rank.
fn warn_of(paths: &[Rc<PathBuf>], problem: &str) {
    match paths {
        [] => {}
        [only] => warn(format_args!("{}: {problem}", only.display())),
        [first, rest @ ..] => {
            let others = counted(rest.len() as u64, "other file");
            warn(format_args!("{} and {others}: {problem}", first.display()));
        }
    }
}

fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let mut found = traces_in(path)?;
        ensure!(!found.is_empty(), "{} holds no *.pftrace file", path.display());
        found.sort();
        files.append(&mut found);
    }
    Ok(files)
}

fn traces_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.with_context(|| format!("cannot list {}", directory.display()))?;
    let paths = entries.iter().map(fs::DirEntry::path);
    Ok(paths.filter(|path| path.extension().is_some_and(|end| end == "pftrace")).collect())
}

/// The sources in a file, and whether the file is whole.
fn scan(path: &Rc<PathBuf>) -> Result<(Vec<Source>, bool)> {
    let metadata = fs::metadata(&**path);
    let metadata = metadata.with_context(|| format!("cannot open {}", path.display()))?;
    ensure!(metadata.is_file(), "{} is not a regular file", path.display());
    let input = Input::open(path, metadata.len())?;
    let mut records = Records::new(&input, 0..u64::MAX, READ_SIZE);
    check_start(&mut records)?;

    let mut sources = Vec::<Source>::new();
    while let Some(record) = records.next()? {
        let (offset, size) = (record.body.start, record.body.end - record.body.start);
        match (record.field, sources.last_mut()) {
            (field::FILLER, _) => {}
            (field::PACKET, _) if records.bytes(offset, size as usize)? == &OPENING[2..] => {}
            (field::HEADER, _) => {
                let header: Header = records.decode(&record)?;
                check_version(&header, path)?;
                let (path, file_size) = (Rc::clone(path), input.size);
                sources.push(Source { header, chunks: Vec::new(), path, file_size });
            }
            (field::CHUNK, Some(source)) => {
                let proto::Chunk { sequence, length } = records.decode(&record)?;
                let span = record.body.end..record.body.end + u64::from(length);
                records.span.start = span.end;
                source.chunks.push(Chunk { sequence, span });
            }
            _ => return Err(input.damaged(offset, "a packet lies outside any chunk")),
        }
    }
    let whole = records.span.start == input.size && !sources.is_empty();
    Ok((sources, whole))
}

fn check_start(records: &mut Records) -> Result<()> {
    let path = records.input.path.display();
    let start = records.bytes(0, OPENING.len() + 1)?;
    let expected = [&OPENING[..], &[(field::HEADER << 3 | 2) as u8]].concat();
    if expected.starts_with(start) {
        Ok(())
    } else if start[0] == OPENING[0] {
        bail!("{path} is not a rangemark trace; if another tool wrote it, try the Perfetto UI")
    } else {
        bail!("{path} is not a rangemark trace")
    }
}

fn check_version(header: &Header, path: &Path) -> Result<()> {
    let (path, version) = (path.display(), header.version);
    ensure!(header.format == FORMAT && version > 0, "{path} is not a rangemark trace");
    ensure!(
        version <= VERSION,
        "{path} has format version {version}, and this release reads up to {VERSION}: \
         update the rangemark command"
    );
    Ok(())
}
