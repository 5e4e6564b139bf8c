//! Just enough of protobuf's wire format. It is inlined, so that a constant field costs a store.

use crate::schema::trace;

const VARINT: u32 = 0;
const FIXED64: u32 = 1;
const DELIMITED: u32 = 2;
const FIXED32: u32 = 5;

/// The first byte of a length-delimited field whose number is below 16.
pub(crate) const fn delimited(field: u32) -> u8 {
    (field << 3 | DELIMITED) as u8
}

/// The first byte of a varint field whose number is below 16.
pub(crate) const fn numeric(field: u32) -> u8 {
    (field << 3 | VARINT) as u8
}

/// Where the position goes once something does not fit. Nothing fits from there on.
const FAILED: usize = usize::MAX / 2;

pub(crate) struct Encoder<'a> {
    room: &'a mut [u8],
    at: usize,
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub(crate) fn new(room: &'a mut [u8]) -> Self {
        Self { room, at: 0 }
    }

    /// The same encoder with only `size` bytes of room, which it must have.
    #[inline(always)]
    pub(crate) fn limited_to(self, size: usize) -> Self {
        Self { room: &mut self.room[..size], at: self.at }
    }

    /// How many bytes are encoded, or `None` if something did not fit.
    #[inline(always)]
    pub(crate) fn len(&self) -> Option<usize> {
        (self.at <= self.room.len()).then_some(self.at)
    }

    #[inline(always)]
    pub(crate) fn position(&self) -> usize {
        self.at
    }

    /// Stores all of `bytes`, and moves on by `len`. One wide store beats several narrow ones.
    #[inline(always)]
    pub(crate) fn wide(&mut self, bytes: &[u8], len: usize) {
        match self.room.get_mut(self.at..self.at.wrapping_add(bytes.len())) {
            Some(place) => {
                place.copy_from_slice(bytes);
                self.at += len;
            }
            None => self.fail(),
        }
    }

    #[inline(always)]
    pub(crate) fn fail(&mut self) {
        rangemark_os::cold_path();
        self.at = FAILED;
    }

    #[inline(always)]
    pub(crate) fn raw(&mut self, bytes: &[u8]) {
        self.wide(bytes, bytes.len());
    }

    #[inline(always)]
    pub(crate) fn varint(&mut self, mut value: u64) {
        let Some(place) = self.room.get_mut(self.at..).and_then(<[u8]>::first_chunk_mut::<10>)
        else {
            return self.fail();
        };
        for byte in place {
            self.at += 1;
            if value < 0x80 {
                return *byte = value as u8;
            }
            (*byte, value) = (value as u8 | 0x80, value >> 7);
        }
    }

    /// Encodes `fields` in a function of their own. That gets the position by value, so that the
    /// caller's can stay in a register.
    #[inline(always)]
    pub(crate) fn out_of_line(&mut self, fields: impl FnOnce(&mut Encoder)) {
        #[inline(never)]
        fn call(room: &mut [u8], at: usize, fields: impl FnOnce(&mut Encoder)) -> usize {
            let mut out = Encoder { room, at };
            fields(&mut out);
            out.at
        }
        self.at = call(self.room, self.at, fields);
    }

    /// `field` is below 2048.
    #[inline(always)]
    fn tag(&mut self, field: u32, wire_type: u32) {
        match field << 3 | wire_type {
            tag @ ..0x80 => self.raw(&[tag as u8]),
            tag => self.raw(&[tag as u8 | 0x80, (tag >> 7) as u8]),
        }
    }

    #[inline(always)]
    pub(crate) fn number(&mut self, field: u32, value: u64) {
        self.tag(field, VARINT);
        self.varint(value);
    }

    /// A number whose varint is padded to three bytes, which hold 2 ms. Where the next field goes then
    /// hardly ever depends on the value, so the processor need not wait for the clock to find out.
    #[inline(always)]
    pub(crate) fn timestamp(&mut self, field: u32, value: u64) {
        self.tag(field, VARINT);
        if value < 1 << 21 {
            self.wide(&(spread(value as u32) | 0x8080).to_le_bytes(), 3);
        } else {
            rangemark_os::cold_path();
            self.varint(value);
        }
    }

    /// A number that is a varint of eight bytes already.
    #[inline(always)]
    pub(crate) fn encoded_number(&mut self, field: u32, varint: u64) {
        self.tag(field, VARINT);
        self.raw(&varint.to_le_bytes());
    }

    pub(crate) fn fixed32(&mut self, field: u32, value: u32) {
        self.tag(field, FIXED32);
        self.raw(&value.to_le_bytes());
    }

    #[inline(always)]
    pub(crate) fn fixed64(&mut self, field: u32, value: u64) {
        self.tag(field, FIXED64);
        self.raw(&value.to_le_bytes());
    }

    #[inline(always)]
    pub(crate) fn bytes(&mut self, field: u32, bytes: &[u8]) {
        self.tag(field, DELIMITED);
        self.varint(bytes.len() as u64);
        self.raw(bytes);
    }

    #[inline(always)]
    pub(crate) fn text(&mut self, field: u32, text: &str) {
        self.bytes(field, text.as_bytes());
    }

    /// A message of less than 16 KiB.
    #[inline(always)]
    pub(crate) fn message(&mut self, field: u32, fields: impl FnOnce(&mut Self)) {
        let prefix = self.begin_message(field);
        fields(self);
        self.end_message(prefix);
    }

    /// Starts a message, and says where its length goes. One byte is left for that, which is enough
    /// for nearly all.
    #[inline(always)]
    pub(crate) fn begin_message(&mut self, field: u32) -> usize {
        self.tag(field, DELIMITED);
        self.at += 1;
        self.at - 1
    }

    /// Ends the message whose length goes to `prefix`.
    #[inline(always)]
    pub(crate) fn end_message(&mut self, prefix: usize) {
        match self.at.wrapping_sub(prefix + 1) {
            length @ ..0x80 => self.replace(prefix, &[length as u8]),
            length @ ..0x4000 => self.out_of_line(move |out| {
                out.replace(prefix, &[length as u8 | 0x80]);
                out.insert(length, (length >> 7) as u8);
            }),
            _ => self.fail(),
        }
    }

    /// Changes bytes that are encoded already.
    #[inline(always)]
    pub(crate) fn replace(&mut self, at: usize, bytes: &[u8]) {
        match self.room.get_mut(at..at + bytes.len()) {
            Some(place) => place.copy_from_slice(bytes),
            None => self.fail(),
        }
    }

    /// Puts `byte` in before the last `count` bytes.
    pub(crate) fn insert(&mut self, count: usize, byte: u8) {
        self.raw(&[byte]);
        match self.len().and_then(|len| self.room.get_mut(len.checked_sub(count + 1)?..len)) {
            Some(moved) => moved.rotate_right(1),
            None => self.fail(),
        }
    }
}

