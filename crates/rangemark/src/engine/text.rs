//! Cleaning names, in a buffer on the stack.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fmt::{self, Arguments, Write};
use std::mem::MaybeUninit;

use super::misuse;

const MAX_BYTES: usize = 4096;

/// UTF-8 with no NUL, cut on a character boundary when it outgrows the buffer.
pub(crate) struct Text {
    /// The first `len` are initialised. There is one more for a final NUL.
    bytes: [MaybeUninit<u8>; MAX_BYTES + 1],
    len: usize,
    is_cut: bool,
}

impl Text {
    #[inline(always)]
    pub(crate) const fn new() -> Self {
        Self { bytes: [const { MaybeUninit::uninit() }; MAX_BYTES + 1], len: 0, is_cut: false }
    }

    /// Calls `f` with `text` as a C string.
    pub(crate) fn with_c_str<T>(text: &str, f: impl FnOnce(&CStr) -> T) -> T {
        let mut buffer = Self::new();
        buffer.push_str(text);
        buffer.finish();
        // SAFETY: these bytes are initialised.
        let bytes = unsafe { buffer.bytes[..=buffer.len].assume_init_ref() };
        f(CStr::from_bytes_until_nul(bytes).unwrap_or_default())
    }

    #[inline(always)]
    pub(crate) fn as_str(&self) -> &str {
        // SAFETY: the first `len` bytes are initialised.
        let bytes = unsafe { std::slice::from_raw_parts(self.bytes.as_ptr().cast(), self.len) };
        // SAFETY: only whole characters are appended.
        unsafe { str::from_utf8_unchecked(bytes) }
    }

    /// The text, which a NUL follows in memory.
    #[inline(always)]
    pub(crate) fn finish(&mut self) -> &str {
        self.bytes[self.len.min(MAX_BYTES)].write(0);
        self.as_str()
    }

    /// Appends `bytes` and finishes.
    #[inline(always)]
    pub(crate) fn cleaned(&mut self, bytes: &[u8]) -> &str {
        if !self.push_plain(bytes) {
            self.push_any(bytes);
        }
        self.finish()
    }

    /// Like `cleaned`, with no copy if `name` is fit to use.
    #[inline(always)]
    pub(crate) fn cleaned_c_str<'a>(&'a mut self, name: &'a CStr) -> &'a str {
        let bytes = name.to_bytes();
        if is_fit(name) {
            // SAFETY: ASCII is UTF-8.
            return unsafe { str::from_utf8_unchecked(bytes) };
        }
        self.push_any(bytes);
        self.finish()
    }

    /// Appends `arguments` and finishes. If formatting fails, the text so far stands.
    #[inline(always)]
    pub(crate) fn formatted(&mut self, arguments: &Arguments<'_>) -> &str {
        misuse::contain(|| _ = fmt::write(self, *arguments));
        self.finish()
    }

    #[inline(always)]
    pub(crate) fn push_str(&mut self, text: &str) {
        if !self.push_plain(text.as_bytes()) {
            self.push_any(text.as_bytes());
        }
    }

    /// Appends `bytes` if they fit and are all ASCII other than NUL, as nearly all names are.
    #[inline(always)]
    fn push_plain(&mut self, bytes: &[u8]) -> bool {
        let room = self.bytes[..MAX_BYTES].get_mut(self.len..self.len + bytes.len());
        let is_plain = !self.is_cut && room.is_some_and(|room| copy_plain(bytes, room));
        if is_plain {
            self.len += bytes.len();
        }
        is_plain
    }

    #[cold]
    fn push_any(&mut self, bytes: &[u8]) {
        // Replacements never shrink the text, so the rest of a huge name need not be read.
        for chunk in bytes[..bytes.len().min(MAX_BYTES + 4)].utf8_chunks() {
            let valid = chunk.valid().chars().map(|c| if c == '\0' { '\u{FFFD}' } else { c });
            for c in valid.chain((!chunk.invalid().is_empty()).then_some('\u{FFFD}')) {
                self.is_cut |= self.len + c.len_utf8() > MAX_BYTES;
                if self.is_cut {
                    return;
                }
                for &byte in c.encode_utf8(&mut [0; 4]).as_bytes() {
                    self.bytes[self.len].write(byte);
                    self.len += 1;
                }
            }
        }
    }
}

/// Whether `name` is ASCII, and short enough to be used as it is.
#[inline(always)]
pub(super) fn is_fit(name: &CStr) -> bool {
    name.count_bytes() <= MAX_BYTES && name.to_bytes().is_ascii()
}

/// Copies `from` into `to`, which is as long, and says whether every byte is in `1..128`.
///
/// Names are short, so this beats a scan followed by a call of `memcpy`.
#[inline(always)]
fn copy_plain(from: &[u8], to: &mut [MaybeUninit<u8>]) -> bool {
    /// Sets the top bit of some byte, unless all are in `1..128`.
    #[inline(always)]
    fn block<const N: usize>(from: &[u8], to: &mut [MaybeUninit<u8>], at: usize) -> u64 {
        let mut word = [1; 8];
        word[..N].copy_from_slice(&from[at..at + N]);
        to[at..at + N].write_copy_of_slice(&word[..N]);
        let word = u64::from_ne_bytes(word);
        word | word.wrapping_sub(0x0101_0101_0101_0101)
    }
    let len = from.len();
    let to = &mut to[..len];
    // The last block may overlap the one before it.
    let flags = match len {
        0 => 0,
        1..4 => {
            block::<1>(from, to, 0) | block::<1>(from, to, len / 2) | block::<1>(from, to, len - 1)
        }
        4..8 => block::<4>(from, to, 0) | block::<4>(from, to, len - 4),
        8.. => {
            let mut flags = block::<8>(from, to, len - 8);
            for i in 0..(len - 1) / 8 {
                flags |= block::<8>(from, to, 8 * i);
            }
            flags
        }
    };
    flags & 0x8080_8080_8080_8080 == 0
}

impl Write for Text {
    /// Fails once the text is cut, so that formatting stops early.
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.push_plain(text.as_bytes()) {
            return Ok(());
        }
        self.push_any(text.as_bytes());
        if self.is_cut { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(bytes: &[u8]) -> String {
        let text = String::from_utf8_lossy(bytes).replace('\0', "\u{FFFD}");
        text[..text.floor_char_boundary(MAX_BYTES)].to_owned()
    }

    #[test]
    fn a_bad_byte_is_found_at_every_place_of_every_length() {
        for len in 0..40 {
            let plain = (0..len).map(|i| b'a' + i % 26).collect::<Vec<_>>();
            assert_eq!(Text::new().cleaned(&plain), model(&plain));
            for (at, bad) in (0..plain.len()).flat_map(|at| [(at, 0), (at, 0x80), (at, 0xFF)]) {
                let mut bytes = plain.clone();
                bytes[at] = bad;
                assert_eq!(Text::new().cleaned(&bytes), model(&bytes));
            }
        }
    }

    #[test]
    fn a_cut_keeps_whole_characters_and_nothing_after_them() {
        for lead in MAX_BYTES - 6..=MAX_BYTES + 1 {
            for tail in ["🦀🦀", "é", "\0", "a"] {
                let lead = "x".repeat(lead);
                let whole = format!("{lead}{tail}z");
                assert_eq!(Text::new().cleaned(whole.as_bytes()), model(whole.as_bytes()));
                let mut text = Text::new();
                assert_eq!(text.formatted(&format_args!("{lead}{tail}z")), model(whole.as_bytes()));
            }
        }
    }
}
