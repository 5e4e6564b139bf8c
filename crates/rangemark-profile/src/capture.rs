//! Opens a window in the processes that are on standby, and picks its events from their traces.
//!
//! The window is a lease in each trace's header: the system time at which it closes. This renews
//! the lease all the while, so the window closes by itself if this process is killed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use rangemark_format::LEASE_AT;
use rangemark_format::totals::Kind as NodeKind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::observer::{Meter, Observer, Task, Warning};
use crate::trace::proto::{Excerpt, Keep, Packet, kind};
use crate::trace::{
    self, Chunk, Kind, Place, Process, Source, Step, Trace, TraceFile, system_time,
};

const LEASE: Duration = Duration::from_secs(1);
const RENEWAL: Duration = Duration::from_millis(100);
/// The time that ranges get to end after the window, and a GPU to report its work.
const GRACE: Duration = Duration::from_millis(300);

const NOT_ON_STANDBY: &str = "Start the program with RANGEMARK_STANDBY=1.";

/// A window in the life of some processes that are on standby.
#[derive(Debug)]
pub struct Capture {
    trace: Trace,
    /// By the `process` of a header.
    windows: FxHashMap<u64, Window>,
}

impl Capture {
    /// Has the processes that record into `directory` do so for `length`, and waits for that.
    pub fn record(directory: &Path, length: Duration, observer: Arc<dyn Observer>) -> Result<Self> {
        excerpt(&wake(directory, length)?, observer)
    }

    /// How many processes annotated in the window.
    pub fn process_count(&self) -> usize {
        self.trace.process_count()
    }

    /// Writes the window as a trace.
    pub fn write(mut self, out: &mut dyn Write) -> Result<()> {
        self.trace.write_only(out, &mut |header, packet, time| {
            let window = self.windows.get_mut(&header.process);
            let is_wanted = window.is_some_and(|window| window.has(packet, time));
            header.excerpt.inspect(|excerpt| give_own_tracks(packet, excerpt));
            is_wanted
        })
    }
}

/// A trace whose window we have opened, and what it held until then.
struct Woken {
    file: File,
    boot_id: String,
    /// The time of its latest event.
    since: u64,
    dropped_events: u64,
    /// The number of each sequence's latest chunk.
    chunks: FxHashMap<u32, u32>,
}

impl Woken {
    fn latest_chunk(&self, sequence: u32) -> u32 {
        self.chunks.get(&sequence).copied().unwrap_or(0)
    }
}

/// What was found in the directory, by path. `None` is a file that is not to be woken.
#[derive(Default)]
struct Found {
    traces: BTreeMap<PathBuf, Option<Woken>>,
    /// Why a file was not woken, for the error if none is.
    obstacle: Option<String>,
}

/// Keeps a window open for `length`.
fn wake(directory: &Path, length: Duration) -> Result<Found> {
    let mut found = Found::default();
    found.look_in(directory)?;
    if found.woken().next().is_none() {
        let why = found.obstacle.as_deref().unwrap_or(NOT_ON_STANDBY);
        bail!("{} has no live process to capture on this host. {why}", directory.display());
    }

    let (start, mut lease) = (Instant::now(), 0);
    while let Some(left) = length.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
        lease = lease.max(system_time(SystemTime::now() + left.min(LEASE)) as u64);
        found.set_leases(|other| other.max(lease))?;
        sleep(left.min(RENEWAL));
        // A process may start in the window, and a forked child makes its file only then.
        match found.look_in(directory) {
            // `run` removes its directory once the job has ended.
            Err(_) if !directory.exists() => break,
            looked => looked?,
        }
    }
    // Close the window. A lease that ends later than ours is another capture's, and stays.
    found.set_leases(|other| if other > lease { other } else { 0 })?;
    sleep(GRACE);
    Ok(found)
}

impl Found {
    fn woken(&self) -> impl Iterator<Item = (&PathBuf, &Woken)> {
        self.traces.iter().filter_map(|(path, woken)| Some((path, woken.as_ref()?)))
    }

