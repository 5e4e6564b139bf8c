//! A stretch of the file that one thread fills, and that is valid protobuf at every instant.
//!
//! The unused rest is always one filler field, whose header is four bytes. A record goes in behind
//! that header, a new filler's header goes in behind the record, and then one store replaces the
//! old header with the record's first four bytes.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::{Ordering::Release, fence};

use crate::encoder::{Encoder, FILLER_HEAD as HEAD, delimited, filler, numeric};
use crate::file::{Region, TraceFile};
use crate::schema::{chunk, packet, trace};

/// More than any packet and the filler after it take, besides the packet's texts.
pub(crate) const OVERHEAD: usize = 128;

/// A byte of the file, and the value that shows a hidden run of packets.
#[derive(Clone, Copy)]
pub(crate) struct Switch {
    pub(crate) offset: u64,
    pub(crate) value: u8,
}

/// All zeroes is a chunk with no room.
pub(crate) struct Chunk {
    /// Where the filler starts, and how much is left from there on.
    at: *mut u8,
    room: usize,
    /// The id of the sequence as a varint, with which each record starts, and the length of that.
    sequence: ([u8; 10], usize),
    /// The file, if the region is not mapped, so that each record must be written back to it.
    write_back_to: Option<&'static TraceFile>,
    region: Region,
}

// SAFETY: the pointer leads into the region, which the chunk owns.
unsafe impl Send for Chunk {}

impl Chunk {
    pub(crate) const NONE: Self = Self {
        at: ptr::null_mut(),
        room: 0,
        sequence: ([0; 10], 0),
        write_back_to: None,
        region: Region::NONE,
    };

    /// Makes a chunk for `sequence` of `region`, which holds nothing but filler. In a flight
    /// recorder it has a `number`, from 1, since the order in the file says nothing.
    pub(crate) fn new(
        region: Region,
        file: &'static TraceFile,
        sequence: u32,
        number: u32,
    ) -> Self {
        let mut varint = [0; 10];
        let mut encoder = Encoder::new(&mut varint);
        encoder.varint(sequence.into());
        let len = encoder.len().unwrap_or(1);
        let (at, room, write_back_to) =
            (region.start(), region.len(), (!region.is_mapped()).then_some(file));
        let mut this = Self { at, room, sequence: (varint, len), write_back_to, region };
        this.publish(filler(room), 0);
        this.append_record(trace::CHUNK, chunk::SEQUENCE, |note| {
            if number > 0 {
                note.number(chunk::NUMBER, number.into());
            }
            // What follows this field, which is five bytes long.
            note.fixed32(chunk::LENGTH, (room - HEAD - note.len().unwrap_or(0) - 5) as u32);
        });
        this
    }

    /// Leaves a chunk with no room in its place. The caller [gives the region back](TraceFile::finish).
    pub(crate) fn take_region(&mut self) -> Region {
        std::mem::replace(self, Self::NONE).region
    }

    pub(crate) fn room(&self) -> usize {
        self.room
    }

    /// Where in the file the next packet goes.
    pub(crate) fn offset(&self) -> u64 {
        self.region.offset() + (self.at.addr() - self.region.start().addr()) as u64
    }

    /// Appends a packet of this sequence with `fields`, and says whether it fitted.
    #[inline(always)]
    pub(crate) fn append(&mut self, fields: impl FnOnce(&mut Encoder)) -> bool {
        self.append_record(trace::PACKET, packet::SEQUENCE, fields).is_some()
    }

    /// Like [`append`](Self::append), for `fields` of under 100 bytes. It makes no call, and the
    /// compiler can drop its checks of the room. It declines a chunk that is not mapped.
    #[inline(always)]
    pub(crate) fn append_short(&mut self, fields: impl FnOnce(&mut Encoder)) -> Option<()> {
        let (room, ([first, rest @ ..], sequence_len)) = (self.room, self.sequence);
        self.write_back_to.is_none().then_some(())?;
        let mut encoder = self.encoder()?.limited_to(OVERHEAD - HEAD);
        encoder.wide(&rest[..4], sequence_len.wrapping_sub(1) % 8);
        fields(&mut encoder);
        let len = HEAD + encoder.len()?;
        encoder.raw(&filler(room - len));
        self.make_visible(
            [delimited(trace::PACKET), len as u8 - 2, numeric(packet::SEQUENCE), first],
            len,
        );
        Some(())
    }

