//! The communicator that a collective is on, and the one that a call makes.

use super::message::Message;
use super::peers::Peers;
use super::places::{Place, find};
use crate::arguments::Arguments;
use crate::mpi::Kind;

/// Where a call takes those. The places are found by the names of its parameters.
pub(crate) struct Collective {
    on: Place,
    made: Place,
}

impl Collective {
    /// Gives `None` for a call that is no collective, and makes no communicator.
    pub(crate) const fn new(parameters: &[&str], has_payload: bool) -> Option<Self> {
        // Calls with a tag are between some ranks only. Those that free a communicator take its address.
        let is_of_all = find(parameters, &["tag", "sendtag", "errorcode"]).is_none()
            && (parameters.len() > 1 || has_payload);
        let on =
            if is_of_all { find(parameters, &["comm", "comm_old", "intercomm"]) } else { None };
        // What `MPI_Comm_idup` makes must not be touched until its request is complete.
        let made = match find(parameters, &["request"]) {
            Some(_) => None,
            None => find(
                parameters,
                &[
                    "newcomm",
                    "comm_cart",
                    "comm_graph",
                    "comm_dist_graph",
                    "newintercomm",
                    "newintracomm",
                ],
            ),
        };
        if on.is_some() || made.is_some() { Some(Self { on, made }) } else { None }
    }

    /// The fields of the call's range.
    #[inline(never)]
    pub(crate) fn fields(&self, arguments: &Arguments<'_>) -> Option<Message> {
        let comm = arguments.comm(*arguments.words.get(usize::from(self.on?))?)?;
        let (comm, comm_size) = match Peers::of(arguments.mpi, Some(comm)) {
            Peers::World => (0, comm.size()? as u32),
            Peers::Group(group) => (group.id, group.members),
            Peers::Unknown => return None,
        };
        Some(Message { comm, comm_size, ..Message::default() })
    }

    /// Gives its id to the communicator that the call has made, if any.
    #[inline(never)]
    pub(crate) fn name_new(&self, arguments: &Arguments<'_>) -> Option<()> {
        let handle =
            arguments.handle_at(Kind::Comm, *arguments.words.get(usize::from(self.made?))?, 0)?;
        arguments.mpi.groups.of(arguments.mpi, arguments.c_comm(handle)?, true).map(drop)
    }
}
