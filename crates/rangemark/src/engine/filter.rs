//! The variable `RANGEMARK_FILTER`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_os::once::OnceRef;
use rangemark_os::variables::{self, is_any, items};
use rangemark_os::{memory, stderr};

/// A list of domains to keep, and with a minus sign, to drop.
#[derive(Clone, Copy, Debug)]
pub(super) struct Filter<'a>(pub(super) &'a str);

impl<'a> Filter<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        items(text).all(|item| item != "-").then_some(Self(text))
    }

    pub(super) fn keeps(self, domain: &str) -> bool {
        let matches = |name: &str| is_any(name.trim(), &[domain]);
        let mut kept = items(self.0).filter(|item| !item.starts_with('-')).peekable();
        let mut dropped = items(self.0).filter_map(|item| item.strip_prefix('-'));
        (kept.peek().is_none() || kept.any(matches)) && !dropped.any(matches)
    }
}

/// Whether any domain has been used, and whether the filter named one of those.
static HAS_SEEN: AtomicBool = AtomicBool::new(false);
static HAS_MATCHED: AtomicBool = AtomicBool::new(false);

/// Says whether the filter has named a domain in this copy of rangemark, or another copy has asked
/// this before. Each copy asks the others at exit, so only the first can find that none matched.
///
/// A copy in a C library exports it, which is how the others find it.
#[cfg_attr(feature = "__library", allow(unsafe_code))]
#[cfg_attr(feature = "__library", unsafe(export_name = "rangemark_filter_is_settled"))]
extern "C" fn filter_is_settled() -> bool {
    HAS_MATCHED.swap(true, Relaxed)
}

impl Filter<'static> {
    /// Like `keeps`, for a domain that the program uses.
    pub(super) fn admits(self, domain: &str) -> bool {
        let names = |item: &str| is_any(item.strip_prefix('-').unwrap_or(item).trim(), &[domain]);
        HAS_SEEN.store(true, Relaxed);
        HAS_MATCHED.fetch_or(items(self.0).any(names), Relaxed);
        self.keeps(domain)
    }

    /// At exit, warns of a filter that named no domain here, unless it `is_settled_elsewhere`.
    pub(super) fn warn_if_unused(self, is_settled_elsewhere: impl FnOnce() -> bool) {
        if self.0.is_empty() || !HAS_SEEN.load(Relaxed) {
            return;
        }
        let is_settled = filter_is_settled();
        if !is_settled_elsewhere() && !is_settled {
            let kept = if self.keeps("") { "every annotation was kept" } else { "none was kept" };
            stderr::warn(format_args!(
                "RANGEMARK_FILTER={:?} matched no domain that this process used, so {kept}. List \
                 domains to keep (dtFFT,default) or to drop (-MPI)",
                self.0
            ));
        }
    }

    /// Reads the variable on first use, and warns if it makes no sense.
    pub(super) fn get() -> Self {
        static FILTER: OnceRef<Filter<'static>> = OnceRef::new();
        if let Some(&filter) = FILTER.get() {
            return filter;
        }
        let text = variables::text(c"RANGEMARK_FILTER");
        let parsed = Filter::parse(text);
        let ours = parsed.and_then(memory::keep).or_else(|| memory::keep(Filter("")));
        let Some(ours) = ours else { return Filter("") };
        // If threads raced here, only the winner speaks.
        if std::ptr::eq(FILTER.set(ours), ours) && parsed.is_none() {
            stderr::warn(format_args!(
                "RANGEMARK_FILTER={text:?} is not understood, so every domain is kept. List \
                 domains to keep (dtFFT,default) or to drop (-MPI)"
            ));
        }
        *ours
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters() {
        for (filter, kept) in [
            ("", &["default", "dtFFT", "MPI", "my lib"][..]),
            ("dtFFT,MPI", &["dtFFT", "MPI"]),
            (" Default , my lib", &["default", "my lib"]),
            ("-MPI", &["default", "dtFFT", "my lib"]),
            ("- mpi,-default", &["dtFFT", "my lib"]),
            ("dtFFT,MPI,-MPI", &["dtFFT"]),
        ] {
            let mut domains = vec!["default", "dtFFT", "MPI", "my lib"];
            domains.retain(|domain| Filter::parse(filter).unwrap().keeps(domain));
            assert_eq!(domains, kept, "{filter:?}");
        }
        assert!(Filter::parse("MPI,-").is_none());
    }
}
