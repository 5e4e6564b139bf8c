//! Which names count as one, and which a thread or process goes by when it was given several.

use rangemark_format::names::numbers;

use crate::small::hash;

/// Equal for the names that differ only in their numbers.
#[inline]
pub(crate) fn family(name: &str, domain: &str) -> u64 {
    let (family, end) = numbers(name).fold((hash(domain), 0), |(family, end), number| {
        (hash((family, &name[end..number.start])), number.end)
    });
    hash((family, &name[end..]))
}

/// The best name so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Name {
    pub(crate) text: String,
    pub(crate) chosen: bool,
}

impl Name {
    /// Takes `text`, unless it is a default and the name so far is not.
    pub(crate) fn offer(&mut self, text: &str, chosen: bool) {
        if standing(text, chosen) >= standing(&self.text, self.chosen) {
            *self = Self { text: text.to_owned(), chosen };
        }
    }
}

/// Rust calls its first thread "main" unasked. That beats the system's name, but no other.
fn standing(text: &str, chosen: bool) -> u8 {
    u8::from(chosen) + u8::from(chosen && text != "main")
}
