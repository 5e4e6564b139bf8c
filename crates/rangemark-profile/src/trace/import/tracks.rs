//! The track events in a Perfetto trace that another tool has written.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail, ensure};
use prost::Message;
use prost::encoding::decode_varint;
use rustc_hash::FxHashMap;

use super::collector::Collector;
use super::event::{Event, Shape, cut};
use crate::trace::proto::{self, Annotation, Defaults, InternedData, STATE_CLEARED, clock, kind};
use crate::trace::signature::Foreign;

const LARGEST_PACKET: u64 = 64 << 20;
/// The most tracks, sequences, clocks and interned texts that are in use at once.
const MOST_ENTRIES: usize = 1 << 21;
/// Clocks with ids from here on belong to their sequence.
const OWN_CLOCKS: u32 = 64;

/// The messages of Perfetto's schema that differ from what our own recorder writes.
#[derive(Message)]
struct Packet {
    #[prost(message, optional, tag = "6")]
    clocks: Option<Snapshot>,
    #[prost(uint64, optional, tag = "8")]
    timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    sequence: u32,
    #[prost(message, optional, tag = "11")]
    event: Option<TrackEvent>,
    #[prost(message, optional, tag = "12")]
    interned: Option<InternedData>,
    #[prost(uint32, tag = "13")]
    flags: u32,
    #[prost(bool, tag = "41")]
    is_cleared: bool,
    #[prost(bytes = "vec", optional, tag = "50")]
    compressed: Option<Vec<u8>>,
    #[prost(uint32, optional, tag = "58")]
    clock: Option<u32>,
    #[prost(message, optional, tag = "59")]
    defaults: Option<Defaults>,
    #[prost(message, optional, tag = "60")]
    track: Option<Descriptor>,
}

#[derive(Message)]
struct Snapshot {
    #[prost(message, repeated, tag = "1")]
    clocks: Vec<Clock>,
}

#[derive(Clone, Copy, Message)]
struct Clock {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(uint64, tag = "2")]
    time: u64,
    #[prost(bool, tag = "3")]
    is_incremental: bool,
    #[prost(uint64, tag = "4")]
    unit: u64,
}

#[derive(Message)]
struct Descriptor {
    #[prost(uint64, tag = "1")]
    uuid: u64,
    #[prost(string, optional, tag = "2")]
    name: Option<String>,
    #[prost(message, optional, tag = "3")]
    process: Option<proto::ProcessDescriptor>,
    #[prost(message, optional, tag = "4")]
    thread: Option<proto::ThreadDescriptor>,
    #[prost(uint64, optional, tag = "5")]
    parent: Option<u64>,
    #[prost(string, optional, tag = "10")]
    static_name: Option<String>,
}

#[derive(Message)]
struct TrackEvent {
    #[prost(message, repeated, tag = "4")]
    annotations: Vec<Annotation>,
    #[prost(uint32, tag = "9")]
    kind: u32,
    #[prost(uint64, optional, tag = "10")]
    interned_name: Option<u64>,
    #[prost(uint64, optional, tag = "11")]
    track: Option<u64>,
    #[prost(string, optional, tag = "23")]
    name: Option<String>,
    #[prost(int64, tag = "30")]
    int_value: i64,
    #[prost(double, optional, tag = "44")]
    float_value: Option<f64>,
}

#[derive(Clone, Default)]
struct Track {
    process: Option<u32>,
    /// Only a thread's own track has one. The ranges of any other track are async.
    thread: Option<u32>,
    name: String,
}

/// The tables of interned texts.
const NAMES: u8 = 0;
const KEYS: u8 = 1;
const TEXTS: u8 = 2;

#[derive(Default)]
struct Sequence {
    defaults: Defaults,
    interned: FxHashMap<(u8, u64), String>,
}

#[derive(Default)]
struct Reader {
    tracks: FxHashMap<u64, Track>,
    sequences: FxHashMap<u32, Sequence>,
    /// By sequence and id: a clock, and what to add to its nanoseconds to get the boot time.
    clocks: FxHashMap<(u32, u32), (Clock, i128)>,
    texts: usize,
}

