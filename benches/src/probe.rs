//! Tells whether the core is quiet. c/probe.h must do the same work, since xtask compares both.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::time::{Duration, Instant};

/// Times a fixed piece of work that has no rangemark in it.
pub fn probe() -> Duration {
    let (mut text, start) = ([0; 16], Instant::now());
    for number in 0..3000 {
        // SAFETY: the text has that much room, and the format takes an `int`.
        unsafe { libc::snprintf(text.as_mut_ptr(), text.len(), c"%d".as_ptr(), number) };
        black_box(&text);
    }
    start.elapsed()
}
