//! Scopes that were closed on another thread than their own, as a coroutine's can be.
//!
//! Only its own thread can close a range. So the other one posts the token here, and the owner
//! closes the range at its next annotation at which nothing is open inside it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::gate::Gate;
use super::stack::{Stack, Token, Wanted};

/// The latest tokens, or zeroes. One that is overwritten stays open until a range around it closes.
static POSTED: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];
static COUNT: AtomicUsize = AtomicUsize::new(0);

pub(super) fn post(token: Token) {
    POSTED[COUNT.fetch_add(1, Relaxed) % POSTED.len()].store(token.number(), Relaxed);
    Gate::update(|gate| Some(Gate { epoch: gate.epoch + 1, ..gate }));
}

/// Whether the innermost range of `stack` is a stray, which the caller then closes. For those further
/// down, it has the close of the range above them come here again.
pub(super) fn is_innermost(stack: &mut Stack) -> bool {
    for posted in POSTED.iter().take(COUNT.load(Relaxed)) {
        let token = Token::from_number(posted.load(Relaxed));
        match stack.find(Wanted::Guard(token)) {
            Some(depth) if depth == stack.depth() => {
                posted.store(0, Relaxed);
                return true;
            }
            Some(depth) => stack.flag_for_search(depth + 1),
            None => {}
        }
    }
    false
}
