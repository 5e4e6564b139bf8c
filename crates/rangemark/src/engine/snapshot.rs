//! The state behind `status()`, and its wording.

use std::fmt;

use super::config::{self, Config, Mode};
use super::dispatch::BUILTINS;
use super::gate::Gate;
use super::misuse::Misuse;
use super::set::Set;
use super::startup::{self, CLAIMED_BY, CONNECTIONS};
use super::{claims, installed};

#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    gate: Gate,
    misuses: [u64; Misuse::ALL.len()],
}

impl Snapshot {
    pub(crate) fn take() -> Self {
        startup::has_listener();
        Self::now()
    }

    pub(super) fn now() -> Self {
        Self { gate: Gate::load(), misuses: Misuse::ALL.map(Misuse::count) }
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        config::named(name).is_some_and(|set| self.gate.live().overlaps(set))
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
        let config = Config::get();
        write!(f, "\n  {name:<9} ")?;
        if config.mode == Mode::Off {
            f.write_str("off: RANGEMARK is off")
        } else if !config.selected().overlaps(set) {
            f.write_str("off: RANGEMARK does not list it")
        } else if !self.gate.listeners.overlaps(set) {
            write!(f, "off: {reason}")
        } else if !self.gate.unclaimed().overlaps(set) {
            claims::with_holder(|holder| match (CLAIMED_BY.get(), holder) {
                (Some(why), _) => write!(f, "off: Caliper holds a claim ({why})"),
                (None, Some(holder)) => write!(f, "off: {holder:?} holds a claim"),
                (None, None) => f.write_str("off: another profiler holds a claim"),
            })?;
            f.write_str("; RANGEMARK=on overrides it")
        } else if self.gate.pauses > 0 {
            f.write_str("off: paused until the program calls resume()")
        } else {
            write!(f, "on: {reason}")
        }
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.gate.live().is_empty() {
            true => "rangemark: annotations go nowhere",
            false => "rangemark: annotations are being sent",
        })?;
        for (index, builtin) in BUILTINS.iter().enumerate() {
            let reason = CONNECTIONS[index].get().map_or("still starting", |found| found.reason);
            self.line(f, builtin.name, Set::only(index), &reason)?;
        }
        let custom = fmt::from_fn(|f| match installed::set().0.count_ones() {
            _ if !cfg!(feature = "custom") => {
                f.write_str("not compiled in; enable the `custom` feature")
            }
            0 => f.write_str("the program has not called install()"),
            count => write!(f, "{count} installed"),
        });
        self.line(f, "custom", Set::INSTALLED, &custom)?;

        let filter = Config::get().filter;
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
