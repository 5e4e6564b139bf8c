//! One side of a point-to-point message, or a part in a collective, as the fields of an event.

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
    /// Whether the peer and the tag are only what a posted receive or a probe asks for.
    pub(super) is_wish: bool,
    /// The values of [`keys::COMM`], [`keys::COMM_SIZE`] and [`keys::RECEIVE`]. Zero is none.
    pub(super) comm: u32,
    pub(super) comm_size: u32,
    pub(super) receive: u32,
}

impl Default for Message {
    #[inline]
    fn default() -> Self {
        Self { bytes: UNKNOWN.into(), ..Self::NONE }
    }
}

impl Message {
    /// For a call whose payload is the size of a buffer, and must not be taken for bytes moved.
    pub(super) const NONE: Self = Self {
        peer: UNKNOWN,
        tag: UNKNOWN,
        bytes: 0,
        is_sent: false,
        is_wish: false,
        comm: 0,
        comm_size: 0,
        receive: 0,
    };

    /// Adds each thing that is known.
    pub(crate) fn add_to(self, fields: &mut Fields) {
        // Each name stands in a call of its own, so that the compiler cleans and checks it.
        macro_rules! add {
            ($($key:ident = $value:expr, if $is_known:expr;)+) => {
                $(if $is_known { fields.add(keys::$key, $value) })+
            };
        }
        let Self { peer, tag, bytes, is_sent, is_wish, comm, comm_size, receive } = self;
        add! {
            PEER = peer.unsigned_abs(), if peer >= 0 && !is_wish;
            TAG = tag.unsigned_abs(), if tag >= 0 && !is_wish;
            SOURCE = peer.unsigned_abs(), if peer >= 0 && is_wish;
            RECEIVE_TAG = tag.unsigned_abs(), if tag >= 0 && is_wish;
            BYTES = bytes.unsigned_abs(), if bytes >= 0;
            SENT = true, if is_sent;
            COMM = comm, if comm != 0;
            COMM_SIZE = comm_size, if comm_size != 0;
            RECEIVE = receive, if receive != 0;
        }
    }

    /// What a range still lacks, if it had the fields `early` when it opened.
    #[inline]
    pub(super) fn after(self, early: Self) -> Self {
        let lacking = |late, early| if early < 0 { late } else { UNKNOWN };
        let comm = if early.comm == 0 { self.comm } else { 0 };
        Self {
            peer: lacking(self.peer, early.peer),
            tag: lacking(self.tag, early.tag),
            comm,
            ..self
        }
    }

    #[inline(never)]
    pub(super) fn mark(self) {
        static SENT: Name = Name::new("message sent");
        static RECEIVED: Name = Name::new("message received");
        let name = if self.is_sent { &SENT } else { &RECEIVED };
        name.annotation().fields(&|fields| self.add_to(fields)).mark();
    }
}
