//! The messages of a trace: the part of Perfetto's schema that the recorder writes, and our own
//! [`Header`] and [`Chunk`]. `merge` copies what is declared here, and all that is in a [`Whole`].

use std::io::{self, Write};

use prost::Message;

use super::Whole;

/// The top-level fields. Perfetto knows only packets, and skips the rest.
pub(crate) mod field {
    pub(crate) const PACKET: u32 = 1;
    pub(crate) const TOTALS: u32 = 12;
    pub(crate) const HEADER: u32 = 13;
    pub(crate) const CHUNK: u32 = 14;
    pub(crate) const FILLER: u32 = 15;
}

/// The empty packet before each header. Perfetto tells a file's type by its first byte.
pub(crate) const OPENING: [u8; 4] = [0x0a, 0x02, 0x50, 0x01];

/// Where in the recorder's file [`Header::scratch`] starts.
pub(crate) const SCRATCH_AT: usize = 43;

/// The bit of [`Packet::flags`] that starts a sequence, and its clock.
pub(crate) const STATE_CLEARED: u32 = 1;

/// Perfetto's clock ids.
pub(crate) mod clock {
    pub(crate) const REALTIME: u32 = 1;
    pub(crate) const BOOTTIME: u32 = 6;
}

/// The values of [`TrackEvent::kind`].
pub(crate) mod kind {
    pub(crate) const BEGIN: u32 = 1;
    pub(crate) const END: u32 = 2;
    pub(crate) const INSTANT: u32 = 3;
    pub(crate) const COUNTER: u32 = 4;
}

/// The low two bits of a track's uuid say what it holds.
pub(crate) mod track {
    pub(crate) const MASK: u64 = 3;
    pub(crate) const STACKED: u64 = 1;
}

/// The [`Annotation::name`] of a payload.
pub(crate) const PAYLOAD: u64 = 1;
/// Those before it are the payload, the category and the colour.
pub(crate) const FIRST_FIELD: u64 = 4;

/// Starts what one copy of rangemark recorded.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Header {
    #[prost(string, tag = "1")]
    pub(crate) format: String,
    #[prost(fixed32, tag = "2")]
    pub(crate) version: u32,
    #[prost(fixed64, tag = "3")]
    pub(crate) dropped_events: u64,
    /// Equal for the copies of rangemark in one process, and for no others.
    #[prost(fixed64, tag = "4")]
    pub(crate) process: u64,
    /// Words that change in place, from [`SCRATCH_AT`] on. The index takes them out.
    #[prost(bytes = "vec", tag = "5")]
    pub(crate) scratch: Vec<u8>,
    /// Tells those copies apart.
    #[prost(uint32, tag = "6")]
    pub(crate) copy: u32,
    #[prost(uint32, tag = "7")]
    pub(crate) pid: u32,
    #[prost(string, tag = "8")]
    pub(crate) host: String,
    #[prost(string, tag = "9")]
    pub(crate) boot_id: String,
    /// When recording began, on the clock of the events.
    #[prost(uint64, tag = "10")]
    pub(crate) start_ns: u64,
    /// The system time at `start_ns`.
    #[prost(uint64, tag = "11")]
    pub(crate) system_ns: u64,
    /// The name that the program was started by, whatever it called itself later.
    #[prost(string, tag = "12")]
    pub(crate) program: String,
    /// The events that the totals lack. `dropped_events` are those that the timeline lacks.
    #[prost(fixed64, tag = "13")]
    pub(crate) uncounted_events: u64,
    #[prost(enumeration = "Keep", tag = "14")]
    pub(crate) keep: i32,
    #[prost(bool, tag = "15")]
    pub(crate) is_on_standby: bool,

    // What the command found out, and `merge` keeps. The recorder writes none of these.
    /// Until when the process is known to have run, on the clock of the events.
    #[prost(uint64, optional, tag = "32")]
    pub(crate) end_ns: Option<u64>,
    /// A signal or a time limit ended the run.
    #[prost(bool, tag = "33")]
    pub(crate) was_killed: bool,
    /// The process was still running when its file was read.
    #[prost(bool, tag = "34")]
    pub(crate) was_running: bool,
    /// Its file ended before it should.
    #[prost(bool, tag = "35")]
    pub(crate) is_cut_off: bool,
    /// Another trace of the run could not be read.
    #[prost(bool, tag = "36")]
    pub(crate) lacks_traces: bool,
    /// Set by `capture`, which saves only this part of the recording.
    #[prost(message, optional, tag = "37")]
    pub(crate) excerpt: Option<Excerpt>,
    /// Its file was damaged, and only the good parts are left.
    #[prost(bool, tag = "38")]
    pub(crate) is_damaged: bool,
    /// The recorder's flags for the traces that it knows to be missing.
    #[prost(uint32, tag = "39")]
    pub(crate) missing: u32,
    /// The file ends with [`Chunk::END`], unless it was cut off.
    #[prost(bool, tag = "40")]
    pub(crate) has_end: bool,
    /// Another tool has recorded it, at a cost that is not known.
    #[prost(bool, tag = "41")]
    pub(crate) is_imported: bool,
    /// Set by a `rangemark run` that a launcher started for one rank.
    #[prost(message, optional, tag = "21")]
    pub(crate) worker: Option<Worker>,
}

