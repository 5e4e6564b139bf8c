//! What librangemark needs beyond the public API, because its callers are not Rust.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::fmt::Arguments;

use super::misuse::Misuse;
use super::{Kind, Token, gate, ranges, shortcut, sys};
use crate::Range;
use crate::annotation::Annotation;

/// The idle check alone. Unlike `source::enabled`, it never calls out, so it needs no stack frame.
#[inline(always)]
pub fn awake() -> bool {
    gate::awake()
}

/// Opens a range that has only a name, by the shortest way. If it is not `guarded`, a pop closes it.
///
/// # Safety
///
/// `name` must be a C string.
#[inline(always)]
pub unsafe fn open(name: *const c_char, guarded: bool) -> Range {
    /// Up to here, looking at each byte beats a call of `strlen` and a second pass.
    const SHORT: usize = 16;
    #[inline(never)]
    fn open_any(name: &CStr, kind: Kind) -> Token {
        ranges::open(&Annotation::from_c_str(name), kind)
    }

    let kind = if guarded { Kind::Guarded } else { Kind::Bare };
    // SAFETY: no byte before this one is the NUL.
    let byte = |at| unsafe { name.cast::<i8>().wrapping_add(at).read() };
    let len = match (0..SHORT).find(|&at| byte(at) <= 0) {
        Some(len) if byte(len) == 0 => len,
        _ => {
            // SAFETY: the caller vouches for it.
            let name = unsafe { CStr::from_ptr(name) };
            if !super::text::is_fit(name) {
                return Range::new(open_any(name, kind));
            }
            name.count_bytes()
        }
    };
    // SAFETY: these bytes come before the NUL.
    let bytes = unsafe { std::slice::from_raw_parts(name.cast(), len) };
    // SAFETY: they are ASCII.
    Range::new(shortcut::open_clean(unsafe { str::from_utf8_unchecked(bytes) }, kind))
}

/// Turns a guard into a number. Zero stands for a guard that opened nothing.
#[inline(always)]
pub fn into_token(range: Range) -> u64 {
    std::mem::ManuallyDrop::new(range).token.0
}

/// Closes the range of that number. Any other is harmless: whichever closes, ranges stay balanced.
#[inline(always)]
pub fn close(token: u64) {
    // A lower number could be mistaken for the word of a thread that has no leaf.
    if token >= Token::FIRST {
        shortcut::close_inline(Token(token));
    }
}

/// `rangemark::pop` after the idle check, with one call less.
#[inline(always)]
pub fn pop() {
    shortcut::pop_inline();
}

/// Misuse that only the source can see.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// A pop with nothing open on the source's own stack.
    SurplusPop,
    /// A push that the source's own stack has no room for.
    TooDeep,
    /// A number that stands for nothing.
    BadHandle,
    /// No room for another handle.
    TooManyOpen,
}

/// Counts `fault` if anyone listens, and says the first time what was done about it.
#[cold]
pub fn report(fault: Fault, repair: &str) {
    let kind = match fault {
        Fault::SurplusPop => Misuse::SurplusPop,
        Fault::TooDeep => Misuse::TooDeep,
        Fault::BadHandle => Misuse::BadHandle,
        Fault::TooManyOpen => Misuse::TooManyOpen,
    };
    if super::has_listener() {
        kind.report(format_args!("{repair}"));
    }
}

/// Prints `rangemark: message` on stderr.
pub fn warn(message: Arguments<'_>) {
    sys::warn(message);
}

/// Runs `work`, which may allocate, and puts `errno` back as it was.
#[inline]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let _errno = sys::KeepErrno::new();
    work()
}
