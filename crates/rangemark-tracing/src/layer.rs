//! The layer and its options.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rangemark::source::Polls;
use rangemark::{Domain, Interval, source};
use tracing_core::field::Visit;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use crate::callsite::Style;
use crate::entered::{self, Key, SUBSCRIBER};
use crate::span::{Shown, Span};
use crate::{cache, event, memory};

/// A layer that sends spans and events to rangemark. It never disables anything, so other layers
/// see all that they would without it.
///
/// ```
/// use tracing_subscriber::filter::LevelFilter;
/// use tracing_subscriber::prelude::*;
///
/// let ranges = rangemark_tracing::layer().with_lifetimes(true).with_domain_per_crate();
/// tracing_subscriber::registry().with(ranges.with_filter(LevelFilter::INFO)).init();
/// ```
///
/// With no filter it asks for every level, even while nobody listens. To leave it out then:
///
/// ```
/// # use tracing_subscriber::prelude::*;
/// let ranges = rangemark::source::enabled().then(rangemark_tracing::layer);
/// tracing_subscriber::registry().with(ranges).init();
/// ```
pub fn layer() -> RangeLayer {
    static LAYERS: AtomicU64 = AtomicU64::new(SUBSCRIBER + 1);
    RangeLayer {
        number: LAYERS.fetch_add(1, Ordering::Relaxed),
        style: Style::default(),
        with_events: true,
        with_lifetimes: false,
        caches_spans: false,
    }
}

/// The layer that [`layer`] makes.
#[derive(Debug)]
#[must_use = "a layer does nothing until it is added to a subscriber"]
pub struct RangeLayer {
    /// Keeps layers apart in per-thread and per-span state.
    number: u64,
    style: Style,
    with_events: bool,
    with_lifetimes: bool,
    caches_spans: bool,
}

impl RangeLayer {
    /// Whether events become marks, as they do by default.
    pub fn with_events(self, with_events: bool) -> Self {
        Self { with_events, ..self }
    }

    /// Also puts the fields into the label: `solve{n=3}` for a span, and `done n=3` for an event.
    ///
    /// This is for profilers that show only names, such as rocprof. The others get fields anyway.
    /// Profilers sum ranges by label, so this splits a span's row by its values.
    pub fn with_fields(self, labels_with_fields: bool) -> Self {
        Self { style: Style { labels_with_fields, ..self.style }, ..self }
    }

    /// Whether fields called `color`, `category` and `payload` set those attributes, as they do by
    /// default. If not, they are fields like any other.
    pub fn with_attributes(self, with_attributes: bool) -> Self {
        Self { style: Style { with_attributes, ..self.style }, ..self }
    }

    /// Adds a start/end range for each span's whole life, from creation to close. For a future,
    /// that includes the time between polls. In Perfetto, a flow leads to it from its parent's.
    pub fn with_lifetimes(self, with_lifetimes: bool) -> Self {
        Self { with_lifetimes, ..self }
    }

    /// Puts everything into `domain`, not the default one.
    pub fn with_domain(self, domain: &'static Domain) -> Self {
        Self { style: Style { domain: Some(domain), ..self.style }, ..self }
    }

    /// Gives each crate a domain, named by the target up to its first `::`.
    pub fn with_domain_per_crate(self) -> Self {
        Self { style: Style { domain: None, ..self.style }, ..self }
    }

    #[inline]
    fn key(&self, id: &Id) -> Key {
        (self.number, id.into_non_zero_u64().get())
    }

    /// Reads what this layer has stored with a span.
    fn stored<S: Spans, T>(
        &self,
        registered: &SpanRef<'_, S>,
        read: impl FnOnce(&Stored) -> Option<T>,
    ) -> Option<T> {
        let extensions = registered.extensions();
        let mut all = std::iter::successors(extensions.get::<Stored>(), |one| one.next.as_deref());
        all.find(|stored| stored.layer == self.number).and_then(read)
    }

    /// The span with this `id`, if it has been stored.
    fn find<S: Spans>(&self, id: &Id, context: &Context<'_, S>) -> Option<Span> {
        cache::get(self.key(id)).or_else(|| self.stored(&context.span(id)?, |it| Some(it.span)))
    }

    /// Starts it within the life of the nearest ancestor that has one.
    fn start_life<S: Spans>(&self, span: Span, registered: &SpanRef<'_, S>) -> Arc<Life> {
        let life_of = |ancestor| self.stored(&ancestor, |stored| stored.life.clone());
        let parent = registered.scope().skip(1).find_map(life_of);
        let (range, shown) = span.send(|life| match parent {
            Some(parent) => life.start_within(&parent.range),
            None => life.start(),
        });
        Arc::new(Life { range, shown })
    }

