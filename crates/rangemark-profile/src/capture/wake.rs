//! Opens a window in the processes that are on standby.
//!
//! The window is a lease in each trace's header: the system time at which it closes. This renews
//! the lease all the while, so the window closes by itself if this process is killed.

use std::collections::BTreeMap;
use std::fs::File;
use std::fs::TryLockError::WouldBlock;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};
use rangemark_format::LEASE_AT;
use rangemark_os::clock::boot_time;
use rustc_hash::FxHashMap;

use crate::trace::proto::Keep;
use crate::trace::{self, Process, system_time};

const LEASE: Duration = Duration::from_secs(1);
const RENEWAL: Duration = Duration::from_millis(100);
/// The time that ranges get to end after the window, and a GPU to report its work.
pub(super) const GRACE: Duration = Duration::from_millis(300);

const NOT_ON_STANDBY: &str = "Start the program with RANGEMARK_STANDBY=1.";

/// A trace whose window we have opened, and what it held until then.
pub(super) struct Woken {
    pub(super) file: File,
    pub(super) boot_id: String,
    pub(super) dropped_events: u64,
    /// The number of each sequence's latest chunk.
    chunks: FxHashMap<u32, u32>,
}

impl Woken {
    pub(super) fn latest_chunk(&self, sequence: u32) -> u32 {
        self.chunks.get(&sequence).copied().unwrap_or(0)
    }
}

/// What was found in the directory, by path. `None` is a file that is not to be woken.
#[derive(Default)]
pub(super) struct Found {
    /// When the window was open, on the clock of the events.
    pub(super) times: Range<u64>,
    /// Whether the lease ran out in between, since this process was held up.
    pub(super) has_lapsed: bool,
    /// The deleted traces of live processes. Once woken, each of those makes a new one.
    deleted: Vec<File>,
    pub(super) traces: BTreeMap<PathBuf, Option<Woken>>,
    /// Why a file was not woken, for the error if none is.
    obstacle: Option<String>,
}

/// Keeps a window open for `length`.
pub(super) fn wake(directory: &Path, length: Duration) -> Result<Found> {
    let mut found = Found { deleted: crate::os::deleted_traces(directory), ..Found::default() };
    if directory.exists() || found.deleted.is_empty() {
        found.look_in(directory)?;
    }
    if found.woken().next().is_none() && found.deleted.is_empty() {
        let why = found.obstacle.as_deref().unwrap_or(NOT_ON_STANDBY);
        bail!("{} has no live process to capture on this host. {why}", directory.display());
    }

    let (start, mut lease) = (Instant::now(), 0);
    found.times.start = boot_time();
    while let Some(left) = length.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
        found.has_lapsed |= (1..system_time(SystemTime::now()) as u64).contains(&lease);
        lease = lease.max(system_time(SystemTime::now() + left.min(LEASE)) as u64);
        found.set_leases(directory, |other| other.max(lease))?;
        sleep(left.min(RENEWAL));
        // A process may start in the window, and a forked child makes its file only then.
        match found.look_in(directory) {
            // `run` removes its directory once the job has ended.
            Err(_) if !directory.exists() && found.deleted.is_empty() => break,
            Err(_) if !directory.exists() => {}
            looked => looked?,
        }
    }
    found.times.end = boot_time().min(found.times.start.saturating_add(length.as_nanos() as u64));
    // Close the window. A lease that ends later than ours is another capture's, and stays.
    found.set_leases(directory, |other| if other > lease { other } else { 0 })?;
    sleep(GRACE);
    Ok(found)
}

impl Found {
    pub(super) fn woken(&self) -> impl Iterator<Item = (&PathBuf, &Woken)> {
        self.traces.iter().filter_map(|(path, woken)| Some((path, woken.as_ref()?)))
    }

    fn look_in(&mut self, directory: &Path) -> Result<()> {
        let is_first = self.times.start == 0;
        for path in trace::traces_in(directory)? {
            if self.traces.contains_key(&path) {
                continue;
            }
            // A file that cannot be read may be one that is just being made.
            let Some(process) = trace::peek(&path) else { continue };
            let woken = self.prepare(&path, &process)?;
            // All that a new file has is in the window.
            let renew = |old| Woken { dropped_events: 0, chunks: FxHashMap::default(), ..old };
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
            let chunks = process.sources[0].chunks.iter().map(|chunk| chunk.order()).collect();
            let (boot_id, dropped_events) = (header.boot_id.clone(), header.dropped_events);
            return Ok(Some(Woken { file, boot_id, dropped_events, chunks }));
        };
        if is_live || self.obstacle.is_none() {
            self.obstacle = Some(obstacle.to_owned());
        }
        Ok(None)
    }

    fn set_leases(&self, directory: &Path, change: impl Fn(u64) -> u64) -> Result<()> {
        // Captures take turns here, unless one of them is stopped.
        let turn = File::open(directory);
        let is_ours = || turn.as_ref().map_or(true, |it| !matches!(it.try_lock(), Err(WouldBlock)));
        rangemark_os::lock::wait_for(RENEWAL, is_ours);
        let set = |mut file: &File| -> io::Result<()> {
            let mut lease = [0; 8];
            file.seek(SeekFrom::Start(LEASE_AT as u64))?;
            // A file that was truncated has no lease, and its process makes another.
            if file.read(&mut lease)? == lease.len() {
                file.seek(SeekFrom::Start(LEASE_AT as u64))?;
                file.write_all(&change(u64::from_le_bytes(lease)).to_le_bytes())?;
            }
            Ok(())
        };
        self.deleted.iter().for_each(|file| _ = set(file));
        self.woken().try_for_each(|(path, woken)| {
            set(&woken.file).with_context(|| format!("cannot write to {}", path.display()))
        })
    }
}
