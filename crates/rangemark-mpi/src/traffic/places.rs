//! What a call does with messages, and where it takes the arguments for that.

/// The table gives one to each point-to-point call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    /// Sends, receives or does both, and waits for whatever it receives.
    Move,
    /// Starts a receive.
    Post,
    /// Makes a persistent request.
    Prepare,
    /// Sets a message aside for `MPI_Mrecv` or `MPI_Imrecv`.
    Match,
    /// Waits for a message, and leaves it.
    Look,
    /// Takes a request back.
    Cancel,
    /// Starts persistent requests.
    Start,
    /// Waits for requests, or tests them.
    Complete,
    /// Gives up a request.
    Free,
}

/// The index of a parameter, if the call has it.
pub(super) type Place = Option<u8>;

/// A call's action, and its parameters by what they mean. They are found by their names.
pub(crate) struct Traffic {
    pub(crate) action: Action,
    pub(super) dest: Place,
    pub(super) send_tag: Place,
    pub(super) source: Place,
    pub(super) receive_tag: Place,
    pub(super) comm: Place,
    pub(super) message: Place,
    pub(super) requests: Place,
    /// The length of `requests`, if that is an array.
    pub(super) length: Place,
    pub(super) statuses: Place,
    pub(super) flag: Place,
    /// Which requests were completed, for a call that may leave some.
    pub(super) indices: Place,
    pub(super) outcount: Place,
}

impl Traffic {
    /// Whether it may make or end a request or a matched message that we keep a note of.
    #[inline]
    pub(crate) fn affects_later_calls(&self) -> bool {
        !matches!(self.action, Action::Move | Action::Start | Action::Look | Action::Cancel)
            || self.message.is_some()
    }

    /// Whether later calls show its payload, as the bytes of a persistent send.
    #[inline]
    pub(crate) fn keeps_payload(&self) -> bool {
        self.action == Action::Prepare
    }

    pub(crate) const fn new(action: Action, parameters: &[&str]) -> Self {
        let has_array = find(parameters, &["array_of_requests"]).is_some();
        Self {
            action,
            dest: find(parameters, &["dest"]),
            send_tag: find(parameters, &["tag", "sendtag"]),
            source: find(parameters, &["source"]),
            receive_tag: find(parameters, &["tag", "recvtag"]),
            comm: find(parameters, &["comm"]),
            message: find(parameters, &["message"]),
            requests: find(parameters, &["request", "array_of_requests"]),
            length: if has_array { find(parameters, &["count", "incount"]) } else { None },
            statuses: find(parameters, &["status", "array_of_statuses"]),
            flag: find(parameters, &["flag"]),
            indices: find(parameters, &["indx", "array_of_indices"]),
            outcount: find(parameters, &["outcount"]),
        }
    }
}

/// The place of any of `names`. It runs in the compiler, where there are no iterators.
pub(super) const fn find(parameters: &[&str], names: &[&str]) -> Place {
    let mut pair = 0;
    while pair < parameters.len() * names.len() {
        let place = pair / names.len();
        if parameters[place].eq_ignore_ascii_case(names[pair % names.len()]) {
            return Some(place as u8);
        }
        pair += 1;
    }
    None
}
