//! The one-line set-up.

use std::io::Write;

use tracing_subscriber::layer::SubscriberExt;

/// Sends spans and events of every level to rangemark.
///
/// It sets the global subscriber, but only once someone listens. Until then the program has none,
/// so a span costs next to nothing, and `tracing`'s `log` feature goes on forwarding.
///
/// A program that sets a subscriber itself must add [`layer`](crate::layer()) to that one instead.
/// If it is set first, it stays, and a line on stderr says so.
pub fn init() {
    rangemark::source::when_enabled(|| {
        let subscriber = tracing_subscriber::registry().with(crate::layer());
        if tracing::subscriber::set_global_default(subscriber).is_err() {
            let _ = writeln!(
                std::io::stderr(),
                "rangemark: a tracing subscriber is set already, so init() does nothing. Add \
                 rangemark_tracing::layer() to that subscriber"
            );
        }
    });
}
