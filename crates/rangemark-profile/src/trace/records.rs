//! Splits a span of a file into top-level protobuf fields, without trusting their lengths.

use std::fmt::{self, Display};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Error, Result};
use prost::Message;
use prost::encoding::decode_varint;

use super::TraceFile;
use super::decode::Outline;
use super::proto::{Packet, field};
use crate::os;

/// The recorder's largest packet is a few names long.
const LARGEST_MESSAGE: u64 = 64 << 10;
/// A one-byte tag and a varint.
const LONGEST_PREFIX: usize = 11;
/// A writer moves on, so one or two reads more are enough for any part of a trace.
const MOST_READS: usize = 1000;

pub(crate) const NOT_PROTOBUF: &str = "a packet cannot be decoded";

/// The error for a trace file that is damaged, or that the system will not read.
#[derive(Debug)]
pub(super) struct Unreadable {
    pub(super) path: PathBuf,
    /// A byte of the record that is damaged.
    pub(super) offset: Option<u64>,
    message: String,
}

impl Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Where the damage is, if that is what `error` is about.
pub(super) fn damage_in(error: &Error) -> Option<u64> {
    error.downcast_ref::<Unreadable>()?.offset
}

#[cold]
fn unreadable(trace: &TraceFile, offset: Option<u64>, message: String) -> Error {
    Error::msg(Unreadable { path: trace.path.clone(), offset, message })
}

fn cannot_read(trace: &TraceFile, error: &io::Error) -> Error {
    unreadable(trace, None, format!("cannot read {}: {error}", trace.name))
}

/// An open trace file.
#[derive(Debug)]
pub(crate) struct Input<'a> {
    trace: &'a TraceFile,
    file: Arc<File>,
    /// Where in `file` the trace starts.
    start: u64,
    pub(super) size: u64,
}

impl<'a> Input<'a> {
    pub(super) fn open(trace: &'a TraceFile) -> Result<Self> {
        let (file, start) = match &trace.spooled {
            Some(spooled) => (Arc::clone(&spooled.file), spooled.span.start),
            None => {
                (File::open(&trace.path).map_err(|error| cannot_read(trace, &error))?.into(), 0)
            }
        };
        Ok(Self { trace, file, start, size: trace.size })
    }

    /// Whether it is a temporary file of ours, which cannot change.
    pub(super) fn is_copy(&self) -> bool {
        self.trace.spooled.is_some()
    }

    pub(super) fn size_now(&self) -> Result<u64> {
        if self.is_copy() {
            return Ok(self.size);
        }
        Ok(self.file.metadata().map_err(|error| cannot_read(self.trace, &error))?.len())
    }

    /// Fills `buffer` from `offset`, and gives how much of it, `needed` or more, can be trusted.
    ///
    /// The file is valid at every instant, but a read takes more than an instant, and can see half
    /// of a store. What two reads agree on is what the file held at a moment between them.
    fn read(&self, buffer: &mut [u8], offset: u64, needed: usize) -> Result<usize> {
        let read = |buffer: &mut [u8]| {
            let read = os::read_exact_at(&self.file, buffer, self.start + offset);
            read.map_err(|error| cannot_read(self.trace, &error))
        };
        if self.trace.is_still || self.is_copy() {
            return read(buffer).map(|()| buffer.len());
        }
        let mut earlier = vec![0; buffer.len()];
        read(&mut earlier)?;
        for _ in 0..MOST_READS {
            read(buffer)?;
            if *buffer == earlier {
                return Ok(buffer.len());
            }
            let agreed = buffer.iter().zip(&earlier).take_while(|(new, old)| new == old).count();
            if agreed >= needed {
                return Ok(agreed);
            }
            earlier.copy_from_slice(buffer);
        }
        Err(cannot_read(self.trace, &io::Error::other("it keeps changing")))
    }

