//! A stretch of the file that one thread fills, and that is valid protobuf at every instant.
//!
//! The unused rest is always one filler field, whose header is four bytes. A record goes in behind
//! that header, a new filler's header goes in behind the record, and then one store replaces the
//! old header with the record's first four bytes.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::{Ordering::Release, fence};

use super::encoder::{Encoder, delimited, numeric, spread};
use super::file::{Region, TraceFile};
use super::schema::{chunk, packet, trace};

/// The length of a filler's header, and of the part of a record that replaces it.
const HEAD: usize = 4;
/// What a filler's three bytes of length can span.
const FILLER_SPAN: usize = 1 << 21;
/// A thread keeps its chunk mapped, and with one should take no more than 1 MiB of address space.
pub(super) const LARGEST: usize = 512 << 10;
/// More than any packet and the filler after it take, besides the packet's texts.
pub(super) const OVERHEAD: usize = 128;
/// With no more text than this, an event's packet may well be under 128 bytes.
pub(super) const SHORT_TEXT: usize = 112;
/// Enough for a short packet, the filler after it, and stores that are wider than their field.
const QUICK_ROOM: usize = 2 * OVERHEAD - HEAD;

/// The length of a filler, with its bits where the filler's header has them. Subtracting from it
/// works as usual, since a borrow runs through the empty bits between them.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Filler(u32);

impl Filler {
    /// A filler that is `size` bytes with its header.
    #[inline(always)]
    pub(super) const fn new(size: usize) -> Self {
        Self(spread(((size - HEAD) % FILLER_SPAN) as u32) << 8)
    }

    /// `len` is below 128.
    #[inline(always)]
    fn shortened(self, len: usize) -> Self {
        Self((self.0 - ((len as u32) << 8)) & 0x7f7f_7f00)
    }

    #[inline(always)]
    pub(super) fn header(self) -> [u8; HEAD] {
        (self.0 | u32::from_le_bytes([delimited(trace::FILLER), 0x80, 0x80, 0])).to_le_bytes()
    }
}

/// A byte of the file, and the value that shows a hidden run of packets. An offset of zero is none.
#[derive(Clone, Copy, Default)]
pub(super) struct Switch {
    pub(super) offset: u64,
    pub(super) value: u8,
}

/// All zeroes is a chunk with no room.
#[repr(C)] // What every event needs comes first.
pub(super) struct Chunk {
    /// Where the filler starts.
    at: *mut u8,
    filler: Filler,
    /// `append_quickly` has room while the filler is longer than this. In wiped memory it is not.
    least_filler: Filler,
    /// A packet's first four bytes, with a length that is two too small.
    head: u32,
    sequence: u32,
    end: *mut u8,
    region: Region,
    file: Option<&'static TraceFile>,
}

// SAFETY: the pointers lead into the region, which the chunk owns.
unsafe impl Send for Chunk {}

impl Chunk {
    pub(super) const NONE: Self = Self {
        at: ptr::null_mut(),
        filler: Filler(0),
        least_filler: Filler(0),
        head: 0,
        sequence: 0,
        end: ptr::null_mut(),
        region: Region::NONE,
        file: None,
    };

    /// Makes a chunk for `sequence` of `region`, which holds nothing but filler. In a flight
    /// recorder it has a `number`, from 1, since the order in the file says nothing.
    pub(super) fn new(
        region: Region,
        file: &'static TraceFile,
        sequence: u32,
        number: u32,
    ) -> Self {
        // The quick way has one byte for the sequence, and makes no system call.
        let is_quick = sequence < 0x80 && region.is_mapped();
        let head = [delimited(trace::PACKET), 0, numeric(packet::SEQUENCE), sequence as u8];
        let mut this = Self {
            at: region.start(),
            filler: Filler::new(region.len()),
            least_filler: if is_quick { Filler::new(HEAD + QUICK_ROOM) } else { Filler(u32::MAX) },
            head: u32::from_le_bytes(head).wrapping_sub(2 << 8),
            sequence,
            end: region.start().wrapping_add(region.len()),
            region,
            file: Some(file),
        };
        this.publish(this.filler.header(), 0);
        let room = this.room() - HEAD;
        this.append_record(trace::CHUNK, chunk::SEQUENCE, |note| {
            if number > 0 {
                note.number(chunk::NUMBER, number.into());
            }
            // What follows this field, which is five bytes long.
            note.fixed32(chunk::LENGTH, (room - note.len().unwrap_or(0) - 5) as u32);
        });
        this
    }

    /// Leaves a chunk with no room in its place. The caller [gives the region back](TraceFile::finish).
    pub(super) fn take_region(&mut self) -> Region {
        std::mem::replace(self, Self::NONE).region
    }

    #[inline(always)]
    pub(super) fn room(&self) -> usize {
        self.end.addr() - self.at.addr()
    }

    /// Where in the file the next packet goes.
    pub(super) fn offset(&self) -> u64 {
        self.region.offset() + (self.at.addr() - self.region.start().addr()) as u64
    }

    /// Appends a packet of this sequence with `fields`, and says whether it fitted.
    #[inline(always)]
    pub(super) fn append(&mut self, fields: impl FnOnce(&mut Encoder)) -> bool {
        self.append_record(trace::PACKET, packet::SEQUENCE, fields).is_some()
    }

