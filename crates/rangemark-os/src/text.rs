//! Text with no allocation. *Clean* text is UTF-8 with no NUL in it, and no longer than a limit.
#![allow(unsafe_code)]

use core::ffi::{CStr, c_char};
use core::fmt::{self, Arguments, Display, Write};
use core::mem::MaybeUninit;

/// Clean text that has a NUL after it, so that C can read it as it is.
#[derive(Clone, Copy)]
pub struct CText<'a> {
    /// The last byte is the only NUL.
    pub(crate) with_nul: &'a str,
}

impl<'a> CText<'a> {
    /// For constants, where a text that is not ASCII fails to compile.
    pub const fn constant(text: &'a CStr) -> Self {
        match core::str::from_utf8(text.to_bytes_with_nul()) {
            Ok(with_nul) if with_nul.is_ascii() => Self { with_nul },
            _ => panic!("the text must be ASCII"),
        }
    }

    /// The text without its NUL.
    #[inline]
    pub fn as_str(self) -> &'a str {
        // SAFETY: there is a last byte, and it is a character of its own.
        unsafe { self.with_nul.get_unchecked(..self.with_nul.len() - 1) }
    }

    /// The text as a C string.
    #[inline]
    pub fn as_c_str(self) -> &'a CStr {
        // SAFETY: the last byte is the only NUL.
        unsafe { CStr::from_bytes_with_nul_unchecked(self.with_nul.as_bytes()) }
    }

    /// The address of the C string.
    #[inline]
    pub fn as_ptr(self) -> *const c_char {
        self.with_nul.as_ptr().cast()
    }
}

impl fmt::Debug for CText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

/// Room for a name.
pub type Text = Buffer<4096>;

/// Lends `use_it` a clean copy of the name `bytes`. Only a long one takes much of the stack, which may
/// be a fiber's.
#[inline]
pub fn with_clean<T>(bytes: &[u8], use_it: impl FnOnce(CText<'_>) -> T) -> T {
    #[inline(never)]
    fn in_buffer<const N: usize, T>(bytes: &[u8], use_it: impl FnOnce(CText<'_>) -> T) -> T {
        use_it(Buffer::<N>::new().clean(bytes))
    }
    // Cleaning makes at most three bytes of one.
    match bytes.len() {
        ..=128 => in_buffer::<384, T>(bytes, use_it),
        _ => in_buffer::<4096, T>(bytes, use_it),
    }
}

/// Room for `N` bytes of clean text. Anything longer is cut, on a character boundary.
/// All zeroes is an empty one.
#[derive(Clone)]
#[repr(C)]
pub struct Buffer<const N: usize> {
    len: usize,
    is_cut: bool,
    /// The first `len` are initialised.
    bytes: [MaybeUninit<u8>; N],
    /// Where the NUL goes if the text fills `bytes`.
    last: MaybeUninit<u8>,
}

impl<const N: usize> Buffer<N> {
    /// An empty text.
    #[inline]
    #[allow(clippy::new_without_default, reason = "it must be a constant")]
    pub const fn new() -> Self {
        let bytes = [const { MaybeUninit::uninit() }; N];
        Self { len: 0, is_cut: false, bytes, last: MaybeUninit::uninit() }
    }

    /// Empties the text, for a caller that then writes to it.
    #[inline]
    pub fn clear(&mut self) {
        (self.len, self.is_cut) = (0, false);
    }

    /// Replaces the text with `bytes`. NUL and invalid UTF-8 become U+FFFD.
    #[inline(always)] // The compiler then checks and copies a literal by itself.
    pub fn clean(&mut self, bytes: &[u8]) -> CText<'_> {
        self.clear();
        let _ = self.push(bytes);
        self.finish()
    }

    /// Replaces the text with `arguments`. If formatting fails, the text so far stands.
    pub fn format(&mut self, arguments: &Arguments<'_>) -> CText<'_> {
        self.clear();
        let _ = fmt::write(self, *arguments);
        self.finish()
    }

    /// The text as it stands.
    #[inline]
    pub fn as_str(&self) -> &str {
        // SAFETY: the first `len` bytes are initialised, and only whole characters are appended.
        unsafe { &*(core::ptr::slice_from_raw_parts(self.bytes.as_ptr(), self.len) as *const str) }
    }

    /// The text as it stands, with a NUL put after it.
    #[inline]
    pub fn finish(&mut self) -> CText<'_> {
        let len = self.len;
        self.bytes.get_mut(len).unwrap_or(&mut self.last).write(0);
        let start =
            (&raw const *self).cast::<u8>().wrapping_add(core::mem::offset_of!(Self, bytes));
        // SAFETY: as in `as_str`. The NUL follows the text, also if it is in `last`.
        let with_nul = unsafe { &*(core::ptr::slice_from_raw_parts(start, len + 1) as *const str) };
        CText { with_nul }
    }

    /// Fails once the text is cut.
    #[inline(always)]
    fn push(&mut self, bytes: &[u8]) -> fmt::Result {
        // Nearly all names fit, and are ASCII with no NUL. A text that is cut has less than four
        // bytes to spare, so it finds no room here.
        let end = self.len.wrapping_add(bytes.len());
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
        for c in characters(&bytes[..bytes.len().min(N + 4)]) {
            let c = if c == '\0' { '\u{FFFD}' } else { c };
            self.is_cut |= self.len + c.len_utf8() > N;
            if self.is_cut {
                return Err(fmt::Error);
            }
            for &byte in c.encode_utf8(&mut [0; 4]).as_bytes() {
                self.bytes[self.len].write(byte);
                self.len += 1;
            }
        }
        Ok(())
    }
}

/// Copies `from` into `to`, which is as long, and says whether every byte is in `1..128`.
///
/// Names are mostly short, so this beats a scan followed by a call of `memcpy`.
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
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes())
    }
}

