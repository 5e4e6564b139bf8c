//! Registered strings. A handle must work until the program ends, so each distinct one is kept.

use std::ffi::CStr;
use std::ptr;

use rangemark::Domain;
use rangemark::source::Misuse;
use rangemark::source::{self, Annotation, Site};
use rangemark_os::table::Table;

static STRINGS: Table<Registered, 16384> = Table::new();
static BY_ADDRESS: Table<&Registered, 16384> = Table::new();

pub(super) struct Registered {
    pub(super) text: &'static CStr,
    domain: &'static Domain,
    /// None if the facade had no room for another site.
    site: Option<&'static Site>,
}

impl Registered {
    #[inline]
    pub(super) fn annotation(&'static self) -> Annotation<'static> {
        self.site.map_or_else(|| Annotation::from_c_str(self.text), Annotation::at)
    }
}

/// Gives the same handle for the same text in the same domain, or null if there is no memory.
pub(super) fn register(domain: &'static Domain, text: &CStr) -> Option<&'static Registered> {
    let is = |known: &Registered| known.text == text && ptr::eq(known.domain, domain);
    let registered = STRINGS.intern(rangemark_os::table::hash(text.to_bytes()).into(), is, |_| {
        let text =
            CStr::from_bytes_with_nul(rangemark_os::memory::keep_bytes(text.to_bytes_with_nul())?)
                .ok()?;
        Some(Registered { text, domain, site: source::site(domain, text.to_bytes()) })
    });
    let registered = registered.and_then(|new| {
        BY_ADDRESS.intern(address(new) as u64, |&known| ptr::eq(known, new), |_| Some(new)).copied()
    });
    if registered.is_none() {
        source::report(Misuse::NoMemory, format_args!("a registered string becomes \"(null)\""));
    }
    registered
}

/// The text of a handle from a payload, where it may be any number.
pub(super) fn find(handle: usize) -> Option<&'static str> {
    let string = BY_ADDRESS.find(handle as u64, |known| address(known) == handle)?;
    string.site.map(Site::name).or_else(|| string.text.to_str().ok())
}

fn address(string: &Registered) -> usize {
    ptr::from_ref(string).addr()
}
