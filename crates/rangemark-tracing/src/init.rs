//! The one-line set-up, and its subscriber.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::filter::Targets;

use crate::callsite::Style;
use crate::entered::{self, SUBSCRIBER};
use crate::span::Span;
use crate::{event, filter, warn};

/// Sends spans and events to rangemark: all of them, or those that `RANGEMARK_SPANS` selects, as in
/// `info,h2=off`.
///
/// It sets the global subscriber, but only once someone listens. Until then the program has none,
/// so a span costs next to nothing, and `tracing`'s `log` feature goes on forwarding. Call it first
/// in `main`: a span that was made before it never shows. Further calls do nothing.
///
/// A program that sets a subscriber itself must add [`layer`](crate::layer()) to that one instead.
/// If it is set first, it stays, and a line on stderr says so. If it is set afterwards, that fails
/// while the program is profiled, and the usual `.init()` of `tracing-subscriber` then panics.
pub fn init() {
    static WAS_CALLED: AtomicBool = AtomicBool::new(false);
    if WAS_CALLED.swap(true, Relaxed) {
        return;
    }
    rangemark::source::when_enabled(|| {
        let subscriber = Ranges { style: Style::default(), filter: filter::from_variable() };
        if tracing::subscriber::set_global_default(subscriber).is_err() {
            warn(format_args!(
                "a tracing subscriber is set already, so init() does nothing. Add \
                 rangemark_tracing::layer() to that subscriber"
            ));
        }
    });
}

/// It needs no registry, since a span's id is the [`Span`] itself.
struct Ranges {
    style: Style,
    filter: Targets,
}

#[inline]
fn to_id(span: Span) -> Id {
    Id::from_non_zero_u64(NonZeroU64::new(span.0).unwrap_or(NonZeroU64::MAX))
}

#[inline]
fn to_span(id: &Id) -> Span {
    Span(id.into_non_zero_u64().get())
}

impl Subscriber for Ranges {
    /// `tracing` asks once for each call site.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.filter.would_enable(metadata.target(), metadata.level())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(filter::most_verbose(&self.filter))
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let span = Span::new(attributes, &self.style);
        if span.is_followed() {
            span.begin(attributes.parent().map(to_span), entered::current(SUBSCRIBER));
        }
        to_id(span.unique())
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        to_span(id).record(values);
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        event::mark(event, &self.style);
    }

    fn enter(&self, id: &Id) {
        let span = to_span(id);
        entered::enter((SUBSCRIBER, span.0), span, id);
    }

    fn exit(&self, id: &Id) {
        entered::exit((SUBSCRIBER, to_span(id).0));
    }

    fn clone_span(&self, id: &Id) -> Id {
        to_span(id).add_owner();
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let span = to_span(&id);
        span.remove_owner(|| span.close())
    }

    fn current_span(&self) -> Current {
        let describe = |span: Span| Some(Current::new(to_id(span), span.callsite()?.metadata));
        entered::current(SUBSCRIBER).and_then(describe).unwrap_or_else(Current::none)
    }
}
