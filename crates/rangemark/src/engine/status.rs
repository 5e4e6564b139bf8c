//! The state behind `status()`, and its wording.

use std::fmt;

use rangemark_os::once::OnceRef;
use rangemark_os::text;

use super::filter::Filter;
use super::gate::Gate;
use super::listeners::{BACKENDS, Claim};
use crate::backend::builtin::{self, Connection};
use crate::backend::selection::{self, Selection};
use crate::backend::set::Set;
use crate::backend::{BUILTINS, caliper_claim};
use crate::model::Misuse;
use crate::model::builtins::MAX_BUILTINS;

/// What each built-in backend found, once it has looked.
pub(super) static CONNECTIONS: [OnceRef<Connection>; MAX_BUILTINS] =
    [const { OnceRef::new() }; MAX_BUILTINS];

#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    gate: Gate,
    misuses: [u64; Misuse::ALL.len()],
}

impl Snapshot {
    pub(crate) fn now() -> Self {
        Self { gate: Gate::load(), misuses: Misuse::ALL.map(Misuse::count) }
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        let installed = installed().filter(|&(_, known)| known.eq_ignore_ascii_case(name));
        let mut sets = selection::named(name).into_iter().chain(installed.map(|(set, _)| set));
        sets.any(|set| self.gate.recipients().overlaps(set))
    }

    pub(crate) fn misuses(&self) -> u64 {
        self.misuses.iter().sum()
    }

    /// One backend's line. `reason` is what it found, which holds unless the gate overrules it.
    fn line(
        &self,
        f: &mut fmt::Formatter<'_>,
        name: &str,
        set: Set,
        reason: &dyn fmt::Display,
    ) -> fmt::Result {
        let selection = Selection::get();
        write!(f, "\n  {name:<9} ")?;
        let is_listener = self.gate.listeners.overlaps(set);
        if !is_listener && selection == Selection::Off {
            f.write_str("off: RANGEMARK is off")
        } else if !is_listener && !selection.allowed().overlaps(set) {
            f.write_str("off: RANGEMARK does not list it")
        } else if !is_listener {
            write!(f, "off: {reason}")
        } else if !self.gate.unclaimed().overlaps(set) {
            Claim::with_holder(|holder| match (caliper_claim::holder(), holder) {
                (Some((who, why)), _) => write!(f, "off: {who} holds a claim ({why})"),
                (None, Some(holder)) => write!(f, "off: {holder:?} holds a claim"),
                (None, None) => f.write_str("off: another profiler holds a claim"),
            })?;
            f.write_str("; RANGEMARK=on overrides it")
        } else if self.gate.pauses > 0 {
            f.write_str("off: paused until the program calls resume()")
        } else if !self.gate.awake().overlaps(set) {
            write!(f, "standby: {reason}")
        } else {
            write!(f, "on: {reason}")
        }
    }
}

/// The installed annotators, with their names.
fn installed() -> impl Iterator<Item = (Set, &'static str)> {
    Set::INSTALLED
        .indices()
        .filter_map(|index| Some((Set::only(index), BACKENDS[index].get()?.name())))
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.gate.recipients().is_empty() {
            true => "rangemark: annotations go nowhere",
            false => "rangemark: annotations are being sent",
        })?;
        for (index, builtin) in BUILTINS.iter().enumerate() {
            let reason = CONNECTIONS[index].get().map_or("still starting", |found| found.reason);
            self.line(f, builtin.name, Set::only(index), &reason)?;
        }
        let custom = text::from_fn(|f| match installed().count() {
            0 if !cfg!(feature = "custom") => write!(f, "{}", builtin::missing("custom")),
            0 => f.write_str("the program has not called install()"),
            count => write!(f, "{count} installed"),
        });
        self.line(f, "custom", Set::INSTALLED, &custom)?;
        for (set, name) in installed().filter(|&(_, name)| name != "custom") {
            self.line(f, name, set, &"the program installed it")?;
        }

        let filter = Filter::get();
        if !filter.0.is_empty() {
            write!(f, "\n  filter    RANGEMARK_FILTER={:?} selects the domains", filter.0)?;
            if !filter.keeps("default") {
                f.write_str(", and drops annotations that name none")?;
            }
        }
        for (kind, count) in Misuse::ALL.into_iter().zip(self.misuses) {
            if count > 0 {
                write!(f, "\n  misuse    {}: {count}", kind.text())?;
            }
        }
        Ok(())
    }
}
