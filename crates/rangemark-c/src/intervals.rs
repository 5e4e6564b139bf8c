//! The start/end ranges that are open, for the C API and for NVTX programs.

use rangemark::Interval;
use rangemark::source::Misuse;
use rangemark::source::{self, Annotation};

use crate::slab::Slab;

static OPEN: Slab<Interval, 65536> = Slab::new();

/// The id of every range that found no room. The slab's own ids are larger.
const DROPPED: u64 = 1;

/// Starts a range, and gives an id that is not zero.
pub(crate) fn start(annotation: Annotation<'_>) -> u64 {
    OPEN.insert(|| annotation.start()).unwrap_or_else(|| {
        source::report(
            Misuse::TooManyOpen,
            format_args!("start/end ranges beyond 65536 are dropped"),
        );
        annotation.lost(Misuse::TooManyOpen);
        DROPPED
    })
}

/// Lends the range to `add`, which records fields, if any listener shows those.
pub(crate) fn record(id: u64, add: impl FnOnce(&Interval)) {
    if id > DROPPED && source::shows_fields() && OPEN.update(id, |range| add(range)).is_none() {
        source::report(
            Misuse::BadHandle,
            format_args!("a field of a range that is not open is left out"),
        );
    }
}

pub(crate) fn end(id: u64) {
    if id > DROPPED && OPEN.remove(id).is_none() {
        source::report(
            Misuse::BadHandle,
            format_args!("the end of a range that is not open is ignored"),
        );
    }
}
