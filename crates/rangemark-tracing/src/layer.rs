//! The layer and its options.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rangemark::source::{self, Annotation};
use rangemark::{Domain, Interval};
use tracing_core::{Event, Metadata, Subscriber, span};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::cache::{self, Callsite};
use crate::entered;
use crate::label::{self, ATTRIBUTES, Attributes, Fields, Label, Rich};

/// A layer that sends spans and events to rangemark. It never disables anything, so other layers
/// see all that they would without it.
///
/// ```
/// use tracing_subscriber::filter::LevelFilter;
/// use tracing_subscriber::prelude::*;
///
/// let ranges = rangemark_tracing::layer().with_fields(true).with_domain_per_crate();
/// tracing_subscriber::registry().with(ranges.with_filter(LevelFilter::INFO)).init();
/// ```
pub fn layer() -> RangeLayer {
    static LAYERS: AtomicU64 = AtomicU64::new(0);
    RangeLayer {
        id: LAYERS.fetch_add(1, Ordering::Relaxed),
        with_events: true,
        with_fields: false,
        with_lifetimes: false,
        domain: Some(source::domain("")),
        caches_spans: false,
    }
}

/// The layer that [`layer`] makes.
#[derive(Debug)]
#[must_use = "a layer does nothing until it is added to a subscriber"]
pub struct RangeLayer {
    /// Keeps layers apart in per-thread and per-span state.
    id: u64,
    with_events: bool,
    with_fields: bool,
    with_lifetimes: bool,
    /// `None` for a domain per crate.
    domain: Option<&'static Domain>,
    caches_spans: bool,
}

impl RangeLayer {
    /// Whether events become marks, as they do by default.
    pub fn with_events(self, with_events: bool) -> Self {
        Self { with_events, ..self }
    }

    /// Puts the other fields into the label: `solve{n=3}` for a span, and `done n=3` for an event.
    ///
    /// Profilers sum ranges by label, so this splits a span's row by its values.
    pub fn with_fields(self, with_fields: bool) -> Self {
        Self { with_fields, ..self }
    }

    /// Adds a start/end range for each span's whole life, from creation to close. For a future,
    /// that includes the time between polls.
    pub fn with_lifetimes(self, with_lifetimes: bool) -> Self {
        Self { with_lifetimes, ..self }
    }

    /// Puts everything into `domain`, not the default one.
    pub fn with_domain(self, domain: &'static Domain) -> Self {
        Self { domain: Some(domain), ..self }
    }

    /// Gives each crate a domain, named by the target up to its first `::`.
    pub fn with_domain_per_crate(self) -> Self {
        Self { domain: None, ..self }
    }

    #[inline]
    fn callsite(&self, metadata: &'static Metadata<'static>) -> Callsite {
        cache::callsite(self.id, metadata).unwrap_or_else(|| self.new_callsite(metadata))
    }

    #[cold]
    fn new_callsite(&self, metadata: &'static Metadata<'static>) -> Callsite {
        let of_crate = || source::domain(metadata.target().split("::").next().unwrap_or_default());
        let domain = self.domain.unwrap_or_else(of_crate);
        let site = metadata.is_span().then(|| source::site(domain, metadata.name())).flatten();
        let matters = |name| self.with_fields || ATTRIBUTES.contains(&name);
        let is_plain = !metadata.fields().iter().any(|field| matters(field.name()));
        let callsite = Callsite { domain, site, plain_site: site.filter(|_| is_plain) };
        cache::set_callsite(self.id, metadata, callsite);
        callsite
    }

    fn new_label(&self, metadata: &'static Metadata<'static>) -> Rich {
        let Callsite { domain, site, .. } = self.callsite(metadata);
        let (attributes, fields) = Default::default();
        Rich { name: metadata.name(), site, domain, attributes, fields }
    }

    fn label<S: Spans>(&self, id: &span::Id, context: &Context<'_, S>) -> Option<Label> {
        let span = context.span(id)?;
        if let Some(site) = self.callsite(span.metadata()).plain_site {
            return Some(Label::Plain(site));
        }
        let extensions = span.extensions();
        let stored =
            extensions.get::<Stored>().and_then(|all| all.0.iter().find(|s| s.layer == self.id));
        // A span that was made while nobody listened has only its name.
        let label =
            stored.map_or_else(|| self.new_label(span.metadata()).into(), |s| s.label.clone());
        Some(Label::Rich(label))
    }

