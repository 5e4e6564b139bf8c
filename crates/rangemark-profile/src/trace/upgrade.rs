//! Gives the traces of formats 1 and 2 the types that later ones store. Those formats told what a
//! thing is by its name, so no other part of the reader has to.

use rangemark_format::totals::{Head, Kind, Naming, OTHER_NAMES};
use rangemark_format::{Loss, Role};

use super::loss::Cause;

/// The first format that has roles and causes of loss.
pub(super) const TYPED: u32 = 3;
/// Before it, a node of the totals lacked its last word.
pub(super) const NODE_WORDS: usize = 11;

/// The role of a range or a mark in `domain`.
pub(super) fn role_of_range(domain: &str) -> Option<Role> {
    match domain {
        "MPI" => Some(Role::Communication),
        "CUDA" => Some(Role::DeviceWait),
        _ => None,
    }
}

/// The role of a launch by the driver's function `name`.
pub(super) fn role_of_launch(name: &str) -> Role {
    if name.contains("Launch") { Role::Kernel } else { Role::Copy }
}

/// The role of a GPU's work. Only a copy or a set had a payload.
pub(super) fn role_of_work(has_payload: bool) -> Role {
    if has_payload { Role::Copy } else { Role::Kernel }
}

/// The head of a node of the totals.
pub(super) fn head(head: Head, (name, domain): (&str, &str), has_amount: bool) -> Head {
    let role = match head.kind {
        Kind::DeviceWork | Kind::InferredWork => Some(role_of_work(has_amount)),
        _ => role_of_range(domain),
    };
    let is_other = name == OTHER_NAMES && domain.is_empty();
    Head { role, naming: if is_other { Naming::Other } else { head.naming }, ..head }
}

/// The cause in a notice of the form "events dropped: CAUSE".
pub(super) fn cause(notice: &str) -> Cause {
    let words = notice.split_once(": ").map_or(notice, |(_, cause)| cause);
    match (1..).map_while(Loss::from_number).find(|loss| loss.to_string() == words) {
        Some(loss) => Cause { loss, detail: None },
        None => Cause { loss: Loss::Unknown, detail: Some(words.to_owned()) },
    }
}