/// The times of a window's first and last events. `merge` does not shift them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub(crate) struct Excerpt {
    #[prost(uint64, tag = "1")]
    pub(crate) first: u64,
    #[prost(uint64, tag = "2")]
    pub(crate) last: u64,
}

impl Header {
    /// What is read as one process. Each window is apart, or what one leaves open would hold the next.
    pub(crate) fn key(&self) -> (u64, Excerpt) {
        (self.process, self.excerpt.unwrap_or(Excerpt { first: 0, last: u64::MAX }))
    }
}

/// What the recorder kept.
#[derive(Clone, Copy, Debug, PartialEq, prost::Enumeration)]
#[repr(i32)]
pub(crate) enum Keep {
    /// No totals, as in format 1 and in what `capture` saves.
    Timeline = 0,
    /// Totals, and the first part of the timeline.
    First = 1,
    Last = 2,
    Totals = 3,
}

/// One of several recorded commands that a launcher started, each for one rank.
#[derive(Clone, PartialEq, Message)]
pub struct Worker {
    /// The same for all that one launch started.
    #[prost(string, tag = "1")]
    pub job: String,
    /// Its rank in that job.
    #[prost(uint32, tag = "2")]
    pub rank: u32,
}

/// Announces `length` bytes that hold packets of one sequence, and filler.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Chunk {
    #[prost(uint32, tag = "1")]
    pub(crate) sequence: u32,
    #[prost(fixed32, tag = "2")]
    pub(crate) length: u32,
    /// In a flight recorder, its place in its sequence, from 1.
    #[prost(uint32, tag = "3")]
    pub(crate) number: u32,
}

impl Chunk {
    /// Ends a merged file.
    pub(crate) const END: Self = Self { sequence: 0, length: 0, number: 0 };

    /// Writes `packets` as a chunk.
    pub(crate) fn write(
        sequence: u32,
        number: u32,
        packets: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let (length, mut note) = (packets.len().try_into().map_err(io::Error::other)?, Vec::new());
        prost::encoding::message::encode(
            field::CHUNK,
            &Self { sequence, length, number },
            &mut note,
        );
        out.write_all(&note)?;
        out.write_all(packets)
    }
}

