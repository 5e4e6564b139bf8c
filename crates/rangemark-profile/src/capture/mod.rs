//! Records a window of the processes that are on standby, and picks its events from their traces.

mod wake;
mod window;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rangemark_format::MISSING_START;
use rustc_hash::FxHashMap;

use self::wake::{Found, wake};
use self::window::Window;
use crate::model::{Profile, Query};
use crate::observer::{Observer, Task, Warning};
use crate::trace::proto::{Excerpt, Keep, Packet};
use crate::trace::{Chunk, Source, Trace, TraceFile};

/// A window in the life of some processes that are on standby, or what running flight recorders hold.
#[derive(Debug)]
pub struct Capture {
    trace: Trace,
    /// By the `process` of a header. Flight recorders are saved whole.
    windows: Option<FxHashMap<u64, Window>>,
}

impl Capture {
    /// Has the processes that record into `directory` do so for `length`, and waits for that.
    ///
    /// If none is on standby, this takes what the running flight recorders there hold by then. Only
    /// those need no `length`.
    pub fn record(
        directory: &Path,
        length: Option<Duration>,
        observer: Arc<dyn Observer>,
    ) -> Result<Self> {
        let files = crate::trace::traces_in(directory).unwrap_or_default().into_iter();
        let live = files.filter_map(|path| {
            let header = crate::trace::peek(&path)?.header().clone();
            crate::os::is_held(&header.boot_id, &path).then_some((path, header))
        });
        let (on_standby, mut running): (Vec<_>, Vec<_>) =
            live.partition(|(_, header)| header.is_on_standby);
        running.retain(|(_, header)| header.keep() == Keep::Last);
        if running.is_empty() || !on_standby.is_empty() {
            let needed = || {
                format!(
                    "{} has no running flight recorder, so say how long to record with --for",
                    directory.display()
                )
            };
            return excerpt(&wake(directory, length.with_context(needed)?)?, observer);
        }
        std::thread::sleep(length.unwrap_or_default());
        let paths = Vec::from_iter(running.into_iter().map(|(path, _)| path));
        let mut trace = Trace::open_observed(&paths, observer)?;
        Profile::read(&mut trace, &Query::brief())?;
        Ok(Self { trace, windows: None })
    }

    /// How many processes annotated in the window.
    pub fn process_count(&self) -> usize {
        self.trace.process_count()
    }

    /// Writes the window as a trace.
    pub fn write(mut self, out: &mut dyn Write) -> Result<()> {
        let Some(windows) = &mut self.windows else { return self.trace.write(out) };
        self.trace.write_only(
            out,
            Some(&mut |header, packet, time| {
                let window = windows.get_mut(&header.process);
                let is_wanted = window.is_some_and(|window| window.has(packet, time));
                header.excerpt.inspect(|excerpt| give_own_tracks(packet, excerpt));
                is_wanted
            }),
            |_, _| Ok(()),
        )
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
            header.missing &= !u32::from(MISSING_START);
            header.is_cut_off |= found.has_lapsed;
        }
        windows.insert(
            process.header().process,
            Window::find(process, found.times.clone(), &progress)?,
        );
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

    Ok(Capture { trace, windows: Some(windows) })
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
