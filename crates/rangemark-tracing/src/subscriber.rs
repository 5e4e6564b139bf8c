//! The subscriber of `init`.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceBox;
use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::filter::Targets;

use crate::callsite::Style;
use crate::entered::{self, SUBSCRIBER};
use crate::span::Span;
use crate::{event, filter};

/// Which spans and events are wanted. It is set once someone listens, and until then none is.
pub(crate) static FILTER: OnceBox<Targets> = OnceBox::new();

/// Whether `tracing` still goes by what the lookout of `init` has told it. That cannot be put right
/// while the lookout is being asked.
pub(crate) static HAS_STALE_ANSWERS: AtomicBool = AtomicBool::new(false);

#[inline]
pub(crate) fn is_wanted(metadata: &Metadata<'_>) -> bool {
    FILTER.get().is_some_and(|filter| filter.would_enable(metadata.target(), metadata.level()))
}

/// It needs no registry, since a span's id is the [`Span`] itself.
#[derive(Default)]
pub(crate) struct Ranges {
    pub(crate) style: Style,
}

#[inline]
pub(crate) fn to_id(span: Span) -> Id {
    Id::from_non_zero_u64(NonZeroU64::new(span.0).unwrap_or(NonZeroU64::MAX))
}

#[inline]
pub(crate) fn to_span(id: &Id) -> Span {
    Span(id.into_non_zero_u64().get())
}

impl Subscriber for Ranges {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if is_wanted(metadata) { Interest::always() } else { Interest::never() }
    }

    /// `tracing` asks this only where another subscriber has given another answer.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        if HAS_STALE_ANSWERS.load(Relaxed) && HAS_STALE_ANSWERS.swap(false, Relaxed) {
            tracing_core::callsite::rebuild_interest_cache();
        }
        is_wanted(metadata)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(FILTER.get().map_or(LevelFilter::OFF, filter::most_verbose))
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let span = Span::new(attributes, &self.style);
        if span.is_followed() {
            span.begin(attributes.parent().map(to_span), entered::current(SUBSCRIBER));
        }
        to_id(span.unique())
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        entered::record(to_span(id), values);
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