    // The next four are out of line, which keeps the usual span's way short.

    #[inline(never)]
    fn new_span<S: Spans>(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let span = Span::new(attributes, &self.style);
        if span.is_followed() {
            let named = attributes.parent().and_then(|parent| self.find(parent, &context));
            span.begin(named, entered::current(self.number));
        }
        if self.caches_spans {
            cache::set(self.key(id), span);
        }
        if span.has_slot() || self.with_lifetimes {
            self.store(span, self.with_lifetimes, id, context);
        }
    }

    /// Hands `span` to the registry, which owns it from then on.
    #[inline(never)]
    fn store<S: Spans>(&self, span: Span, with_life: bool, id: &Id, context: Context<'_, S>) {
        let mut stored = Stored { layer: self.number, span, life: None, next: None };
        memory::unless_busy(|| {
            let registered = context.span(id)?;
            if with_life {
                stored.life = Some(self.start_life(span, &registered));
            }
            let mut extensions = registered.extensions_mut();
            match extensions.get_mut::<Stored>() {
                None => extensions.insert(stored),
                Some(first) => {
                    stored.next = first.next.take();
                    first.next = Some(Box::new(stored));
                }
            }
            Some(())
        });
    }

    #[inline(never)]
    fn look_up_and_enter<S: Spans>(&self, id: &Id, context: Context<'_, S>) {
        let span = context.span(id).map(|registered| {
            let stored = self.stored(&registered, |stored| Some(stored.span));
            stored.unwrap_or_else(|| Span::without_values(registered.metadata(), &self.style))
        });
        if let Some(span) = span {
            entered::enter(self.key(id), span, id);
        }
    }

    #[inline(never)]
    fn end_life<S: Spans>(&self, id: &Id, context: Context<'_, S>) -> Option<()> {
        let (span, life) = {
            let registered = context.span(id)?;
            let mut extensions = registered.extensions_mut();
            let mut stored = extensions.get_mut::<Stored>()?;
            while stored.layer != self.number {
                stored = stored.next.as_deref_mut()?;
            }
            (stored.span, stored.life.take()?)
        };
        span.fields_since(life.shown, |name, value| life.range.record(name, value));
        Some(())
    }
}

/// The extension of a span that has a slot or a life. A type can be stored only once, and there may
/// be several layers, so it is a list.
struct Stored {
    layer: u64,
    span: Span,
    /// It is shared so that no lock need be held while a backend starts a range within it.
    life: Option<Arc<Life>>,
    next: Option<Box<Stored>>,
}

impl Drop for Stored {
    fn drop(&mut self) {
        self.span.remove_owner(|| ());
    }
}

/// The range for a span's whole life, and what that showed when it started.
struct Life {
    range: Interval,
    shown: Shown,
}

trait Spans: Subscriber + for<'a> LookupSpan<'a> {}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Spans for S {}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for RangeLayer {
    fn on_layer(&mut self, subscriber: &mut S) {
        self.caches_spans = (subscriber as &dyn Subscriber).is::<Registry>();
    }

    #[inline]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if !source::enabled() {
            return;
        }
        match Span::plain(attributes.metadata(), &self.style) {
            Some(span) if self.caches_spans && !self.with_lifetimes => {
                cache::set(self.key(id), span);
            }
            _ => {
                self.new_span(attributes, id, context);
            }
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if !source::enabled() {
            return;
        }
        if let Some(span) = cache::get(self.key(id)) {
            return entered::record(span, values);
        }
        let Some(registered) = context.span(id) else { return };
        match self.stored(&registered, |stored| Some(stored.span)) {
            Some(span) => entered::record(span, values),
            // It was made before anyone listened, so these are its first values.
            None => {
                let read = |visitor: &mut dyn Visit| values.record(visitor);
                let span = Span::with_values(registered.metadata(), &self.style, read);
                if span.has_slot() {
                    span.begin(None, None);
                    self.store(span, false, id, context.clone());
                }
            }
        }
    }

    #[inline]
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let key = self.key(id);
        match cache::get(key) {
            Some(span) => entered::enter(key, span, id),
            None if source::enabled() => self.look_up_and_enter(id, context),
            None => {}
        }
    }

    #[inline]
    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        entered::exit(self.key(id));
    }

    #[inline]
    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if Polls::are_followed() {
            self.find(&id, &context).into_iter().for_each(Span::close);
        }
        if self.with_lifetimes {
            self.end_life(&id, context);
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if self.with_events && source::enabled() {
            event::mark(event, &self.style);
        }
    }
}
