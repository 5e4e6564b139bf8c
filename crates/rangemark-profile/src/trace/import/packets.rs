//! Writes one imported process as our recorder would have. docs/trace-format.md describes that.

use std::io::{self, Write};

use prost::encoding::message::encode;
use rangemark_format::{FORMAT, VERSION};
use rustc_hash::{FxHashMap, FxHashSet};

use super::collector::{Ending, Facts};
use super::event::{Domain, Event, GPUS};
use crate::small::hash;
use crate::trace::Whole;
use crate::trace::proto::{
    self, Clock, ClockSnapshot, Defaults, Entry, EventDefaults, Header, Interned, InternedData,
    Metadata, OPENING, Packet, ProcessDescriptor, Stream, ThreadDescriptor, TrackDescriptor,
    TrackEvent, clock, field, kind, track,
};

/// The bytes of packets that wait to be written, for all threads together.
const BUFFERED: usize = 1 << 20;
/// A sequence's own clock, on which each time counts from the one before.
const INCREMENTAL: u32 = 64;
/// The sequence of the process's name and metadata.
const NOTES: u32 = 1;
/// Of more tracks than this, some are described twice, which does no harm.
const REMEMBERED_TRACKS: usize = 1 << 16;

/// What an event is on.
#[derive(Clone, Copy)]
pub(super) enum Track<'a> {
    Thread,
    /// The thread's stack for Python's calls.
    Python,
    /// The track that the range with this serial number has to itself, at its begin and at its end.
    New(u64),
    Own(u64),
    Counter(&'a str),
}

#[derive(Default)]
struct Sequence {
    id: u32,
    time: u64,
    bytes: Vec<u8>,
}

pub(super) struct Packets<'a> {
    out: &'a mut dyn Write,
    facts: &'a Facts,
    pid: u32,
    /// Tells the process from all others.
    key: u64,
    /// By thread.
    sequences: FxHashMap<u32, Sequence>,
    described: FxHashSet<u64>,
    buffered: usize,
}

impl<'a> Packets<'a> {
    /// Writes the header of a `process` whose first event is at `start`.
    pub(super) fn start(
        facts: &'a Facts,
        process: u32,
        start: u64,
        ending: &Ending,
        out: &'a mut dyn Write,
    ) -> io::Result<Self> {
        // The GPUs' work joins its launches as if a second copy of the recorder had written it.
        let owner = if process == GPUS { facts.launcher.unwrap_or(0) } else { process };
        let (named, key) = (&facts.processes[owner as usize], hash((facts.digest, owner)));
        let file = facts.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let name = if named.name.is_empty() { file } else { &named.name }.to_owned();
        let damage = ending.damage.take();
        let header = Header {
            format: FORMAT.to_owned(),
            version: VERSION,
            process: key,
            copy: (process == GPUS).into(),
            pid: named.id,
            host: facts.host.clone(),
            start_ns: start,
            system_ns: start,
            program: name.clone(),
            is_cut_off: ending.is_cut_off.get(),
            is_damaged: damage.is_some(),
            is_imported: true,
            ..Header::default()
        };
        ending.damage.set(damage);
        let mut bytes = OPENING.to_vec();
        encode(field::HEADER, &header, &mut bytes);
        out.write_all(&bytes)?;

        let (sequences, described) = Default::default();
        let mut this = Self { out, facts, pid: named.id, key, sequences, described, buffered: 0 };
        let process = Some(ProcessDescriptor { pid: this.pid, name, label: None });
        let track = TrackDescriptor { uuid: this.uuid(()), process, ..TrackDescriptor::default() };
        let entry = |(key, value): (&String, &String)| Entry {
            key: key.clone(),
            value: Some(value.clone()),
        };
        let metadata =
            Some(Metadata { entries: facts.metadata.iter().map(entry).collect() }.into());
        let mut notes = Sequence { id: NOTES, ..Sequence::default() };
        notes.add(described_track(track));
        notes.add(Packet { metadata, ..Packet::default() });
        notes.flush(&mut this.out)?;
        Ok(this)
    }

    /// The uuid of the track that is called `what` in this process.
    fn uuid(&self, what: impl std::hash::Hash) -> u64 {
        hash((self.key, what)) & !track::MASK
    }

    /// What links the launch that the file calls `id` to its work.
    pub(super) fn flow(&self, id: u64) -> u64 {
        self.key.wrapping_add(id)
    }

