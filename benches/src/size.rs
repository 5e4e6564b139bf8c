//! Bytes of machine code per call site, from functions that each have a linker section.
#![allow(unsafe_code)]

use std::hint::black_box;

const SITES: usize = 8;

/// The size of a function that has `SITES` times `$annotation` around a call.
macro_rules! size {
    ($section:ident, $annotation:expr) => {{
        #[unsafe(link_section = stringify!($section))]
        #[inline(never)]
        fn function(call: fn()) {
            size!(@repeat [1 2 3 4 5 6 7 8] { let _guard = $annotation; call(); });
        }
        unsafe extern "C" {
            #[link_name = concat!("__start_", stringify!($section))]
            static START: u8;
            #[link_name = concat!("__stop_", stringify!($section))]
            static STOP: u8;
        }
        black_box(function as fn(fn()));
        (&raw const STOP).addr() - (&raw const START).addr()
    }};
    (@repeat [$($each:tt)+] $block:block) => {
        $( let _ = $each; $block )+
    };
}

/// The bytes that one use of the subject called `name` adds to its caller, unwinding included.
pub fn per_call_site(name: &str) -> f64 {
    let bytes = match name {
        "literal" => size!(size_literal, rangemark::range!("step")),
        "formatted" => size!(size_formatted, rangemark::range!("layer {}", black_box(7))),
        "no-subscriber" => size!(size_span, tracing::info_span!("step").entered()),
        #[cfg(feature = "peers")]
        "nvtx2-literal" => size!(size_nvtx, nvtx2::LocalRange::new(c"step")),
        _ => panic!("this build cannot size {name:?}"),
    };
    (bytes - size!(size_empty, 0)) as f64 / SITES as f64
}
