//! Gives each name in its domain a number.

use std::sync::Arc;

use rangemark_format::Role;
use rangemark_format::totals::{DEEPER_RANGES, OTHER_NAMES};
use rustc_hash::{FxHashMap, FxHashSet};

use super::numbers::Folds;
use crate::small::{grown, hash};
use crate::trace::{Event, Named, Sort, family};

/// The most names that get rows of their own, for each of: literals, other ranges, other marks, and
/// counters.
pub const MOST_NAMES: usize = 10_000;

/// Stands for a name in its domain. [`Labels`] has its texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(u32);

impl Label {
    /// Stands for the names and call paths past the limits.
    pub const OTHER: Self = Self(0);
    /// Stands for the ranges past the depth limit.
    pub(crate) const DEEPER: Self = Self(1);

    /// Whether it stands for what is past a limit.
    pub(crate) fn is_overflow(self) -> bool {
        self <= Self::DEEPER
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

type Names = FxHashMap<Arc<str>, Label>;

#[derive(Clone, Debug)]
pub(crate) struct Meaning {
    name: Arc<str>,
    domain: Arc<str>,
    role: Option<Role>,
    sort: Sort,
    /// The same in every profile, unlike the label.
    key: u64,
    family: u64,
    /// Whether its name has no number but `#`, so that it may stand for its whole family.
    has_no_digits: bool,
}

impl PartialEq for Meaning {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Meaning {
    pub(crate) fn named(&self) -> Named<'_> {
        Named { name: Some(&self.name), domain: &self.domain, role: self.role, sort: self.sort }
    }
}

/// The names in one profile. A [`Label`] of another profile means nothing here.
#[derive(Debug)]
pub struct Labels {
    entries: Vec<Meaning>,
    /// Most names are of the default domain, and need only this one look-up.
    of_default: Names,
    by_domain: FxHashMap<Option<Role>, FxHashMap<Arc<str>, Names>>,
    pub(crate) folds: Folds,
    /// If given, only the names with these keys get a label of their own.
    pub(crate) only: Option<Arc<FxHashSet<u64>>>,
    folded: String,
    /// By the number of an interned name in the one reading that fills this profile: its domain's, its role and its label.
    interned: Vec<Option<(u32, Option<Role>, Label)>>,
    /// The families whose names all have one label, since they have no number or keep none.
    families: FxHashMap<(u64, Option<Role>), Label>,
}

impl Default for Labels {
    fn default() -> Self {
        let entry = |name: &str| Meaning {
            name: name.into(),
            domain: "".into(),
            role: None,
            sort: Sort::Literal,
            key: hash(name),
            family: hash(name),
            has_no_digits: false,
        };
        Self {
            entries: [OTHER_NAMES, DEEPER_RANGES].map(entry).into(),
            of_default: FxHashMap::default(),
            by_domain: FxHashMap::default(),
            folds: Folds::default(),
            only: None,
            folded: String::new(),
            interned: Vec::new(),
            families: FxHashMap::default(),
        }
    }
}

impl Labels {
    #[inline]
    pub(crate) fn of(&mut self, named: Named) -> Label {
        let Some(name) = named.name else { return Label::OTHER };
        self.find(name, named).unwrap_or_else(|| self.add(name, named))
    }

    /// The same, with no look at the text if its like has come before.
    #[inline(always)]
    pub(crate) fn of_event(&mut self, event: &Event) -> Label {
        let Some((name, domain)) = event.interned() else { return self.of_spelled_out(event) };
        match self.interned.get(name) {
            Some(&Some((known, role, label))) if (known, role) == (domain, event.role) => label,
            _ => self.of_newly_interned(event, name, domain),
        }
    }

    #[cold]
    fn of_newly_interned(&mut self, event: &Event, name: usize, domain: u32) -> Label {
        let label = self.of(event.named());
        *grown(&mut self.interned, name) = Some((domain, event.role, label));
        label
    }

    #[inline(never)]
    fn of_spelled_out(&mut self, event: &Event) -> Label {
        let Some(key) = event.known_family().map(|family| (family, event.role)) else {
            return self.of(event.named());
        };
        self.families.get(&key).copied().unwrap_or_else(|| {
            let (named, label) = (event.named(), self.of(event.named()));
            if self.entries[label.index()].has_no_digits
                && self.folds.apply(named.name.unwrap_or_default(), named.domain, &mut self.folded)
            {
                self.families.insert(key, label);
            }
            label
        })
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
        let (family, has_no_digits) =
            (family(&name, &domain), !name.bytes().any(|it| it.is_ascii_digit()));
        self.entries.push(Meaning { name, domain, role, sort, key, family, has_no_digits });
        label
    }

    /// What `label` of `other` is called here.
    pub(crate) fn adopt(&mut self, other: &Self, label: Label) -> Label {
        if label.is_overflow() { label } else { self.of(other.entries[label.index()].named()) }
    }

    pub(crate) fn all(&self) -> impl ExactSizeIterator<Item = Label> + use<> {
        (0..self.entries.len() as u32).map(Label)
    }

    /// It has `#` for each number that was folded.
    pub fn name(&self, label: Label) -> &str {
        &self.entries[label.index()].name
    }

    /// Empty for the default domain.
    pub fn domain(&self, label: Label) -> &str {
        &self.entries[label.index()].domain
    }

    /// What its ranges stand for, if not for the program's own work.
    pub fn role(&self, label: Label) -> Option<Role> {
        self.entries[label.index()].role
    }

    /// Whether its ranges are calls of MPI.
    pub(crate) fn is_mpi(&self, label: Label) -> bool {
        self.role(label) == Some(Role::Communication)
    }

    /// Whether any name stands for several that differ in their numbers.
    pub fn has_folded(&self) -> bool {
        !self.folds.is_empty() && self.entries.iter().any(|entry| entry.name.contains('#'))
    }

    pub(crate) fn sort(&self, label: Label) -> Sort {
        self.entries[label.index()].sort
    }

    /// The same for all names that differ only in their numbers, and in every profile.
    #[inline]
    pub(crate) fn family(&self, label: Label) -> u64 {
        self.entries[label.index()].family
    }

    /// What `label` stands for, in a form that outlasts it.
    pub(crate) fn meaning(&self, label: Label) -> Meaning {
        self.entries[label.index()].clone()
    }

    pub(crate) fn key(&self, label: Label) -> u64 {
        self.entries[label.index()].key
    }
}
