//! Small per-thread caches. A look-up in the span registry costs more than a whole range, so the
//! usual span, which is made and entered on one thread, avoids it.

use std::cell::Cell;

use rangemark::Domain;
use rangemark::source::Site;
use tracing_core::{Metadata, span};

/// What a layer knows of a call site.
#[derive(Clone, Copy)]
pub(crate) struct Callsite {
    pub(crate) domain: &'static Domain,
    /// Only spans have one.
    pub(crate) site: Option<&'static Site>,
    /// The same, unless a field can change the label.
    pub(crate) plain_site: Option<&'static Site>,
}

/// A layer's id, and an address or a span's id.
pub(crate) type Key = (u64, u64);

/// Direct-mapped: a new entry replaces whatever has its place.
struct Cache<T, const N: usize>([Cell<Option<(Key, T)>>; N]);

impl<T: Copy, const N: usize> Cache<T, N> {
    const fn new() -> Self {
        Self([const { Cell::new(None) }; N])
    }

    #[inline]
    fn place(&self, key: Key) -> &Cell<Option<(Key, T)>> {
        &self.0[(key.1.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - N.ilog2())) as usize]
    }

    #[inline]
    fn get(&self, key: Key) -> Option<T> {
        self.place(key).get().filter(|(held, _)| *held == key).map(|(_, value)| value)
    }

    #[inline]
    fn set(&self, key: Key, value: Option<T>) {
        self.place(key).set(value.map(|value| (key, value)));
    }
}

thread_local! {
    static CALLSITES: Cache<Callsite, 64> = const { Cache::new() };
    static SPANS: Cache<&'static Site, 32> = const { Cache::new() };
}

#[inline]
pub(crate) fn callsite(layer: u64, metadata: &'static Metadata<'static>) -> Option<Callsite> {
    CALLSITES.with(|cache| cache.get((layer, std::ptr::from_ref(metadata).addr() as u64)))
}

pub(crate) fn set_callsite(layer: u64, metadata: &'static Metadata<'static>, callsite: Callsite) {
    CALLSITES.with(|cache| {
        cache.set((layer, std::ptr::from_ref(metadata).addr() as u64), Some(callsite));
    });
}

/// Notes the site of a new span, or that it has no plain one.
///
/// An entry may outlive its span. That is safe with `Registry`, where only the thread that first
/// had an id gets it again, and then comes here.
#[inline]
pub(crate) fn set_span(layer: u64, id: &span::Id, site: Option<&'static Site>) {
    SPANS.with(|cache| cache.set((layer, id.into_u64()), site));
}

#[inline]
pub(crate) fn span(layer: u64, id: &span::Id) -> Option<&'static Site> {
    SPANS.with(|cache| cache.get((layer, id.into_u64())))
}
