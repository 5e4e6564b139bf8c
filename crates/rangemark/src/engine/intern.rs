//! The one clean copy of each domain, category and call site, which is what backends see.
//!
//! A user's static points to its interned twin, so equal names share one set of handles.

use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::Relaxed};

use super::builtin::Handles;
use super::config::Config;
use super::memory;
use super::misuse::Misuse;
use super::set::Set;
use super::sync::Slot;
use super::text::Text;
use crate::domain::DEFAULT;
use crate::source::Site;
use crate::{Category, Domain};

static DOMAINS: Table<Domain, { 2 * 1024 }> = Table::new();
static CATEGORIES: Table<Category, { 2 * 4096 }> = Table::new();
static SITES: Table<Site, { 2 * 65536 }> = Table::new();

/// An insert-only hash set that takes no lock, and fills to half of its `N` slots.
struct Table<T: 'static, const N: usize> {
    slots: [Slot<T>; N],
    len: AtomicUsize,
}

impl<T: Sync, const N: usize> Table<T, N> {
    const fn new() -> Self {
        Self { slots: [const { Slot::new() }; N], len: AtomicUsize::new(0) }
    }

    fn intern(
        &self,
        hash: u32,
        is: impl Fn(&T) -> bool,
        make: impl Fn() -> T,
    ) -> Option<&'static T> {
        let mut ours = None;
        for probe in 0..N {
            let slot = &self.slots[(hash as usize).wrapping_add(probe) % N];
            if slot.get().is_none() && self.len.load(Relaxed) >= N / 2 {
                break;
            }
            let entry = slot.get_or_set(|| *ours.get_or_insert_with(|| memory::keep(make())));
            if is(entry) {
                if ours.is_some_and(|ours| std::ptr::eq(ours, entry)) {
                    self.len.fetch_add(1, Relaxed);
                }
                return Some(entry);
            }
        }
        None
    }
}

/// FNV-1a. Derived category numbers depend on it, so it must not change.
fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811C_9DC5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

fn too_many<T>(kind: &str, name: &str, repair: &str) -> Option<T> {
    if super::has_listener() {
        Misuse::TooManyNames.report(format_args!("the {kind} {name:?} {repair}"));
    }
    None
}

#[derive(Debug)]
pub(crate) struct DomainCache {
    interned: Slot<Domain>,
    /// Every backend, unless the domain is filtered out or not yet interned.
    shown: AtomicU16,
    /// Only the twin's are used.
    handles: Handles,
}

impl DomainCache {
    pub(crate) const fn new() -> Self {
        Self { interned: Slot::new(), shown: AtomicU16::new(0), handles: Handles::new() }
    }
}

impl Domain {
    #[inline(always)]
    pub(super) fn interned(&self) -> &'static Self {
        self.cache.interned.get_or_set(|| {
            let twin = domain(self.name.as_bytes());
            self.cache.shown.store(twin.shown().0, Relaxed);
            twin
        })
    }

    #[inline(always)]
    pub(super) fn already_interned(&self) -> Option<&'static Self> {
        self.cache.interned.get()
    }

    /// The backends that the filter lets this domain reach.
    #[inline(always)]
    pub(super) fn shown(&self) -> Set {
        Set(self.cache.shown.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn handles(&self) -> &Handles {
        &self.cache.handles
    }
}

pub(crate) fn domain(name: &[u8]) -> &'static Domain {
    // Outside the table, so that there is one to fall back on.
    static UNNAMED: Slot<Domain> = Slot::new();

    let make = |name: &str| Domain {
        name: memory::keep_text(name.as_bytes()),
        cache: DomainCache {
            shown: AtomicU16::new(if Config::get().filter.keeps(name) { Set::ALL.0 } else { 0 }),
            ..DomainCache::new()
        },
    };
    let mut text = Text::new();
    let name = text.cleaned(name);
    let named = (!name.is_empty() && name != DEFAULT.name).then(|| {
        DOMAINS
            .intern(hash(name), |domain| domain.name == name, || make(name))
            .or_else(|| too_many("domain", name, "becomes the default domain"))
    });
    let domain = named.flatten();
    let domain = domain.unwrap_or_else(|| UNNAMED.get_or_set(|| memory::keep(make(DEFAULT.name))));
    domain.cache.interned.get_or_set(|| domain)
}

#[derive(Debug)]
pub(crate) struct CategoryCache {
    interned: Slot<Category>,
    uses: Slot<Use>,
}

/// A link in the list of the domains that a category is used in. There is rarely a second.
#[derive(Debug)]
struct Use {
    domain: &'static Domain,
    handles: Handles,
    next: Slot<Use>,
}

impl CategoryCache {
    pub(crate) const fn new() -> Self {
        Self { interned: Slot::new(), uses: Slot::new() }
    }
}

impl Category {
    #[inline(always)]
    pub(super) fn interned(&self) -> Option<&'static Self> {
        self.cache.interned.get().or_else(|| {
            let interned = category(Some(self.id), self.name.as_bytes())?;
            Some(self.cache.interned.get_or_set(|| interned))
        })
    }

    /// Handles go by domain, since that is where NVTX keeps a category's name.
    #[inline(always)]
    pub(crate) fn handles_in(&self, domain: &'static Domain) -> &'static Handles {
        let mut link = &self.cache.uses;
        loop {
            let make = move || Use { domain, handles: Handles::new(), next: Slot::new() };
            let entry = link.get_or_set(move || memory::keep(make()));
            if std::ptr::eq(entry.domain, domain) {
                return &entry.handles;
            }
            link = &entry.next;
        }
    }
}

pub(crate) fn category(id: Option<u32>, name: &[u8]) -> Option<&'static Category> {
    let mut text = Text::new();
    let name = text.cleaned(name);
    let hash = hash(name);
    let id = id.unwrap_or(1 << 30 | hash >> 2);
    let make =
        || Category { id, name: memory::keep_text(name.as_bytes()), cache: CategoryCache::new() };
    let category = CATEGORIES
        .intern(hash.wrapping_add(id), |category| category.id == id && category.name == name, make)
        .or_else(|| too_many("category", name, "is left out"))?;
    Some(category.cache.interned.get_or_set(|| category))
}

/// A macro's call site remembers the site of its literal.
pub(crate) type CallsiteCache = Slot<Site>;

pub(crate) fn site(domain: &'static Domain, name: &[u8]) -> Option<&'static Site> {
    let domain = domain.interned();
    let mut text = Text::new();
    let name = text.cleaned(name);
    let is = |site: &Site| std::ptr::eq(site.domain, domain) && site.name == name;
    let make =
        || Site { name: memory::keep_text(name.as_bytes()), domain, handles: Handles::new() };
    SITES
        .intern(hash(name) ^ hash(domain.name), is, make)
        .or_else(|| too_many("call site", name, "is sent as a run-time name, which is slower"))
}
