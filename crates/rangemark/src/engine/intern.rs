//! The one clean copy of each domain, category and site, which is what backends get.
//!
//! A user's static points to its interned copy, so equal names share one set of handles.

use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rangemark_os::memory::keep_text;
use rangemark_os::table::{Table, hash};
use rangemark_os::text::{self, CText};

use super::filter::Filter;
use super::startup;
use crate::model::attributes::Attributes;
use crate::model::builtins::Handles;
use crate::model::domain::DEFAULT_DOMAIN;
use crate::model::site::Details;
use crate::model::{Category, Domain, Location, Misuse, Site};

/// The interned values of one kind.
struct Interner<T: 'static, const LISTS: usize> {
    table: Table<T, LISTS>,
    cap: usize,
    /// For the warning about one that is refused: what it is, and what becomes of it.
    kind: &'static str,
    repair: &'static str,
}

static DOMAINS: Interner<Domain, 512> = Interner::new(1024, "domain", "becomes the default domain");
static CATEGORIES: Interner<Category, 1024> = Interner::new(4096, "category", "is left out");
static SITES: Interner<Site, 8192> = Interner::new(65536, "call site", SITE_REPAIR);
static LOCATED_SITES: Interner<Site, 8192> = Interner::new(65536, "call site", SITE_REPAIR);
const SITE_REPAIR: &str = "is sent as a run-time name, which is slower";

impl<T: Sync, const LISTS: usize> Interner<T, LISTS> {
    const fn new(cap: usize, kind: &'static str, repair: &'static str) -> Self {
        Self { table: Table::new(), cap, kind, repair }
    }

    /// The value called `name` that `is` the wanted one. If there is none, it comes from `make`.
    /// If there is no room for it, that is reported.
    fn get(
        &self,
        (name, hash): (&str, u64),
        is: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Option<T>,
    ) -> Option<&'static T> {
        let mut cause = Misuse::NoMemory;
        let value = self.table.intern(hash, is, |len| {
            if len >= self.cap {
                cause = Misuse::TooManyNames;
                return None;
            }
            make()
        });
        if value.is_none() {
            let (kind, name, repair) = (self.kind, text::lossy(name.as_bytes()), self.repair);
            startup::report(cause, format_args!("the {kind} \"{name}\" {repair}"));
        }
        value
    }
}

/// The domain called `name`, or else the default one, which is its own interned copy.
pub(crate) fn domain(name: &[u8]) -> &'static Domain {
    text::with_clean(name, clean_domain)
}

fn clean_domain(clean: CText<'_>) -> &'static Domain {
    let name = clean.as_str();
    let named = || {
        let make = || keep_text(clean).map(|name| Domain::clean(name, name.as_str()));
        DOMAINS.get((name, hash(name.as_bytes()).into()), |domain| domain.name() == name, make)
    };
    let is_named = !name.is_empty() && name != DEFAULT_DOMAIN.name();
    let domain = is_named.then(named).flatten().unwrap_or(&DEFAULT_DOMAIN);
    point_to(domain, domain)
}

/// The interned copy of a user's `domain`.
pub(super) fn copy_of(domain: &Domain) -> &'static Domain {
    let intern = || point_to(domain, self::domain(domain.name().as_bytes()));
    domain.interned.get().unwrap_or_else(intern)
}

fn point_to(domain: &Domain, interned: &'static Domain) -> &'static Domain {
    domain.interned.get().unwrap_or_else(|| {
        // This comes first, so whoever finds the domain interned knows what the filter says.
        if Filter::get().admits(interned.name()) {
            domain.unfiltered.set(interned);
        }
        domain.interned.set(interned)
    })
}

pub(crate) fn category(id: Option<u32>, name: &[u8]) -> Option<&'static Category> {
    text::with_clean(name, |clean| clean_category(id, clean))
}

fn clean_category(id: Option<u32>, clean: CText<'_>) -> Option<&'static Category> {
    let (name, hash) = (clean.as_str(), hash(clean.as_str().as_bytes()));
    let id = id.unwrap_or((1 << 30) | (hash >> 2));
    let category = CATEGORIES.get(
        (name, hash.wrapping_add(id).into()),
        |category| category.id() == id && category.name() == name,
        || keep_text(clean).map(|name| Category::clean(id, name)),
    )?;
    category.interned.get_or_try(|| Some(category))
}

/// The interned copy of a user's `category`.
pub(super) fn copy_of_category(category: &'static Category) -> Option<&'static Category> {
    category
        .interned
        .get_or_try(move || self::category(Some(category.id()), category.name().as_bytes()))
}

pub(crate) fn site(
    domain: &'static Domain,
    name: &[u8],
    location: Option<&'static Location>,
) -> Option<&'static Site> {
    let domain = copy_of(domain);
    text::with_clean(name, |clean| clean_site(domain, clean, location))
}

fn clean_site(
    domain: &'static Domain,
    clean: CText<'_>,
    location: Option<&'static Location>,
) -> Option<&'static Site> {
    let name = clean.as_str();
    let unlocated = SITES.get(
        (name, u64::from(hash(name.as_bytes())) ^ address(domain)),
        |site| ptr::eq(site.details.domain, domain) && site.name() == name,
        || keep_text(clean).map(|name| new_site(domain, name, None)),
    )?;
    let Some(location) = location else { return Some(unlocated) };
    LOCATED_SITES.get(
        (name, address(unlocated).rotate_left(20) ^ address(location)),
        |site| {
            site.unlocated.is_some_and(|known| ptr::eq(known, unlocated))
                && site.details.location.is_some_and(|known| ptr::eq(known, location))
        },
        || {
            let site = new_site(domain, unlocated.details.name, Some(location));
            Some(Site { unlocated: Some(unlocated), ..site })
        },
    )
}

fn new_site(
    domain: &'static Domain,
    name: CText<'static>,
    location: Option<&'static Location>,
) -> Site {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let details = Details { name, domain, location, attributes: &Attributes::NONE, fields: None };
    Site {
        details,
        handles: Handles::new(),
        translations: Handles::new(),
        unlocated: None,
        index: COUNT.fetch_add(1, Relaxed),
    }
}

fn address<T>(value: &T) -> u64 {
    ptr::from_ref(value).addr() as u64
}