pub(super) fn read(input: &mut dyn Read, collector: &mut Collector) -> Result<()> {
    let (mut input, mut reader) = (BufReader::with_capacity(1 << 18, input), Reader::default());
    let (mut offset, mut bytes) = (0, Vec::new());
    let name = collector.facts.name.clone();
    while !input.fill_buf()?.is_empty() {
        let outcome = match next_packet(&mut input, &mut bytes)? {
            Ok(None) => {
                collector.cut_off();
                break;
            }
            Ok(Some(length)) => {
                Packet::decode(&bytes[..]).map(|it| (it, length)).map_err(|it| it.to_string())
            }
            Err(why) => Err(why),
        };
        match outcome {
            Ok((packet, length)) => {
                reader.add(packet, collector)?;
                offset += length;
            }
            Err(_) if offset == 0 => bail!(Foreign(format!("{name} is not a rangemark trace"))),
            Err(why) => {
                collector.damaged(offset, why);
                break;
            }
        }
        let entries =
            reader.tracks.len() + reader.sequences.len() + reader.clocks.len() + reader.texts;
        ensure!(
            entries <= MOST_ENTRIES,
            "{name} has over {MOST_ENTRIES} tracks and names, which is past the limit"
        );
    }
    ensure!(
        offset > 0 || !collector.is_empty(),
        Foreign(format!("{name} is not a rangemark trace"))
    );
    Ok(())
}

/// Reads a packet into `bytes`, and gives its length with its prefix, unless the input ends in it.
fn next_packet(input: &mut impl Read, bytes: &mut Vec<u8>) -> Result<Result<Option<u64>, String>> {
    bytes.clear();
    while bytes.len() < 2 || (bytes.len() < 11 && bytes[bytes.len() - 1] >= 0x80) {
        if input.take(1).read_to_end(bytes)? == 0 {
            return Ok(Ok(None));
        }
    }
    let (prefix, length) = match decode_varint(&mut &bytes[1..]) {
        Ok(length @ ..=LARGEST_PACKET) if bytes[0] == proto::OPENING[0] => {
            (bytes.len() as u64, length)
        }
        _ => {
            return Ok(Err(format!(
                "no packet of up to {} MiB starts there",
                LARGEST_PACKET >> 20
            )));
        }
    };
    bytes.clear();
    Ok(Ok((input.take(length).read_to_end(bytes)? as u64 == length).then_some(prefix + length)))
}

impl Reader {
    fn add(&mut self, packet: Packet, collector: &mut Collector) -> Result<()> {
        let is_understood = packet.event.is_some()
            || packet.track.is_some()
            || packet.clocks.is_some()
            || packet.interned.is_some()
            || packet.defaults.is_some();
        if !is_understood {
            let is_packed = packet.compressed.is_some();
            collector.facts.skip(if is_packed {
                "compressed packets"
            } else {
                "packets that hold no track event"
            });
        }
        let sequence = self.sequences.entry(packet.sequence).or_default();
        self.texts -= sequence.interned.len();
        if packet.is_cleared || packet.flags & STATE_CLEARED != 0 {
            *sequence = Sequence::default();
        }
        packet.defaults.into_iter().for_each(|defaults| sequence.defaults = defaults);
        if let Some(InternedData { names, annotation_names, annotation_texts, .. }) =
            packet.interned
        {
            for (table, entries) in
                [(NAMES, names), (KEYS, annotation_names), (TEXTS, annotation_texts)]
            {
                let entry =
                    |it: proto::Interned| ((table, it.id), cut(&it.text.unwrap_or_default(), 4096));
                sequence.interned.extend(entries.into_iter().map(entry));
            }
        }
        self.texts += sequence.interned.len();
        let clock = packet.clock.unwrap_or(sequence.defaults.clock);
        let key = |id| (if id >= OWN_CLOCKS { packet.sequence } else { 0 }, id);
        let time = packet.timestamp.map(|time| self.boot_time(key(clock), time));
        if let Some(Snapshot { clocks }) = packet.clocks {
            let is_known =
                |it: &&Clock| it.id < OWN_CLOCKS && self.clocks.contains_key(&key(it.id));
            let boot = clocks.iter().find(|it| it.id == clock::BOOTTIME);
            let reference =
                boot.or(clocks.iter().find(is_known)).or(clocks.iter().min_by_key(|it| it.id));
            let now = reference.map_or(0, |it| self.boot_time(key(it.id), it.time));
            self.clocks.extend(clocks.iter().map(|it| (key(it.id), (*it, now - it.nanoseconds()))));
        }
        packet.track.map(|track| self.describe(track, collector)).transpose()?;
        match (packet.event, time.and_then(|time| i64::try_from(time).ok())) {
            (Some(event), Some(time)) => self.add_event(packet.sequence, event, time, collector)?,
            (Some(_), None) => collector.facts.skip("events with no valid time"),
            (None, _) => {}
        }
        Ok(())
    }