    // The next three are out of line, which keeps the usual span's way short.

    #[inline(never)]
    fn keep_fields<S: Spans>(
        &self,
        attributes: &span::Attributes<'_>,
        id: &span::Id,
        context: &Context<'_, S>,
    ) {
        let mut label = self.new_label(attributes.metadata());
        label.record(self.with_fields, |visitor| attributes.record(visitor));
        let life = self.with_lifetimes.then(|| label.with_annotation(|life| life.start()));
        self.store(id, context, label, life.unwrap_or_default());
    }

    #[inline(never)]
    fn look_up_and_enter<S: Spans>(&self, id: &span::Id, context: &Context<'_, S>) {
        if let Some(label) = self.label(id, context) {
            entered::enter((self.id, id.into_u64()), label);
        }
    }

    #[inline(never)]
    fn end_life<S: Spans>(&self, id: &span::Id, context: &Context<'_, S>) {
        let life = context.span(id).and_then(|span| {
            let mut extensions = span.extensions_mut();
            let state = extensions
                .get_mut::<Stored>()?
                .0
                .iter_mut()
                .find(|state| state.layer == self.id)?;
            Some(std::mem::take(&mut state.life))
        });
        drop(life);
    }

    /// Keeps `label` with the span. `life` is given only once, at its creation.
    fn store<S: Spans>(
        &self,
        id: &span::Id,
        context: &Context<'_, S>,
        label: Rich,
        life: Interval,
    ) {
        let Some(span) = context.span(id) else { return };
        let (layer, label) = (self.id, Arc::new(label));
        let mut extensions = span.extensions_mut();
        match extensions.get_mut::<Stored>() {
            None => extensions.insert(Stored(vec![State { layer, label, life }])),
            Some(all) => match all.0.iter_mut().find(|state| state.layer == layer) {
                Some(state) => state.label = label,
                None => all.0.push(State { layer, label, life }),
            },
        }
    }
}

/// The extension of a span. A type can be stored only once, and there may be several layers.
struct Stored(Vec<State>);

struct State {
    layer: u64,
    label: Arc<Rich>,
    life: Interval,
}

trait Spans: Subscriber + for<'a> LookupSpan<'a> {}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Spans for S {}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for RangeLayer {
    fn on_layer(&mut self, subscriber: &mut S) {
        self.caches_spans = (subscriber as &dyn Subscriber).is::<Registry>();
    }

    #[inline]
    fn on_new_span(
        &self,
        attributes: &span::Attributes<'_>,
        id: &span::Id,
        context: Context<'_, S>,
    ) {
        if !source::enabled() {
            return;
        }
        let site = self.callsite(attributes.metadata()).plain_site;
        if self.caches_spans {
            cache::set_span(self.id, id, site);
        }
        if site.is_none() || self.with_lifetimes {
            self.keep_fields(attributes, id, &context);
        }
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, context: Context<'_, S>) {
        // The values' `Debug` code runs with no lock on the span, since it may use the span.
        if source::enabled()
            && let Some(Label::Rich(label)) = self.label(id, &context)
        {
            let mut label = Arc::unwrap_or_clone(label);
            label.record(self.with_fields, |visitor| values.record(visitor));
            self.store(id, &context, label, Interval::default());
        }
    }

    #[inline]
    fn on_enter(&self, id: &span::Id, context: Context<'_, S>) {
        if !source::enabled() {
            return;
        }
        match cache::span(self.id, id) {
            Some(site) => entered::enter_plain((self.id, id.into_u64()), site),
            None => self.look_up_and_enter(id, &context),
        }
    }

    #[inline]
    fn on_exit(&self, id: &span::Id, _: Context<'_, S>) {
        if source::enabled() {
            entered::exit((self.id, id.into_u64()));
        }
    }

    #[inline]
    fn on_close(&self, id: span::Id, context: Context<'_, S>) {
        if self.with_lifetimes {
            self.end_life(&id, &context);
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if !(self.with_events && source::enabled()) {
            return;
        }
        let domain = self.callsite(event.metadata()).domain;
        if !domain.is_enabled() {
            return;
        }
        let mut attributes = Attributes::default();
        event.record(&mut Fields::new(|value| attributes.take(value)));
        let message = label::message(event, self.with_fields);
        attributes.apply(Annotation::format(format_args!("{message}")).domain(domain)).mark();
    }
}
