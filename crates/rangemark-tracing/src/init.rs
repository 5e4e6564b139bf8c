//! The one-line set-up.

use std::io::Write;

use rangemark::source;
use tracing_core::{Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Sets a global subscriber that sends spans and events of every level to rangemark.
///
/// While nobody listens, a span costs what it does with no subscriber at all. If a global
/// subscriber is set already, it stays, and a line on stderr says so: add
/// [`layer`](crate::layer()) to that one instead.
pub fn init() {
    let subscriber = tracing_subscriber::registry().with(crate::layer()).with(OffWhileIdle);
    match tracing::subscriber::set_global_default(subscriber) {
        Ok(()) => source::when_enabled(tracing_core::callsite::rebuild_interest_cache),
        Err(_) => {
            let _ = writeln!(
                std::io::stderr(),
                "rangemark: a tracing subscriber is set already, so init() does nothing. Add \
                 rangemark_tracing::layer() to that subscriber"
            );
        }
    }
}

/// Silences the whole subscriber, which is why it is no part of the public layer.
struct OffWhileIdle;

impl<S: Subscriber> Layer<S> for OffWhileIdle {
    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(if source::enabled() { LevelFilter::TRACE } else { LevelFilter::OFF })
    }

    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        if source::enabled() { Interest::always() } else { Interest::never() }
    }

    fn enabled(&self, _: &Metadata<'_>, _: Context<'_, S>) -> bool {
        source::enabled()
    }
}
