//! Places in C and C++ source code. The texts are copied, since their library may be unloaded.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

use rangemark::Domain;
use rangemark::source::Misuse;
use rangemark::source::{self, Annotation, Location, Site};
use rangemark_os::once::OnceRef;
use rangemark_os::table::Table;
use rangemark_os::text::Text;

static PLACES: Table<Place, 4096> = Table::new();

/// As many as the facade has sites.
pub(crate) const CAP: usize = 65536;

pub(crate) struct Place {
    /// As the program gave them. Those of `location` are clean.
    file: &'static CStr,
    function: &'static CStr,
    pub(crate) location: Location,
    /// The first name that was used here. Most places have no other, and a site is faster to send.
    first: OnceRef<Site>,
}

/// Gives `None` for line zero, which means that there is no location.
///
/// # Safety
///
/// The texts must be null or C strings.
#[inline]
pub(crate) unsafe fn find(
    file: *const c_char,
    function: *const c_char,
    line: u32,
) -> Option<&'static Place> {
    if line == 0 {
        return None;
    }
    let [file, function] =
        [file, function].map(|text| if text.is_null() { c"".as_ptr() } else { text });
    // SAFETY: both are C strings.
    let is_same = |known: &CStr, given| unsafe { libc::strcmp(known.as_ptr(), given) } == 0;
    let is = |known: &Place| {
        known.location.line() == line
            && is_same(known.function, function)
            && is_same(known.file, file)
    };
    // The line and the function's first letter tell most places apart, and hashing the whole texts
    // would cost more than the event.
    // SAFETY: a C string has a first byte.
    let hash = u64::from(line) ^ (unsafe { function.read() } as u64) << 20;
    let place = PLACES.intern(hash, is, |len| {
        // SAFETY: it is a C string.
        let keep = |text| keep(unsafe { CStr::from_ptr(text) });
        let ((file, clean_file), (function, clean_function)) =
            (len < CAP).then(|| keep(file).zip(keep(function)))??;
        let location = Location::new(clean_file, line, clean_function);
        Some(Place { file, function, location, first: OnceRef::new() })
    });
    if place.is_none() {
        source::report(Misuse::TooManyNames, format_args!("a source location is left out"));
    }
    place
}

/// A copy of `text` as it is, and a clean one.
fn keep(text: &CStr) -> Option<(&'static CStr, &'static str)> {
    let text =
        CStr::from_bytes_with_nul(rangemark_os::memory::keep_bytes(text.to_bytes_with_nul())?)
            .ok()?;
    let cleaned = || {
        let copy = rangemark_os::memory::keep_bytes(
            Text::new().clean(text.to_bytes()).as_str().as_bytes(),
        )?;
        str::from_utf8(copy).ok()
    };
    Some((text, text.to_str().ok().or_else(cleaned)?))
}

impl Place {
    /// The annotation that is written here with this name.
    #[inline(always)]
    pub(crate) fn annotation<'a>(
        &'static self,
        name: &'a [u8],
        domain: &'static Domain,
    ) -> Annotation<'a> {
        let first = || Some(self.first.set(source::site_at(domain, name, &self.location)?));
        match self.first.get().or_else(first) {
            Some(site) if site.name().as_bytes() == name => Annotation::at(site),
            _ => Annotation::new(name).location(&self.location),
        }
        .domain(domain)
    }
}
