//! What a process's threads share: the file, the clock, and the news that the file is full.

use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::chunk::{Chunk, LARGEST, OVERHEAD};
use super::clock::Clock;
use super::copies::Common;
use super::encoder::Encoder;
use super::file::{ALIGNMENT, Failure, Region, TraceFile};
use super::header::{self, Created, Header, Identity};
use super::ring::Ring;
use super::schema::{event, kind, packet, snapshot};
use super::settings::{Keep, Settings};
use super::{rank, standby, tracks};
use crate::model::name::Text;
use crate::os::lock::Locked;
use crate::os::{Unnoticed, clock, process, show, stderr};

/// The recorder's own sequence, and the size of its first chunk.
const OWN_SEQUENCE: u32 = 1;
const OWN_CHUNK: usize = 1024;
/// The most of the program's name, and of a failure's text, that goes into that chunk.
const LONGEST_TEXT: usize = 255;
/// The most bytes of notes, and of totals.
const MOST_NOTES: usize = 256 << 10;
const MOST_TOTALS: u64 = 64 << 20;

pub(super) struct Recording {
    pub(super) identity: Identity,
    pub(super) settings: &'static Settings,
    pub(super) clock: Clock,
    pub(super) common: &'static Common,
    pub(super) file: &'static TraceFile,
    pub(super) start_ns: u64,
    /// The room under the limit that the timeline leaves for totals and notes.
    pub(super) reserve: u64,
    /// How many bytes the totals have.
    pub(super) totals_size: AtomicU64,
    pub(super) ring: Ring,
    header: Header,
    /// Kept for saying that events were dropped, when there is no room elsewhere.
    own_chunk: Mutex<Chunk>,
    /// The chunk for the next note, and the size of all of them.
    notes: Locked<(Chunk, usize)>,
    /// Where the packet with the process's name is.
    name_offset: AtomicU64,
    last_sequence: AtomicU32,
    is_full: AtomicBool,
    has_missed: AtomicBool,
    has_breaks: AtomicBool,
}

impl Recording {
    /// Creates the file. If that fails, it says why.
    pub(super) fn start(generation: u8) -> Option<Self> {
        let settings = Settings::get()?;
        let started = header::create(settings, generation).and_then(|it| Self::new(it, settings));
        let directory = show::lossy(settings.directory());
        let complain = |failure| {
            warn_once(format_args!(
                "cannot write a trace in {directory}, so nothing is recorded: {failure}"
            ));
        };
        started.map_err(complain).ok()
    }

    #[inline(never)] // Keeps its buffer off the stack while the file is made.
    fn new(created: Created, settings: &'static Settings) -> Result<Self, Failure> {
        let Created { identity, file, header, clock, common, start } = created;
        let region = file.grow(OWN_CHUNK, OWN_CHUNK, 0).inspect_err(|_| {
            header.add_dropped(1, file);
            header.add_uncounted(1, file);
        })?;
        let mut chunk = Chunk::new(region, file, OWN_SEQUENCE, 0);
        chunk.append(|fields| {
            fields.message(packet::CLOCK_SNAPSHOT, |clocks| {
                for (id, time) in [(snapshot::BOOTTIME, start.0), (snapshot::REALTIME, start.1)] {
                    clocks.message(snapshot::CLOCK, |clock| {
                        clock.number(snapshot::ID, id);
                        clock.number(snapshot::TIME, time);
                    });
                }
            });
        });
        let mut text = Text::new();
        let name = show::cut(text.clean(process::program_name()).as_str(), LONGEST_TEXT);
        let name_offset = chunk.offset().into();
        chunk.append(|fields| tracks::describe_process(fields, identity, name, false));
        for (key, number) in
            rank::from_launcher().iter().flat_map(|it| [("rank", it.0), ("size", it.1)])
        {
            chunk.append(|fields| {
                tracks::describe_run(fields, key, text.format(&format_args!("{number}")).as_str());
            });
        }
        match header.lease() {
            _ if !settings.is_on_standby => {}
            Some(lease) => standby::watch(lease),
            None => stderr::warn(format_args!(
                "{} cannot be mapped, so `rangemark capture` cannot wake this process",
                show::lossy(file.path.as_bytes())
            )),
        }
        Ok(Self {
            identity,
            settings,
            clock: Clock::new(clock),
            common,
            file,
            start_ns: start.0,
            reserve: (file.limit() / 5).min(MOST_TOTALS),
            totals_size: AtomicU64::new(0),
            ring: Ring::new(file.limit()),
            header,
            own_chunk: Mutex::new(chunk),
            notes: Locked::new((Chunk::NONE, 0)),
            name_offset,
            last_sequence: AtomicU32::new(OWN_SEQUENCE),
            is_full: AtomicBool::new(false),
            has_missed: AtomicBool::new(false),
            has_breaks: AtomicBool::new(false),
        })
    }

    /// Writes a name or metadata where it outlasts the timeline, and says where that is. It gives
    /// `None` if there are too many such notes.
    pub(super) fn note(&self, text_len: usize, fields: impl FnOnce(&mut Encoder)) -> Option<u64> {
        let _unnoticed = Unnoticed::new();
        self.notes.with(|(chunk, size)| {
            if chunk.room() < text_len + OVERHEAD && *size < MOST_NOTES {
                let needed = (text_len + 2 * OVERHEAD).next_multiple_of(ALIGNMENT);
                let wanted = (*size / 2).max(512).max(needed).next_multiple_of(ALIGNMENT);
                let region = self.file.grow(needed, wanted, self.reserve / 2).ok()?;
                *size += region.len();
                *chunk = Chunk::new(region, self.file, OWN_SEQUENCE, 0);
            }
            let offset = chunk.offset();
            chunk.append(fields).then_some(offset)
        })
    }

