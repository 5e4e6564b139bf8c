//! rangemark's own loops.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use rangemark::{Category, Color, Domain, counter, mark, range, start};
use tracing::{Instrument, info_span};
use tracing_subscriber::prelude::*;

use crate::{Loop, repeat};

static FFT: Domain = Domain::new("dtFFT");
static IO: Category = Category::new(7, "io");

pub(crate) fn subject(name: &str) -> Option<Loop> {
    Some(match name {
        "literal" => repeat(|_| range!("step")),
        "200th-thread" => {
            start_threads(199);
            repeat(|_| range!("step"))
        }
        "formatted" => repeat(|i| range!("layer {}", i % 1000)),
        "nested" => repeat(|_| {
            let _outer = range!("outer");
            crate::work(range!("inner"));
        }),
        "domain" => repeat(|_| range!(domain: FFT, "step")),
        "attributes" => {
            repeat(|i| range!(domain: FFT, category: IO, color: Color::RED, payload: i, "step"))
        }
        "push" => repeat(|_| {
            rangemark::push(std::hint::black_box("step"));
            rangemark::pop();
        }),
        "installed" => {
            rangemark::install(rangemark::Noop).expect("the `backends` feature");
            repeat(|_| range!("step"))
        }
        "mark" => repeat(|_| mark!("step")),
        "start" => repeat(|_| start!("step")),
        "layer" => {
            tracing_subscriber::registry().with(rangemark_tracing::layer()).init();
            spans()
        }
        "layer-fields" => {
            tracing_subscriber::registry().with(rangemark_tracing::layer()).init();
            spans_with_fields()
        }
        "init" => {
            rangemark_tracing::init();
            spans()
        }
        "init-fields" => {
            rangemark_tracing::init();
            spans_with_fields()
        }
        "init-async" => {
            rangemark_tracing::init();
            async_calls()
        }
        "init-payload" => {
            rangemark_tracing::init();
            repeat(|i| info_span!("step", payload = i).entered())
        }
        "fields" => repeat(|i| range!(fields: [id = i, size = 4096], "step")),
        "text-field" => {
            repeat(|_| range!(fields: [path = std::hint::black_box("/api/v1/users/4711")], "step"))
        }
        "counter" => repeat(|i| counter!("depth", i)),
        "annotate" => repeat(annotated),
        _ => return None,
    })
}

#[rangemark::annotate]
fn annotated(turn: u64) {
    crate::work(turn);
}

/// Starts threads that annotate once and then stay alive, so that the caller is the next thread.
fn start_threads(count: usize) {
    let (done, all_done) = std::sync::mpsc::channel();
    for done in std::iter::repeat_n(done, count) {
        std::thread::spawn(move || {
            drop((range!("step"), done));
            loop {
                std::thread::park();
            }
        });
    }
    let _: Result<(), _> = all_done.recv();
}

/// Makes, enters, exits and closes a span, as `#[instrument]` does.
pub(crate) fn spans() -> Loop {
    Box::new(|count| (0..count).for_each(|_| crate::work(info_span!("step").enter())))
}

/// Polls an instrumented future three times and drops it, as `#[instrument] async fn` does.
pub(crate) fn async_calls() -> Loop {
    repeat(|id| {
        let mut polls = 0;
        let body = poll_fn(move |_| {
            polls += 1;
            if polls < 3 { Poll::Pending } else { Poll::Ready(()) }
        });
        let mut call = pin!(body.instrument(info_span!("step", id)));
        while call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
    })
}

fn spans_with_fields() -> Loop {
    Box::new(|count| {
        (0..count).for_each(|i| crate::work(info_span!("step", id = i, size = 4096).enter()));
    })
}
