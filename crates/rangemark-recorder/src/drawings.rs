//! The tracks on which Perfetto shows async calls. Slices on one track must nest, so calls that
//! overlap need one each. Perfetto draws them as one, by their name.
//!
//! A call is drawn when it has ended, so it holds no track while it waits.

use std::ops::Range;

const KEPT: usize = 1024;

/// A queue of one writer's tracks, with the one that has been free longest in front. All zeroes is
/// an empty one.
pub(crate) struct Drawings {
    taken: usize,
    returned: usize,
    rows: [Row; KEPT],
}

/// A track.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) track: u64,
    /// The chunk that describes it.
    pub(crate) chunk: u32,
    busy_until: u64,
}

impl Drawings {
    /// The track for a call that lasted for `times`. A new one has the id zero, for the caller to set.
    pub(crate) fn place(&mut self, times: &Range<u64>) -> &mut Row {
        let mut row = self.rows[self.taken % KEPT];
        let is_free = self.taken < self.returned && row.busy_until < times.start;
        self.taken += usize::from(is_free || self.returned - self.taken == KEPT);
        row = Row { track: if is_free { row.track } else { 0 }, busy_until: times.end, ..row };
        self.returned += 1;
        let place = &mut self.rows[(self.returned - 1) % KEPT];
        *place = row;
        place
    }
}