    /// Appends two runs of whole packets, of which readers see only one. They see the `second` once
    /// the switch is thrown, or at once if it `is_thrown`. The `first` is under 100 bytes.
    ///
    /// An empty filler comes before the first, and one that covers the second after it. Throwing
    /// the switch makes the empty filler cover the first and that other header.
    pub(super) fn append_either(
        &mut self,
        is_thrown: bool,
        first: impl FnOnce(&mut Encoder),
        second: impl FnOnce(&mut Encoder),
    ) -> Option<Switch> {
        let (room, offset) = (self.room(), self.offset() + HEAD as u64 - 1);
        // SAFETY: that much follows the filler's header.
        let mut encoder = unsafe { self.encoder(room.checked_sub(HEAD)?) };
        first(&mut encoder);
        let cover = encoder.len()?;
        encoder.raw(&[0; HEAD]);
        second(&mut encoder);
        let len = HEAD + encoder.len()?;
        encoder.replace(cover, &Filler::new(len - HEAD - cover).header());
        let filler = Filler::new((room - len).max(HEAD));
        encoder.raw(&filler.header());
        encoder.len()?;
        self.filler = filler;
        let (tag, value) = (delimited(trace::FILLER), (cover + HEAD) as u8);
        self.publish([tag, 0, tag, if is_thrown { value } else { 0 }], len);
        Some(Switch { offset, value })
    }

    /// Appends a record whose first field is the sequence.
    #[inline(always)]
    fn append_record(
        &mut self,
        record: u32,
        first_field: u32,
        fields: impl FnOnce(&mut Encoder),
    ) -> Option<()> {
        let (sequence, room) = (self.sequence, self.room());
        // SAFETY: that much follows the filler's header.
        let mut encoder = unsafe { self.encoder(room.checked_sub(HEAD)?) };
        let mut low = sequence as u8;
        if sequence >= 0x80 {
            low |= 0x80;
            encoder.varint((sequence >> 7).into());
        }
        fields(&mut encoder);
        let (tag, first_tag) = (delimited(record), numeric(first_field));
        let head = match encoder.len()? + 2 {
            length @ ..0x80 => [tag, length as u8, first_tag, low],
            length @ ..0x4000 => {
                encoder.insert(length - 2, low);
                [tag, length as u8 | 0x80, (length >> 7) as u8, first_tag]
            }
            _ => return None,
        };
        let len = HEAD + encoder.len()?;
        let filler = Filler::new((room - len).max(HEAD));
        encoder.raw(&filler.header());
        encoder.len()?;
        self.filler = filler;
        self.publish(head, len);
        Some(())
    }

    /// An encoder for the `size` bytes after the filler's header, where readers do not look.
    ///
    /// # Safety
    ///
    /// The chunk must have that many.
    #[inline(always)]
    unsafe fn encoder(&mut self, size: usize) -> Encoder<'_> {
        // SAFETY: the bytes are in the region, and no other thread has this chunk.
        Encoder::new(unsafe { std::slice::from_raw_parts_mut(self.at.wrapping_add(HEAD), size) })
    }

    /// Like `commit`, also where the file is not mapped.
    #[inline(always)]
    fn publish(&mut self, head: [u8; HEAD], len: usize) {
        let at = self.at;
        self.commit(at, u32::from_le_bytes(head), len);
        let region = &self.region;
        if let Some(file) = self.file.filter(|_| !region.is_mapped()) {
            let offset = at.addr() - region.start().addr();
            file.write_back(region, offset + HEAD..offset + HEAD + len);
            file.write_back(region, offset..offset + HEAD);
        }
    }

    /// Puts `head` in place of the filler's header `at`, and with it the `len` bytes that it starts.
    #[inline(always)]
    fn commit(&mut self, at: *mut u8, head: u32, len: usize) {
        self.at = at.wrapping_add(len);
        // All that the head announces must be in memory before it is.
        fence(Release);
        // SAFETY: the bytes are in the region. As one `u32` they are stored by one instruction,
        // which no signal can split.
        unsafe { at.cast::<u32>().write_unaligned(head.to_le()) };
        fence(Release);
    }

    /// Has the memory of later packets in the cache. The next lock or message of the program would
    /// otherwise wait for their stores. A literal's packets are too short to gain by it.
    #[inline(always)]
    pub(super) fn look_ahead(&self) {
        crate::os::cpu::prefetch(self.at.wrapping_add(1024));
    }

    /// The hot path of `append`, for a packet of under 128 bytes. If it says no, use that one.
    #[inline(always)]
    pub(super) fn append_quickly(&mut self, fields: impl FnOnce(&mut Encoder)) -> bool {
        let Self { at, filler, head, .. } = *self;
        if filler <= self.least_filler {
            crate::os::cold_path();
            return false;
        }
        // SAFETY: the filler is longer than `least_filler`, which is this long.
        let mut encoder = unsafe { self.encoder(QUICK_ROOM) };
        fields(&mut encoder);
        let Some(len @ ..0x80) = encoder.len().map(|len| HEAD + len) else { return false };
        let filler = filler.shortened(len);
        encoder.raw(&filler.header());
        self.filler = filler;
        self.commit(at, head.wrapping_add((len as u32) << 8), len);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filler_keeps_its_length_as_it_shrinks() {
        let (mut filler, mut size) = (Filler::new(FILLER_SPAN), FILLER_SPAN);
        for len in (0..0x80).cycle().take(30_000) {
            (filler, size) = (filler.shortened(len), size - len);
            let [_, low, middle, high] = filler.header().map(usize::from);
            assert_eq!((low - 0x80) + ((middle - 0x80) << 7) + (high << 14), size - HEAD);
        }
    }
}
