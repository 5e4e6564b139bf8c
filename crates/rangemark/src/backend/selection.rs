//! The variable `RANGEMARK`, which selects among the backends.

use rangemark_os::once::OnceRef;
use rangemark_os::variables::{self, is_any, items, parse_switch};
use rangemark_os::{memory, stderr, text};

use super::builtin::BUILTINS;
use super::set::Set;
use crate::model::builtins::Builtin;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Selection {
    Auto,
    On,
    Off,
    List(Set),
}

impl Selection {
    /// Reads the variable on first use, and warns if it makes no sense.
    pub(crate) fn get() -> Self {
        static SELECTION: OnceRef<Selection> = OnceRef::new();
        if let Some(&selection) = SELECTION.get() {
            return selection;
        }
        let text = variables::text(c"RANGEMARK");
        let parsed = Self::parse(text);
        let selection = parsed.unwrap_or(Self::Auto);
        let Some(ours) = memory::keep(selection) else { return selection };
        // If threads raced here, only the winner speaks.
        if std::ptr::eq(SELECTION.set(ours), ours) && parsed.is_none() {
            let names =
                text::from_fn(|f| BUILTINS.iter().try_for_each(|b| write!(f, "{}, ", b.name)));
            stderr::warn(format_args!(
                "RANGEMARK={text:?} is not understood, so auto applies. Use auto, on, off, or a \
                 list of {names}custom"
            ));
        }
        selection
    }

    pub(crate) fn allowed(self) -> Set {
        match self {
            Self::Auto | Self::On => Set::ALL,
            Self::Off => Set::EMPTY,
            Self::List(set) => set,
        }
    }

    /// Whether every backend carries on under a claim.
    pub(crate) fn ignores_claims(self) -> bool {
        self != Self::Auto
    }

    fn parse(text: &str) -> Option<Self> {
        if is_any(text, &["on"]) {
            return Some(Self::On);
        }
        if is_any(text, &["", "auto"]) {
            return Some(Self::Auto);
        }
        if let Some(is_on) = parse_switch(text) {
            return Some(if is_on { Self::Auto } else { Self::Off });
        }
        let mut names = items(text).flat_map(str::split_whitespace).peekable();
        names.peek()?;
        names.try_fold(Set::EMPTY, |set, name| Some(set | named(name)?)).map(Self::List)
    }
}

/// The backends that go by `name`.
pub(crate) fn named(name: &str) -> Option<Set> {
    let name = if is_any(name, &["nvtx-sdk"]) { "nvtx" } else { name };
    match BUILTINS.iter().position(|builtin| is_any(name, &[builtin.name])) {
        Some(index) => Some(Set::only(index)),
        None if is_any(name, &["custom"]) => Some(Set::INSTALLED),
        None => is_any(name, &["noop"]).then_some(Set::EMPTY),
    }
}

/// Whether `RANGEMARK` lists the backend `B`, or `None` if it leaves the choice open. This can be
/// asked before start-up, and settles nothing.
pub(super) fn lists<B: Builtin>() -> Option<bool> {
    match Selection::parse(variables::text(c"RANGEMARK"))? {
        Selection::Auto | Selection::On => None,
        selection => Some(selection.allowed().has::<B>()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes() {
        let list = |names: &[&str]| {
            Some(Selection::List(
                names.iter().fold(Set::EMPTY, |set, name| set | named(name).unwrap()),
            ))
        };
        for (texts, mode) in [
            (&["", "auto", "AUTO", "1", "True", "yes"][..], Some(Selection::Auto)),
            (&["on", "On"], Some(Selection::On)),
            (&["off", "0", "FALSE", "no"], Some(Selection::Off)),
            (&["nvtx,roctx", "ROCTX , nvtx,", "nvtx-sdk roctx"], list(&["nvtx", "roctx"])),
            (&["noop"], list(&[])),
            (&["nvtz", "nvtx,on", ",", "2"], None),
        ] {
            for text in texts {
                assert_eq!(Selection::parse(text), mode, "{text:?}");
            }
        }
    }
}
