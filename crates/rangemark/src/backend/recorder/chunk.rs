//! A stretch of the file that one thread fills, and that is valid protobuf at every instant.
//!
//! The unused rest is always one filler field, whose header is four bytes. A record goes in behind
//! that header, a new filler's header goes in behind the record, and then one store replaces the
//! old header with the record's first four bytes.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::{Ordering::Release, fence};

use super::encoder::{Encoder, delimited, numeric};
use super::file::{Region, TraceFile};
use super::schema::{chunk, packet, trace};

/// The length of a filler's header, and of the part of a record that replaces it.
pub(super) const HEAD: usize = 4;
/// What a filler's three bytes of length can span.
pub(super) const LARGEST: usize = 1 << 21;
/// The most that a packet and the filler after it take, besides the packet's texts.
pub(super) const OVERHEAD: usize = 128;
/// What announces a chunk: a tag, a length, and two fields of up to six and five bytes.
const NOTE: usize = 13;

/// The header of a filler that is `size` bytes in all.
#[inline(always)]
pub(super) fn filler(size: usize) -> [u8; HEAD] {
    let length = (size - HEAD) as u32;
    // Adding a masked copy moves those bits up by one, which opens the gaps of a varint.
    let spread = length + (length & !0x7f);
    let spread = spread + (spread & !0x7fff);
    (spread << 8 | 0x0080_8000 | u32::from(delimited(trace::FILLER))).to_le_bytes()
}

pub(super) struct Chunk {
    /// Where the filler starts.
    at: *mut u8,
    end: *mut u8,
    /// `append_short` has room while `at` is below this.
    short_end: *mut u8,
    sequence: u32,
    place: Option<(Region, &'static TraceFile)>,
}

// SAFETY: the pointers lead into the region, which the chunk owns.
unsafe impl Send for Chunk {}

impl Chunk {
    pub(super) const NONE: Self = Self {
        at: ptr::null_mut(),
        end: ptr::null_mut(),
        short_end: ptr::null_mut(),
        sequence: 0,
        place: None,
    };

    /// Makes a chunk for `sequence` of `region`, which holds nothing but filler.
    pub(super) fn new(region: Region, file: &'static TraceFile, sequence: u32) -> Self {
        let (at, end) = (region.start(), region.start().wrapping_add(region.len()));
        // A short packet has one byte for its sequence, and no system call.
        let is_quick = sequence < 0x80 && region.is_mapped();
        let short_end = if is_quick { end.wrapping_sub(OVERHEAD) } else { ptr::null_mut() };
        let mut this = Self { at, end, short_end, sequence, place: Some((region, file)) };

        this.publish(filler(this.room()), 0);
        let room = this.room();
        this.append_record(trace::CHUNK, chunk::SEQUENCE, NOTE + HEAD, |note| {
            let length = room - note.len - 5;
            note.fixed32(chunk::LENGTH, length as u32);
        });
        this
    }

    #[inline(always)]
    pub(super) fn room(&self) -> usize {
        self.end.addr() - self.at.addr()
    }

    /// Where in the file the next packet goes.
    pub(super) fn offset(&self) -> Option<u64> {
        let (region, _) = self.place.as_ref()?;
        Some(region.offset() + (self.at.addr() - region.start().addr()) as u64)
    }

    /// Appends a packet of this sequence with `fields`, whose texts are `text_len` bytes in all.
    /// The caller has made sure of the [`room`](Self::room) for those and the [`OVERHEAD`].
    #[inline(always)]
    pub(super) fn append(&mut self, text_len: usize, fields: impl FnOnce(&mut Encoder)) {
        self.append_record(trace::PACKET, packet::SEQUENCE, text_len + OVERHEAD, fields);
    }

