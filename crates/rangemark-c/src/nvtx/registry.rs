//! What a program registers through the extensions, which must be kept until it ends.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_os::table::Table;
use rangemark_os::text::Text;

use super::DomainHandle;
use super::layout::Kept;

/// The most values in each table.
const CAP: usize = 65536;

/// A program may choose an id in this range. The tool's own come after it.
const CHOSEN_IDS: std::ops::Range<u64> = 1 << 24..1 << 32;

/// Keeps each distinct value once.
pub(super) struct Store<T: 'static>(Table<T, 1024>);

impl<T: Copy + PartialEq + Sync> Store<T> {
    pub(super) const fn new() -> Self {
        Self(Table::new())
    }

    /// Equal values must come with an equal `hash`.
    pub(super) fn keep(&self, hash: u64, value: T) -> Option<Kept<T>> {
        self.0.intern(hash, |known| *known == value, |len| (len < CAP).then_some(value)).map(Kept)
    }
}

/// The one clean copy of a name.
pub(super) fn keep_name(name: &[u8]) -> Option<Kept<&'static str>> {
    static NAMES: Table<&str, 1024> = Table::new();
    let mut buffer = Text::new();
    let name = buffer.clean(name).as_str();
    let copy = |len| {
        str::from_utf8((len < CAP).then(|| rangemark_os::memory::keep_bytes(name.as_bytes()))??)
            .ok()
    };
    NAMES
        .intern(rangemark_os::table::hash(name.as_bytes()).into(), |known| *known == name, copy)
        .map(Kept)
}

/// Values by their domain and id. Unlike a pointer, an id from the program can be checked.
pub(super) struct Ids<T: 'static>(Table<Known<T>, 1024>);

struct Known<T: 'static> {
    key: (DomainHandle, u64),
    value: Kept<T>,
    /// Another value asked for this id too, so nobody can tell which of them a use of it means.
    is_ambiguous: AtomicBool,
}

impl<T: Sync> Ids<T> {
    pub(super) const fn new() -> Self {
        Self(Table::new())
    }

    /// Gives `value` the id that the program has `chosen`, or for zero one of its own.
    pub(super) fn add(&self, domain: DomainHandle, chosen: u64, value: Kept<T>) -> Option<u64> {
        let id = match chosen {
            0 => CHOSEN_IDS.end + value.address(),
            _ => Some(chosen).filter(|id| CHOSEN_IDS.contains(id))?,
        };
        let key = (domain, id);
        let new = |len| (len < CAP).then_some(Known { key, value, is_ambiguous: false.into() });
        let known = self.0.intern(hash(key), |known| known.key == key, new)?;
        if known.value != value {
            known.is_ambiguous.store(true, Relaxed);
        }
        (known.value == value).then_some(id)
    }

    pub(super) fn get(&self, domain: DomainHandle, id: u64) -> Option<&'static T> {
        let known = self.0.find(hash((domain, id)), |known| known.key == (domain, id))?;
        (!known.is_ambiguous.load(Relaxed)).then_some(known.value.0)
    }
}

fn hash((domain, id): (DomainHandle, u64)) -> u64 {
    id ^ (domain as u64).rotate_left(20)
}
