//! What the macros expand to, and what rangemark's C libraries share with the facade. Not public API.

use crate::api::guard::Range;
use crate::engine;
use crate::model::Domain;

pub use crate::api::each_poll::EachPoll;
pub use crate::api::function::Function;
pub use crate::backend::nvtx_abi;
pub use crate::model::domain::DEFAULT;
pub use crate::model::site::Callsite;

/// A constant, so that even an unoptimised build drops annotations that have no backend.
pub const COMPILED: bool = engine::COMPILED;

/// The idle check. Unlike `source::enabled`, it never starts up, so it needs no stack frame.
#[inline(always)]
pub fn is_idle() -> bool {
    let is_idle = engine::is_idle();
    if !is_idle {
        crate::os::cold_path();
    }
    is_idle
}

/// Whether the arguments are worth evaluating.
#[inline(always)]
pub fn is_enabled(domain: &Domain) -> bool {
    engine::is_enabled(domain)
}

/// The same for arguments that are kept, and so may outlast a pause or a claim.
#[inline(always)]
pub fn may_be_enabled(domain: &Domain) -> bool {
    engine::may_be_enabled(domain)
}

/// The guard of a range that nobody listens to.
#[inline(always)]
pub fn idle() -> Range {
    Range::new(None)
}

/// The guard of a range that is paused or filtered. It still closes what is left open inside it.
#[inline(always)]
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
#[inline(always)]
pub fn once(add: impl FnOnce(&mut crate::Fields)) -> impl Fn(&mut crate::Fields) {
    let add = std::cell::Cell::new(Some(add));
    move |fields| {
        // They are empty already. But knowing it, the compiler finds each one's place by itself.
        fields.clear();
        if let Some(add) = add.take() {
            add(fields);
        }
    }
}

cfg_if! {
    if #[cfg(has("__libraries"))] {
        pub use crate::engine::{close_number, pop_inline, report, report_dropped, surplus_pop};
        pub use crate::engine::{close_window, open_window, record_number, record_pushed};
        pub use crate::engine::{get_ahead, is_held_back, is_listened_to, may_show_fields};
        pub use crate::model::filter::filter_is_settled;
        pub use crate::model::launcher::launcher_rank;
        pub use crate::model::misuse::Misuse;
        pub use crate::model::name::{Short, Text};
        pub use crate::os::clock::boot_time;
        pub use crate::os::hooks::ThreadExit;
        pub use crate::os::lock::wait_for;
        pub use crate::os::memory::{Pages, Zeroed, keep, keep_bytes};
        pub use crate::os::once::Slot;
        pub use crate::os::stderr::{print, warn};
        pub use crate::os::table::{Table, hash};
        pub use crate::os::{Unnoticed, loader};

        /// [`is_idle`], for code that is seldom reached while nobody listens.
        #[inline(always)]
        pub fn is_seldom_idle() -> bool {
            let is_idle = engine::is_idle();
            if is_idle {
                crate::os::cold_path();
            }
            is_idle
        }

        /// An annotation that has only this name.
        #[inline(always)]
        pub fn named<'a>(name: Short) -> crate::model::Annotation<'a> {
            crate::model::Annotation::named(crate::model::annotation::RawName::Short(name), &DEFAULT)
        }

        /// Has the backends own up to an annotation that a source drops, and reports by itself.
        #[cold]
        pub fn own_up(cause: Misuse, annotation: crate::model::Annotation<'_>) {
            if is_enabled(annotation.domain) {
                crate::backend::builtin::own_up(cause, 1);
            }
        }

        /// `describe().range()`, compiled anew for this caller. Its constants then cost next to nothing.
        #[inline(always)]
        pub fn open_described<'a>(describe: impl Fn() -> crate::model::Annotation<'a>) -> Range {
            Range::new(engine::open_described(describe))
        }

        /// Closes a range, with these late fields besides any that it has. It is compiled anew too.
        #[inline(always)]
        pub fn close_with(range: Range, add: impl Fn(&mut crate::Fields)) {
            if let Some(opened) = std::mem::ManuallyDrop::new(range).opened {
                engine::close_with(opened, add);
            }
        }

        /// Turns a guard into the number that `close_number` takes. Zero stands for no range.
        #[inline(always)]
        pub fn into_number(range: Range) -> u64 {
            std::mem::ManuallyDrop::new(range).opened.map_or(0, engine::Opened::number)
        }
    }
}
