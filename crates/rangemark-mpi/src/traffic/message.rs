//! One side of a point-to-point message, as the fields of an event.

use rangemark::Fields;

use crate::domain::Name;

/// What is known of a message. Only that becomes a field.
#[derive(Clone, Copy, Default)]
pub(crate) struct Message {
    /// A rank of `MPI_COMM_WORLD`.
    pub(super) peer: Option<u32>,
    pub(super) tag: Option<u32>,
    pub(super) bytes: Option<u64>,
    pub(super) is_sent: bool,
}

impl Message {
    /// For a call whose payload is the size of a buffer, and must not be taken for bytes moved.
    pub(super) const NONE: Self = Self { peer: None, tag: None, bytes: Some(0), is_sent: false };

    #[inline(always)]
    pub(crate) fn add_to(&self, fields: &mut Fields) {
        self.peer.inspect(|&peer| fields.add("peer", peer));
        self.tag.inspect(|&tag| fields.add("tag", tag));
        self.bytes.inspect(|&bytes| fields.add("bytes", bytes));
        self.is_sent.then(|| fields.add("sent", true));
    }

    /// What a range still lacks, if it had the fields `early` when it opened.
    #[inline(always)]
    pub(super) fn after(self, early: Self) -> Self {
        let peer = self.peer.filter(|_| early.peer.is_none());
        Self { peer, tag: self.tag.filter(|_| early.tag.is_none()), ..self }
    }

    #[inline(never)]
    pub(super) fn mark(self) {
        static SENT: Name = Name::new("message sent");
        static RECEIVED: Name = Name::new("message received");
        let name = if self.is_sent { &SENT } else { &RECEIVED };
        name.annotation().fields(&|fields| self.add_to(fields)).mark();
    }
}
