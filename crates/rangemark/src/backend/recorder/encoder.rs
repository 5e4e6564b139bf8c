//! Just enough of protobuf's wire format, inlined so that constant fields cost a store.

const VARINT: u32 = 0;
const FIXED64: u32 = 1;
const DELIMITED: u32 = 2;
const FIXED32: u32 = 5;

/// The first byte of a length-delimited field whose number is below 16.
pub(super) const fn delimited(field: u32) -> u8 {
    (field << 3 | DELIMITED) as u8
}

/// The first byte of a varint field whose number is below 16.
pub(super) const fn numeric(field: u32) -> u8 {
    (field << 3 | VARINT) as u8
}

/// Writes fields into a buffer, which the caller has made large enough.
pub(super) struct Encoder<'a> {
    pub(super) buffer: &'a mut [u8],
    pub(super) len: usize,
}

impl Encoder<'_> {
    #[inline(always)]
    pub(super) fn raw(&mut self, bytes: &[u8]) {
        self.buffer[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    #[inline(always)]
    pub(super) fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.raw(&[value as u8 | 0x80]);
            value >>= 7;
        }
        self.raw(&[value as u8]);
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

    /// A message of less than 16 KiB.
    #[inline(always)]
    pub(super) fn message(&mut self, field: u32, fields: impl FnOnce(&mut Self)) {
        self.tag(field, DELIMITED);
        self.len += 1;
        let start = self.len;
        fields(self);
        let length = self.len - start;
        if length < 0x80 {
            self.buffer[start - 1] = length as u8;
        } else {
            self.insert(start, (length >> 7) as u8);
            self.buffer[start - 1] = length as u8 | 0x80;
        }
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, at: usize, byte: u8) {
        self.buffer.copy_within(at..self.len, at + 1);
        self.buffer[at] = byte;
        self.len += 1;
    }
}
