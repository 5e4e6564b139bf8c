//! Keeps the slices of one stretch within a budget, by joining short neighbours.

use std::ops::Range;

use super::parts::{Shape, Slice};
use crate::small::{add, grown};

/// About how many bytes a slice takes in a file, with no note.
const SLICE_BYTES: usize = 24;
/// The finest grain is this part of the stretch. A finer one would join next to nothing.
const FINEST: u64 = 1 << 20;

/// One process's part of a stretch.
#[derive(Debug)]
pub(super) struct Sketch {
    span: Range<u64>,
    /// How many bytes it may take in a file, and about how many it does.
    budget: usize,
    size: usize,
    pub(super) grain: u64,
    /// By lane and level.
    pub(super) tracks: Vec<Vec<Vec<Slice>>>,
}

impl Sketch {
    pub(super) fn new(span: Range<u64>, budget: usize) -> Self {
        Self { span, budget, size: 0, grain: 0, tracks: Vec::new() }
    }

    #[inline]
    pub(super) fn wants(&self, slice: &Slice) -> bool {
        let Range { start, end } = self.span;
        (slice.start < end && slice.end > start) || (slice.start >= start && slice.end <= end)
    }

    /// Takes a slice that begins no earlier than the last of its level.
    #[inline]
    pub(super) fn add(&mut self, lane: usize, level: usize, slice: Slice) {
        push(grown(grown(&mut self.tracks, lane), level), slice, self.grain, &mut self.size);
        if self.size > self.budget {
            self.coarsen();
        }
    }

    /// Doubles the grain until there is room again, or each level is down to a few slices.
    #[cold]
    fn coarsen(&mut self) {
        let length = self.span.end - self.span.start;
        while self.size > self.budget / 4 * 3 && self.grain <= length.min(u64::MAX / 4) {
            (self.grain, self.size) = ((self.grain * 2).max(length / FINEST).max(1), 0);
            for track in self.tracks.iter_mut().flatten() {
                for slice in std::mem::take(track) {
                    push(track, slice, self.grain, &mut self.size);
                }
            }
        }
    }
}

/// Joins `slice` to the last of `track` if both are short and begin in the same cell of the `grain`.
#[inline]
fn push(track: &mut Vec<Slice>, slice: Slice, grain: u64, size: &mut usize) {
    let is_short = |it: &Slice| it.count > 1 || it.end - it.start < grain;
    match track.last_mut() {
        Some(last)
            if is_short(&slice) && is_short(last) && last.start / grain == slice.start / grain =>
        {
            *size -= bytes(last);
            join(last, slice);
            *size += bytes(last);
        }
        _ => {
            *size += bytes(&slice);
            track.push(slice);
        }
    }
}

fn join(into: &mut Slice, next: Slice) {
    (into.end, into.note) = (into.end.max(next.end), None);
    add(&mut into.count, next.count);
    add(&mut into.busy, next.busy);
    into.shape = match (into.shape, next.shape) {
        (Shape::Values([low, high, _]), Shape::Values([least, most, last])) => {
            Shape::Values([low.min(least), high.max(most), last])
        }
        _ => Shape::Plain,
    };
    // Boyer and Moore's majority vote, weighted by time.
    if into.name == next.name {
        add(&mut into.lead, next.lead);
    } else if next.lead > into.lead {
        (into.name, into.lead) = (next.name, next.lead - into.lead);
    } else {
        into.lead -= next.lead;
    }
}

#[inline]
fn bytes(slice: &Slice) -> usize {
    let note = slice.note.as_ref().map_or(0, |note| {
        let field = |(key, value): &(String, serde_json::Value)| {
            key.len() + 12 + value.as_str().map_or(0, str::len)
        };
        note.name.as_ref().map_or(0, String::len) + note.fields.iter().map(field).sum::<usize>()
    });
    let has_more = slice.count > 1 || slice.shape != Shape::Plain;
    let values = if matches!(slice.shape, Shape::Values(_)) { 2 * SLICE_BYTES } else { 0 };
    SLICE_BYTES + usize::from(has_more) * SLICE_BYTES / 2 + values + note
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_keeps_the_count_the_time_and_the_long_call() {
        let mut sketch = Sketch::new(0..2_000_000, 100 * SLICE_BYTES);
        let mut add = |span, name: &str| {
            sketch.add(0, 0, Slice::new(span, name.into(), Shape::Plain));
        };
        for start in (0..1_000_000).step_by(10) {
            add(start..start + 2, "minor");
            add(start + 2..start + 9, "major");
        }
        add(1_000_000..2_000_000, "long");
        let (long, joined) = sketch.tracks[0][0].split_last().unwrap();
        assert_eq!((&*long.name, long.count, long.start), ("long", 1, 1_000_000));
        assert!(joined.len() < 100 && joined.iter().all(|it| &*it.name == "major"));
        let sum = |part: fn(&Slice) -> u64| joined.iter().map(part).sum::<u64>();
        assert_eq!((sum(|it| it.count), sum(|it| it.busy)), (200_000, 900_000));
    }
}