/// Perfetto's `TracePacket`. The rare fields are boxed, which keeps it small.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Packet {
    #[prost(message, optional, boxed, tag = "5")]
    pub(crate) metadata: Option<Box<Metadata>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub(crate) clocks: Option<Box<ClockSnapshot>>,
    /// Nanoseconds since the sequence's last timestamp, or since boot for its first.
    #[prost(uint64, optional, tag = "8")]
    pub(crate) timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub(crate) sequence: u32,
    #[prost(message, optional, tag = "11")]
    pub(crate) event: Option<TrackEvent>,
    #[prost(message, optional, boxed, tag = "12")]
    pub(crate) interned: Option<Box<InternedData>>,
    #[prost(uint32, tag = "13")]
    pub(crate) flags: u32,
    /// If given, the timestamp counts from boot, and the next one does not count from it.
    #[prost(uint32, optional, tag = "58")]
    pub(crate) own_clock: Option<u32>,
    #[prost(message, optional, boxed, tag = "59")]
    pub(crate) defaults: Option<Box<Defaults>>,
    #[prost(message, optional, boxed, tag = "60")]
    pub(crate) track: Option<Box<Whole<TrackDescriptor>>>,
    /// Ours: the event's `Role`, or zero.
    #[prost(uint32, tag = "2004")]
    pub(crate) role: u32,
    /// Ours, on the notice that events are dropped: the `Loss`, and the system's own words for it.
    #[prost(uint32, tag = "2005")]
    pub(crate) loss: u32,
    #[prost(string, optional, tag = "2006")]
    pub(crate) loss_detail: Option<String>,
    /// Ours: the `Handle` of a range or a link. A GPU's work has that of its graph node's range.
    #[prost(fixed64, tag = "2007")]
    pub(crate) handle: u64,
    /// Ours: the origin of a range that may be a poll.
    #[prost(uint32, tag = "2008")]
    pub(crate) origin: u32,
    /// Ours: the `Handle` of a range's parent, if that is not the range below it on the stack. A
    /// GPU's work has that of the range around its graph's capture.
    #[prost(fixed64, tag = "2009")]
    pub(crate) parent: u64,
    /// Ours: the kind of `Link`, or zero, and how long before the packet an async call ended.
    #[prost(uint32, tag = "2010")]
    pub(crate) link: u32,
    #[prost(uint64, tag = "2011")]
    pub(crate) ago: u64,
    /// Ours: the fields that an open range has gained, and its track. It began `ago` before.
    #[prost(message, optional, boxed, tag = "2012")]
    pub(crate) fields: Option<Box<TrackEvent>>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TrackEvent {
    /// Perfetto's `category_iids`, of which the recorder writes at most one.
    #[prost(uint64, optional, tag = "3")]
    pub(crate) domain: Option<u64>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) annotations: Vec<Annotation>,
    #[prost(uint32, tag = "9")]
    pub(crate) kind: u32,
    #[prost(uint64, optional, tag = "10")]
    pub(crate) interned_name: Option<u64>,
    #[prost(uint64, optional, tag = "11")]
    pub(crate) track: Option<u64>,
    #[prost(string, optional, tag = "23")]
    pub(crate) name: Option<String>,
    #[prost(int64, optional, tag = "30")]
    pub(crate) int_value: Option<i64>,
    #[prost(uint64, optional, tag = "34")]
    pub(crate) location: Option<u64>,
    #[prost(double, optional, tag = "44")]
    pub(crate) float_value: Option<f64>,
    #[prost(fixed64, repeated, packed = "false", tag = "47")]
    pub(crate) flows: Vec<u64>,
    #[prost(fixed64, repeated, packed = "false", tag = "48")]
    pub(crate) ending_flows: Vec<u64>,
}

impl TrackEvent {
    pub(crate) fn payload(&self) -> Option<&Annotation> {
        self.annotations.iter().find(|annotation| annotation.name == PAYLOAD)
    }
}