    /// Reads `span` once, for words that a writer may be changing all the time.
    pub(super) fn read_as_it_is(&self, span: &Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (span.end - span.start) as usize];
        let read = crate::os::read_exact_at(&self.file, &mut bytes, self.start + span.start);
        read.map(|()| bytes).map_err(|error| cannot_read(self.trace, &error))
    }

    #[cold]
    pub(super) fn damaged(&self, offset: u64, why: impl Display) -> Error {
        let message = format!("{} is damaged at byte {offset}: {why}", self.trace.name);
        unreadable(self.trace, Some(offset), message)
    }
}

/// A top-level field.
#[derive(Debug)]
pub(super) struct Record {
    pub(super) field: u32,
    pub(super) start: u64,
    pub(super) body: Range<u64>,
}

/// A position in a span, and a buffer around it.
#[derive(Debug)]
pub(crate) struct Records<'a> {
    pub(super) input: &'a Input<'a>,
    /// What is left to read. It may reach past the end of a file that was cut off.
    pub(super) span: Range<u64>,
    buffer: Vec<u8>,
    buffer_start: u64,
    read_size: usize,
    /// Where in the buffer the body of the last packet is.
    packet: Range<usize>,
}

impl<'a> Records<'a> {
    pub(crate) fn new(input: &'a Input<'a>, span: Range<u64>, read_size: usize) -> Self {
        Self { input, span, buffer: Vec::new(), buffer_start: 0, read_size, packet: 0..0 }
    }

    /// The next record, or `None` at the end of the span or where the file was cut off.
    #[inline(always)]
    pub(super) fn next(&mut self) -> Result<Option<Record>> {
        let (input, start) = (self.input, self.span.start);
        let prefix = self.bytes(start, LONGEST_PREFIX)?;
        let Some((&tag, mut rest)) = prefix.split_first() else { return Ok(None) };
        let field = u32::from(tag >> 3);
        if tag & 7 != 2 || !matches!(field, field::PACKET | field::TOTALS..=field::FILLER) {
            return Err(input.damaged(start, format_args!("no record starts with {tag:#04x}")));
        }
        let length = match decode_varint(&mut rest) {
            Ok(length) => length,
            Err(_) if start + prefix.len() as u64 == input.size => return Ok(None),
            Err(error) => return Err(input.damaged(start, error)),
        };
        let body = start + (prefix.len() - rest.len()) as u64;
        let end = body.saturating_add(length);
        if end > self.span.end || (length > LARGEST_MESSAGE && field != field::FILLER) {
            return Err(input.damaged(start, format_args!("a record claims {length} bytes")));
        }
        if end > input.size {
            return Ok(None);
        }
        self.span.start = end;
        Ok(Some(Record { field, start, body: body..end }))
    }

    /// The next record between chunks that is no filler.
    ///
    /// A writer may make a chunk of fillers that we have passed already, and then we are in the
    /// middle of its packets. So what follows fillers counts only if a second walk gets there too.
    pub(super) fn next_after_fillers(&mut self) -> Result<Option<Record>> {
        let (start, mut last_stop) = (self.span.start, None);
        loop {
            let (stop, outcome) = loop {
                match (self.span.start, self.next()) {
                    (_, Ok(Some(Record { field: field::FILLER, .. }))) => {}
                    stopped => break stopped,
                }
            };
            if stop == start || last_stop.replace(stop) == Some(stop) {
                return outcome;
            }
            self.span.start = start;
            self.buffer.clear();
        }
    }

    pub(super) fn decode<M: Message + Default>(&mut self, record: &Record) -> Result<M> {
        let (input, Range { start, end }) = (self.input, record.body.clone());
        M::decode(self.bytes(start, (end - start) as usize)?)
            .map_err(|error| input.damaged(start, error))
    }

    /// Goes on to the next packet of a chunk, reads its `outline`, and says whether there was one.
    #[inline]
    pub(crate) fn next_packet(&mut self, outline: &mut Outline) -> Result<bool> {
        let Some(place) = self.next_body()? else { return Ok(false) };
        self.packet = place;
        outline.read(self.packet()).map(|()| true).ok_or_else(|| self.damaged(NOT_PROTOBUF))
    }

