//! A short name in two words, which are quicker to store, compare and copy than a text.
#![allow(unsafe_code)]

/// At most 15 bytes of ASCII with no NUL, then zeroes, and in the last byte their number.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))]
pub(crate) struct Key([[u8; 8]; 2]);

impl Key {
    /// Stands for a name that does not fit.
    pub(crate) const NONE: Self = Self([[0xff; 8]; 2]);
    /// No name has this one.
    pub(crate) const EMPTY: Self = Self([[0; 8]; 2]);

    /// For a literal `name`, the compiler works it out.
    #[inline(always)]
    pub(crate) fn new(name: &[u8]) -> Option<Self> {
        let (len, mut faults) = (name.len(), 0);
        // Reads `size` bytes, and sets a top bit in `faults` unless all are in `1..128`.
        let mut read = |at: usize, size: usize| {
            let mut word = [0; 8];
            word[..size].copy_from_slice(&name[at..at + size]);
            let (word, ones) = (u64::from_le_bytes(word), 0x0101_0101_0101_0101 >> (64 - 8 * size));
            faults |= word | word.wrapping_sub(ones);
            word
        };
        // The two parts may overlap.
        let (low, high) = match len {
            4..8 => (read(0, 4) | read(len - 4, 4) << (8 * (len - 4)), 0),
            2..4 => (read(0, 2) | read(len - 2, 2) << (8 * (len - 2)), 0),
            8..16 => (read(0, 8), read(len - 8, 8) >> 8 >> (8 * (15 - len))),
            1 => (read(0, 1), 0),
            _ => return None,
        };
        let words = [low, high | (len as u64) << 56];
        (faults & 0x8080_8080_8080_8080 == 0).then(|| Self(words.map(u64::to_le_bytes)))
    }

    /// A number from 4 to 127 that depends on all of the name. It is its id in a trace.
    #[inline(always)]
    pub(crate) fn hash(&self) -> u8 {
        let [low, high] = self.0.map(u64::from_le_bytes);
        ((low ^ high).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57).max(4) as u8
    }

    /// Its bit in a word that stands for a set of names. Other names may have the same.
    #[inline(always)]
    pub(crate) fn bit(&self) -> u64 {
        1 << (self.hash() % 64)
    }

    /// Bytes that start with the name, and its length. It must not be [`NONE`](Self::NONE).
    #[inline(always)]
    pub(crate) fn padded(self) -> ([u8; 16], usize) {
        let [low, high] = self.0.map(u64::from_le_bytes);
        ((u128::from(high) << 64 | u128::from(low)).to_le_bytes(), (high >> 56) as usize % 16)
    }

    /// `None` if this is [`NONE`](Self::NONE).
    #[inline(always)]
    pub(crate) fn as_str(&self) -> Option<&str> {
        let name = self.0.as_flattened().get(..usize::from(self.0[1][7]))?;
        // SAFETY: `new` lets only ASCII in.
        Some(unsafe { std::str::from_utf8_unchecked(name) })
    }
}

impl PartialEq for Key {
    /// Word by word, since a wider load would have to wait for both stores to finish.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let ([a, b], [c, d]) = (self.0.map(u64::from_ne_bytes), other.0.map(u64::from_ne_bytes));
        a == c && b == d
    }
}

#[test]
fn only_short_plain_names_have_keys() {
    for len in 0..20 {
        let name: Vec<u8> = (b'a'..).take(len).collect();
        let key = Key::new(&name);
        let expected = (1..16).contains(&len).then_some(&name[..]);
        assert_eq!(key.as_ref().and_then(Key::as_str).map(str::as_bytes), expected);
        for (at, bad) in (0..len).flat_map(|at| [(at, 0), (at, 0x80), (at, 0xff)]) {
            let mut name = name.clone();
            name[at] = bad;
            assert_eq!(Key::new(&name), None);
        }
    }
    assert_eq!(Key::NONE.as_str(), None);
}
