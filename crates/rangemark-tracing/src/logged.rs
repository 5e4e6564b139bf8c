//! The subscriber of `init`, for a program whose `tracing` has the feature `log`. That sends spans and
//! events to the `log` crate only until there is a subscriber, so this one sends the same lines.

use std::fmt::{self, Arguments};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Interest, Level, LevelFilter, Metadata, Subscriber};

use crate::span::Span;
use crate::subscriber::{Ranges, is_wanted, to_id, to_span};

/// The targets that `tracing` gives to the lines about a span's life, and about its entries.
const LIFE: &str = "tracing::span";
const ENTRIES: &str = "tracing::span::active";

/// With the feature `log-always`, `tracing` goes on forwarding by itself.
static IS_UP_TO_US: AtomicBool = AtomicBool::new(true);

/// Whether `tracing` forwards to `log` just now. Only its macros know which features it has.
pub(crate) fn is_forwarding() -> bool {
    tracing::if_log_enabled! { Level::ERROR, { true } else { false } }
}

/// Must follow the setting of the global subscriber.
pub(crate) fn check_forwarding() {
    IS_UP_TO_US.store(!is_forwarding(), Relaxed);
}

#[derive(Default)]
pub(crate) struct Logged(Ranges);

fn log_level(level: Level) -> log::Level {
    match level {
        Level::ERROR => log::Level::Error,
        Level::WARN => log::Level::Warn,
        Level::INFO => log::Level::Info,
        Level::DEBUG => log::Level::Debug,
        _ => log::Level::Trace,
    }
}

/// Whether `log` takes any line of this level. A logger may be set, or changed, at any time.
#[inline]
fn may_log(level: Level) -> bool {
    log_level(level) <= log::max_level().min(log::STATIC_MAX_LEVEL) && IS_UP_TO_US.load(Relaxed)
}

fn logger_takes(target: &str, level: Level) -> bool {
    log::logger().enabled(&log::Metadata::builder().level(log_level(level)).target(target).build())
}

fn send(origin: &Metadata<'_>, (target, level): (&str, Level), text: Arguments<'_>) {
    if may_log(*origin.level()) && logger_takes(target, level) {
        let mut line = log::Record::builder();
        line.level(log_level(level)).target(target).module_path(origin.module_path());
        log::logger().log(&line.file(origin.file()).line(origin.line()).args(text).build());
    }
}

/// Sends the line for a span that has been given values, which `record` visits.
fn send_values(span: &Metadata<'_>, is_empty: bool, record: impl Fn(&mut dyn Visit)) {
    let target = if is_empty { LIFE } else { span.target() };
    send(span, (target, *span.level()), format_args!("{};{}", span.name(), Values(" ", record)));
}

/// Sends the line that marks a step in the life of the span `id` with this `sign`.
#[inline]
fn send_step(id: &Id, target: &str, sign: &str) {
    if let Some(span) = to_span(id).callsite().map(|callsite| callsite.metadata) {
        send(span, (target, Level::TRACE), format_args!("{sign} {};", span.name()));
    }
}

/// Shows the values that a function visits, with this text before the first.
struct Values<F>(&'static str, F);

impl<F: Fn(&mut dyn Visit)> fmt::Display for Values<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        struct Writer<'a, 'b>(&'a mut fmt::Formatter<'b>, &'static str, fmt::Result);
        impl Visit for Writer<'_, '_> {
            fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
                self.2 = self.2.and(match (std::mem::replace(&mut self.1, " "), field.name()) {
                    ("", "message") => write!(self.0, "{value:?}"),
                    (gap, name) => write!(self.0, "{gap}{name}={value:?}"),
                });
            }

            fn record_str(&mut self, field: &Field, value: &str) {
                match field.name() {
                    "message" => self.record_debug(field, &format_args!("{value}")),
                    _ => self.record_debug(field, &value),
                }
            }
        }
        let mut writer = Writer(f, self.0, Ok(()));
        self.1(&mut writer);
        writer.2
    }
}

impl Subscriber for Logged {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if is_wanted(metadata) { Interest::always() } else { Interest::sometimes() }
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let (target, level) = (metadata.target(), *metadata.level());
        // A question from `enabled!` has no line.
        let is_logged = || match (metadata.is_event(), metadata.is_span()) {
            (true, _) => logger_takes(target, level),
            (_, true) => [target, LIFE, ENTRIES].into_iter().any(|it| logger_takes(it, level)),
            _ => false,
        };
        self.0.enabled(metadata) || (may_log(level) && is_logged())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::TRACE)
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let metadata = attributes.metadata();
        if !may_log(*metadata.level()) {
            return self.0.new_span(attributes);
        }
        send_values(metadata, attributes.is_empty(), |visitor| attributes.record(visitor));
        match is_wanted(metadata) {
            true => self.0.new_span(attributes),
            false => to_id(Span::hidden(metadata, &self.0.style)),
        }
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        if let Some(callsite) = to_span(id).callsite() {
            send_values(callsite.metadata, values.is_empty(), |visitor| values.record(visitor));
        }
        self.0.record(id, values);
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        let metadata = event.metadata();
        let values = Values("", |visitor: &mut dyn Visit| event.record(visitor));
        send(metadata, (metadata.target(), *metadata.level()), format_args!("{values}"));
        if !may_log(*metadata.level()) || is_wanted(metadata) {
            self.0.event(event);
        }
    }

    fn enter(&self, id: &Id) {
        if !to_span(id).is_hidden() {
            self.0.enter(id);
        }
        send_step(id, ENTRIES, "->");
    }

    fn exit(&self, id: &Id) {
        self.0.exit(id);
        send_step(id, ENTRIES, "<-");
    }

    fn clone_span(&self, id: &Id) -> Id {
        self.0.clone_span(id)
    }

    fn try_close(&self, id: Id) -> bool {
        send_step(&id, LIFE, "--");
        self.0.try_close(id)
    }

    fn current_span(&self) -> Current {
        self.0.current_span()
    }
}
