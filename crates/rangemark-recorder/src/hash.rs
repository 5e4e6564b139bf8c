//! The hashes behind the ids of tracks and call paths. Every copy of rangemark in a process must get
//! the same ones, even if it is of another release.

/// SplitMix64's finaliser, over two words.
#[inline]
pub(crate) fn mix(first: u64, second: u64) -> u64 {
    let mut word = first.wrapping_add(second.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

pub(crate) fn hash(seed: u64, bytes: &[u8]) -> u64 {
    let words = bytes.chunks_exact(8);
    let last = words.remainder().iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
    let words = words.map(|word| u64::from_le_bytes(word.try_into().unwrap_or_default()));
    words.fold(mix(seed, last), mix)
}

/// A quicker [`mix`], for keys that stay in this copy.
#[inline]
pub(crate) fn fold(first: u64, second: u64) -> u64 {
    let product =
        u128::from(first ^ 0x9e37_79b9_7f4a_7c15) * u128::from(second ^ 0xbf58_476d_1ce4_e5b9);
    (product >> 64) as u64 ^ product as u64
}

/// A quicker [`hash`], for keys that stay in this copy.
#[inline]
pub(crate) fn quick_hash(seed: u64, bytes: &[u8]) -> u64 {
    let word = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes);
    let half = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes));
    let (mut hash, mut rest) = (seed.wrapping_add(bytes.len() as u64).rotate_left(23), bytes);
    while let Some((first, later @ [_, ..])) = rest.split_first_chunk() {
        (hash, rest) = (fold(hash, word(first)), later);
    }
    // The last word may overlap the others, and the length tells such texts apart.
    let last = if let Some(last) = bytes.last_chunk() {
        word(last)
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (half(first) << 32) | half(last)
    } else {
        bytes.iter().fold(0, |word, &byte| (word << 8) | u64::from(byte))
    };
    fold(hash, last)
}
