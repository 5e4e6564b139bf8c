//! Just enough of protobuf's wire format, inlined so that constant fields cost a store.
//!
//! Every store is checked. On the hot path the compiler can see that all fit, and drops the checks.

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

/// Where the position goes once something does not fit. Nothing fits from there on.
const FAILED: usize = usize::MAX / 2;

pub(super) struct Encoder<'a> {
    room: &'a mut [u8],
    at: usize,
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub(super) fn new(room: &'a mut [u8]) -> Self {
        Self { room, at: 0 }
    }

    /// How many bytes are encoded, or `None` if something did not fit.
    #[inline(always)]
    pub(super) fn len(&self) -> Option<usize> {
        (self.at <= self.room.len()).then_some(self.at)
    }

    /// Stores all of `bytes`, and moves on by `len`. One wide store beats several narrow ones.
    #[inline(always)]
    pub(super) fn wide(&mut self, bytes: &[u8], len: usize) {
        match self.room.get_mut(self.at..self.at.wrapping_add(bytes.len())) {
            Some(place) => {
                place.copy_from_slice(bytes);
                self.at += len;
            }
            None => self.fail(),
        }
    }

    #[inline(always)]
    pub(super) fn fail(&mut self) {
        crate::os::cold_path();
        self.at = FAILED;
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
        } else if value < 1 << 21 {
            self.wide(&(spread(value as u32) | 0x8080).to_le_bytes(), 3);
        } else if value < 1 << 28 {
            self.raw(&(spread(value as u32) | 0x80_8080).to_le_bytes());
        } else {
            self.apart(move |out| out.long_varint(value));
        }
    }

    fn long_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.raw(&[value as u8 | 0x80]);
            value >>= 7;
        }
        self.raw(&[value as u8]);
    }

    /// Encodes rare `fields` out of line, and by value, so that the position can stay in a register.
    #[inline(always)]
    pub(super) fn apart(&mut self, fields: impl FnOnce(&mut Encoder)) {
        #[inline(never)]
        fn call(room: &mut [u8], at: usize, fields: impl FnOnce(&mut Encoder)) -> usize {
            let mut out = Encoder { room, at };
            fields(&mut out);
            out.at
        }
        crate::os::cold_path();
        self.at = call(self.room, self.at, fields);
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
        // Two stores that may overlap beat a call of `memcpy`.
        match bytes.len() {
            1 => self.ends::<1>(bytes),
            2..4 => self.ends::<2>(bytes),
            4..8 => self.ends::<4>(bytes),
            8..=16 => self.ends::<8>(bytes),
            _ => self.raw(bytes),
        }
    }

    /// Stores `bytes`, of which there are `N` to `2 * N`, as their first and last `N`.
    #[inline(always)]
    fn ends<const N: usize>(&mut self, bytes: &[u8]) {
        self.wide(&bytes[..N], bytes.len() - N);
        self.raw(&bytes[bytes.len() - N..]);
    }

    #[inline(always)]
    pub(super) fn text(&mut self, field: u32, text: &str) {
        self.bytes(field, text.as_bytes());
    }

    /// Encodes `fields` in the next `N` bytes, all of which must be there. Within them the compiler
    /// knows the offsets, whatever came before, and so drops the checks.
    #[inline(always)]
    pub(super) fn within<const N: usize>(&mut self, fields: impl FnOnce(&mut Encoder)) {
        let room = self.room.get_mut(self.at..).and_then(|rest| rest.first_chunk_mut::<N>());
        let Some(mut part) = room.map(|room| Encoder::new(room)) else { return self.fail() };
        fields(&mut part);
        match part.len() {
            Some(len) => self.at += len,
            None => self.fail(),
        }
    }

    /// A message of two numbers: an `id` below 128 and a `value`. All three fields are below 16. If
    /// there is no room, or `value` has more than 28 bits, it says no and does not fail.
    #[inline(always)]
    pub(super) fn pair(
        &mut self,
        field: u32,
        (first, id): (u32, u8),
        (second, value): (u32, u64),
    ) -> bool {
        // Where the room's size is a constant, this is one comparison, and spares the others.
        if self.room.len().checked_sub(9).is_none_or(|last| self.at > last) {
            return false;
        }
        let room = &mut self.room[self.at..][..9];
        room[..3].copy_from_slice(&[delimited(field), 4, numeric(first)]);
        (room[3], room[4]) = (id, numeric(second));
        let low = value as u32;
        if value < 1 << 7 {
            room[5] = low as u8;
            self.at += 6;
        } else if value < 1 << 14 {
            room[5..7].copy_from_slice(&(spread(low) as u16 | 0x80).to_le_bytes());
            (room[1], self.at) = (5, self.at + 7);
        } else if value < 1 << 21 {
            room[5..].copy_from_slice(&(spread(low) | 0x8080).to_le_bytes());
            (room[1], self.at) = (6, self.at + 8);
        } else if value < 1 << 28 {
            room[5..].copy_from_slice(&(spread(low) | 0x80_8080).to_le_bytes());
            (room[1], self.at) = (7, self.at + 9);
        } else {
            return false;
        }
        true
    }

    /// A message of less than 128 bytes.
    #[inline(always)]
    pub(super) fn short_message(&mut self, field: u32, fields: impl FnOnce(&mut Self)) {
        match self.nest(field, fields) {
            Some((prefix, length @ ..0x80)) => *prefix = length as u8,
            _ => self.fail(),
        }
    }

    /// A short message whose `start`, with its tag and length, is encoded already.
    #[inline(always)]
    pub(super) fn continue_message(
        &mut self,
        (start, len): (&[u8; 16], usize),
        rest: impl FnOnce(&mut Self),
    ) {
        let prefix = self.at + 1;
        self.wide(start, len);
        rest(self);
        match self.at.wrapping_sub(prefix + 1) {
            length @ ..0x80 => self.replace(prefix, &[length as u8]),
            _ => self.fail(),
        }
    }

    /// A message of less than 16 KiB.
    #[inline(always)]
    pub(super) fn message(&mut self, field: u32, fields: impl FnOnce(&mut Self)) {
        match self.nest(field, fields) {
            Some((prefix, length @ ..0x80)) => *prefix = length as u8,
            Some((prefix, length @ ..0x4000)) => {
                *prefix = length as u8 | 0x80;
                self.insert(length, (length >> 7) as u8);
            }
            _ => self.fail(),
        }
    }

    /// Encodes a message with one byte left for its length, and gives that byte and the length.
    #[inline(always)]
    fn nest(&mut self, field: u32, fields: impl FnOnce(&mut Self)) -> Option<(&mut u8, usize)> {
        self.tag(field, DELIMITED);
        let prefix = self.at;
        self.at += 1;
        fields(self);
        let length = self.len()? - prefix - 1;
        Some((self.room.get_mut(prefix)?, length))
    }

    /// Changes bytes that are encoded already.
    #[inline(always)]
    pub(super) fn replace(&mut self, at: usize, bytes: &[u8]) {
        match self.room.get_mut(at..at + bytes.len()) {
            Some(place) => place.copy_from_slice(bytes),
            None => self.fail(),
        }
    }

    /// Puts `byte` in before the last `count` bytes.
    #[inline(always)]
    pub(super) fn insert(&mut self, count: usize, byte: u8) {
        self.raw(&[byte]);
        match self.len().and_then(|len| self.room.get_mut(len.checked_sub(count + 1)?..len)) {
            Some(moved) => moved.rotate_right(1),
            None => self.fail(),
        }
    }
}

