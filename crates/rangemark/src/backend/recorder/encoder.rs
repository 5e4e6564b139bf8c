//! Just enough of protobuf's wire format, inlined so that constant fields cost a store.
//!
//! Checking the room at each store would double the cost of an event, so whoever makes an encoder
//! checks it once. Debug builds check each store too.
#![allow(unsafe_code)]

const VARINT: u32 = 0;
const FIXED64: u32 = 1;
const DELIMITED: u32 = 2;
const FIXED32: u32 = 5;

/// The top bits of the first seven bytes of a word, which make it one varint.
pub(super) const CONTINUED: u64 = 0x0080_8080_8080_8080;

/// The first byte of a length-delimited field whose number is below 16.
pub(super) const fn delimited(field: u32) -> u8 {
    (field << 3 | DELIMITED) as u8
}

/// The first byte of a varint field whose number is below 16.
pub(super) const fn numeric(field: u32) -> u8 {
    (field << 3 | VARINT) as u8
}

pub(super) struct Encoder {
    at: *mut u8,
    end: *mut u8,
}

impl Encoder {
    /// # Safety
    ///
    /// The `size` bytes at `at` are writable, and hold all that will be encoded and eight more.
    #[inline(always)]
    pub(super) unsafe fn new(at: *mut u8, size: usize) -> Self {
        Self { at, end: at.wrapping_add(size) }
    }

    #[inline(always)]
    pub(super) fn position(&self) -> *mut u8 {
        self.at
    }

    /// Stores all of `bytes`, and moves on by `len`. One wide store beats several narrow ones.
    #[inline(always)]
    pub(super) fn wide(&mut self, bytes: &[u8], len: usize) {
        debug_assert!(self.at.wrapping_add(bytes.len()) <= self.end);
        // SAFETY: the caller of `new` vouched for the room.
        unsafe { self.at.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.at = self.at.wrapping_add(len);
    }

    #[inline(always)]
    pub(super) fn raw(&mut self, bytes: &[u8]) {
        self.wide(bytes, bytes.len());
    }

    #[inline(always)]
    pub(super) fn varint(&mut self, value: u64) {
        if value < 1 << 7 {
            self.raw(&[value as u8]);
        } else if value < 1 << 14 {
            self.raw(&[value as u8 | 0x80, (value >> 7) as u8]);
        } else if value < 1 << 35 {
            let len = (value.ilog2() as usize * 37 + 256) >> 8;
            self.wide(&(spread(value) | CONTINUED >> (64 - 8 * len)).to_le_bytes(), len);
        } else {
            self.at = Self { ..*self }.long_varint(value);
        }
    }

    /// By value, so that the caller's position can stay in a register.
    #[cold]
    fn long_varint(mut self, mut value: u64) -> *mut u8 {
        while value >= 0x80 {
            self.raw(&[value as u8 | 0x80]);
            value >>= 7;
        }
        self.raw(&[value as u8]);
        self.at
    }

    #[inline(always)]
    fn tag(&mut self, field: u32, wire_type: u32) {
        self.varint((field << 3 | wire_type).into());
    }

    #[inline(always)]
    pub(super) fn number(&mut self, field: u32, value: u64) {
        self.tag(field, VARINT);
        self.varint(value);
    }

    /// A number that is a varint of eight bytes already.
    #[inline(always)]
    pub(super) fn encoded_number(&mut self, field: u32, varint: u64) {
        self.tag(field, VARINT);
        self.raw(&varint.to_le_bytes());
    }

    pub(super) fn fixed32(&mut self, field: u32, value: u32) {
        self.tag(field, FIXED32);
        self.raw(&value.to_le_bytes());
    }

    #[inline(always)]
    pub(super) fn fixed64(&mut self, field: u32, value: u64) {
        self.tag(field, FIXED64);
        self.raw(&value.to_le_bytes());
    }

    #[inline(always)]
    pub(super) fn bytes(&mut self, field: u32, bytes: &[u8]) {
        self.tag(field, DELIMITED);
        self.varint(bytes.len() as u64);
        self.raw(bytes);
    }

    #[inline(always)]
    pub(super) fn text(&mut self, field: u32, text: &str) {
        self.bytes(field, text.as_bytes());
    }

    /// A message of less than 128 bytes.
    #[inline(always)]
    pub(super) fn short_message(&mut self, field: u32, fields: impl FnOnce(&mut Self)) {
        let (mut prefix, length) = self.nest(field, fields);
        debug_assert!(length < 0x80);
        prefix.raw(&[length as u8]);
    }

    /// Encodes a message with one byte left for its length, and gives that place and the length.
    #[inline(always)]
    fn nest(&mut self, field: u32, fields: impl FnOnce(&mut Self)) -> (Self, usize) {
        self.tag(field, DELIMITED);
        let prefix = Self { ..*self };
        self.at = self.at.wrapping_add(1);
        fields(self);
        let length = self.at.addr() - prefix.at.addr() - 1;
        (prefix, length)
    }

    /// A message of less than 16 KiB.
    #[inline(always)]
    pub(super) fn message(&mut self, field: u32, fields: impl FnOnce(&mut Self)) {
        let (mut prefix, length) = self.nest(field, fields);
        if length < 0x80 {
            prefix.raw(&[length as u8]);
        } else {
            prefix.raw(&[length as u8 | 0x80]);
            self.insert(length, (length >> 7) as u8);
        }
    }

    /// Puts `byte` in before the last `count` bytes.
    #[inline(always)]
    pub(super) fn insert(&mut self, count: usize, byte: u8) {
        debug_assert!(self.at < self.end);
        let mut gap = Self { at: self.at.wrapping_sub(count), ..*self };
        // SAFETY: the bytes were written before, and the caller of `new` vouched for one more.
        unsafe { gap.at.copy_to(gap.at.wrapping_add(1), count) };
        gap.raw(&[byte]);
        self.at = self.at.wrapping_add(1);
    }
}

/// The low 35 bits of `value`, seven to a byte.
#[inline(always)]
pub(super) const fn spread(value: u64) -> u64 {
    // Adding a masked copy moves those bits up by one.
    let value = value + (value & !0x7f);
    let value = value + (value & !0x7fff);
    let value = value + (value & !0x7f_ffff);
    value + (value & !0x7fff_ffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_of_every_length() {
        for value in
            (0..64).flat_map(|bits| [1 << bits, (1 << bits) - 1, 0xb5b5_b5b5_b5b5_b5b5 >> bits])
        {
            let (mut quick, mut plain) = ([0; 18], [0; 18]);
            // SAFETY: a varint has at most ten bytes.
            let [mut encoder, reference] = [&mut quick, &mut plain]
                .map(|bytes| unsafe { Encoder::new(bytes.as_mut_ptr(), 18) });
            encoder.varint(value);
            let (len, expected) = (
                encoder.at.addr() - quick.as_ptr().addr(),
                reference.long_varint(value).addr() - plain.as_ptr().addr(),
            );
            assert_eq!(quick[..len], plain[..expected], "{value:#x}");
        }
    }
}
