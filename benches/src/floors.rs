//! What no annotation library can go below.

use std::hint::black_box;
use std::io::Write;

use tracing_subscriber::Layer;
use tracing_subscriber::prelude::*;

use crate::ours::spans;
use crate::{Loop, repeat};

pub(crate) fn subject(name: &str) -> Option<Loop> {
    Some(match name {
        "empty" => repeat(|_| ()),
        "two-clocks" => repeat(|_| black_box((clock(), clock()))),
        "format" => repeat(|i| {
            let mut buffer = [0; 16];
            black_box(write!(&mut buffer[..], "layer {}", i % 1000).is_ok());
            black_box(&buffer);
        }),
        "no-subscriber" => spans(),
        "empty-layer" => {
            struct Empty;
            impl<S: tracing::Subscriber> Layer<S> for Empty {}
            tracing_subscriber::registry().with(Empty).init();
            spans()
        }
        _ => return None,
    })
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
fn clock() -> u64 {
    // SAFETY: every x86-64 processor has this instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(not(target_arch = "x86_64"))]
fn clock() -> std::time::Instant {
    std::time::Instant::now()
}
