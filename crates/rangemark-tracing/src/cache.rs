//! The spans that a layer saw made on this thread lately. A look-up in the registry costs more than
//! a whole range, so the usual span, which is made and entered on one thread, avoids it.

use std::cell::Cell;

use crate::entered::Key;
use crate::span::Span;

const LEN: usize = 32;

thread_local! {
    /// A new entry replaces whatever has its place. No layer has the number zero.
    static SPANS: [Cell<(Key, Span)>; LEN] = const { [const { Cell::new(((0, 0), Span(0))) }; LEN] };
}

/// The registry numbers a thread's spans in the low bits of their ids.
#[inline]
fn place((layer, id): Key) -> usize {
    id.wrapping_add(layer << 3) as usize % LEN
}

/// An entry may outlive its span. That is right with `Registry`, where only the thread that first
/// had an id gets it again, and then comes here.
#[inline(always)]
pub(crate) fn set(key: Key, span: Span) {
    // Unlike `with`, this is inlined.
    let _ = SPANS.try_with(
        #[inline(always)]
        move |spans| spans[place(key)].set((key, span)),
    );
}

#[inline]
pub(crate) fn get(key: Key) -> Option<Span> {
    let (held, span) = SPANS.with(|spans| spans[place(key)].get());
    (held == key).then_some(span)
}
