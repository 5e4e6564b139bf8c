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
    /// No field can change the label.
    pub(crate) is_plain: bool,
}

impl Callsite {
    pub(crate) fn plain_site(self) -> Option<&'static Site> {
        self.site.filter(|_| self.is_plain)
    }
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
pub(crate) fn callsite(
    layer: u64,
    metadata: &'static Metadata<'static>,
    work_out: impl FnOnce() -> Callsite,
) -> Callsite {
    let key = (layer, std::ptr::from_ref(metadata).addr() as u64);
    CALLSITES.with(|cache| cache.get(key)).unwrap_or_else(|| {
        let callsite = work_out();
        CALLSITES.with(|cache| cache.set(key, Some(callsite)));
        callsite
    })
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