    /// Adds the `packet` of a `thread`. Its events must come in the order of time.
    pub(super) fn add(
        &mut self,
        thread: u32,
        time: u64,
        track: Track,
        mut packet: Packet,
    ) -> io::Result<()> {
        let (mut descriptor, parent) = (TrackDescriptor::default(), Some(self.uuid(())));
        let uuid = match track {
            Track::Thread => None,
            Track::Python => {
                (descriptor.name, descriptor.parent) =
                    (Some("Python".to_owned()), Some(self.uuid(thread)));
                Some(self.uuid(thread) | track::STACKED)
            }
            Track::New(serial) | Track::Own(serial) => {
                (descriptor.name, descriptor.parent) = (Some("async".to_owned()), parent);
                Some(self.uuid((serial, "own")))
            }
            Track::Counter(name) => {
                (descriptor.name, descriptor.parent) = (Some(name.to_owned()), parent);
                descriptor.counter = Some(Whole::default());
                Some(self.uuid(name))
            }
        };
        if let Some(uuid) = uuid.filter(|_| !matches!(track, Track::Own(_))) {
            self.describe(thread, TrackDescriptor { uuid, ..descriptor });
        }
        packet.event.iter_mut().for_each(|event| event.track = uuid);
        let sequence = self.sequence(thread);
        packet.timestamp = Some(time.saturating_sub(sequence.time));
        sequence.time = sequence.time.max(time);
        self.buffered += sequence.add(packet);
        self.flush_if_full()
    }

    pub(super) fn add_work(&mut self, time: u64, mut work: Event) -> io::Result<()> {
        let (device, number) = (work.device, work.thread);
        let (uuid, name) =
            (self.uuid((device, number)), Some(format!("GPU {device} stream {number}")));
        let (stream, parent) = (Some(Stream { device, number }), Some(self.uuid(())));
        self.describe(
            GPUS,
            TrackDescriptor { uuid, name, parent, stream, ..TrackDescriptor::default() },
        );
        let begin = TrackEvent { flows: vec![self.flow(work.id)], ..work.take(kind::BEGIN) };
        let end = TrackEvent { kind: kind::END, ..TrackEvent::default() };
        for (event, time) in [(begin, time), (end, time.saturating_add(work.duration))] {
            let (event, own_clock) =
                (Some(TrackEvent { track: Some(uuid), ..event }), Some(clock::BOOTTIME));
            let packet = Packet {
                event,
                timestamp: Some(time),
                own_clock,
                role: work.role,
                ..Packet::default()
            };
            self.buffered += self.sequence(GPUS).add(packet);
        }
        self.flush_if_full()
    }

    fn describe(&mut self, thread: u32, track: TrackDescriptor) {
        if self.described.len() == REMEMBERED_TRACKS {
            self.described.clear();
        }
        if self.described.insert(track.uuid) {
            self.buffered += self.sequence(thread).add(described_track(track));
        }
    }

    fn sequence(&mut self, thread: u32) -> &mut Sequence {
        let (id, uuid, process) =
            (NOTES + 1 + self.sequences.len() as u32, self.uuid(thread), self.uuid(()));
        self.sequences.entry(thread).or_insert_with(|| {
            let mut sequence = Sequence { id, ..Sequence::default() };
            let entry = |id: u64, text: &str| Interned { id, text: Some(text.to_owned()) };
            let interned = InternedData {
                domains: Domain::NAMES.map(|(domain, name)| entry(domain as u64, name)).into(),
                annotation_names: vec![entry(proto::PAYLOAD, "payload")],
                ..InternedData::default()
            };
            let reading = |id| Clock { id, time: Some(0), incremental: id == INCREMENTAL };
            sequence.add(Packet {
                flags: proto::STATE_CLEARED,
                clocks: Some(
                    ClockSnapshot { clocks: [INCREMENTAL, clock::BOOTTIME].map(reading).into() }
                        .into(),
                ),
                defaults: Some(
                    Defaults { event: Some(EventDefaults { track: uuid }), clock: INCREMENTAL }
                        .into(),
                ),
                interned: Some(interned.into()),
                ..Packet::default()
            });
            if let Some(named) = self.facts.threads.get(thread as usize) {
                let thread = Some(ThreadDescriptor {
                    pid: self.pid,
                    tid: named.id,
                    name: named.name.clone(),
                });
                let track = TrackDescriptor {
                    uuid,
                    parent: Some(process),
                    thread,
                    ..TrackDescriptor::default()
                };
                sequence.add(described_track(track));
            }
            sequence
        })
    }

    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffered < BUFFERED { Ok(()) } else { self.flush() }
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.buffered = 0;
        self.sequences.values_mut().try_for_each(|sequence| sequence.flush(&mut self.out))
    }
}

fn described_track(track: TrackDescriptor) -> Packet {
    let mut whole = Whole::default();
    whole.known = track;
    Packet { track: Some(whole.into()), ..Packet::default() }
}

impl Sequence {
    /// Gives how many bytes that took.
    fn add(&mut self, mut packet: Packet) -> usize {
        let before = self.bytes.len();
        packet.sequence = self.id;
        encode(field::PACKET, &packet, &mut self.bytes);
        self.bytes.len() - before
    }

    fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let bytes = std::mem::take(&mut self.bytes);
        if bytes.is_empty() { Ok(()) } else { proto::Chunk::write(self.id, 0, &bytes, out) }
    }
}
