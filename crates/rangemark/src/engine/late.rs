//! The fields that a range gains while it is open. The recorder gets them at once, so that they outlast
//! a kill. The thread must be busy.
#![cfg_attr(not(feature = "recorder"), allow(unused_variables))]

#[cfg(feature = "recorder")]
use crate::backend::recorder::with_fields;
use crate::model::Fields;

/// For a range in which `inside` others are open.
pub(super) fn note_fields(inside: usize, late: &Fields) {
    #[cfg(feature = "recorder")]
    with_fields(late, |late| rangemark_recorder::note_fields(inside, late));
}

/// For the start/end range that the recorder gave this `id`.
#[allow(unsafe_code)]
pub(super) fn note_started_fields(id: u64, late: &Fields) {
    #[cfg(feature = "recorder")]
    // SAFETY: the caller holds the range open.
    with_fields(late, |late| unsafe { rangemark_recorder::note_started_fields(id, late) });
}