/// The length of a filler's header.
pub(crate) const FILLER_HEAD: usize = 4;

/// The header of a filler: a field that readers skip. With that header it is `size` bytes, which is
/// at most 2 MiB.
#[inline]
pub(crate) const fn filler(size: usize) -> [u8; FILLER_HEAD] {
    let length = spread((size - FILLER_HEAD) as u32) | 0x8080;
    (length << 8 | delimited(trace::FILLER) as u32).to_le_bytes()
}

/// The low 28 bits of `value`, seven to a byte.
#[inline(always)]
const fn spread(value: u32) -> u32 {
    // Adding a masked copy moves those bits up by one.
    let value = value + (value & !0x7f);
    let value = value + (value & !0x7fff);
    value + (value & !0x7f_ffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_of_every_length() {
        for value in
            (0..64).flat_map(|bits| [1 << bits, (1 << bits) - 1, 0xb5b5_b5b5_b5b5_b5b5 >> bits])
        {
            let mut room = [0; 10];
            let mut encoder = Encoder::new(&mut room);
            encoder.varint(value);
            let len = encoder.len().unwrap();
            let read =
                room[..len].iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
            assert_eq!((read, len), (value, (value | 1).ilog2() as usize / 7 + 1));
        }
    }

    #[test]
    fn what_does_not_fit_fails_the_whole() {
        let encode = |room: usize, text: &str| {
            let mut room = vec![0; room];
            let mut encoder = Encoder::new(&mut room);
            encoder.message(1, |fields| fields.text(2, text));
            encoder.fixed32(3, 1);
            encoder.len()
        };
        let long = "x".repeat(200);
        assert_eq!([encode(13, "abc"), encode(211, &long)], [Some(12), Some(211)]);
        assert!((0..211).all(|room| encode(room, &long).is_none()));
        assert_eq!(encode(99_999, &long.repeat(99)), None);
    }

    #[test]
    fn a_filler_has_its_length_in_three_bytes() {
        for size in (FILLER_HEAD..=1 << 21).step_by(127) {
            let [_, low, middle, high] = filler(size).map(usize::from);
            assert_eq!((low - 0x80) + ((middle - 0x80) << 7) + (high << 14), size - FILLER_HEAD);
        }
    }
}