    /// A clock of which nothing is known is taken to be that.
    fn boot_time(&mut self, clock: (u32, u32), time: u64) -> i128 {
        let Some((clock, offset)) = self.clocks.get_mut(&clock) else { return time.into() };
        clock.time = if clock.is_incremental { clock.time.saturating_add(time) } else { time };
        clock.nanoseconds() + *offset
    }

    fn describe(&mut self, described: Descriptor, collector: &mut Collector) -> Result<()> {
        let name = cut(&described.name.or(described.static_name).unwrap_or_default(), 256);
        let parent = described.parent.and_then(|uuid| self.tracks.get(&uuid));
        let mut track = Track { process: parent.and_then(|it| it.process), thread: None, name };
        if let Some(given) = described.process {
            let process = *track.process.insert(collector.process(&given.pid.to_string())?);
            collector.name_process(process, &given.name);
        }
        if let Some(given) = described.thread {
            let process = *track.process.insert(collector.process(&given.pid.to_string())?);
            let thread = *track.thread.insert(collector.thread(process, &given.tid.to_string())?);
            collector
                .name_thread(thread, if given.name.is_empty() { &track.name } else { &given.name });
        }
        self.tracks.insert(described.uuid, track);
        Ok(())
    }

    fn add_event(
        &self,
        sequence: u32,
        given: TrackEvent,
        time: i64,
        collector: &mut Collector,
    ) -> Result<()> {
        let (Sequence { defaults, interned }, unknown) =
            (&self.sequences[&sequence], Track::default());
        let uuid = given.track.or(defaults.event.as_ref().map(|it| it.track)).unwrap_or(0);
        let track = self.tracks.get(&uuid).unwrap_or(&unknown);
        let shape = match (given.kind, track.thread) {
            (kind::BEGIN, Some(_)) => Shape::Begin,
            (kind::END, Some(_)) => Shape::End,
            (kind::BEGIN, None) => Shape::AsyncBegin,
            (kind::END, None) => Shape::AsyncEnd,
            (kind::INSTANT, _) => Shape::Mark,
            (kind::COUNTER, _) => Shape::Counter,
            _ => {
                collector.facts.skip("events of Chrome's older kinds");
                return Ok(());
            }
        };
        let text = |table, id: Option<u64>| interned.get(&(table, id?));
        let name = given.name.as_ref().or(text(NAMES, given.interned_name)).map_or("", |name| name);
        let mut event =
            Event::new(shape, if shape == Shape::Counter { &track.name } else { name }, time);
        (event.id, event.value) = (uuid, given.float_value.unwrap_or(given.int_value as f64));
        // A track that names no process is taken to be of the first.
        event.process = match track.process.or((!collector.facts.processes.is_empty()).then_some(0))
        {
            Some(process) => process,
            None => collector.process("0")?,
        };
        event.thread =
            track.thread.map_or_else(|| collector.thread(event.process, "(other tracks)"), Ok)?;
        for field in given.annotations {
            let Some(key) = field.key.as_ref().or(text(KEYS, Some(field.name))).cloned() else {
                continue;
            };
            let (text, unsigned) = (
                field.text.or(text(TEXTS, field.interned_text).cloned()),
                field.unsigned.or(field.hex),
            );
            event.add_field(
                &key,
                Annotation {
                    name: 0,
                    text,
                    unsigned,
                    hex: None,
                    key: None,
                    interned_text: None,
                    ..field
                },
            );
        }
        collector.add(event)
    }
}

impl Clock {
    fn nanoseconds(&self) -> i128 {
        i128::from(self.time.saturating_mul(self.unit.max(1)))
    }
}
