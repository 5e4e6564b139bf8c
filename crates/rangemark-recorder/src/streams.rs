//! The tracks of a GPU's streams. Slices on one track must nest, and kernels of one stream can
//! overlap, so a stream gets further tracks as needed. Perfetto draws them as one, by their name.

use std::ops::Range;

/// The tracks that one writer used lately. All zeroes is none.
#[repr(C)]
pub(crate) struct Streams {
    rows: [Row; 128],
    /// How many tracks were ever made. The oldest row makes way for a new one.
    made: u32,
}

#[repr(C)]
struct Row {
    device: u32,
    stream: u32,
    /// The track's number, from 1.
    number: u32,
    busy_until: u64,
}

impl Streams {
    /// The number of a track of this stream that is free during `times`.
    pub(crate) fn place(&mut self, (device, stream): (u32, u32), times: &Range<u64>) -> u32 {
        let fits = |row: &Row| {
            (row.device, row.stream) == (device, stream) && row.busy_until <= times.start
        };
        let index = self.rows.iter().take(self.made as usize).position(fits).unwrap_or_else(|| {
            let index = self.made as usize % self.rows.len();
            self.made = self.made.wrapping_add(1);
            self.rows[index] = Row { device, stream, number: self.made, busy_until: 0 };
            index
        });
        self.rows[index].busy_until = times.end;
        self.rows[index].number
    }
}