/// The low 28 bits of `value`, seven to a byte.
#[inline(always)]
pub(super) const fn spread(value: u32) -> u32 {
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
            let (mut quick, mut plain) = ([0; 18], [0; 18]);
            let mut encoder = Encoder::new(&mut quick);
            encoder.varint(value);
            let mut expected = Encoder::new(&mut plain);
            expected.long_varint(value);
            let (len, expected) = (encoder.at, expected.at);
            assert_eq!(quick[..len], plain[..expected], "{value:#x}");
        }
    }

    #[test]
    fn a_pair_is_the_message_of_its_two_numbers() {
        for value in (0..64).flat_map(|bits| [1 << bits, (1 << bits) - 1, 0xb5b5_b5b5 >> bits]) {
            let (mut quick, mut plain) = ([0xff; 20], [0; 20]);
            let mut encoder = Encoder::new(&mut quick);
            assert_eq!(encoder.pair(4, (1, 127), (3, value)), value < 1 << 28);
            let mut expected = Encoder::new(&mut plain);
            if value < 1 << 28 {
                expected.message(4, |out| {
                    out.number(1, 127);
                    out.number(3, value);
                });
            }
            let (len, expected) = (encoder.at, expected.at);
            assert_eq!(quick[..len], plain[..expected], "{value:#x}");
        }
        let mut room = [0; 8];
        let mut encoder = Encoder::new(&mut room);
        assert_eq!((encoder.pair(4, (1, 5), (3, 5)), encoder.len()), (false, Some(0)));
    }

    #[test]
    fn what_does_not_fit_fails_the_whole() {
        let encode = |room: usize, text: &str, is_short: bool| {
            let mut room = vec![0; room];
            let mut encoder = Encoder::new(&mut room);
            match is_short {
                true => encoder.short_message(1, |fields| fields.text(2, text)),
                false => encoder.message(1, |fields| fields.text(2, text)),
            }
            encoder.number(3, 1);
            encoder.len()
        };
        let long = "x".repeat(200);
        assert_eq!([encode(9, "abc", true), encode(208, &long, false)], [Some(9), Some(208)]);
        assert!((0..208).all(|room| encode(room, &long, false).is_none()));
        assert_eq!([encode(999, &long, true), encode(99_999, &long.repeat(99), false)], [None; 2]);
    }
}
