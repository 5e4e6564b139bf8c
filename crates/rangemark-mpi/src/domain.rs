//! How MPI's events look in a profiler.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use rangemark::source::{self, Annotation, Role, Site};
use rangemark::{Category, Color, Domain};

pub(crate) static DOMAIN: Domain = Domain::new("MPI");
static CATEGORY: Category = Category::new(999, "MPI");
const COLOR: Color = Color::argb(0xFFFF_AA00);

/// Whether anyone is to get the messages' fields, now or after a pause or standby.
pub(crate) static FOLLOWS_MESSAGES: AtomicBool = AtomicBool::new(false);

/// The name of an event, which backends register at its first use.
pub(crate) struct Name {
    text: &'static str,
    site: OnceLock<Option<&'static Site>>,
}

impl Name {
    pub(crate) const fn new(text: &'static str) -> Self {
        Self { text, site: OnceLock::new() }
    }

    pub(crate) fn annotation<'a>(&self) -> Annotation<'a> {
        // There is no site only if the process has no room for more.
        let site = self.site.get().copied().unwrap_or_else(|| self.first_site());
        let named = site.map_or_else(|| Annotation::new(self.text).domain(&DOMAIN), Annotation::at);
        named.role(Role::Communication).category(&CATEGORY).color(COLOR)
    }

    #[cold]
    fn first_site(&self) -> Option<&'static Site> {
        let site = source::site(&DOMAIN, self.text);
        *self.site.get_or_init(|| site)
    }
}
