//! Other libraries' loops, each in the fastest way that its documentation shows.

use std::ffi::CString;

use fastrace::collector::{Config, Reporter, SpanContext, SpanRecord};
use tracing_chrome::{ChromeLayerBuilder, TraceStyle};
use tracing_subscriber::prelude::*;

use crate::ours::{async_calls, spans};
use crate::{Loop, repeat, work};

/// Libraries that collect by frame or by request get one for this many ranges.
const BATCH: u64 = 1000;

pub(crate) fn subject(name: &str) -> Option<Loop> {
    Some(match name {
        "profiling" => repeat(|_| {
            profiling::scope!("step");
        }),
        "nvtx1-literal" => repeat(|_| nvtx1::range!("step")),
        "nvtx1-formatted" => repeat(|i| nvtx1::range!("layer {}", i % 1000)),
        "nvtx2-literal" => repeat(|_| nvtx2::LocalRange::new(c"step")),
        "nvtx2-formatted" => {
            repeat(|i| nvtx2::LocalRange::new(CString::new(format!("layer {}", i % 1000)).unwrap()))
        }
        "nvtx2-domain" => Box::new(|count| {
            let domain = nvtx2::Domain::new(c"dtFFT");
            let name = domain.register_string(c"step");
            (0..count).for_each(|_| work(domain.local_range(name)));
        }),
        "nvtx2-attributes" => Box::new(|count| {
            let domain = nvtx2::Domain::new(c"dtFFT");
            let (name, category) =
                (domain.register_string(c"step"), domain.register_category(c"io"));
            for i in 0..count {
                let attributes = domain.event_attributes_builder().message(name).category(category);
                work(domain.local_range(attributes.color(nvtx2::color::red).payload(i).build()));
            }
        }),
        "nvtx2-mark" => repeat(|_| nvtx2::mark_ascii(c"step")),
        "nvtx2-start" => repeat(|_| nvtx2::Range::new(c"step")),
        "nvtx2-layer" => {
            tracing_subscriber::registry().with(nvtx2::tracing::NvtxLayer::default()).init();
            spans()
        }
        "tracing-chrome" => {
            chrome(TraceStyle::Threaded);
            spans()
        }
        "tracing-chrome-async" => {
            chrome(TraceStyle::Async);
            async_calls()
        }
        "puffin" => {
            puffin::set_scopes_on(true);
            in_batches(|count| {
                puffin::GlobalProfiler::lock().new_frame();
                puffin::profile_scope!("frame");
                (0..count).for_each(|_| work(puffin::profile_scope_custom!("step")));
            })
        }
        "fastrace" => {
            fastrace::set_reporter(Discard, Config::default());
            in_batches(|count| {
                let root = fastrace::Span::root("request", SpanContext::random());
                let _parent = root.set_local_parent();
                (0..count).for_each(|_| {
                    work(fastrace::local::LocalSpan::enter_with_local_parent("step"));
                });
            })
        }
        "tracy" => {
            tracy_client::Client::start();
            repeat(|_| tracy_client::span!("step"))
        }
        _ => return None,
    })
}

fn chrome(style: TraceStyle) {
    // Only the async calls have a field.
    let builder = ChromeLayerBuilder::new().include_args(matches!(style, TraceStyle::Async));
    let (layer, flush) = builder.trace_style(style).file("chrome.json").build();
    tracing_subscriber::registry().with(layer).init();
    // Waiting for its writer at exit would take far longer than the measurement.
    std::mem::forget(flush);
}

fn in_batches(batch: fn(u64)) -> Loop {
    Box::new(move |count| {
        (0..count).step_by(BATCH as usize).for_each(|done| batch(BATCH.min(count - done)));
    })
}

struct Discard;

impl Reporter for Discard {
    fn report(&mut self, _: Vec<SpanRecord>) {}
}
