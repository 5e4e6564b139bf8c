//! The one-line set-up.
//!
//! A program must behave alike whether or not it is profiled, and there is room for only one global
//! subscriber. So ours takes that place in either case. But it does so as late as it can, at the
//! program's first span or event, and leaves the place to any subscriber that is set before that.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Dispatch, Event, Interest, Metadata, Subscriber, callsite, dispatcher};

use crate::logged::{self, Logged};
use crate::subscriber::{FILTER, HAS_STALE_ANSWERS, Ranges};
use crate::{filter, warn};

/// Until the first span or event: our subscriber, and the [`Lookout`].
static WAITING: Mutex<Option<[Dispatch; 2]>> = Mutex::new(None);
/// Whether another subscriber has the place, and the user has yet to be told.
static HAS_LOST: AtomicBool = AtomicBool::new(false);

/// Sends spans and events to rangemark: all of them, or those that `RANGEMARK_SPANS` selects, as in
/// `info,h2=off`. Call it first in `main`: a span that was made before it never shows. Further calls do
/// nothing.
///
/// It becomes the global subscriber at the program's first span or event, profiled or not. While nobody
/// listens it disables them all, so they cost next to nothing. What `tracing`'s `log` feature forwards
/// still reaches the logger.
///
/// A program that sets a subscriber itself must add [`layer`](crate::layer()) to that one instead. If
/// it is set before the first span or event, it stays, and a profiled run says so on stderr.
pub fn init() {
    static WAS_CALLED: AtomicBool = AtomicBool::new(false);
    if !rangemark::__private::COMPILED || WAS_CALLED.swap(true, SeqCst) {
        return;
    }
    rangemark::source::when_enabled(|| {
        let _ = FILTER.set(filter::from_variable().into());
        callsite::rebuild_interest_cache();
        warn_if_lost();
    });
    let ours = match logged::is_forwarding() {
        true => Dispatch::new(Logged::default()),
        false => Dispatch::new(Ranges::default()),
    };
    let waiting = [ours, Dispatch::new(Lookout)];
    let _ = WAITING.lock().map(|mut place| *place = Some(waiting));
    // With an earlier subscriber, even a scoped one, the next call site may not be new.
    if dispatcher::has_been_set() {
        take_place();
    }
}

fn take_place() {
    // The lock is held meanwhile, so that no other thread's first span slips past.
    let Ok(mut waiting) = WAITING.lock() else { return };
    if let Some([ours, _lookout]) = waiting.take() {
        HAS_LOST.store(dispatcher::set_global_default(ours).is_err(), SeqCst);
        HAS_STALE_ANSWERS.store(true, SeqCst);
        logged::check_forwarding();
        warn_if_lost();
    }
}

fn warn_if_lost() {
    if FILTER.get().is_some() && HAS_LOST.swap(false, SeqCst) {
        warn(format_args!(
            "the program has set a tracing subscriber, so init() does nothing. Add \
             rangemark_tracing::layer() to that subscriber"
        ));
    }
}

/// It is never anyone's subscriber. But `tracing` asks all that exist about each new call site, and so
/// this hears of the first.
struct Lookout;

impl Subscriber for Lookout {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        take_place();
        Interest::sometimes()
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        false
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
