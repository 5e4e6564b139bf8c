//! What a process's threads share: the file, the clock, and the news that the file is full.

use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use rangemark_format::{Keep, Loss, MISSING_CHILD, MISSING_START, keys, launcher};
use rangemark_os::errno::SyscallGuard;
use rangemark_os::lock::Locked;
use rangemark_os::once::OnceRef;
use rangemark_os::text::{self, Buffer};
use rangemark_os::{clock, faults, identity, stderr, variables};

use crate::chunk::{Chunk, OVERHEAD};
use crate::clock::Clock;
use crate::copies::Common;
use crate::encoder::Encoder;
use crate::file::{MOST_TOTALS, Region, TraceFile};
use crate::growth::Purpose;
use crate::header::{self, Created, Header};
use crate::ring::Ring;
use crate::room::{ALIGNMENT, Failure, LARGEST_CHUNK};
use crate::schema::{event, kind, packet, snapshot};
use crate::settings::Settings;
use crate::standby;
use crate::tracks::{self, Identity};

/// The recorder's own sequence, and the size of its first chunk.
const OWN_SEQUENCE: u32 = 1;
const OWN_CHUNK: usize = 1024;
/// The most of the program's name, and of a failure's text, that goes into that chunk.
const LONGEST_TEXT: usize = 255;
/// The most bytes of notes.
const MOST_NOTES: usize = 256 << 10;
/// How often a process that records looks whether its file is still there.
const CHECK_NS: u64 = 10_000_000;

/// The latest file. A forked child finds its parent's here, whose header it has mapped.
static LATEST: OnceRef<TraceFile> = OnceRef::new();

pub(crate) struct Recording {
    pub(crate) identity: Identity,
    pub(crate) settings: &'static Settings,
    pub(crate) clock: Clock,
    pub(crate) common: &'static Common,
    pub(crate) file: &'static TraceFile,
    pub(crate) start_ns: u64,
    /// How many bytes the totals have.
    pub(crate) totals_size: AtomicU64,
    pub(crate) ring: Ring,
    /// What a thread calls on finding the file lost.
    pub(crate) on_lost: fn(),
    header: Header,
    /// Kept for saying that events were dropped, when there is no room elsewhere.
    own_chunk: Mutex<Chunk>,
    /// The chunk for the next note, and the size of all of them.
    notes: Locked<(Chunk, usize)>,
    /// Where the packet with the process's name is.
    name_offset: AtomicU64,
    last_sequence: AtomicU32,
    next_check: AtomicU64,
    /// The file was deleted or truncated, and a thread has begun to let go of it.
    is_ending: AtomicBool,
    /// That thread is done.
    is_lost: AtomicBool,
    is_full: AtomicBool,
    has_missed: AtomicBool,
    has_breaks: AtomicBool,
}

impl Recording {
    /// Creates the file. The process has lost `restarts` files before it. If that fails, it says why.
    pub(crate) fn start(generation: u8, restarts: u8, on_lost: fn()) -> Option<Self> {
        let settings = Settings::get()?;
        let started = header::create(settings, generation, restarts)
            .and_then(|it| Self::new(it, settings, on_lost));
        let directory = text::lossy(settings.directory());
        let complain = |failure| {
            warn_once(format_args!(
                "cannot write a trace in {directory}, so nothing is recorded: {failure}"
            ));
            LATEST.get().inspect(|file| {
                _ = Header::of(file).map(|it| it.note_missing(MISSING_CHILD, file));
            });
        };
        let this = started.map_err(complain).ok()?;
        LATEST.replace(this.file);
        if restarts > 0 {
            this.header.note_missing(MISSING_START, this.file);
        }
        Some(this)
    }