    fn look_in(&mut self, directory: &Path) -> Result<()> {
        let is_first = self.traces.is_empty();
        for path in trace::traces_in(directory)? {
            if self.traces.contains_key(&path) {
                continue;
            }
            // A file that cannot be read may be one that is just being made.
            let Some(process) = trace::peek(&path) else { continue };
            let woken = self.prepare(&path, &process)?;
            // All that a new file has is in the window.
            let renew =
                |old| Woken { since: 0, dropped_events: 0, chunks: FxHashMap::default(), ..old };
            self.traces.insert(path, if is_first { woken } else { woken.map(renew) });
        }
        Ok(())
    }

    fn prepare(&mut self, path: &Path, process: &Process) -> Result<Option<Woken>> {
        let header = process.header();
        let is_live = crate::os::is_held(&header.boot_id, path);
        let obstacle = if !header.is_on_standby {
            NOT_ON_STANDBY
        } else if !is_live {
            "Those that were on standby there have ended."
        } else if header.keep() == Keep::Totals {
            "With RANGEMARK_TRACE_KEEP=totals there is no timeline."
        } else {
            let file = File::options().read(true).write(true).open(path);
            let file = file.with_context(|| format!("cannot write to {}", path.display()))?;
            let totals = process.totals()?;
            let events = totals.iter().filter(|node| node.kind != NodeKind::Thread);
            let chunks = process.sources[0].chunks.iter().map(|chunk| chunk.order()).collect();
            let since = events.map(|node| node.time).max().unwrap_or(0);
            let (boot_id, dropped_events) = (header.boot_id.clone(), header.dropped_events);
            return Ok(Some(Woken { file, boot_id, since, dropped_events, chunks }));
        };
        if is_live || self.obstacle.is_none() {
            self.obstacle = Some(obstacle.to_owned());
        }
        Ok(None)
    }

    fn set_leases(&self, change: impl Fn(u64) -> u64) -> Result<()> {
        self.woken().try_for_each(|(path, woken)| {
            let (mut file, mut lease) = (&woken.file, [0; 8]);
            let mut set = || {
                file.seek(SeekFrom::Start(LEASE_AT as u64))?;
                file.read_exact(&mut lease)?;
                file.seek(SeekFrom::Start(LEASE_AT as u64))?;
                file.write_all(&change(u64::from_le_bytes(lease)).to_le_bytes())
            };
            set().with_context(|| format!("cannot write to {}", path.display()))
        })
    }
}

/// Finds the window in each trace that was woken.
fn excerpt(found: &Found, observer: Arc<dyn Observer>) -> Result<Capture> {
    let files = found.woken().map(|(path, woken)| {
        TraceFile::already_open(path, &woken.file, crate::os::is_held(&woken.boot_id, path))
            .with_context(|| format!("cannot read {}", path.display()))
    });
    let woken = |source: &Source| found.traces.get(&source.file.path)?.as_ref();
    let mut trace = Trace::open_with(files.collect::<Result<_>>()?, observer, |source| {
        if let Some(woken) = woken(source) {
            source.chunks.retain(|chunk| chunk.number >= woken.latest_chunk(chunk.sequence));
        }
    })?;
    let (mut windows, progress) = (FxHashMap::default(), trace.meter(Task::Reading));
    for process in &mut trace.processes {
        let mut since = 0;
        for source in &mut process.sources {
            let Some(woken) = woken(source) else { continue };
            let is_late = |first: &Chunk| first.number > woken.latest_chunk(first.sequence).max(1);
            let has_lost = source.sequences().any(|chunks| is_late(&chunks[0]));
            let header = &mut source.header;
            header.dropped_events =
                header.dropped_events.saturating_sub(woken.dropped_events) + u64::from(has_lost);
            if header.dropped_events > 0 {
                trace.observer.warn(Warning::WindowTooLong(source.file.path.clone()));
            }
            // The totals are those of all windows, and this one has ended.
            (header.keep, header.was_running, source.totals) = (0, false, Vec::new());
            (header.is_on_standby, header.end_ns) = (false, None);
            since = since.max(woken.since);
        }
        windows.insert(process.header().process, Window::find(process, since, &progress)?);
    }
    trace.processes.retain(|process| windows[&process.header().process].excerpt.is_some());
    ensure!(
        !trace.processes.is_empty(),
        "nothing was recorded: no process annotated in the window"
    );
    for process in &mut trace.processes {
        let excerpt = windows[&process.header().process].excerpt;
        for header in process.sources.iter_mut().map(|source| &mut source.header) {
            header.excerpt = excerpt;
            let later = excerpt.map_or(0, |it| it.first).saturating_sub(header.start_ns);
            (header.start_ns, header.system_ns) =
                (header.start_ns + later, header.system_ns + later);
        }
    }

    Ok(Capture { trace, windows })
}

