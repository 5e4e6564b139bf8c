//! The hashes behind the ids of tracks and call paths. Every copy of rangemark in a process must get
//! the same ones.

/// SplitMix64's finaliser, over two words.
#[inline]
pub(crate) fn mix(first: u64, second: u64) -> u64 {
    let mut word = first.wrapping_add(second.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

#[inline]
pub(crate) fn hash(seed: u64, bytes: &[u8]) -> u64 {
    let words = bytes.chunks_exact(8);
    let last = words.remainder().iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
    let words = words.map(|word| u64::from_le_bytes(word.try_into().unwrap_or_default()));
    words.fold(mix(seed, last), mix)
}