    /// The body of that packet.
    #[inline]
    pub(crate) fn packet(&self) -> &[u8] {
        &self.buffer[self.packet.clone()]
    }

    /// All of its fields.
    pub(crate) fn whole_packet(&self) -> Result<Packet> {
        Packet::decode(self.packet()).map_err(|error| self.damaged(error))
    }

    /// The error for a fault in it.
    #[cold]
    pub(crate) fn damaged(&self, why: impl Display) -> Error {
        self.input.damaged(self.buffer_start + self.packet.start as u64, why)
    }

    /// The place in the buffer of the next packet's body.
    #[inline]
    fn next_body(&mut self) -> Result<Option<Range<usize>>> {
        // Nearly every packet is short, and lies in the buffer already.
        let start = self.span.start.wrapping_sub(self.buffer_start) as usize;
        if let Some(&[0x0a, length @ ..0x80, ref rest @ ..]) = self.buffer.get(start..)
            && rest.len() >= length.into()
            && self.span.start + 2 + u64::from(length) <= self.span.end
        {
            self.span.start += 2 + u64::from(length);
            return Ok(Some(start + 2..start + 2 + usize::from(length)));
        }
        self.find_next_body()
    }

    fn find_next_body(&mut self) -> Result<Option<Range<usize>>> {
        while let Some(Record { field, body, .. }) = self.next()? {
            match field {
                field::FILLER => {}
                field::PACKET => {
                    return self.load(body.start, (body.end - body.start) as usize).map(Some);
                }
                _ => return Err(self.input.damaged(body.start, "chunks overlap")),
            }
        }
        Ok(None)
    }

    /// `count` bytes from `offset`, or as many as the span and the file have.
    #[inline]
    pub(super) fn bytes(&mut self, offset: u64, count: usize) -> Result<&[u8]> {
        self.load(offset, count).map(|place| &self.buffer[place])
    }

    /// Gets those bytes into the buffer, and gives their place in it.
    #[inline]
    fn load(&mut self, offset: u64, count: usize) -> Result<Range<usize>> {
        // Nearly always, they are there already.
        let start = offset.wrapping_sub(self.buffer_start) as usize;
        if self.buffer.len().checked_sub(start).is_some_and(|there| there >= count)
            && offset + count as u64 <= self.span.end
        {
            return Ok(start..start + count);
        }
        let left = self.span.end.min(self.input.size).saturating_sub(offset);
        let count = left.min(count as u64) as usize;
        let buffered = self.buffer_start..self.buffer_start + self.buffer.len() as u64;
        if offset < buffered.start || offset + count as u64 > buffered.end {
            self.fill(offset, count, left.min(self.read_size.max(count) as u64) as usize)?;
        }
        let start = (offset - self.buffer_start) as usize;
        Ok(start..start + count)
    }

    #[cold]
    fn fill(&mut self, offset: u64, needed: usize, wanted: usize) -> Result<()> {
        self.buffer.resize(wanted, 0);
        self.buffer_start = offset;
        let read = self.input.read(&mut self.buffer, offset, needed);
        self.buffer.truncate(*read.as_ref().unwrap_or(&0));
        read.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_chunk_that_is_made_of_fillers_behind_the_reader_is_found() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let fillers = [0x7a, 0].repeat(100);
        fs::write(&file, &fillers).unwrap();
        let mut trace = TraceFile::new(file.path().to_owned(), &file.path().into());
        trace.size = 200;
        let input = Input::open(&trace).unwrap();
        let mut records = Records::new(&input, 0..u64::MAX, 64);
        records.bytes(0, 1).unwrap();

        // The reader's next buffer now starts in the middle of a packet.
        let chunk = [&fillers[..20], b"\x72\x02\x08\x01\x0a\x64", &[0xff; 100], &fillers[..74]];
        fs::write(&file, chunk.concat()).unwrap();
        let record = records.next_after_fillers().unwrap().unwrap();
        assert_eq!((record.field, record.body), (field::CHUNK, 22..24));
    }
}
