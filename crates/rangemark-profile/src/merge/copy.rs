//! Copies traces into one, chunk by chunk and without the filler.

use std::fs::{self, File};
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use prost::encoding::message::encode;
use rustc_hash::{FxHashMap, FxHashSet};

use super::arrows::Arrows;
use super::identities::Identities;
use super::sequence::Sequence;
use crate::clocks::{Clocks, Shift};
use crate::observer::{Meter, Task};
use crate::trace::decode::Outline;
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
        self.write_only(out, None, |_, _| Ok(()))
    }

    /// Like [`write`](Self::write), but it needs hardly more room than the traces take. Each of the
    /// `removable` files, which hold one process each, is removed once that is in the empty `file`.
    ///
    /// If this fails, `file` is a whole trace of the processes whose files are gone, or else empty.
    pub fn move_into(&self, mut file: &File, removable: &[PathBuf]) -> Result<()> {
        let (mut out, mut needed) = (BufWriter::new(file), 0);
        let removable: FxHashSet<_> = removable.iter().collect();
        let written = self.write_only(&mut out, None, |process, out| {
            let paths = process.sources.iter().map(|source| &source.file.path);
            for path in paths.filter(|path| removable.contains(path)) {
                out.flush()?;
                needed = file.stream_position()?;
                let _ = fs::remove_file(path);
            }
            Ok(())
        });
        let written = written.and_then(|()| Ok(out.flush()?));
        drop(out.into_parts());
        if written.is_err() && file.set_len(needed).is_ok() && needed > 0 {
            let _ = file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(&end()));
        }
        written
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
        ending.extend(end());
        File::options().append(true).open(path)?.write_all(&ending)?;
        Ok(Some(path))
    }

    /// Writes the packets that are wanted, and calls `after` once for each process that is done.
    pub(crate) fn write_only(
        &self,
        out: &mut dyn Write,
        mut is_wanted: Filter,
        mut after: impl FnMut(&Process, &mut dyn Write) -> Result<()>,
    ) -> Result<()> {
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
            after(process, merger.out)?;
        }
        Ok(merger.out.write_all(&end())?)
    }
}

/// The record that shows a merged file to be whole.
fn end() -> Vec<u8> {
    let mut record = Vec::new();
    encode(field::CHUNK, &proto::Chunk::END, &mut record);
    record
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
        let (mut outline, mut packets) = (Outline::default(), Vec::new());
        for chunk in &source.chunks {
            let sequence = sequences.entry(chunk.sequence).or_insert_with(|| {
                self.sequences += 1;
                Sequence::new(self.sequences)
            });
            let mut records = Records::new(&input, chunk.span.clone(), READ_SIZE);
            packets.clear();
            while records.next_packet(&mut outline)? {
                // Nearly all packets are events or links, which need no more decoding than that.
                let is_plain = !outline.has_more && (outline.has_event || outline.link != 0);
                if Arrows::is_own(&outline) {
                    sequence.advance(&outline);
                } else if is_plain && is_wanted.is_none() {
                    let time = shift.apply(sequence.advance(&outline));
                    let event = &records.packet()[outline.event.clone()];
                    let arrow = self.arrows.see(sequence.id, &outline, event);
                    sequence.write((&outline, event), (time, arrow), &mut packets);
                } else {
                    let mut packet = records.whole_packet()?;
                    if packet.flags & proto::STATE_CLEARED != 0 {
                        *sequence = Sequence::new(sequence.id);
                    }
                    let time = sequence.advance(&outline);
                    if is_wanted.as_mut().is_none_or(|it| it(&source.header, &mut packet, time)) {
                        self.adapt(&mut packet, &header);
                        self.arrows.note(sequence.id, &packet);
                        packet.sequence = sequence.id;
                        if let Some(timestamp) = &mut packet.timestamp {
                            *timestamp = sequence.timestamp(&outline, shift.apply(time));
                        }
                        encode(field::PACKET, &packet, &mut packets);
                    }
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
