//! Categories, which group annotations within a domain.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::engine;

/// A numbered, named group of annotations, which profilers can sort and filter by.
///
/// It is named in the profiler once per domain, on first use. For a name known only at run time,
/// see [`source::category`](crate::source::category).
///
/// ```
/// static IO: rangemark::Category = rangemark::Category::new(7, "io");
///
/// let _range = rangemark::range!(category: IO, "read");
/// ```
pub struct Category {
    pub(crate) id: u32,
    pub(crate) name: &'static str,
    #[allow(dead_code, reason = "only the engine reads it")]
    pub(crate) cache: engine::CategoryCache,
}

impl Category {
    /// A category, to be kept in a `static`. Choose an `id` above 0, which NVTX reads as none.
    pub const fn new(id: u32, name: &'static str) -> Self {
        Self { id, name, cache: engine::CategoryCache::new() }
    }

    /// The number.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The name, which is empty for a category that has only a number.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

impl PartialEq for Category {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.name) == (other.id, other.name)
    }
}

impl Eq for Category {}

impl Hash for Category {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.id, self.name).hash(state);
    }
}

impl fmt::Debug for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Category").field(&self.id).field(&self.name).finish()
    }
}
