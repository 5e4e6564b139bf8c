//! How MPI's events look in a profiler.

use std::sync::OnceLock;

use rangemark::source::{self, Annotation, Site};
use rangemark::{Category, Color, Domain};

pub(crate) static DOMAIN: Domain = Domain::new("MPI");
pub(crate) static CATEGORY: Category = Category::new(999, "MPI");
pub(crate) const COLOR: Color = Color::argb(0xFFFF_AA00);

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
        styled(match self.site() {
            Some(site) => Annotation::at(site),
            None => Annotation::new(self.text).domain(&DOMAIN),
        })
    }

    /// It is `None` only if the process has no room for more sites.
    #[inline(always)]
    pub(crate) fn site(&self) -> Option<&'static Site> {
        self.site.get().copied().unwrap_or_else(|| self.first_site())
    }

    #[cold]
    fn first_site(&self) -> Option<&'static Site> {
        let site = source::site(&DOMAIN, self.text);
        *self.site.get_or_init(|| site)
    }
}

/// Gives an event MPI's category and colour.
#[inline(always)]
pub(crate) fn styled(annotation: Annotation<'_>) -> Annotation<'_> {
    annotation.category(&CATEGORY).color(COLOR)
}
