//! Following point-to-point messages, so that each is counted once on each side, and collectives.
//!
//! A send counts at the call that starts it: MPI may give all short sends the same request, and a
//! program need never wait for one. A receive counts at the call that completes it, since only its
//! status says what came, and from whom. A call's only message goes on its range, and otherwise each
//! gets a mark.

mod collective;
mod message;
mod parts;
mod peers;
mod pending;
mod places;
mod receives;
mod transfer;

pub(crate) use self::collective::Collective;
pub(crate) use self::message::Message;
pub(crate) use self::parts::Parts;
pub(crate) use self::places::{Action, Traffic};
pub(crate) use self::transfer::Transfer;