impl<const N: usize> fmt::Debug for Buffer<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

/// Shows whatever `write` writes. It stands in for `fmt::from_fn`, which needs Rust 1.93.
pub fn from_fn(write: impl Fn(&mut fmt::Formatter<'_>) -> fmt::Result) -> impl Display {
    struct FromFn<F>(F);
    impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> Display for FromFn<F> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0(f)
        }
    }
    FromFn(write)
}

/// Shows bytes from outside as text on one line, with no terminal escapes.
pub fn lossy(bytes: &[u8]) -> impl Display {
    from_fn(move |f| {
        characters(bytes).try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => f.write_char(c),
        })
    })
}

/// The characters of `bytes`, with U+FFFD for what is not UTF-8.
pub(crate) fn characters(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes.utf8_chunks().flat_map(|chunk| {
        chunk.valid().chars().chain((!chunk.invalid().is_empty()).then_some('\u{FFFD}'))
    })
}

/// The first `bytes` of `text` or fewer, so that no character is split.
pub fn cut(text: &str, bytes: usize) -> &str {
    (0..=bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::{format, string::String, vec::Vec};

    use super::*;

    const MAX_BYTES: usize = 4096;

    #[track_caller]
    fn check(name: CText<'_>, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes).replace('\0', "\u{FFFD}");
        let expected = cut(&text, MAX_BYTES);
        assert_eq!(name.with_nul, format!("{expected}\0"));
    }

    #[test]
    fn a_bad_byte_is_found_at_every_place_of_every_length() {
        let mut text = Text::new();
        for len in 0..40 {
            let plain = (0..len).map(|i| b'a' + i % 26).collect::<Vec<_>>();
            check(text.clean(&plain), &plain);
            for (at, bad) in (0..plain.len()).flat_map(|at| [(at, 0), (at, 0x80), (at, 0xFF)]) {
                let mut bytes = plain.clone();
                bytes[at] = bad;
                check(text.clean(&bytes), &bytes);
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
