//! Clean text: UTF-8 with no NUL in it, and no longer than a limit.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::fmt::{self, Arguments, Write};
use std::mem::MaybeUninit;

use super::key::Key;
use super::misuse;
use crate::os::memory::{self, Zeroed};

/// Clean text that has a NUL after it, so that C can read it as it is.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    /// The last byte is the NUL.
    with_nul: &'a str,
}

impl<'a> Name<'a> {
    /// For constants, where a text that is not ASCII fails to compile.
    pub(crate) const fn constant(text: &'a CStr) -> Self {
        match std::str::from_utf8(text.to_bytes_with_nul()) {
            Ok(with_nul) if with_nul.is_ascii() => Self { with_nul },
            _ => panic!("the text must be ASCII"),
        }
    }

    /// The text without its NUL.
    #[inline(always)]
    pub fn as_str(self) -> &'a str {
        // SAFETY: there is a last byte, and it is a character of its own.
        unsafe { self.with_nul.get_unchecked(..self.with_nul.len() - 1) }
    }

    #[inline(always)]
    pub(crate) fn as_c_str(self) -> &'a CStr {
        // SAFETY: the last byte is the only NUL.
        unsafe { CStr::from_bytes_with_nul_unchecked(self.with_nul.as_bytes()) }
    }

    /// The text as a C string.
    #[inline(always)]
    pub fn as_ptr(self) -> *const c_char {
        self.with_nul.as_ptr().cast()
    }

    /// A copy for the rest of the process, if there is memory for one.
    pub(crate) fn keep(self) -> Option<Name<'static>> {
        let copy = memory::keep_bytes(self.with_nul.as_bytes())?;
        std::str::from_utf8(copy).ok().map(|with_nul| Name { with_nul })
    }
}

impl fmt::Debug for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// A name that needs no cleaning: 1 to 15 bytes, all ASCII and none a NUL.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Short(Key);

impl Short {
    /// The C string at `text`, if it is such a name. For these, looking at each byte beats a call of
    /// `strlen`, and each length has code of its own that reads the name in a load or two.
    ///
    /// # Safety
    ///
    /// `text` must be a C string.
    #[inline(always)]
    pub unsafe fn measure(text: *const c_char) -> Option<Self> {
        macro_rules! try_lengths {
            ($($len:literal)+) => {$(
                // SAFETY: no byte before this one is the NUL.
                if unsafe { text.wrapping_add($len).read() } == 0 {
                    // SAFETY: likewise.
                    return Key::new(unsafe { std::slice::from_raw_parts(text.cast(), $len) }).map(Self);
                }
            )+};
        }
        try_lengths!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        None
    }
}

/// Room for a name.
pub type Text = Buffer<4096>;

/// Room for `N` bytes of clean text. Anything longer is cut, on a character boundary.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Buffer<const N: usize> {
    len: usize,
    is_cut: bool,
    /// The first `len` are initialised.
    bytes: [MaybeUninit<u8>; N],
    /// Where the NUL goes if the text fills `bytes`.
    last: MaybeUninit<u8>,
}

// SAFETY: that is the empty text.
unsafe impl<const N: usize> Zeroed for Buffer<N> {}

impl<const N: usize> Buffer<N> {
    /// An empty text.
    #[inline(always)]
    #[allow(clippy::new_without_default, reason = "it is not public API")]
    pub const fn new() -> Self {
        let bytes = [const { MaybeUninit::uninit() }; N];
        Self { len: 0, is_cut: false, bytes, last: MaybeUninit::uninit() }
    }

    /// Replaces the text with `bytes`. NUL and invalid UTF-8 become U+FFFD.
    #[inline(always)]
    pub fn clean(&mut self, bytes: &[u8]) -> Name<'_> {
        (self.len, self.is_cut) = (0, false);
        let _ = self.push(bytes);
        self.finish()
    }

    /// Replaces the text with `name`.
    #[inline(always)]
    pub(crate) fn copy(&mut self, Short(name): Short) -> Name<'_> {
        let (bytes, len) = name.padded();
        self.bytes[..bytes.len()].copy_from_slice(&bytes.map(MaybeUninit::new));
        self.len = len;
        self.finish()
    }

    /// Replaces the text with `pieces`, one after another.
    pub(crate) fn join<'a>(&mut self, pieces: impl Iterator<Item = &'a [u8]>) -> Name<'_> {
        (self.len, self.is_cut) = (0, false);
        pieces.for_each(|piece| _ = self.push(piece));
        self.finish()
    }

    /// Replaces the text with `arguments`. If formatting fails or panics, the text so far stands.
    #[inline(always)]
    pub fn format(&mut self, arguments: &Arguments<'_>) -> Name<'_> {
        (self.len, self.is_cut) = (0, false);
        misuse::contain(|| _ = fmt::write(self, *arguments));
        self.finish()
    }

    #[inline(always)]
    pub(crate) fn as_str(&self) -> &str {
        // SAFETY: the first `len` bytes are initialised.
        let bytes = unsafe { std::slice::from_raw_parts(self.bytes.as_ptr().cast(), self.len) };
        // SAFETY: only whole characters are appended.
        unsafe { std::str::from_utf8_unchecked(bytes) }
    }

    /// The text as it stands.
    #[inline(always)]
    pub(crate) fn finish(&mut self) -> Name<'_> {
        let len = self.len;
        let start = (&raw mut *self).cast::<u8>().wrapping_add(std::mem::offset_of!(Self, bytes));
        // SAFETY: `len` is at most `N`, and `last` follows the bytes.
        unsafe { start.wrapping_add(len).write(0) };
        // SAFETY: all of these are initialised now.
        let bytes = unsafe { std::slice::from_raw_parts(start, len + 1) };
        // SAFETY: only whole characters are appended.
        Name { with_nul: unsafe { std::str::from_utf8_unchecked(bytes) } }
    }

    /// Fails once the text is cut.
    #[inline(always)]
    fn push(&mut self, bytes: &[u8]) -> fmt::Result {
        // SAFETY: `len` grows only by what fits.
        unsafe { std::hint::assert_unchecked(self.len <= N) };
        // Nearly all names fit, and are ASCII with no NUL. A text that is cut has less than four
        // bytes to spare, so it finds no room here.
        let end = self.len + bytes.len();
        let room = self.bytes[..N - 4].get_mut(self.len..end);
        if room.is_some_and(|room| copy_plain(bytes, room)) {
            self.len = end;
            return Ok(());
        }
        self.push_any(bytes)
    }

    #[cold]
    #[inline(never)]
    fn push_any(&mut self, bytes: &[u8]) -> fmt::Result {
        // Replacements never shrink the text, so the rest of a huge name need not be read.
        for chunk in bytes[..bytes.len().min(N + 4)].utf8_chunks() {
            let valid = chunk.valid().chars().map(|c| if c == '\0' { '\u{FFFD}' } else { c });
            for c in valid.chain((!chunk.invalid().is_empty()).then_some('\u{FFFD}')) {
                self.is_cut |= self.len + c.len_utf8() > N;
                if self.is_cut {
                    return Err(fmt::Error);
                }
                for &byte in c.encode_utf8(&mut [0; 4]).as_bytes() {
                    self.bytes[self.len].write(byte);
                    self.len += 1;
                }
            }
        }
        Ok(())
    }
}

