//! What the table says of one MPI call.

use crate::Word;
use crate::arguments::Arguments;
use crate::traffic::{Action, Collective, Traffic};

/// A line of the table.
pub(crate) struct Call {
    pub(crate) name: &'static str,
    /// Those that C and Fortran share.
    pub(crate) parameters: &'static [&'static str],
    pub(crate) role: Role,
    pub(crate) traffic: Option<Traffic>,
    pub(crate) collective: Option<Collective>,
}

impl Call {
    pub(crate) const fn new(
        name: &'static str,
        parameters: &'static [&str],
        role: Role,
        action: Option<Action>,
    ) -> Self {
        let traffic = match action {
            Some(action) => Some(Traffic::new(action, parameters)),
            None => None,
        };
        let collective = Collective::new(parameters, matches!(role, Role::Payload(_)));
        Self { name, parameters, role, traffic, collective }
    }
}

/// What a call needs beyond its range.
pub(crate) enum Role {
    Plain,
    Payload(fn(&Arguments<'_>) -> Option<u64>),
    /// Picks the argument that points, after the call, to zero if the poll found nothing.
    Poll(fn(&[Word]) -> Option<Word>),
    Init,
    Finalize,
    /// It gets no range, and does not end a streak of polls.
    Unseen,
    /// `MPI_Pcontrol`, which gets no range either.
    Control,
}
