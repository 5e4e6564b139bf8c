//! The variables `RANGEMARK`, `RANGEMARK_FILTER` and `RANGEMARK_LOG`.

use std::ffi::CStr;

use super::builtin::Listed;
use super::dispatch::BUILTINS;
use super::set::Set;
use super::sync::Slot;
use super::{memory, sys};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Auto,
    On,
    Off,
    List(Set),
}

#[derive(Debug)]
pub(crate) struct Config {
    pub(super) mode: Mode,
    pub(super) filter: Filter<'static>,
    pub(super) log: bool,
}

impl Config {
    /// Reads the variables on first use, and warns of those that make no sense.
    pub(crate) fn get() -> &'static Self {
        static CONFIG: Slot<Config> = Slot::new();
        if let Some(config) = CONFIG.get() {
            return config;
        }
        let [mode, filter, log] = [c"RANGEMARK", c"RANGEMARK_FILTER", c"RANGEMARK_LOG"].map(read);
        let parsed = (Mode::parse(mode), Filter::parse(filter), parse_switch(log));
        let ours = memory::keep(Self {
            mode: parsed.0.unwrap_or(Mode::Auto),
            filter: parsed.1.unwrap_or(Filter("")),
            log: parsed.2.unwrap_or(false),
        });
        let config = CONFIG.get_or_set(|| ours);
        // If threads raced here, only the winner speaks.
        if std::ptr::eq(config, ours) {
            if parsed.0.is_none() {
                let names = BUILTINS.map(|builtin| builtin.name);
                let names =
                    std::fmt::from_fn(|f| names.iter().try_for_each(|n| write!(f, "{n}, ")));
                sys::warn(format_args!(
                    "RANGEMARK={mode:?} is not understood, so auto applies. Use auto, on, off, or \
                     a list of {names}custom"
                ));
            }
            if parsed.1.is_none() {
                sys::warn(format_args!(
                    "RANGEMARK_FILTER={filter:?} is not understood, so every domain is kept. List \
                     domains to keep (dtFFT,default) or to drop (-MPI)"
                ));
            }
            if parsed.2.is_none() && !log.is_empty() {
                sys::warn(format_args!("RANGEMARK_LOG={log:?} is not understood. Use 1 or 0"));
            }
        }
        config
    }

    /// The backends that `RANGEMARK` allows.
    pub(super) fn selected(&self) -> Set {
        match self.mode {
            Mode::Auto | Mode::On => Set::ALL,
            Mode::Off => Set::EMPTY,
            Mode::List(set) => set,
        }
    }

    /// Whether NVTX and ROCTX carry on under a claim.
    pub(crate) fn ignores_claims(&self) -> bool {
        self.mode != Mode::Auto
    }
}

/// Whether `RANGEMARK` lists the backend `B`, or `None` if it leaves the choice open. This can be
/// asked before start-up, and settles nothing.
pub(crate) fn lists<B: Listed>() -> Option<bool> {
    match Mode::parse(sys::variable(c"RANGEMARK")?.to_str().ok()?.trim())? {
        Mode::Auto | Mode::On => None,
        Mode::Off => Some(false),
        Mode::List(set) => Some(set.overlaps(Set::only(B::INDEX))),
    }
}

fn read(name: &CStr) -> &'static str {
    sys::variable(name).map_or("", |value| memory::keep_text(value.to_bytes()).trim())
}

fn is_any(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}

fn items(list: &str) -> impl Iterator<Item = &str> + Clone {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn parse_switch(text: &str) -> Option<bool> {
    let is_on = is_any(text, &["1", "true", "yes", "on"]);
    (is_on || is_any(text, &["0", "false", "no", "off"])).then_some(is_on)
}

impl Mode {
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
pub(super) fn named(name: &str) -> Option<Set> {
    let name = if is_any(name, &["nvtx-sdk"]) { "nvtx" } else { name };
    match BUILTINS.iter().position(|builtin| is_any(name, &[builtin.name])) {
        Some(index) => Some(Set::only(index)),
        None if is_any(name, &["custom"]) => Some(Set::INSTALLED),
        None => is_any(name, &["noop"]).then_some(Set::EMPTY),
    }
}

/// A list of domains to keep, and with a minus sign, to drop.
#[derive(Clone, Copy, Debug)]
pub(super) struct Filter<'a>(pub(super) &'a str);

impl<'a> Filter<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        items(text).all(|item| item != "-").then_some(Self(text))
    }

    pub(super) fn keeps(self, domain: &str) -> bool {
        let matches = |name: &str| is_any(name.trim(), &[domain]);
        let mut kept = items(self.0).filter(|item| !item.starts_with('-')).peekable();
        let mut dropped = items(self.0).filter_map(|item| item.strip_prefix('-'));
        (kept.peek().is_none() || kept.any(matches)) && !dropped.any(matches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes() {
        let list = |names: &[&str]| {
            Some(Mode::List(names.iter().fold(Set::EMPTY, |set, name| set | named(name).unwrap())))
        };
        for (texts, mode) in [
            (&["", "auto", "AUTO", "1", "True", "yes"][..], Some(Mode::Auto)),
            (&["on", "On"], Some(Mode::On)),
            (&["off", "0", "FALSE", "no"], Some(Mode::Off)),
            (&["nvtx,roctx", "ROCTX , nvtx,", "nvtx-sdk roctx"], list(&["nvtx", "roctx"])),
            (&["noop"], list(&[])),
            (&["nvtz", "nvtx,on", ",", "2"], None),
        ] {
            for text in texts {
                assert_eq!(Mode::parse(text), mode, "{text:?}");
            }
        }
    }

    #[test]
    fn filters() {
        for (filter, kept) in [
            ("", &["default", "dtFFT", "MPI", "my lib"][..]),
            ("dtFFT,MPI", &["dtFFT", "MPI"]),
            (" Default , my lib", &["default", "my lib"]),
            ("-MPI", &["default", "dtFFT", "my lib"]),
            ("- mpi,-default", &["dtFFT", "my lib"]),
            ("dtFFT,MPI,-MPI", &["dtFFT"]),
        ] {
            let mut domains = vec!["default", "dtFFT", "MPI", "my lib"];
            domains.retain(|domain| Filter::parse(filter).unwrap().keeps(domain));
            assert_eq!(domains, kept, "{filter:?}");
        }
        assert!(Filter::parse("MPI,-").is_none());
    }
}
