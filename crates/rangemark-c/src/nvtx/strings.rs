//! Registered strings. A handle must work until the program ends, so each distinct one is kept.

use std::ffi::CStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use rangemark::__private::foreign;
use rangemark::Domain;
use rangemark::source::{self, Annotation, Site};

const BUCKETS: usize = 16384;

/// Lists that only grow, at their ends, so they need no lock.
static STRINGS: [AtomicPtr<Registered>; BUCKETS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; BUCKETS];

pub(super) struct Registered {
    pub(super) text: Box<CStr>,
    domain: &'static Domain,
    /// None once the facade has its fill of sites.
    site: Option<&'static Site>,
    next: AtomicPtr<Registered>,
}

impl Registered {
    #[inline]
    pub(super) fn annotation(&'static self) -> Annotation<'static> {
        self.site.map_or_else(|| Annotation::from_c_str(&self.text), Annotation::at)
    }
}

/// Gives the same handle for the same text in the same domain.
pub(super) fn register(domain: &'static Domain, text: &CStr) -> &'static Registered {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(text);
    let mut link = &STRINGS[hash as usize % BUCKETS];
    loop {
        // SAFETY: a link is null, or points to a string that is never freed.
        match unsafe { link.load(Ordering::Acquire).as_ref() } {
            Some(known) if *known.text == *text && ptr::eq(known.domain, domain) => return known,
            Some(other) => link = &other.next,
            None => foreign::keeping_errno(|| append(link, domain, text)),
        }
    }
}

/// Does nothing if another thread gets to `link` first.
fn append(link: &AtomicPtr<Registered>, domain: &'static Domain, text: &CStr) {
    let (site, next) = (source::site(domain, text.to_bytes()), AtomicPtr::default());
    let ours = Box::into_raw(Box::new(Registered { text: text.into(), domain, site, next }));
    if link.compare_exchange(ptr::null_mut(), ours, Ordering::Release, Ordering::Relaxed).is_err() {
        // SAFETY: it came from a box, and nobody else has seen it.
        drop(unsafe { Box::from_raw(ours) });
    }
}