    /// Appends a record of up to `size` bytes, whose first field is the sequence.
    #[inline(always)]
    fn append_record(
        &mut self,
        record: u32,
        first_field: u32,
        size: usize,
        fields: impl FnOnce(&mut Encoder),
    ) {
        let (sequence, room) = (self.sequence, self.room());
        assert!(size <= room);
        // SAFETY: the bytes are in the region, and no other thread has this chunk.
        let buffer = unsafe { std::slice::from_raw_parts_mut(self.at, size) };
        let mut encoder = Encoder { buffer, len: HEAD };
        let mut low = sequence as u8;
        if sequence >= 0x80 {
            low |= 0x80;
            encoder.varint((sequence >> 7).into());
        }
        fields(&mut encoder);
        let (tag, first_tag, length) = (delimited(record), numeric(first_field), encoder.len - 2);
        let head = if length < 0x80 {
            [tag, length as u8, first_tag, low]
        } else {
            encoder.insert(HEAD, low);
            [tag, length as u8 | 0x80, (length >> 7) as u8, first_tag]
        };
        let len = encoder.len;
        encoder.raw(&filler(room - len));
        self.publish(head, len);
    }

    /// Puts `head` in place, and with it the `len` bytes that it starts.
    #[inline(always)]
    fn publish(&mut self, head: [u8; HEAD], len: usize) {
        let at = self.at;
        self.commit(head, len);
        if let Some((region, file)) = &self.place
            && !region.is_mapped()
        {
            let offset = at.addr() - region.start().addr();
            file.write_back(region, offset + HEAD..offset + HEAD + len);
            file.write_back(region, offset..offset + HEAD);
        }
    }

    #[inline(always)]
    fn commit(&mut self, head: [u8; HEAD], len: usize) {
        // All that the head announces must be in memory before it is.
        fence(Release);
        // SAFETY: a filler's header is there. As one `u32` it is stored by one instruction, which
        // no signal can split.
        unsafe { self.at.cast::<u32>().write_unaligned(u32::from_ne_bytes(head)) };
        self.at = self.at.wrapping_add(len);
        fence(Release);
    }

    #[inline(always)]
    pub(super) fn takes_short(&self) -> bool {
        self.at < self.short_end
    }

    /// The hot path: appends a packet with an event and a timestamp, each given as the low bytes
    /// of a word and their number. The event is a whole field, and the timestamp a varint.
    #[inline(always)]
    pub(super) fn append_short(&mut self, event: (u128, usize), timestamp: (u32, usize)) {
        assert!(self.takes_short() && event.1 <= 16 && timestamp.1 <= 4);
        // SAFETY: the bytes are in the region, and no other thread has this chunk.
        let buffer = unsafe { &mut *self.at.cast::<[u8; 32]>() };
        let (middle, len) = (HEAD + event.1, HEAD + event.1 + 1 + timestamp.1);
        // Each store is wider than its content, and the next one overwrites the excess.
        buffer[HEAD..][..8].copy_from_slice(&(event.0 as u64).to_le_bytes());
        if event.1 > 8 {
            buffer[HEAD + 8..][..8].copy_from_slice(&((event.0 >> 64) as u64).to_le_bytes());
        }
        buffer[middle] = numeric(packet::TIMESTAMP);
        buffer[middle + 1..][..4].copy_from_slice(&timestamp.0.to_le_bytes());
        buffer[len..][..HEAD].copy_from_slice(&filler(self.room() - len));
        let head = [delimited(trace::PACKET), 0, numeric(packet::SEQUENCE), 0];
        let head = u32::from_le_bytes(head) + ((len as u32 - 2) << 8) + (self.sequence << 24);
        self.commit(head.to_le_bytes(), len);
    }
}

/// `value`, which is below 2^21, as a varint: its bytes in a word, and how many they are.
#[inline(always)]
pub(super) fn short_varint(value: u32) -> (u32, usize) {
    if value < 0x80 {
        return (value, 1);
    }
    let spread = (value + (value & !0x7f)) | 0x80;
    if value < 0x4000 { (spread, 2) } else { ((spread + (spread & !0x7fff)) | 0x8000, 3) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_varints_match_the_encoder() {
        for value in (0..LARGEST as u32).step_by(61).chain([127, 128, 16383, 16384, (1 << 21) - 1])
        {
            let mut expected = Encoder { buffer: &mut [0; 4], len: 0 };
            expected.varint(value.into());
            let (word, len) = short_varint(value);
            assert_eq!((&word.to_le_bytes()[..], len), (&*expected.buffer, expected.len));

            let [_, low, middle, high] = filler(value as usize + HEAD).map(u32::from);
            assert_eq!((low - 0x80) + ((middle - 0x80) << 7) + (high << 14), value);
        }
    }
}
