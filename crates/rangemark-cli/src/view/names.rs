//! The names on a page. Each is there once, with its colour, and the rest refers to it by number.

use rangemark_profile::Profile;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::colors::Colors;
use crate::report::sheet::LONGEST_NAME;
use crate::text::clipped;

#[derive(Debug, Serialize)]
#[serde(transparent)]
pub(crate) struct Names {
    list: Vec<Name>,
    #[serde(skip)]
    numbers: FxHashMap<String, usize>,
    #[serde(skip)]
    colors: Colors,
}

#[derive(Debug, Serialize)]
struct Name {
    text: String,
    color: String,
}

impl Names {
    pub(crate) fn new(profile: &Profile) -> Self {
        Self { list: Vec::new(), numbers: FxHashMap::default(), colors: Colors::new(profile) }
    }

    pub(crate) fn number(&mut self, name: &str) -> usize {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            let [red, green, blue] = self.colors.of(name);
            let color = format!("#{red:02x}{green:02x}{blue:02x}");
            self.list.push(Name { text: clipped(name, LONGEST_NAME), color });
            self.numbers.insert(name.to_owned(), self.list.len() - 1);
            self.list.len() - 1
        })
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }
}