    fn new(created: Created, settings: &'static Settings, on_lost: fn()) -> Result<Self, Failure> {
        let Created { identity, file, header, clock, common, start } = created;
        let region = file.grow(OWN_CHUNK, OWN_CHUNK, Purpose::Totals).inspect_err(|_| {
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
        let mut buffer = Buffer::<LONGEST_TEXT>::new();
        let name = buffer.clean(identity::program_name()).as_str();
        let name_offset = chunk.offset().into();
        chunk.append(|fields| tracks::describe_process(fields, identity, name, false));
        let place = place_in_job();
        for (key, number) in place.iter().flat_map(|it| [(keys::RANK, it.0), (keys::SIZE, it.1)]) {
            let number = buffer.format(&format_args!("{number}")).as_str();
            chunk.append(|fields| tracks::describe_run(fields, key, number));
        }
        match header.lease() {
            _ if !settings.is_on_standby => {}
            Some(lease) => standby::watch(lease),
            None => stderr::warn(format_args!(
                "{} cannot be mapped, so `rangemark capture` cannot wake this process",
                text::lossy(file.path.as_bytes())
            )),
        }
        Ok(Self {
            on_lost,
            identity,
            settings,
            clock: Clock::new(clock),
            common,
            file,
            start_ns: start.0,
            totals_size: AtomicU64::new(0),
            ring: Ring::new(file.growth.first_limit),
            header,
            own_chunk: Mutex::new(chunk),
            notes: Locked::new((Chunk::NONE, 0)),
            name_offset,
            last_sequence: AtomicU32::new(OWN_SEQUENCE),
            next_check: AtomicU64::new(0),
            is_ending: AtomicBool::new(false),
            is_lost: AtomicBool::new(false),
            is_full: AtomicBool::new(false),
            has_missed: AtomicBool::new(false),
            has_breaks: AtomicBool::new(false),
        })
    }

    /// Writes a name or metadata where it outlasts the timeline, and says where that is. It gives
    /// `None` if there are too many such notes.
    pub(crate) fn note(&self, text_len: usize, fields: impl FnOnce(&mut Encoder)) -> Option<u64> {
        let _guard = SyscallGuard::new();
        let mut fields = Some(fields);
        let mut write = |(chunk, size): &mut (Chunk, usize)| {
            let fields = fields.take()?;
            if chunk.room() < text_len + OVERHEAD && *size < MOST_NOTES {
                let needed = (text_len + 2 * OVERHEAD).next_multiple_of(ALIGNMENT);
                let wanted = (*size / 2).max(512).max(needed).next_multiple_of(ALIGNMENT);
                let region = self.file.grow(needed, wanted, Purpose::Notes).ok()?;
                *size += region.len();
                *chunk = Chunk::new(region, self.file, OWN_SEQUENCE, 0);
            }
            let offset = chunk.offset();
            chunk.append(fields).then_some(offset)
        };
        // If a thread that was stopped holds the lock, the note gets a chunk to itself.
        self.notes.with(&mut write).or_else(|| write(&mut (Chunk::NONE, 0)))
    }

    /// Tells a reader that time between this file's events may have been spent on standby.
    pub(crate) fn note_breaks(&self) {
        const KEY: &str = keys::STANDBY_BREAKS;
        if !self.has_breaks.load(Relaxed) && !self.has_breaks.swap(true, Relaxed) {
            self.note(KEY.len(), |fields| tracks::describe_run(fields, KEY, "true"));
        }
    }

    pub(crate) fn room_for_totals(&self) -> u64 {
        self.file.growth.left().min(MOST_TOTALS.saturating_sub(self.totals_size.load(Relaxed)))
    }

    /// Makes the name at `offset` the only one, since Perfetto keeps the first that it reads.
    pub(crate) fn replace_name(&self, offset: u64) {
        self.file.strike_out(self.name_offset.swap(offset, Relaxed));
    }

    pub(crate) fn new_sequence(&self) -> u32 {
        self.last_sequence.fetch_add(1, Relaxed) + 1
    }

    /// More room for the timeline: about `wanted` bytes and at least `needed`. Once this has failed,
    /// it always does.
    pub(crate) fn grow_timeline(&self, needed: usize, wanted: usize) -> Option<Region> {
        if self.is_full.load(Relaxed) {
            return None;
        }
        let grown = self.file.grow(needed, wanted, Purpose::Timeline);
        grown.map_err(|failure| self.stop_growing(&failure)).ok()
    }

    #[cold]
    fn stop_growing(&self, failure: &Failure) {
        if self.is_full.swap(true, Relaxed) {
            return;
        }
        // The smaller its chunks, the more often a flight recorder maps one.
        if self.settings.keep == Keep::Last && self.ring.chunk_size < LARGEST_CHUNK {
            self.file.map_whole();
        }
        let path = self.path();
        match (failure.loss, self.settings.keep) {
            (Loss::Deleted | Loss::Truncated, _) => self.check_file(),
            // That is how a flight recorder is meant to work.
            (Loss::SizeLimit, Keep::Last) => {}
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

    /// Whether the file was deleted or truncated, so that a new recording must take over.
    pub(crate) fn is_lost(&self) -> bool {
        self.is_lost.load(Acquire)
    }

    /// Checks the file, unless a thread has done so shortly before `now`.
    pub(crate) fn check_file_if_due(&self, now: u64) {
        if now >= self.next_check.load(Relaxed) || faults::has_faulted() {
            self.next_check.store(now + CHECK_NS, Relaxed);
            self.check_file();
        }
    }

    /// Finds out what has happened to the file, which a store into a mapping does not tell.
    pub(crate) fn check_file(&self) {
        let _guard = SyscallGuard::new();
        faults::catch();
        match (faults::take_fault(), self.file.loss()) {
            (_, Some(_)) if self.is_ending.swap(true, Relaxed) => {}
            (_, Some(loss)) => {
                let (path, how) =
                    (self.path(), if loss == Loss::Deleted { "deleted" } else { "truncated" });
                stderr::warn(format_args!(
                    "{path} was {how}, so what follows goes into a new file"
                ));
                standby::carry_lease();
                self.file.abandon();
                // Only now, or the next file's views would be detached with these.
                self.is_lost.store(true, Release);
            }
            // The file system had no room for a page after all.
            (true, None) => {
                self.stop_growing(&rangemark_os::shared_file::no_space().into());
                self.add_missed(1, Loss::WriteFailed);
            }
            (false, None) => {}
        }
    }

    /// Puts into the trace why events are dropped. The reader goes by the last such notice.
    fn note_cause(&self, cause: &Failure) {
        let (_guard, mut buffer) = (SyscallGuard::new(), Buffer::<LONGEST_TEXT>::new());
        let Ok(mut chunk) = self.own_chunk.try_lock() else { return };
        chunk.append(|fields| {
            fields.number(packet::TIMESTAMP, clock::boot_time());
            // The mark is for whoever looks at the timeline. Our reader goes by the fields after it.
            fields.message(packet::EVENT, |mark| {
                mark.number(event::KIND, kind::INSTANT);
                tracks::process(self.identity).write(mark, event::TRACK);
                mark.text(
                    event::NAME,
                    buffer.format(&format_args!("events dropped: {cause}")).as_str(),
                );
            });
            fields.number(packet::LOSS, cause.loss as u64);
            if cause.error.is_some() {
                fields.text(packet::LOSS_DETAIL, buffer.format(&format_args!("{cause}")).as_str());
            }
        });
    }

    /// Counts events that never reached a writer, and so are missing from timeline and totals alike.
    #[cold]
    pub(crate) fn add_missed(&self, events: u64, cause: Loss) {
        self.add_dropped(events);
        self.add_uncounted(events, cause);
    }

    /// Counts events that the totals lack.
    #[cold]
    pub(crate) fn add_uncounted(&self, events: u64, cause: Loss) {
        self.header.add_uncounted(events, self.file);
        self.explain(cause);
    }

    /// Counts events that the timeline lacks.
    pub(crate) fn add_dropped(&self, events: u64) {
        self.header.add_dropped(events, self.file);
    }

    /// Says in the trace why events are missing, unless it has a cause already.
    pub(crate) fn explain(&self, cause: Loss) {
        let has_stopped = self.settings.keep == Keep::First && self.is_full.load(Relaxed);
        if !self.has_missed.swap(true, Relaxed) && !has_stopped {
            self.note_cause(&cause.into());
        }
    }

    pub(crate) fn path(&self) -> impl Display {
        text::lossy(self.file.path.as_bytes())
    }
}

/// The rank and the size, if this is one of several processes of a job. A launcher that gives no size
/// is passed over, since its variable may mean something else.
fn place_in_job() -> Option<(u32, u32)> {
    let mut places = launcher::places(|name| variables::text(name).parse().ok());
    let (rank, size) = places.find_map(|place| Some((place.rank, place.size?)))?;
    (rank < size && size > 1).then_some((rank, size))
}

/// A forked child inherits the flag, so that a server's workers do not all repeat the warning.
fn warn_once(message: std::fmt::Arguments<'_>) {
    static WARNED: AtomicBool = AtomicBool::new(false);
    if !WARNED.swap(true, Relaxed) {
        stderr::warn(message);
    }
}