/// Keeps the windows of one process apart in Perfetto, should they be merged.
fn give_own_tracks(packet: &mut Packet, excerpt: &Excerpt) {
    // The low two bits say what a track holds.
    let change = |uuid: &mut u64| *uuid ^= excerpt.first << 2;
    packet.event.iter_mut().flat_map(|event| &mut event.track).for_each(change);
    let defaults = packet.defaults.iter_mut().flat_map(|defaults| &mut defaults.event);
    defaults.for_each(|defaults| change(&mut defaults.track));
    if let Some(track) = &mut packet.track {
        change(&mut track.uuid);
        track.parent.iter_mut().for_each(change);
    }
}

/// Which of a process's events belong to the window.
#[derive(Debug, Default)]
struct Window {
    /// The time of the last event before the window.
    since: u64,
    /// `None` if the window has no event.
    excerpt: Option<Excerpt>,
    /// The times and tracks of the ends whose ranges began in an earlier window.
    strays: FxHashSet<(u64, Option<u64>)>,
    /// Whether the begin of the latest work on a GPU was kept. Its end comes right after it.
    has_work: bool,
}

impl Window {
    fn find(process: &Process, since: u64, progress: &Meter) -> Result<Self> {
        let mut window = Self { since, ..Self::default() };
        let mut depths = FxHashMap::<_, usize>::default();
        process.read(progress, |step| {
            let event = match step {
                Step::Event(event) => event,
                // A CUDA program that has no annotations has only these.
                Step::Launch(launch) if launch.time > since => return window.include(launch.time),
                _ => return,
            };
            let stack = |place| match place {
                Place::Thread => (None, event.thread),
                Place::Stack(track) | Place::Own(track) => (Some(track), 0),
            };
            match event.kind {
                _ if event.time <= since => return,
                Kind::Begin(place) => *depths.entry(stack(place)).or_default() += 1,
                Kind::End(place) => match depths.get_mut(&stack(place)) {
                    Some(depth @ 1..) => *depth -= 1,
                    _ => {
                        window.strays.insert((event.time, stack(place).0));
                        return;
                    }
                },
                _ => {}
            }
            window.include(event.time);
        })?;
        Ok(window)
    }

    fn include(&mut self, time: u64) {
        let first = self.excerpt.map_or(time, |excerpt| excerpt.first);
        self.excerpt = Some(Excerpt { first, last: time });
    }

    fn has(&mut self, packet: &Packet, time: u64) -> bool {
        // Of the packets that are no events, only the links of a thread have a time of their own.
        let Some(event) = &packet.event else {
            return packet.link == 0 || packet.timestamp.is_none() || time > self.since;
        };
        match (packet.own_clock, event.kind) {
            (Some(_), kind::END) => self.has_work,
            (Some(_), _) => {
                self.has_work = time > self.since;
                self.has_work
            }
            (None, kind::END) if self.strays.contains(&(time, event.track)) => false,
            (None, _) => time > self.since,
        }
    }
}
