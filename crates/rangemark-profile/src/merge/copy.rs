//! Copies traces into one, chunk by chunk and without the filler.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use prost::encoding::message::encode;
use prost::encoding::{decode_varint, encoded_len_varint};
use rustc_hash::FxHashMap;

use super::arrows::Arrows;
use super::identities::Identities;
use crate::clocks::{Clocks, Shift};
use crate::observer::{Meter, Task};
use crate::trace::decode::{EVENT, SEQUENCE, TIMESTAMP};
use crate::trace::proto::{self, Clock, Header, Keep, OPENING, Packet, clock, field};
use crate::trace::{Chunk, Process, Records, Source, Trace};

const LARGE: u64 = 32 << 20;
const READ_SIZE: usize = 256 << 10;

/// Says whether to keep a packet, given its source's header and its time. It may change the packet.
type Filter<'a> = Option<&'a mut dyn FnMut(&Header, &mut Packet, u64) -> bool>;

impl Trace {
    /// Writes all processes as one compact trace, with their hosts' clocks lined up.
    ///
    /// Call [`Profile::read`](crate::Profile::read) first. That leaves out the damaged files of a
    /// directory, which would make this fail.
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        self.write_only(out, None)
    }

    /// If this is one large file of the recorder's that needs no more than an ending, gives it that, and
    /// its path. That file then reads as the result of [`write`](Self::write) would, and takes no second copy.
    pub fn finish_in_place(&self) -> Result<Option<&Path>> {
        let [Process { sources, .. }] = &self.processes[..] else { return Ok(None) };
        let [source @ Source { header, .. }] = &sources[..] else { return Ok(None) };
        let is_plain = header.keep() != Keep::Last
            && !header.is_cut_off
            && !header.is_damaged
            && !header.was_running;
        let Some(path) = source.file.still_path().filter(|_| is_plain) else { return Ok(None) };
        // A smaller one is copied in a blink, and so loses its filler.
        if source.chunks.iter().map(Chunk::size).sum::<u64>() < LARGE {
            return Ok(None);
        }
        // What the command has found out goes into the header of one more copy, which has no events.
        let (copy, lacks_traces, has_end) = (u32::MAX, self.lacks_traces, true);
        let last = Header {
            copy,
            lacks_traces,
            has_end,
            dropped_events: 0,
            uncounted_events: 0,
            ..header.clone()
        };
        let mut ending = OPENING.to_vec();
        encode(field::HEADER, &last, &mut ending);
        encode(field::CHUNK, &proto::Chunk::END, &mut ending);
        File::options().append(true).open(path)?.write_all(&ending)?;
        Ok(Some(path))
    }

    pub(crate) fn write_only(&self, out: &mut dyn Write, mut is_wanted: Filter) -> Result<()> {
        let clocks = Clocks::line_up(self)?;
        let mut merger = Merger {
            out,
            clocks: &clocks,
            identities: Identities::new(clocks.hosts() > 1),
            arrows: Arrows::default(),
            sequences: 0,
            told_system_time: false,
            lacks_traces: self.lacks_traces,
            progress: self.meter(Task::Merging),
        };
        for process in &self.processes {
            merger.arrows = Arrows::new(process);
            for source in &process.sources {
                merger.copy(source, clocks.shift(process), &mut is_wanted)?;
            }
            merger.finish_process()?;
        }
        let mut end = Vec::new();
        encode(field::CHUNK, &proto::Chunk::END, &mut end);
        Ok(merger.out.write_all(&end)?)
    }
}

struct Merger<'a> {
    out: &'a mut dyn Write,
    clocks: &'a Clocks,
    identities: Identities,
    arrows: Arrows,
    /// How many sequence ids were given out.
    sequences: u32,
    told_system_time: bool,
    lacks_traces: bool,
    progress: Meter,
}

/// A sequence's new id, and its last timestamp before and after the shift.
struct Sequence {
    id: u32,
    read: u64,
    written: u64,
}