/// Copies `from` into `to`, which is as long, and says whether every byte is in `1..128`.
///
/// Names are short, so this beats a scan followed by a call of `memcpy`.
#[inline(always)]
fn copy_plain(from: &[u8], to: &mut [MaybeUninit<u8>]) -> bool {
    const TOP_BITS: u64 = 0x8080_8080_8080_8080;
    /// Sets the top bit of some byte, unless all are in `1..128`.
    #[inline(always)]
    fn block<const N: usize>(from: &[u8], to: &mut [MaybeUninit<u8>], at: usize) -> u64 {
        let mut word = [1; 8];
        word[..N].copy_from_slice(&from[at..at + N]);
        to[at..at + N].copy_from_slice(&word.map(MaybeUninit::new)[..N]);
        let word = u64::from_ne_bytes(word);
        word | word.wrapping_sub(0x0101_0101_0101_0101)
    }
    let len = from.len();
    let to = &mut to[..len];
    // The last block may overlap the one before it.
    let flags = match len {
        0 => 0,
        1..4 => {
            let mut byte = |at: usize| *to[at].write(from[at]) as i8 > 0;
            return byte(0) && byte(len / 2) && byte(len - 1);
        }
        4..8 => block::<4>(from, to, 0) | block::<4>(from, to, len - 4),
        8..=16 => block::<8>(from, to, 0) | block::<8>(from, to, len - 8),
        17.. => {
            // Stopping early keeps the compiler from unrolling it, which would cost every name registers.
            let mut at = 0;
            while at < len - 8 {
                if block::<8>(from, to, at) & TOP_BITS != 0 {
                    return false;
                }
                at += 8;
            }
            block::<8>(from, to, len - 8)
        }
    };
    flags & TOP_BITS == 0
}

impl<const N: usize> Write for Buffer<N> {
    /// Fails once the text is cut, so that formatting stops early.
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        #[inline(never)]
        fn long<const N: usize>(this: &mut Buffer<N>, text: &str) -> fmt::Result {
            this.push(text.as_bytes())
        }
        // Most pieces are short. With the loop for the others left out, they need save no registers.
        if matches!(text.len(), 1..=16) { self.push(text.as_bytes()) } else { long(self, text) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_BYTES: usize = 4096;

    #[track_caller]
    fn check(name: Name<'_>, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes).replace('\0', "\u{FFFD}");
        let expected = crate::os::show::cut(&text, MAX_BYTES);
        assert_eq!(name.with_nul, format!("{expected}\0"));
    }

    #[track_caller]
    fn check_short(text: &mut Text, bytes: &[u8], is_short: bool) {
        let bytes = [bytes, &[0]].concat();
        let string = CStr::from_bytes_until_nul(&bytes).unwrap();
        // SAFETY: it is a C string.
        let short = unsafe { Short::measure(string.as_ptr()) };
        assert_eq!(short.is_some(), is_short);
        short.inspect(|&short| check(text.copy(short), string.to_bytes()));
    }

    #[test]
    fn a_bad_byte_is_found_at_every_place_of_every_length() {
        let mut text = Text::new();
        for len in 0..40 {
            let plain = (0..len).map(|i| b'a' + i % 26).collect::<Vec<_>>();
            check(text.clean(&plain), &plain);
            check_short(&mut text, &plain, (1..16).contains(&len));
            for (at, bad) in (0..plain.len()).flat_map(|at| [(at, 0), (at, 0x80), (at, 0xFF)]) {
                let mut bytes = plain.clone();
                bytes[at] = bad;
                check(text.clean(&bytes), &bytes);
                check_short(&mut text, &bytes, bad == 0 && (1..16).contains(&at));
            }
        }
    }

    #[test]
    fn a_cut_keeps_whole_characters_and_nothing_after_them() {
        let mut text = Text::new();
        for lead in MAX_BYTES - 6..=MAX_BYTES + 1 {
            for tail in ["🦀🦀", "é", "\0", "a"] {
                let lead = "x".repeat(lead);
                let whole = format!("{lead}{tail}z");
                check(text.clean(whole.as_bytes()), whole.as_bytes());
                check(text.format(&format_args!("{lead}{tail}z")), whole.as_bytes());
            }
        }
    }
}
