//! What librangemark needs beyond the public API, because its callers are not Rust.

use std::fmt::Arguments;

use super::misuse::Misuse;
use super::{Token, gate, sys};
use crate::Range;

/// The idle check alone. Unlike `source::enabled`, it never calls out, so it needs no stack frame.
#[inline(always)]
pub fn awake() -> bool {
    gate::awake()
}

/// Turns a guard into a number. Zero stands for a guard that opened nothing.
#[inline(always)]
pub fn into_token(range: Range) -> u64 {
    std::mem::ManuallyDrop::new(range).token.0
}

/// Turns the number back. Any other number is harmless, since ranges stay balanced whichever closes.
#[inline(always)]
pub fn from_token(token: u64) -> Range {
    Range::new(Token(token))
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
