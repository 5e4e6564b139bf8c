//! One side of a point-to-point message, as the fields of an event.

use std::ffi::c_int;

use rangemark::Fields;
use rangemark_format::keys;

use crate::domain::Name;

/// Stands for a number that is not known. So does any negative one, such as MPI's wildcards.
pub(super) const UNKNOWN: c_int = -1;

/// What is known of a message. Only that becomes a field. Options would not fit in the registers.
#[derive(Clone, Copy)]
pub(crate) struct Message {
    /// A rank of `MPI_COMM_WORLD`.
    pub(super) peer: c_int,
    pub(super) tag: c_int,
    pub(super) bytes: i64,
    pub(super) is_sent: bool,
}

impl Default for Message {
    #[inline]
    fn default() -> Self {
        Self { bytes: UNKNOWN.into(), ..Self::NONE }
    }
}

impl Message {
    /// For a call whose payload is the size of a buffer, and must not be taken for bytes moved.
    pub(super) const NONE: Self = Self { peer: UNKNOWN, tag: UNKNOWN, bytes: 0, is_sent: false };

    /// Adds each thing that is known.
    pub(crate) fn add_to(self, fields: &mut Fields) {
        if self.peer >= 0 {
            fields.add(keys::PEER, self.peer.unsigned_abs());
        }
        if self.tag >= 0 {
            fields.add(keys::TAG, self.tag.unsigned_abs());
        }
        if self.bytes >= 0 {
            fields.add(keys::BYTES, self.bytes.unsigned_abs());
        }
        if self.is_sent {
            fields.add(keys::SENT, true);
        }
    }

    /// What a range still lacks, if it had the fields `early` when it opened.
    #[inline]
    pub(super) fn after(self, early: Self) -> Self {
        let lacking = |late, early| if early < 0 { late } else { UNKNOWN };
        Self { peer: lacking(self.peer, early.peer), tag: lacking(self.tag, early.tag), ..self }
    }

    #[inline(never)]
    pub(super) fn mark(self) {
        static SENT: Name = Name::new("message sent");
        static RECEIVED: Name = Name::new("message received");
        let name = if self.is_sent { &SENT } else { &RECEIVED };
        name.annotation().fields(&|fields| self.add_to(fields)).mark();
    }
}
