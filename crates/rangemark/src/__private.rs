//! What the macros expand to. Not public API.

use crate::api::guard::Range;
use crate::engine;
use crate::model::{Domain, Fields, Interest};

#[cfg(feature = "macros")]
pub use crate::api::function::Function;
pub use crate::model::site::Callsite;

/// A constant, so that even an unoptimised build drops annotations that have no backend.
pub const COMPILED: bool = engine::COMPILED;

/// The idle check, laid out so that an idle annotation takes no jump.
#[inline(always)]
pub fn is_idle() -> bool {
    let is_idle = engine::is_idle();
    if !is_idle {
        rangemark_os::cold_path();
    }
    is_idle
}

/// Whether the listeners want `domain` at least as much as `least`, so that an annotation's
/// arguments are worth evaluating.
#[inline]
pub fn wants(domain: &Domain, least: Interest) -> bool {
    engine::interest(domain) >= least
}

/// The guard of a range that is paused or filtered. It still closes what is left open inside it.
#[inline]
pub fn silent() -> Range {
    Range::new(engine::open_silent(engine::Kind::Guarded))
}

/// The name of an identifier, which may be raw, as `r#type` is.
pub const fn unraw(identifier: &str) -> &[u8] {
    match identifier.as_bytes() {
        [b'r', b'#', name @ ..] | name => name,
    }
}

/// Lets the macros' `fields:` move or change what they mention, as other arguments can.
#[inline]
pub fn once(add: impl FnOnce(&mut Fields)) -> impl Fn(&mut Fields) {
    let add = core::cell::Cell::new(Some(add));
    move |fields| {
        if let Some(add) = add.take() {
            add(fields);
        }
    }
}