/// Perfetto's `DebugAnnotation`: a payload, category or colour, or else a field.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Annotation {
    #[prost(uint64, tag = "1")]
    pub(crate) name: u64,
    #[prost(bool, optional, tag = "2")]
    pub(crate) flag: Option<bool>,
    #[prost(uint64, optional, tag = "3")]
    pub(crate) unsigned: Option<u64>,
    #[prost(int64, optional, tag = "4")]
    pub(crate) signed: Option<i64>,
    #[prost(double, optional, tag = "5")]
    pub(crate) float: Option<f64>,
    #[prost(string, optional, tag = "6")]
    pub(crate) text: Option<String>,
    #[prost(uint64, optional, tag = "7")]
    pub(crate) hex: Option<u64>,
    /// The name of a field, unless it is interned.
    #[prost(string, optional, tag = "10")]
    pub(crate) key: Option<String>,
    #[prost(uint64, optional, tag = "17")]
    pub(crate) interned_text: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct InternedData {
    #[prost(message, repeated, tag = "1")]
    pub(crate) domains: Vec<Interned>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) names: Vec<Interned>,
    #[prost(message, repeated, tag = "3")]
    pub(crate) annotation_names: Vec<Interned>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) locations: Vec<Location>,
    #[prost(message, repeated, tag = "29")]
    pub(crate) annotation_texts: Vec<Interned>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Interned {
    #[prost(uint64, tag = "1")]
    pub(crate) id: u64,
    #[prost(string, optional, tag = "2")]
    pub(crate) text: Option<String>,
}

/// Perfetto's `SourceLocation`.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Location {
    #[prost(uint64, tag = "1")]
    pub(crate) id: u64,
    #[prost(string, tag = "2")]
    pub(crate) file: String,
    #[prost(string, tag = "3")]
    pub(crate) module: String,
    #[prost(uint32, tag = "4")]
    pub(crate) line: u32,
}

/// Perfetto's `TracePacketDefaults`: sent whenever a thread takes a sequence over.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Defaults {
    #[prost(message, optional, tag = "11")]
    pub(crate) event: Option<EventDefaults>,
    #[prost(uint32, tag = "58")]
    pub(crate) clock: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct EventDefaults {
    #[prost(uint64, tag = "11")]
    pub(crate) track: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    pub(crate) uuid: u64,
    #[prost(string, optional, tag = "2")]
    pub(crate) name: Option<String>,
    #[prost(message, optional, tag = "3")]
    pub(crate) process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = "4")]
    pub(crate) thread: Option<ThreadDescriptor>,
    #[prost(uint64, optional, tag = "5")]
    pub(crate) parent: Option<u64>,
    #[prost(message, optional, tag = "8")]
    pub(crate) counter: Option<Whole<CounterDescriptor>>,
    /// Ours: the program chose the name of this thread or process.
    #[prost(bool, tag = "2001")]
    pub(crate) chosen: bool,
    /// Ours: the thread's id, where `merge` had to give Perfetto another.
    #[prost(uint32, optional, tag = "2002")]
    pub(crate) real_tid: Option<u32>,
    /// Ours: the track has the work of a GPU.
    #[prost(message, optional, tag = "2003")]
    pub(crate) stream: Option<Stream>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Stream {
    #[prost(uint32, tag = "1")]
    pub(crate) device: u32,
    #[prost(uint32, tag = "2")]
    pub(crate) number: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ProcessDescriptor {
    #[prost(uint32, tag = "1")]
    pub(crate) pid: u32,
    #[prost(string, tag = "6")]
    pub(crate) name: String,
    #[prost(string, optional, tag = "8")]
    pub(crate) label: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ThreadDescriptor {
    #[prost(uint32, tag = "1")]
    pub(crate) pid: u32,
    #[prost(uint32, tag = "2")]
    pub(crate) tid: u32,
    #[prost(string, tag = "5")]
    pub(crate) name: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CounterDescriptor {
    #[prost(string, optional, tag = "2")]
    pub(crate) domain: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ClockSnapshot {
    #[prost(message, repeated, tag = "1")]
    pub(crate) clocks: Vec<Clock>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Clock {
    #[prost(uint32, tag = "1")]
    pub(crate) id: u32,
    #[prost(uint64, optional, tag = "2")]
    pub(crate) time: Option<u64>,
    #[prost(bool, tag = "3")]
    pub(crate) incremental: bool,
}

/// Perfetto's `ChromeEventBundle`, which is its one place for free keys and values.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Metadata {
    #[prost(message, repeated, tag = "2")]
    pub(crate) entries: Vec<Entry>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Entry {
    #[prost(string, tag = "1")]
    pub(crate) key: String,
    #[prost(string, optional, tag = "2")]
    pub(crate) value: Option<String>,
}
