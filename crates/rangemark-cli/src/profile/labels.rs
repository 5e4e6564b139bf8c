//! Gives each name in its domain a number, up to a limit.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::trace::{Event, Kind};

/// The most names of each sort that get rows of their own. The sorts are counted apart, so that a
/// flood of made-up names cannot crowd the literals and counters out.
pub(crate) const MOST_NAMES: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Label(u32);

impl Label {
    /// Stands for the names and call paths past the limits.
    pub(crate) const OTHER: Self = Self(0);
    /// Stands for the ranges past the depth limit.
    pub(crate) const DEEPER: Self = Self(1);

    pub(crate) fn is_folded(self) -> bool {
        self <= Self::DEEPER
    }
}

#[derive(Debug)]
pub(crate) struct Labels {
    /// The name and domain of each label.
    texts: Vec<(Rc<str>, Rc<str>)>,
    by_domain: FxHashMap<Rc<str>, FxHashMap<Rc<str>, Label>>,
    /// How many are made at run time, how many are literal, and how many are counters'.
    counts: [usize; 3],
}

impl Default for Labels {
    fn default() -> Self {
        let texts = ["(other names)", "(deeper ranges)"].map(|name| (name.into(), "".into()));
        Self { texts: texts.into(), by_domain: FxHashMap::default(), counts: [0; 3] }
    }
}

impl Labels {
    pub(super) fn of(&mut self, event: &Event) -> Label {
        let Some(name) = event.name else { return Label::OTHER };
        if let Some(&label) = self.by_domain.get(event.domain).and_then(|names| names.get(name)) {
            return label;
        }
        let sort = if let Kind::Counter(_) = event.kind { 2 } else { usize::from(event.literal) };
        let count = &mut self.counts[sort];
        if *count == MOST_NAMES {
            return Label::OTHER;
        }
        *count += 1;
        let label = Label(self.texts.len() as u32);
        let (name, domain): (Rc<str>, Rc<str>) = (name.into(), event.domain.into());
        self.by_domain.entry(Rc::clone(&domain)).or_default().insert(Rc::clone(&name), label);
        self.texts.push((name, domain));
        label
    }

    pub(crate) fn name(&self, label: Label) -> &str {
        &self.texts[label.0 as usize].0
    }

    /// Empty for the default domain.
    pub(crate) fn domain(&self, label: Label) -> &str {
        &self.texts[label.0 as usize].1
    }
}