    /// Tells a reader that time between this file's events may have been spent on standby.
    pub(super) fn note_breaks(&self) {
        const KEY: &str = "standby.breaks";
        if !self.has_breaks.load(Relaxed) && !self.has_breaks.swap(true, Relaxed) {
            self.note(KEY.len(), |fields| tracks::describe_run(fields, KEY, "true"));
        }
    }

    pub(super) fn room_for_totals(&self) -> u64 {
        self.file.left().min(MOST_TOTALS.saturating_sub(self.totals_size.load(Relaxed)))
    }

    /// Makes the name at `offset` the only one, since Perfetto keeps the first that it reads.
    pub(super) fn replace_name(&self, offset: u64) {
        self.file.strike_out(self.name_offset.swap(offset, Relaxed));
    }

    pub(super) fn new_sequence(&self) -> u32 {
        self.last_sequence.fetch_add(1, Relaxed) + 1
    }

    /// More room for the timeline: about `wanted` bytes and at least `needed`. Once this has failed,
    /// it always does.
    pub(super) fn grow_timeline(&self, needed: usize, wanted: usize) -> Option<Region> {
        if self.is_full.load(Relaxed) {
            return None;
        }
        let grown = self.file.grow(needed, wanted, self.reserve);
        grown.map_err(|failure| self.stop_growing(&failure)).ok()
    }

    /// The same for room that may never be needed. Near the limit, that is left to those who do need
    /// it, and a failure is theirs to report.
    pub(super) fn grow_timeline_early(&self, needed: usize, wanted: usize) -> Option<Region> {
        let is_roomy = self.file.left() > self.reserve + 2 * wanted as u64;
        (is_roomy && !self.is_full.load(Relaxed)).then_some(())?;
        self.file.grow(needed, wanted, self.reserve).ok()
    }

    #[cold]
    #[inline(never)]
    fn stop_growing(&self, failure: &Failure) {
        if self.is_full.swap(true, Relaxed) {
            return;
        }
        // The smaller its chunks, the more often a flight recorder maps one.
        if self.settings.keep == Keep::Last && self.ring.chunk_size < LARGEST {
            self.file.map_whole();
        }
        let path = self.path();
        match (failure, self.settings.keep) {
            (Failure::Deleted, _) => self.warn_of_deletion(),
            // That is how a flight recorder is meant to work.
            (Failure::Limit, Keep::Last) => {}
            (_, Keep::Last) => warn_once(format_args!(
                "cannot add to {path}, so new events take the place of the oldest: {failure}"
            )),
            _ => {
                warn_once(format_args!(
                    "cannot add to {path}, so events are dropped from its timeline, and go only \
                     into its totals: {failure}"
                ));
                self.note_cause(failure);
            }
        }
    }

    /// For a file that no longer grows, and so would not notice.
    pub(super) fn check_for_deletion(&self) {
        if self.file.is_deleted() {
            self.warn_of_deletion();
        }
    }

    fn warn_of_deletion(&self) {
        warn_once(format_args!("{} was deleted, so what is recorded is lost", self.path()));
    }

    /// Puts into the trace why events are dropped. The reader goes by the last such notice.
    #[inline(never)] // Keeps its buffer off the stack.
    fn note_cause(&self, cause: &dyn Display) {
        let _unnoticed = Unnoticed::new();
        let mut notice = Text::new();
        let notice = notice.format(&format_args!("events dropped: {cause}"));
        let notice = show::cut(notice.as_str(), LONGEST_TEXT);
        let Ok(mut chunk) = self.own_chunk.try_lock() else { return };
        chunk.append(|fields| {
            fields.number(packet::TIMESTAMP, clock::boot_time());
            fields.message(packet::EVENT, |mark| {
                mark.number(event::KIND, kind::INSTANT);
                tracks::process(self.identity).write(mark, event::TRACK);
                mark.text(event::NAME, notice);
            });
        });
    }

    /// Owns up to events that never reached a writer.
    #[cold]
    pub(super) fn add_missed(&self, events: u64, cause: &str) {
        self.add_dropped(events);
        self.add_uncounted(events, cause);
    }

    /// Owns up to events that the totals lack.
    #[cold]
    pub(super) fn add_uncounted(&self, events: u64, cause: &str) {
        self.header.add_uncounted(events, self.file);
        self.explain(cause);
    }

    /// Counts events that the timeline lacks.
    pub(super) fn add_dropped(&self, events: u64) {
        self.header.add_dropped(events, self.file);
    }

    /// Says in the trace why events are missing, unless it has a cause already.
    pub(super) fn explain(&self, cause: &str) {
        let has_stopped = self.settings.keep == Keep::First && self.is_full.load(Relaxed);
        if !self.has_missed.swap(true, Relaxed) && !has_stopped {
            self.note_cause(&cause);
        }
    }

    pub(super) fn path(&self) -> impl Display {
        show::lossy(self.file.path.as_bytes())
    }
}

/// A forked child inherits the flag, so that a server's workers do not all repeat the warning.
fn warn_once(message: std::fmt::Arguments<'_>) {
    static WARNED: AtomicBool = AtomicBool::new(false);
    if !WARNED.swap(true, Relaxed) {
        stderr::warn(message);
    }
}