impl Merger<'_> {
    fn copy(&mut self, source: &Source, shift: &Shift, is_wanted: &mut Filter) -> Result<()> {
        let start_ns = shift.apply(source.header.start_ns);
        let system_ns = self.clocks.system_time(start_ns);
        let header = Header {
            start_ns,
            system_ns,
            end_ns: source.header.end_ns.map(|time| shift.apply(time)),
            lacks_traces: self.lacks_traces,
            has_end: true,
            ..source.header.clone()
        };
        let mut framing = OPENING.to_vec();
        encode(field::HEADER, &header, &mut framing);
        self.out.write_all(&framing)?;

        let input = source.open()?;
        for span in &source.totals {
            let mut record = Vec::new();
            prost::encoding::bytes::encode(
                field::TOTALS,
                &source.block(&input, span)?.0,
                &mut record,
            );
            self.out.write_all(&record)?;
        }
        let mut sequences = FxHashMap::default();
        let (mut packet, mut packets) = (Packet::default(), Vec::new());
        for chunk in &source.chunks {
            let sequence = sequences.entry(chunk.sequence).or_insert_with(|| {
                self.sequences += 1;
                Sequence { id: self.sequences, read: 0, written: 0 }
            });
            let mut records = Records::new(&input, chunk.span.clone(), READ_SIZE);
            packets.clear();
            while let Some(place) = records.next_body()? {
                let is_untouched = is_wanted.is_none() && !self.arrows.are_drawn();
                if let Some((delta, rest)) =
                    plain_event(records.body(place.clone())).filter(|_| is_untouched)
                {
                    sequence.copy_event(delta, rest, shift, &mut packets);
                    continue;
                }
                records.decode_packet(place, &mut packet)?;
                let time = sequence.advance(&packet);
                if !Arrows::is_own(&packet)
                    && is_wanted
                        .as_mut()
                        .is_none_or(|is_wanted| is_wanted(&source.header, &mut packet, time))
                {
                    self.adapt(&mut packet, &header);
                    sequence.adapt(&mut packet, shift.apply(time));
                    self.arrows
                        .add(&mut packet)
                        .inspect(|tip| encode(field::PACKET, tip, &mut packets));
                    encode(field::PACKET, &packet, &mut packets);
                }
            }
            proto::Chunk::write(sequence.id, chunk.number, &packets, self.out)?;
            self.progress.add(chunk.size());
        }
        Ok(())
    }

    fn finish_process(&mut self) -> Result<()> {
        let Some(track) = self.identities.finish_process() else { return Ok(()) };
        self.sequences += 1;
        let packet =
            Packet { sequence: self.sequences, track: Some(track.into()), ..Packet::default() };
        let mut packets = Vec::new();
        encode(field::PACKET, &packet, &mut packets);
        Ok(proto::Chunk::write(packet.sequence, 0, &packets, self.out)?)
    }

    fn adapt(&mut self, packet: &mut Packet, header: &Header) {
        if let Some(track) = &mut packet.track {
            self.identities.adapt(track, header);
        }
        // Perfetto wants readings of the system time in order, and one is all it needs.
        let is_system_time = |reading: &Clock| reading.id == clock::REALTIME;
        if let Some(mut snapshot) =
            packet.clocks.take_if(|all| all.clocks.iter().any(is_system_time))
            && !std::mem::replace(&mut self.told_system_time, true)
        {
            let readings =
                [(clock::REALTIME, header.system_ns), (clock::BOOTTIME, header.start_ns)];
            let reading = |(id, time)| Clock { id, time: Some(time), incremental: false };
            snapshot.clocks = readings.map(reading).into();
            packet.clocks = Some(snapshot);
        }
    }
}

/// The timestamp of a packet that has an event on its sequence's clock and nothing else, and its bytes
/// from that event on. Nearly all packets are such, and they need no decoding.
fn plain_event(packet: &[u8]) -> Option<(u64, &[u8])> {
    let mut rest = packet.strip_prefix(&[TIMESTAMP])?;
    let delta = decode_varint(&mut rest).ok()?;
    rest = rest.strip_prefix(&[SEQUENCE])?;
    decode_varint(&mut rest).ok()?;
    matches!(rest, [EVENT, length @ ..0x80, event @ ..] if event.len() == usize::from(*length))
        .then_some((delta, rest))
}

impl Sequence {
    /// Writes such a packet with its new sequence and its new time.
    fn copy_event(&mut self, delta: u64, event: &[u8], shift: &Shift, out: &mut Vec<u8>) {
        self.read = self.read.saturating_add(delta);
        let delta = shift.apply(self.read).saturating_sub(self.written);
        self.written += delta;
        let numbers = [(TIMESTAMP, delta), (SEQUENCE, self.id.into())];
        let length =
            numbers.iter().map(|(_, number)| 1 + encoded_len_varint(*number)).sum::<usize>()
                + event.len();
        for (key, mut number) in [(OPENING[0], length as u64), numbers[0], numbers[1]] {
            out.push(key);
            while number >= 0x80 {
                out.push(number as u8 | 0x80);
                number >>= 7;
            }
            out.push(number as u8);
        }
        out.extend_from_slice(event);
    }

    /// Takes in the next packet, and gives its time.
    fn advance(&mut self, packet: &Packet) -> u64 {
        if packet.flags & proto::STATE_CLEARED != 0 {
            (self.read, self.written) = (0, 0);
        }
        let timestamp = packet.timestamp.unwrap_or(0);
        if packet.own_clock.is_some() {
            return timestamp;
        }
        self.read = self.read.saturating_add(timestamp);
        self.read
    }

    /// Gives `packet` its new sequence and its new `time`.
    fn adapt(&mut self, packet: &mut Packet, time: u64) {
        packet.sequence = self.id;
        match &mut packet.timestamp {
            Some(timestamp) if packet.own_clock.is_some() => *timestamp = time,
            Some(delta) => {
                *delta = time.saturating_sub(self.written);
                self.written += *delta;
            }
            None => {}
        }
    }
}
