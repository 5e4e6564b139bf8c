//! What the events of one call path have in common, encoded once.

use crate::record::{Record, identity};

/// The fields of an event that hold no text and no value: its kind, its colour, and the numbers of
/// its name, domain, location and category.
#[derive(Clone, Copy)]
pub(crate) struct Template {
    /// The first `len` are the fields.
    pub(crate) bytes: [u8; Self::ROOM],
    pub(crate) len: u8,
    /// Whether the name has a number. If not, each event must spell it out.
    pub(crate) has_name: bool,
    /// The same for the category's name.
    pub(crate) has_category: bool,
    /// The number of the chunk that has interned those texts.
    chunk: u32,
    /// What the bytes were made from.
    source: [u64; 4],
}

impl Template {
    /// The most that those fields take, and room for a last store that is wider than its field.
    pub(crate) const ROOM: usize = 40;

    /// One that fits no record.
    pub(crate) const NONE: Self = Self {
        bytes: [0; Self::ROOM],
        len: 0,
        has_name: false,
        has_category: false,
        chunk: u32::MAX,
        source: [0; 4],
    };

    /// An empty one, to be filled for records like `record` in the chunk with this number.
    pub(crate) fn new(record: &Record<'_>, chunk: u32) -> Self {
        Self { chunk, source: Self::source(record), ..Self::NONE }
    }

    #[inline]
    pub(crate) fn fits(&self, record: &Record<'_>, chunk: u32) -> bool {
        // Word by word, since a wider load would have to wait for the record's narrow stores.
        let is_alike = self.source.iter().zip(Self::source(record)).all(|(old, new)| *old == new);
        self.chunk == chunk && is_alike
    }

    #[inline]
    fn source(record: &Record<'_>) -> [u64; 4] {
        [
            // A site implies its domain.
            identity(record.site.or(record.domain.map(|domain| domain.number))),
            identity(record.location.map(|location| location.file.number)),
            identity(record.category.map(|(_, name)| name.number)),
            record.color.map_or(u64::MAX, u64::from),
        ]
    }
}
