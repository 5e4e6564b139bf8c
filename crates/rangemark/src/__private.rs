//! What the macros expand to, and what the C library shares with the facade. Not public API.

use std::fmt::Arguments;

use crate::annotation::{Annotation, Name};
use crate::{Domain, Range, engine};

pub use crate::backend::nvtx_abi;
pub use crate::domain::DEFAULT;
pub use crate::each_poll::EachPoll;
#[cfg(all(feature = "__engine", target_os = "linux"))]
pub use crate::engine::foreign;

/// A constant, so that even an unoptimised build drops annotations that have no backend.
pub const COMPILED: bool = engine::COMPILED;

/// The static behind each use of a macro.
#[derive(Debug)]
pub struct Callsite {
    pub(crate) domain: &'static Domain,
    #[allow(dead_code, reason = "only the engine reads it")]
    pub(crate) cache: engine::CallsiteCache,
}

impl Callsite {
    pub const fn new(domain: &'static Domain) -> Self {
        Self { domain, cache: engine::CallsiteCache::new() }
    }

    #[inline(always)]
    pub fn annotation<'a>(&'static self, name: Arguments<'a>) -> Annotation<'a> {
        // The compiler resolves this match.
        let name = match name.as_str() {
            Some(text) => Name::Literal(self, text),
            None => Name::Format(name),
        };
        Annotation::named(name, self.domain)
    }
}

/// The idle check.
#[inline(always)]
pub fn awake() -> bool {
    let awake = engine::awake();
    if awake {
        engine::unusual();
    }
    awake
}

/// Whether the arguments are worth evaluating.
#[inline(always)]
pub fn is_shown(domain: &Domain) -> bool {
    engine::is_shown(domain)
}

/// The same for arguments that are kept, and so may outlast a pause or a claim.
#[inline(always)]
pub fn may_be_shown(domain: &Domain) -> bool {
    engine::may_be_shown(domain)
}

/// The guard of a range that nobody listens to.
#[inline(always)]
pub fn idle() -> Range {
    Range::new(engine::Token::NONE)
}

/// The guard of a range that is paused or filtered. It still closes what is left open above it.
#[inline(always)]
pub fn silent() -> Range {
    Range::new(engine::open_silent())
}
