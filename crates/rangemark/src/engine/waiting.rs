//! Sources that stay switched off until someone listens.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::gate::Gate;
use super::thread::Thread;

/// Callbacks that wait for a listener. After start-up, only `install` can bring one.
static WAITING: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

pub(crate) fn when_enabled(callback: fn()) {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner).push(callback);
    // Nothing else would call it if another thread's slow start-up found a listener later.
    while Thread::current().enter().is_some() && !super::has_listener() && !Gate::load().is_started
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    wake();
}

pub(super) fn wake() {
    if super::has_listener() {
        let waiting = std::mem::take(&mut *WAITING.lock().unwrap_or_else(PoisonError::into_inner));
        waiting.into_iter().for_each(|callback| callback());
    }
}