    /// Appends two runs of whole packets, of which readers see only one. They see the `second` once
    /// the switch is thrown, or at once if it `is_thrown`. The `first` is under 100 bytes.
    ///
    /// An empty filler comes before the first, and one that covers the second after it. Throwing
    /// the switch makes the empty filler cover the first and that other header.
    pub(crate) fn append_either(
        &mut self,
        is_thrown: bool,
        first: impl FnOnce(&mut Encoder),
        second: impl FnOnce(&mut Encoder),
    ) -> Option<Switch> {
        let (room, offset) = (self.room, self.offset() + HEAD as u64 - 1);
        let mut encoder = self.encoder()?;
        first(&mut encoder);
        let cover = encoder.len()?;
        encoder.raw(&[0; HEAD]);
        second(&mut encoder);
        let len = HEAD + encoder.len()?;
        encoder.replace(cover, &filler(len - HEAD - cover));
        encoder.raw(&filler((room - len).max(HEAD)));
        encoder.len()?;
        let (tag, value) = (delimited(trace::FILLER), (cover + HEAD) as u8);
        self.publish([tag, 0, tag, if is_thrown { value } else { 0 }], len);
        Some(Switch { offset, value })
    }

    /// Appends a record whose first field is the sequence. The head that makes it visible has the
    /// record's tag and length, and as much of that first field as fits.
    #[inline(always)]
    fn append_record(
        &mut self,
        record: u32,
        first_field: u32,
        fields: impl FnOnce(&mut Encoder),
    ) -> Option<()> {
        let (room, ([first, rest @ ..], sequence_len)) = (self.room, self.sequence);
        let mut encoder = self.encoder()?;
        encoder.wide(&rest[..4], sequence_len.wrapping_sub(1) % 8);
        fields(&mut encoder);
        let (tag, first_tag) = (delimited(record), numeric(first_field));
        let head = match encoder.len()? + 2 {
            length @ ..0x80 => [tag, length as u8, first_tag, first],
            length @ ..0x4000 => {
                encoder.out_of_line(move |out| out.insert(length - 2, first));
                [tag, length as u8 | 0x80, (length >> 7) as u8, first_tag]
            }
            _ => return None,
        };
        let len = HEAD + encoder.len()?;
        encoder.raw(&filler(room.checked_sub(len).filter(|&left| left >= HEAD)?));
        self.publish(head, len);
        Some(())
    }

    /// An encoder for the bytes after the filler's header, where readers do not look.
    #[inline]
    fn encoder(&mut self) -> Option<Encoder<'_>> {
        // Knowing this, the compiler needs no check for the first fields.
        let size = (self.room >= OVERHEAD).then(|| self.room - HEAD)?;
        // SAFETY: the bytes are in the region, and no other thread has this chunk.
        Some(Encoder::new(unsafe {
            std::slice::from_raw_parts_mut(self.at.wrapping_add(HEAD), size)
        }))
    }

    /// Puts `head` in place of the filler's header, and with it the `len` bytes that it starts.
    #[inline(always)]
    fn publish(&mut self, head: [u8; HEAD], len: usize) {
        self.make_visible(head, len);
        if let Some(file) = self.write_back_to {
            self.write_back(file, len);
        }
    }

    /// The part of [`publish`](Self::publish) that is in memory.
    #[inline(always)]
    fn make_visible(&mut self, head: [u8; HEAD], len: usize) {
        let at = self.at;
        (self.at, self.room) = (at.wrapping_add(len), self.room - len);
        // All that the head announces must be in memory before it is.
        fence(Release);
        // SAFETY: the bytes are in the region. As one `u32` they are stored by one instruction,
        // which no signal can split.
        unsafe { at.cast::<u32>().write_unaligned(u32::from_ne_bytes(head)) };
        fence(Release);
    }

    /// Copies the last record, of `len` bytes, into the file. Its head goes last there too.
    #[cold]
    fn write_back(&self, file: &TraceFile, len: usize) {
        let offset = self.region.len() - self.room - len;
        file.write_back(&self.region, offset + HEAD..offset + HEAD + len);
        file.write_back(&self.region, offset..offset + HEAD);
    }
}
