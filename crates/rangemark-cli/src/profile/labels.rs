//! Gives each name in its domain a number.

use std::sync::Arc;

use rangemark_format::Role;
use rangemark_format::totals::{DEEPER_RANGES, OTHER_NAMES};
use rustc_hash::{FxHashMap, FxHashSet};

use super::numbers::{Folds, hash};
use crate::trace::{Named, Sort};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Label(u32);

impl Label {
    /// Stands for the names and call paths past the limits.
    pub(crate) const OTHER: Self = Self(0);
    /// Stands for the ranges past the depth limit.
    pub(crate) const DEEPER: Self = Self(1);

    /// Whether it stands for what is past a limit.
    pub(crate) fn is_overflow(self) -> bool {
        self <= Self::DEEPER
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

type Names = FxHashMap<Arc<str>, Label>;

#[derive(Debug)]
struct Entry {
    name: Arc<str>,
    domain: Arc<str>,
    role: Option<Role>,
    sort: Sort,
    /// The same in every profile, unlike the label.
    key: u64,
}

#[derive(Debug)]
pub(crate) struct Labels {
    entries: Vec<Entry>,
    /// Most names are of the default domain, and need only this one look-up.
    of_default: Names,
    by_domain: FxHashMap<Option<Role>, FxHashMap<Arc<str>, Names>>,
    pub(super) folds: Folds,
    /// If given, only the names with these keys get a label of their own.
    pub(super) only: Option<Arc<FxHashSet<u64>>>,
    folded: String,
}

impl Default for Labels {
    fn default() -> Self {
        let entry = |name: &str| Entry {
            name: name.into(),
            domain: "".into(),
            role: None,
            sort: Sort::Literal,
            key: hash(name),
        };
        Self {
            entries: [OTHER_NAMES, DEEPER_RANGES].map(entry).into(),
            of_default: FxHashMap::default(),
            by_domain: FxHashMap::default(),
            folds: Folds::default(),
            only: None,
            folded: String::new(),
        }
    }
}

impl Labels {
    #[inline]
    pub(super) fn of(&mut self, named: Named) -> Label {
        let Some(name) = named.name else { return Label::OTHER };
        self.find(name, named).unwrap_or_else(|| self.add(name, named))
    }

    /// The label of `name` in the domain and role of `named`.
    #[inline]
    fn find(&self, name: &str, named: Named) -> Option<Label> {
        let names = match (named.domain, named.role) {
            ("", None) => &self.of_default,
            (domain, role) => self.by_domain.get(&role)?.get(domain)?,
        };
        names.get(name).copied()
    }

    fn add(&mut self, given: &str, named @ Named { domain, role, sort, .. }: Named) -> Label {
        let mut name = given;
        if !self.folds.is_empty() {
            self.folds.apply(name, domain, &mut self.folded);
            name = &self.folded;
            if let Some(label) = self.find(name, named) {
                return label;
            }
        }
        let key = hash((name, domain, role));
        if self.only.as_ref().is_some_and(|only| !only.contains(&key)) {
            return Label::OTHER;
        }
        let (label, name) = (Label(self.entries.len() as u32), Arc::<str>::from(name));
        let (domain, names) = if domain.is_empty() && role.is_none() {
            (Arc::default(), &mut self.of_default)
        } else {
            let domains = self.by_domain.entry(role).or_default();
            let known = domains.get_key_value(domain);
            let domain = known.map_or_else(|| domain.into(), |(domain, _)| Arc::clone(domain));
            (Arc::clone(&domain), domains.entry(domain).or_default())
        };
        names.insert(Arc::clone(&name), label);
        self.entries.push(Entry { name, domain, role, sort, key });
        label
    }

    /// What `label` of `other` is called here.
    pub(super) fn adopt(&mut self, other: &Self, label: Label) -> Label {
        let Entry { name, domain, role, sort, .. } = &other.entries[label.index()];
        let named = Named { name: Some(name), domain, role: *role, sort: *sort };
        if label.is_overflow() { label } else { self.of(named) }
    }

    pub(super) fn all(&self) -> impl ExactSizeIterator<Item = Label> + use<> {
        (0..self.entries.len() as u32).map(Label)
    }

    pub(crate) fn name(&self, label: Label) -> &str {
        &self.entries[label.index()].name
    }

    /// Empty for the default domain.
    pub(crate) fn domain(&self, label: Label) -> &str {
        &self.entries[label.index()].domain
    }

    pub(crate) fn role(&self, label: Label) -> Option<Role> {
        self.entries[label.index()].role
    }

    pub(crate) fn is_mpi(&self, label: Label) -> bool {
        self.role(label) == Some(Role::Communication)
    }

    /// Whether any name stands for several that differ in their numbers.
    pub(crate) fn has_folded(&self) -> bool {
        !self.folds.is_empty() && self.entries.iter().any(|entry| entry.name.contains('#'))
    }

    pub(super) fn sort(&self, label: Label) -> Sort {
        self.entries[label.index()].sort
    }

    pub(super) fn key(&self, label: Label) -> u64 {
        self.entries[label.index()].key
    }
}
